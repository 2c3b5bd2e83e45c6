"""The keys that the results of several commands share.

Results are typed as dicts: an audit builds them, a page reads them, and mypy checks both. A key that is NotRequired is
absent from the results that an earlier release stored.
"""

from typing import Any, Literal, NotRequired, TypedDict

from mismatch_audit.data.table.dataset import PassedOver

Interval = list[float] | None  # low and high
# Which of our commands drew two splits: `forced` is a split in which a large group left no room for chance.
DrawnBy = Literal["split", "remix", "forced", "hold-out"]


class Provenance(TypedDict):
    versions: dict[str, str]
    options: dict[str, Any]  # by the fields of the command's dataclass
    device: str | None
    precision: str | None
    data: NotRequired[dict[str, str]]  # hashes
    weights: NotRequired[str | None]
    official_weights: NotRequired[bool]
    resolution: NotRequired[int | None]
    half_precision_error: NotRequired[float | None]
    processes: NotRequired[int]


class Contents(TypedDict):
    """What was read."""

    description: NotRequired[str]  # the line that a command opens with
    layout: NotRequired[str]
    split_sizes: NotRequired[dict[str, int]]
    passed_over: NotRequired[list[PassedOver]]
    modes: NotRequired[dict[str, dict[str, int]]]  # by split, of the files that were decoded


class SplitNames(TypedDict):
    reference: NotRequired[str | None]
    query: NotRequired[str | None]


class PairKeys(Contents, SplitNames):
    """Which two splits a result is about. `n_train` and `n_test` are their sizes, whatever they are called."""

    dataset: str
    n_train: int
    n_test: int
    deliberate: NotRequired[str | None]  # why the two splits seem to differ on purpose
    unlabelled: NotRequired[str | None]  # the one of them that has no labels, though the dataset has
    n_units: NotRequired[int]  # of the whole dataset, with copies and groups counted once
    drawn_by: NotRequired[DrawnBy | None]
    remix_of: NotRequired[str]  # the named dataset that it was written from, by the SVHN paper's procedure
    notes: list[str]


class NoSummary(TypedDict):
    pass


class NamedImage(TypedDict):
    index: int  # within its split
    path: str | None
    label: str | None


class ShownImage(NamedImage):
    thumbnail: str
    picture: NotRequired[str | None]  # base64 JPEG, if the image is larger than its thumbnail


class PlacedImage(TypedDict):
    split: str
    index: int | None  # within that split
    path: str | None


class FileFault(PlacedImage):
    """An image that could not be read. Its index counts the unreadable images too, which no other index does."""

    cause: str
