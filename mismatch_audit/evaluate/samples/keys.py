"""The result of `samples`. A figure that needs real images is None, or empty, against statistics alone."""

from typing import Literal, NotRequired, TypedDict

from mismatch_audit.checks.copies.keys import TransformKeys
from mismatch_audit.checks.mismatch.keys import VerdictKeys
from mismatch_audit.core.finding import FindingsKey
from mismatch_audit.core.keys import Contents, NamedImage, PairKeys, PlacedImage, ShownImage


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


class Headline(TypedDict):
    fid: float  # of all samples against all of train, or against the statistics
    fid_floor: NotRequired[float | None]  # of as many real images
    fid_of_means: NotRequired[float]  # the part of `fid` that the means make
    real_variance: NotRequired[float]  # the trace of the real features' covariance


class OverlapKeys(TypedDict):
    precision: float
    recall: float
    density: float
    coverage: float


class ProtocolKeys(OverlapKeys):
    name: str
    k: int
    n_real: int
    n_samples: int
    floor: OverlapKeys | None  # None if train has no further images to stand in for the samples


class Comparable(TypedDict):
    compares_with: str | None  # the published figures that are computed in the same way
    caveat: str | None  # why it does not compare with those after all, or with any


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
    exact: NotRequired[bool]


class HeldOutCopy(TypedDict):
    index: int
    path: str | None
    of: PlacedImage
    similarity: float
    exact: bool


class Memorisation(TypedDict):
    copied_share: float | None  # of the samples, those that are copies of a train image
    copied_share_floor: float | None  # that of test; without one, of train images among the rest of train
    copied_p_value: float | None
    exact_copies: NotRequired[int | None]  # samples with the very pixels of a train image
    exact_share_floor: NotRequired[float | None]
    exact_p_value: NotRequired[float | None]
    memorised: (
        bool | None
    )  # None if copying every sample could not have shown it, or near copies cannot be seen
    searched_pixels: NotRequired[bool]
    copies: list[SampleCopy]
    held_out_copies: NotRequired[list[HeldOutCopy]]
    held_out_p_value: NotRequired[float | None]  # against how often train images copy test images
    nearness: NearnessKeys | None
    closest: list[ClosePair]


class Repeated(TypedDict):
    index: int
    path: str | None
    count: int


class Distinct(TypedDict, total=False):
    distinct: int  # samples, with copies of each other counted once
    distinct_share_floor: float | None  # among as many train images
    distinct_p_value: float
    most_repeated: Repeated


class ClassShare(TypedDict):
    name: str
    train: float
    samples: float
    p_value: float  # of being so rare by chance, corrected for all classes by Benjamini and Hochberg


class ClassKeys(TypedDict, total=False):
    missing_classes: list[str]
    unsure_classes: list[str]  # those that could be absent unnoticed
    classes_from: Literal["labels", "predictions"] | None
    class_shares: list[ClassShare]


class OutlierKeys(TypedDict):
    count: int  # of samples that lie farther from train than nearly all real images do
    p_value: float
    significant: bool


class PropertyKeys(TypedDict):
    name: str
    effect: float  # Cliff's delta; above 0 if samples have more
    p_value: float
    significant: bool
    wording: str | None


class Faults(ClassKeys, total=False):
    distance_p_value: float | None
    differs: bool  # whether a permutation test of the energy distance tells the samples from train
    outliers: OutlierKeys | None
    worst: list[ShownImage | NamedImage]
    unreached: list[ShownImage | NamedImage]
    properties: list[PropertyKeys]
    jpeg_share: float | None
    jpeg_share_real: float | None


class SamplesEntry(Contents, Headline, Memorisation, Distinct, Faults, FindingsKey):
    samples: str
    dataset: str
    n_samples: int
    metric: str  # what the Fréchet distance is called
    size: int | None
    metrics: dict[str, MetricKeys]
    inception_score: InceptionScore | None
    classes: list[ClassMetrics]
    protocol: NotRequired[ProtocolKeys | None]
    published: NotRequired[dict[str, Comparable]]
    notes: list[str]


class Difference(TypedDict):
    """Between two sample sets, against train: the first's figure less the second's."""

    first: str
    second: str
    metric: str
    difference: float  # in `metrics`
    tested_size: NotRequired[int]
    tested_difference: NotRequired[float | None]  # on `tested_size` samples of each
    standard_error: NotRequired[float | None]
    p_value: float | None  # corrected for all pairs, within this metric
    exceeds_noise: bool


class StatisticsKeys(TypedDict):
    file: str
    beside_images: bool
    used: bool
    extractor: str | None
    count: int | None


class SamplesSummary(PairKeys):
    verdict: VerdictKeys | None  # on the dataset's own splits
    differences: list[Difference]
    statistics: NotRequired[StatisticsKeys | None]
    saved_statistics: NotRequired[str | None]
