"""The entry of `annotations`, and its kinds of fault."""

from typing import NamedTuple, TypedDict

from mismatch_audit.core.finding import Severity
from mismatch_audit.core.keys import PlacedImage


class Kind(NamedTuple):
    severity: Severity  # it fails where a trainer would stop, or drop the image
    words: str  # completes "an image has ..."


KINDS = {
    "wrong units": Kind("fail", "a box in the wrong units"),
    "undeclared class": Kind("fail", "a class beyond the declared list"),
    "outside": Kind("fail", "a box outside the image"),
    "unreadable mask": Kind("fail", "a mask that cannot be read"),
    "mask size": Kind("fail", "a mask of another size"),
    "no area": Kind("warn", "a box without area"),
    "partly outside": Kind("warn", "a box partly outside the image"),
    "two classes": Kind("warn", "one box with two classes"),
    "twice": Kind("warn", "one box twice"),
    "other size": Kind("warn", "boxes for an image of another size"),
    "undeclared values": Kind("warn", "a mask with undeclared values"),
    "odd values": Kind("warn", "a mask with values that the others lack"),
}


class Fault(NamedTuple):
    row: int
    kind: str
    detail: str
    file: str | None = None  # the mask
    objects: tuple[int, ...] = ()  # or the boxes at fault


class FaultKeys(TypedDict):
    image: PlacedImage
    file: str | None  # its label file or mask, below the dataset
    is_shared: bool  # whether that file describes other images too
    kind: str  # a key of KINDS
    detail: str
    picture: str | None  # with its annotations drawn, for the first few of each kind


class UnlabelledKeys(TypedDict):
    """A split with far more images that have no label, box or mask than the other splits have."""

    split: str
    n_images: int
    images: list[PlacedImage]
    share_in_others: float
    pictures: list[str]


class Example(TypedDict):
    image: PlacedImage
    picture: str


class AnnotationsEntry(TypedDict):
    faults: list[FaultKeys]
    orphans: list[str]  # label files and masks of no image
    unlabelled: list[UnlabelledKeys]
    n_masks: int
    n_masks_read: int
    unread_list: str | None  # why the list of the masks' classes could not be read
    examples: list[Example]  # images with their annotations drawn
