"""The result of `split`, which is also its manifest."""

from typing import NotRequired, TypedDict

from mismatch_audit.checks.groups.keys import SuggestedGroups
from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.repair.remix.keys import Crossings, Manifest


class SplitState(Crossings):
    """The dataset before, or after."""

    split_sizes: dict[str, int]
    imbalance: float | None  # the largest gap between a class's share of a split and of the whole


class LargeGroup(TypedDict):
    first_image: str
    images: int
    split: str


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
