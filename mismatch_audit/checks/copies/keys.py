"""The entry of the `copies` check, which with the suggested groups is the result of `leaks`."""

from typing import NotRequired, TypedDict, final

from mismatch_audit.checks.groups.keys import PairGroups, SharedImage, SuggestionKeys
from mismatch_audit.checks.overlaps.keys import OverlapKeys, OverlapsEntry
from mismatch_audit.checks.review import ReviewedImage
from mismatch_audit.core.finding import FindingsKey
from mismatch_audit.core.keys import PairKeys, ShownImage


class TransformKeys(TypedDict):
    """What makes the earlier image the later one: a mirror, then a turn and a scale, then a shift."""

    mirror: bool
    turn: float  # degrees anticlockwise
    scale: float
    shift: list[float]  # right and down, as shares of the side


class Likeness(TypedDict):
    exact: bool
    ssim: float  # of the two as they are
    similarity: NotRequired[float]  # once aligned; under --ssim, the SSIM
    transform: NotRequired[TransformKeys]
    conflict: bool


@final
class Leak(Likeness):
    """Of the main pair of splits. Indices count within a split."""

    test_index: int
    test_label: str | None
    test_path: str | None
    train_index: int
    train_label: str | None
    train_path: str | None


@final
class OtherLeak(Likeness):
    query_index: int
    query_label: str | None
    query_path: str | None
    reference_index: int
    reference_label: str | None
    reference_path: str | None


class Duplicate(Likeness):
    index: int
    label: str | None
    path: str | None
    other_index: int
    other_label: str | None
    other_path: str | None


class FoundElsewhere(Duplicate):
    split: str
    other_split: str
    found_as: NotRequired[str]  # the other dataset, with the path or the row of the copy in it


class Example(TypedDict):
    images: list[str]
    indices: list[int]
    paths: NotRequired[list[str | None]]
    labels: list[str | None]
    exact: bool
    ssim: float
    similarity: NotRequired[float]
    transform: NotRequired[TransformKeys]


class Sampled(ShownImage):
    split: str


class Neighbour(Sampled):
    dataset: str
    ssim: float


class Passing(Sampled):
    """An image with no copy in the datasets of --against."""

    nearest: list[Neighbour]


class ReviewedPair(TypedDict):
    images: list[ReviewedImage]
    exact: bool
    similarity: float
    transform: TransformKeys


class ClassLeaks(TypedDict):
    name: str
    leaked: int
    images: int  # of that class in the held-out split


class Clusters(TypedDict):
    """Images joined by being copies, directly or through others."""

    count: int
    images: int
    in_two_splits: int
    sizes: dict[str, int]  # how many clusters have each size


class ClassLoss(TypedDict):
    split: str
    name: str
    removed: int
    left: int


class Cleaned(TypedDict):
    by_class: NotRequired[list[ClassLoss]]
    output: str
    removed: int
    n_train: int
    n_test: int
    split_sizes: NotRequired[dict[str, int]]


class LeakCounts(PairKeys, PairGroups):
    method: NotRequired[str]  # aligned or ssim
    ssim: float
    n_exact: int
    n_near: int
    n_conflicting: int
    by_class: NotRequired[list[ClassLeaks]]
    duplicates: dict[str, list[Duplicate]]  # by split; `train` and `test` are those that play them
    against: dict[str, list[FoundElsewhere]]
    examples: dict[str, list[Example]]
    clean: Cleaned | None
    overlaps: NotRequired[list[OverlapKeys]]  # absent if that check did not run


class OtherLeaks(LeakCounts):
    pairs: list[OtherLeak]


class LeaksEntry(LeakCounts, SuggestionKeys, FindingsKey):
    pairs: list[Leak]
    others: NotRequired[list[OtherLeaks]]
    clusters: NotRequired[Clusters]
    blank: NotRequired[dict[str, list[int]]]  # by split: the indices of images of one colour
    passing: NotRequired[list[Passing]]  # a sample, under --ssim and --against
    dismissed: NotRequired[int]  # pairs of --not-copies
    review: NotRequired[list[ReviewedPair]]
    review_rest: NotRequired[list[ReviewedPair]]  # the further pairs that can be marked, without pictures
    marked: NotRequired[list[list[ReviewedImage]]]  # the pairs of --not-copies
    in_shared_groups: NotRequired[list[SharedImage]]
    overlap_search: NotRequired[
        OverlapsEntry
    ]  # the entry of that check, with its `between` moved to `overlaps`
