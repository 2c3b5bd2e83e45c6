"""The entry of the `overlaps` check."""

from typing import TypedDict

from mismatch_audit.checks.review import ReviewedImage
from mismatch_audit.core.keys import PlacedImage


class OverlapKeys(TypedDict):
    """A held-out image, and the one with which it shares most. Indices count within a split."""

    query_index: int
    query_path: str | None
    reference_index: int
    reference_path: str | None
    share: float  # of the query's area
    reference_share: float
    mirror: bool


class Between(TypedDict):
    reference: str
    query: str
    overlaps: list[OverlapKeys]  # of the images that have no copy there


class ReviewedOverlap(TypedDict):
    images: list[ReviewedImage]  # with the shared part outlined
    shares: list[float]


class BackdropKeys(TypedDict):
    """What many images share, and is no overlap."""

    scene: bool  # a fixed camera's view. Otherwise it is a banner, a logo or a frame
    leaks: bool  # whether it is a scene in two splits that a new split would keep on one side
    split_sizes: dict[str, int]  # the images that have it
    images: list[PlacedImage]  # of a scene
    example: ReviewedOverlap


class OverlapsEntry(TypedDict):
    split_sizes: dict[str, int]
    by_ssim: bool  # then nothing was searched
    n_searched: int  # the images that are large enough
    between: list[Between]
    n_within: int  # the images that share a part with one of their own split that is no copy
    backdrops: list[BackdropKeys]
    review: list[ReviewedOverlap]
    marked: list[list[ReviewedImage]]  # the pairs of --not-copies, unless the entry of `copies` has them
