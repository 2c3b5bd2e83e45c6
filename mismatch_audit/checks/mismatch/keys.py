"""The entry of the `mismatch` check, and the results of `fid` and `explain`, which hold parts of it."""

from typing import NotRequired, TypedDict

from mismatch_audit.core.finding import FindingsKey
from mismatch_audit.core.keys import Interval, NamedImage, PairKeys, PlacedImage, ShownImage


class RepeatedImage(ShownImage):
    split: str
    share: float
    other_share: float  # in the other split
    p_value: float


class LabelShiftKeys(TypedDict):
    p_value: float | None
    total_variation: float | None
    lower_bound: float | None
    material: NotRequired[bool]
    classes: list[str]
    train_counts: list[int]
    test_counts: list[int]
    only_in_train: list[str]
    only_in_test: list[str]


class ShareKeys(TypedDict):
    kind: str  # label, count, size, shape, target or mask
    name: str  # such as "images with a dog"
    train: float
    test: float
    lower_bound: float
    quantity: NotRequired[str]  # the target or mask value that it is about
    means: NotRequired[list[float]]  # of that, in train and in test


class AnnotationShiftKeys(TypedDict):
    p_value: float
    material: bool
    train_objects: int
    test_objects: int
    shares: list[ShareKeys]  # the surest differences first
    n_images: NotRequired[list[int]]  # of train and test, that the shares are of: copies count once
    first_share_of_all: NotRequired[list[float] | None]  # among all images of train, and of test


class AugmentedTrain(TypedDict):
    """Which of an augmented train's images the verdict is on."""

    n_compared: int
    originals: bool  # or else one version of each photo, since no original could be told apart


class WrongLabelsKey(TypedDict):
    wrong_labels: NotRequired[str | None]  # a sentence, if they are why the images differ within classes


class VerdictKeys(PairKeys, WrongLabelsKey):
    mismatch: bool | None  # None: too little data
    reasons: list[str]
    p_value: float | None
    corrected_p_value: NotRequired[float]  # of images and labels together, by Holm over the dataset's pairs
    image_alpha: float
    smallest_p: float
    statistics: dict[str, float]
    n_drawn: NotRequired[int]
    n_tested: int
    n_independent: NotRequired[list[int]]  # the tested groups, or lone images, of train and of test
    # The most images tested of a group, if the splits' groups differ in size.
    group_cap: NotRequired[int | None]
    repeated: NotRequired[RepeatedImage | None]
    label_shift: LabelShiftKeys | None
    annotation_shift: NotRequired[AnnotationShiftKeys | None]
    grouped: bool
    shared_groups: int
    copies: int
    copies_across: int
    near_copies: NotRequired[int]
    pictures_across: NotRequired[int]  # as `copies_across`, with near copies too
    augmented: NotRequired[AugmentedTrain | None]


class ScoreKeys(TypedDict):
    is_model: str
    is_train: list[float] | None
    is_test: list[float] | None
    is_accuracy_train: list[float] | None
    is_accuracy_test: list[float] | None


class MetricValues(TypedDict):
    label: str
    within: list[float]
    across: list[float]


class Impact(TypedDict):
    """Within classes and without copies. The intervals are at 95%."""

    accuracy_drop: float | None  # a probe's, on held-out train less on test, in percentage points
    accuracy_drop_ci: Interval
    png_gap: float | None  # test less train, in bits per dimension
    png_gap_ci: Interval


class Outlier(NamedImage):
    p_value: float


class UnusualImage(ShownImage):
    p_value: float
    confirmed: bool


class OutlierSearch(TypedDict):
    n_train: int
    n_train_groups: int  # where copies are a group, and any other image is one
    n_test: int
    fewest_confirmable: int
    most_unusual: list[UnusualImage]


class Consequences(TypedDict, total=False):
    impact: Impact
    outliers: list[Outlier]
    outlier_search: OutlierSearch | None


class MismatchEntry(VerdictKeys, Consequences):
    """Of the `mismatch` check. A pair that may differ has the keys of `Explanation` too."""

    others: NotRequired[list["MismatchEntry"]]


class FidEntry(VerdictKeys, ScoreKeys, Consequences, FindingsKey):
    size: int
    metric: str
    fid_within: list[float]
    fid_across: list[float]
    ratio: float | None
    other_metrics: NotRequired[list[MetricValues]]  # only if the registry has any
    extracted: int
    others: NotRequired[list["FidEntry"]]


class PropertyEffect(TypedDict):
    name: str
    effect: float
    p_value: float
    z: float
    significant: bool
    wording: str | None


class OverallEffect(PropertyEffect):
    classes_agreeing: int
    train_quantiles: list[float]
    test_quantiles: list[float]


class ClassEffect(TypedDict):
    name: str
    effect: float
    p_value: float
    significant: bool
    n_train: int
    n_test: int
    properties: list[PropertyEffect]


class DistanceTerm(TypedDict):
    within: float
    across: float
    share: float | None


class Distance(TypedDict):
    size: int
    mean: DistanceTerm
    covariance: DistanceTerm


class CoverageKeys(TypedDict):
    size: int
    precision: float
    recall: float
    baseline_precision: float
    baseline_recall: float
    outside: bool
    narrower: bool


class ColumnEffect(TypedDict):
    """A value that test has much more of than train."""

    column: str
    value: str
    train: float  # its share of the images
    test: float
    n_test: NotRequired[int]  # the test images that were looked at
    in_names: NotRequired[bool]  # whether the value is a part of the files' paths, and no column's
    p_value: float


class KindKeys(TypedDict):
    """Like images that one split has much more of."""

    label: (
        str | None
    )  # their class; None if there are no classes, or theirs are too small to be searched alone
    split: str  # that has more of them
    train: float  # their share of the images that were searched there
    test: float
    n_searched: list[int]  # in train and in test
    z: float
    p_value: float  # corrected for the search
    images: list[PlacedImage]  # the most typical first
    most_typical: list[ShownImage]  # of that split
    nearest: list[ShownImage]  # of the other split, whether of the kind or not


class Explanation(WrongLabelsKey):
    auc: float | None
    distance: Distance | None
    coverage: CoverageKeys | None
    columns: NotRequired[list[ColumnEffect]]
    kinds: NotRequired[list[KindKeys]]  # the surest first
    properties: list[OverallEffect]
    traces: list[OverallEffect]
    classes: list[ClassEffect]
    most_test_like: list[ShownImage]
    most_train_like: list[ShownImage]


class ExplainEntry(VerdictKeys, Explanation, FindingsKey):
    others: NotRequired[list["ExplainEntry"]]
