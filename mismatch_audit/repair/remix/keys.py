"""The manifest of a dataset that we write, and the result of `remix`."""

from typing import NotRequired, TypedDict

from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.core.keys import Contents


class Counts(TypedDict):
    n_train: int
    n_test: int
    train_counts: list[int] | None
    test_counts: list[int] | None


class SourceHashes(TypedDict):
    files: dict[str, str]
    pixels: str
    labels: str


class Source(Counts):
    sha256: SourceHashes


class Manifest(Counts, Contents):
    format: int
    version: str
    dataset: str
    stored_as: str | None
    reference: NotRequired[str | None]
    query: NotRequired[str | None]
    classes: list[str]
    source: Source


class Crossings(TypedDict):
    """What lies on two sides of a split."""

    leaks: int  # images with a copy in an earlier split
    exact_only: bool
    overlaps: NotRequired[int]  # further images that share a part with one there, if that was looked for
    shared_groups: int | None  # declared or suggested
    group_sources: NotRequired[list[str]]  # what those were known from


class RemixOutcome(TypedDict):
    test_from_train: int
    count_difference: int
    n_groups: int | None
    shared_groups: int | None
    exact_leaks: int
    exact_leaks_before: int


class RemixManifest(Manifest, RemixOutcome):
    seed: int | None
    counts: str | None
    indices: str | None
    ssim: float | None
    method: NotRequired[str | None]  # by which copies were kept together
    notes: list[str]


class RemixEntry(RemixManifest):
    output: str | None
    crossings_before: NotRequired[Crossings]
    crossings: NotRequired[Crossings]
    before: FidEntry | None
    after: FidEntry | None
