"""The entry of the `groups` check. That of `leaks` has all these keys but `images`."""

from typing import NotRequired, TypedDict

from mismatch_audit.copies.augmentations import KnownBy
from mismatch_audit.core.keys import PlacedImage, SplitNames


class SharedGroup(TypedDict):
    group: str
    n_reference: int
    n_query: int


class PairGroups(SplitNames):
    """The declared groups that lie in both of two splits."""

    grouped: NotRequired[bool]
    shared_groups: NotRequired[int]
    groups: NotRequired[list[SharedGroup]]


class SuggestedGroups(TypedDict):
    groups: str  # the value for --groups
    description: str
    example: NotRequired[str | None]  # the name of one
    n_groups: int  # of two or more images
    look_alike: NotRequired[bool]  # false for a column of ids, which needs no evidence in the images
    n_alone: NotRequired[int]  # images in none of those
    shared_groups: int  # in two or more splits
    splits: NotRequired[list[str]]  # that those lie in
    can_be_cut: NotRequired[bool]  # whether they are chains of neighbours, such as frames or tiles
    of_versions: NotRequired[bool]  # whether each is one photo


class AugmentedSplit(TypedDict):
    split: str
    images: int
    augmented: int
    known_by: KnownBy
    example: str
    held_out: bool
    has_originals: bool  # whether most of its photos have one that can be told apart
    can_be_redrawn: (
        bool  # whether train is augmented too, and the dataset's originals could fill the held-out splits
    )


class SharedImage(PlacedImage):
    """An image whose group is in an earlier split too."""

    other: PlacedImage
    group: str
    suggestion: int | None  # its place among the suggested groups; None for a declared group


class SuggestionKeys(TypedDict, total=False):
    suggested_groups: list[SuggestedGroups]
    augmented_splits: list[AugmentedSplit]
    group_source: str | None  # of the declared groups
    splits_without: list[str]  # in which the declared groups, or a column of ids, name no group
    has_names: bool  # whether there were file names or columns that could suggest any


class GroupsEntry(PairGroups, SuggestionKeys):
    others: NotRequired[list[PairGroups]]
    images: NotRequired[list[SharedImage]]
