"""The result of `split`, which is also its manifest."""

from typing import Literal, NotRequired, TypedDict

from mismatch_audit.checks.groups.keys import SuggestedGroups
from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.repair.remix.keys import Crossings, Manifest

# Why an image is left out.
Reason = Literal["between", "augmentation", "untraced", "other period", "no time", "one per group"]


class SplitState(Crossings):
    """The dataset before, or after."""

    split_sizes: dict[str, int]
    imbalance: float | None  # the largest gap between a class's share of a split and of the whole


class LargeGroup(TypedDict):
    first_image: str
    images: int
    split: str


class Augmented(TypedDict):
    images: int
    held_out: int  # for lack of originals
    untraced_in_train: int  # whose originals are not known, so that some may show a held-out photo


class WithoutOverlaps(TypedDict):
    """What `--ignore overlaps` gives, where overlaps cost most of the data or allow no split of the asked shares."""

    too_costly: int | None  # the images that blocks would leave out, if for that reason none were cut
    split_sizes: dict[str, int]
    overlapping: int  # held-out images that would share a part with an image of another split


class SplitManifest(Manifest):
    seed: int
    folds: bool
    list_only: bool
    source_path: str | None  # where a list finds its images
    read_options: dict[str, object]
    method: str  # by which copies were found
    asked_shares: dict[str, float]
    carried: list[str]
    n_groups: int
    largest_groups: list[LargeGroup]
    forced: bool  # whether some group is too large for the draw to be random
    missing_classes: dict[str, list[str]]  # by split
    moved_from_site: int  # images that --hold-out put with the rest of their group
    several_versions: int  # held-out images that are a further version of another one there
    dropped: int  # by --one-per-group
    left_out_for: NotRequired[dict[Reason, int]]
    reached_shares: NotRequired[dict[str, float]]  # of the images that are kept, not counting augmentations
    in_blocks: NotRequired[bool]  # whether a connected whole was cut
    unsettled: NotRequired[bool]  # whether the last search of the kept images still made it leave some out
    by_time: NotRequired[str | None]
    augmented: NotRequired[Augmented | None]
    without_overlaps: NotRequired[WithoutOverlaps | None]
    suggested_groups: list[SuggestedGroups]  # that were not kept together: only release 0.2.0 left any
    dismissed: NotRequired[int]  # pairs of --not-copies
    before: SplitState
    after: SplitState
    notes: list[str]


class SplitEntry(SplitManifest):
    output: str | None
    verdict_before: FidEntry | None
    verdict_after: FidEntry | None
    no_verdict: str | None  # why none is possible
