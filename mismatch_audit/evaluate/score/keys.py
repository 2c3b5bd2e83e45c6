"""The result of `score`. Accuracies are in percent, a `--value` is in its own unit, and intervals are at 95%."""

from typing import NotRequired, TypedDict

from mismatch_audit.core.keys import Contents, Interval, PairKeys


class PartScore(TypedDict):
    name: str
    n: int
    n_leaked: int
    accuracy: float
    accuracy_ci: Interval
    accuracy_clean: float | None


class ColumnScore(PartScore):
    column: str


class ScoreEntry(Contents):
    model: str
    probe: bool  # whether it is our own classifier on the features
    measure: str  # accuracy, or the column of --value
    n: int
    n_leaked: int
    n_outliers: int
    accuracy: float
    accuracy_ci: Interval
    accuracy_leaked: float | None
    accuracy_leaked_ci: Interval
    accuracy_clean: float | None
    accuracy_clean_ci: Interval
    inflation: float | None  # the accuracy on all images less that on clean ones
    inflation_ci: Interval
    inflation_within_classes: float | None  # with each class's clean images standing for all of it
    inflation_within_classes_ci: Interval
    accuracy_train_proportions: float | None  # with the classes weighed as in train
    accuracy_train_proportions_ci: Interval
    accuracy_outliers: float | None  # on the images that are unlike anything in train
    accuracy_outliers_ci: Interval
    classes: list[PartScore]
    columns: list[ColumnScore]
    renumbered_accuracy: float | None  # if another numbering of the classes would fit far better
    notes: list[str]


class ModelDifference(TypedDict):
    """The first model's score less the second's. The first is the higher on all images."""

    first: str
    second: str
    difference: float
    difference_ci: Interval
    clean_difference: float | None
    clean_difference_ci: Interval
    within_noise: bool  # on clean images


class ScoreSummary(PairKeys):
    method: str  # by which copies were found
    n_copies: int  # of the scored images, those with a copy in train
    n_in_shared_groups: int  # and the others that share a group with train
    n_overlapping: NotRequired[int]  # and the others still that share a part or a scene with a train image
    group_sources: NotRequired[list[str]]  # what groups were known from
    dismissed: NotRequired[int]  # pairs of --not-copies
    ranking: list[str]  # the highest score first
    ranking_clean: list[str] | None
    differences: list[ModelDifference]
