"""The entry of the `groups` check. That of `leaks` has all these keys but `images`."""

from typing import NotRequired, TypedDict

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


class SharedImage(PlacedImage):
    """An image whose group is in an earlier split too."""

    other: PlacedImage
    group: str
    suggestion: int | None  # its place among the suggested groups; None for a declared group


class SuggestionKeys(TypedDict, total=False):
    suggested_groups: list[SuggestedGroups]
    group_source: str | None  # of the declared groups
    splits_without: list[str]  # in which the declared groups, or a column of ids, name no group
    has_names: bool  # whether there were file names or columns that could suggest any


class GroupsEntry(PairGroups, SuggestionKeys):
    others: NotRequired[list[PairGroups]]
    images: NotRequired[list[SharedImage]]
