"""The result of `samples`."""

from typing import TypedDict

from mismatch_audit.checks.copies.keys import TransformKeys
from mismatch_audit.checks.mismatch.keys import VerdictKeys
from mismatch_audit.core.keys import Contents, PairKeys, ShownImage


class MetricKeys(TypedDict):
    """Means and standard deviations over the random subsets."""

    train: float
    test: float | None  # None if the dataset has one split
    floor: float  # real train against real train
    train_sd: float | None
    test_sd: float | None
    floor_sd: float | None


class ClassMetrics(TypedDict):
    name: str
    size: int
    metrics: dict[str, MetricKeys]


class InceptionScore(TypedDict):
    model: str  # inception or probe
    samples: float
    sd: float | None  # over ten parts
    floor: float  # of as many train images


class NearnessKeys(TypedDict):
    share_nearer: float
    p_value: float
    nearer: bool


class ClosePair(TypedDict):
    sample: ShownImage
    train: ShownImage
    copy: bool
    similarity: float | None  # of a copy
    transform: TransformKeys | None


class SampleCopy(TypedDict):
    index: int
    path: str | None
    train_index: int
    train_path: str | None
    similarity: float


class Memorisation(TypedDict):
    copied_share: float
    copied_share_floor: float  # that of test; without one, of train images among the rest of train
    copied_p_value: float
    memorised: bool
    copies: list[SampleCopy]
    nearness: NearnessKeys
    closest: list[ClosePair]


class SamplesEntry(Contents, Memorisation):
    samples: str
    dataset: str
    n_samples: int
    metric: str  # what the Fréchet distance is called
    fid: float  # of all samples against all of train
    size: int
    metrics: dict[str, MetricKeys]
    inception_score: InceptionScore | None
    classes: list[ClassMetrics]
    notes: list[str]


class Difference(TypedDict):
    """Between two sample sets, against train."""

    first: str
    second: str
    metric: str
    difference: float  # the first's less the second's
    p_value: float | None  # corrected for all differences
    exceeds_noise: bool


class SamplesSummary(PairKeys):
    verdict: VerdictKeys | None  # on the dataset's own splits
    differences: list[Difference]
