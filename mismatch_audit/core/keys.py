"""The keys that the results of several commands share."""

from typing import Any, NotRequired, TypedDict

from mismatch_audit.data.table.dataset import PassedOver

Interval = list[float] | None  # low and high


class Provenance(TypedDict):
    versions: dict[str, str]
    options: dict[str, Any]  # by the fields of the command's dataclass
    device: str | None
    precision: str | None
    data: NotRequired[dict[str, str]]  # hashes
    weights: NotRequired[str | None]
    official_weights: NotRequired[bool]
    resolution: NotRequired[int]
    half_precision_error: NotRequired[float | None]
    processes: NotRequired[int]


class Contents(TypedDict):
    """What was read."""

    layout: NotRequired[str]
    split_sizes: NotRequired[dict[str, int]]
    passed_over: NotRequired[list[PassedOver]]
    modes: NotRequired[dict[str, dict[str, int]]]  # by split, of the files that were decoded


class PairKeys(Contents):
    """Which two splits a result is about. `n_train` and `n_test` are their sizes, whatever they are called."""

    dataset: str
    reference: NotRequired[str | None]
    query: NotRequired[str | None]
    n_train: int
    n_test: int
    deliberate: NotRequired[str | None]  # why the two splits seem to differ on purpose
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
