"""The results of `gaps` and `simulate`. Accuracies are in percent, and gaps in points."""

from typing import Literal, NotRequired, TypedDict

from mismatch_audit.core.keys import Contents, Interval

Accuracy = Literal["src_to_src", "src_to_tgt", "tgt_to_src", "tgt_to_tgt", "full_to_src", "full_to_tgt"]
GapName = Literal["accuracy_gap", "hardness_gap", "difference_gap"]
GapInterval = Literal["accuracy_gap_ci", "hardness_gap_ci", "difference_gap_ci"]
ACCURACIES: tuple[Accuracy, ...] = (
    "src_to_src",
    "src_to_tgt",
    "tgt_to_src",
    "tgt_to_tgt",
    "full_to_src",
    "full_to_tgt",
)
INTERVALS: dict[GapName, GapInterval] = {
    "accuracy_gap": "accuracy_gap_ci",
    "hardness_gap": "hardness_gap_ci",
    "difference_gap": "difference_gap_ci",
}


class GapsEntry(Contents):
    """Its contents are the source's."""

    model: str
    src_to_src: float
    src_to_tgt: float
    tgt_to_src: float | None
    tgt_to_tgt: float | None
    full_to_src: float | None
    full_to_tgt: float | None
    accuracy_gap: float | None
    accuracy_gap_ci: Interval
    hardness_gap: float | None
    hardness_gap_ci: Interval
    difference_gap: float | None
    difference_gap_ci: Interval
    also_test: dict[str, float]


class Line(TypedDict):
    slope: float | None
    intercept: float | None
    slope_ci: Interval


class Trend(Line):
    mean: float
    mean_ci: Interval


class Fit(Line):
    dataset: str
    trained_on: str


class Findings(TypedDict, total=False):
    """Absent from a dry run."""

    accuracy_gap: Trend | None
    hardness_gap: Trend | None
    difference_gap: Trend | None
    fits: list[Fit]
    intervals_cover: str | None
    conclusion: str


class JobKeys(TypedDict):
    model: str
    trained_on: str
    seed: int
    images: int
    epochs: float | None
    steps: int | None
    device: str | None


class Suspect(TypedDict):
    index: int
    file: str | None
    label: str
    predicted: str
    wrong: int
    agreeing: int
    thumbnail: str | None


class LabelCheck(TypedDict):
    dataset: str
    trainings: int
    images: list[Suspect]


class EstimateKeys(TypedDict):
    trainings: int  # that are not finished
    seconds: float
    device: str


class GapsSummary(Findings):
    source: str
    target: str
    datasets: NotRequired[dict[str, Contents]]
    n_test: dict[str, int] | None
    jobs: list[JobKeys]
    notes: list[str]
    warnings: list[str]
    label_check: NotRequired[list[LabelCheck]]
    estimate: NotRequired[EstimateKeys]  # of a dry run


class SimulatedGaps(TypedDict):
    src_to_src: float
    src_to_tgt: float
    tgt_to_tgt: float
    accuracy_gap: float
    hardness_gap: float
    difference_gap: float


class SimulateEntry(SimulatedGaps):
    q: int
    closed_form: SimulatedGaps


class AtReference(TypedDict):
    closed_form: SimulatedGaps
    simulated: SimulatedGaps | None


class SimulateSummary(TypedDict):
    samples: int
    largest_deviation: float
    at_80_percent: AtReference
