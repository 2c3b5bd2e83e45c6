"""Any number of labelled things an image: the labels of multi-label data, or the objects of detection data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike


class Shape(IntEnum):
    BOX = 0
    OUTLINE = 1  # a polygon or a region, of which only the box around it is kept
    LINE = 2  # or a point, so it needs no area
    TAG = 3  # a label of the whole image


# An object as its file gives it, in that file's units.
PLACEMENT = np.dtype(
    [
        ("box", "f8", 4),  # left, top, width and height
        ("frame", "f4", 2),  # the image's width and height: 1 where boxes are shares of it, 0 if not given
        ("shape", "u1"),
        ("declared", "?"),  # whether its class is in the dataset's list of classes, or there is no list
        ("outline", "i8"),  # a number that outlines with the same points share, or 0 if they were not read
    ]
)


@dataclass(frozen=True)
class Annotations:
    """Each array has one entry for each object."""

    images: np.ndarray  # the number of its image
    labels: np.ndarray  # indexing `names`
    names: tuple[str, ...]
    boxes: np.ndarray | None = None  # (objects, 2): width and height as shares of the image's, or NaN
    placements: np.ndarray | None = None  # of the dtype PLACEMENT, wherever there are `boxes`

    def take(self, images: np.ndarray) -> "Annotations":
        """The objects of these distinct images. Each image is renumbered by its place in `images`."""
        place = np.full(max(self.images.max(initial=0), images.max(initial=0)) + 1, -1)
        place[images] = np.arange(len(images))
        kept = place[self.images] >= 0
        taken = replace(self, images=place[self.images[kept]], labels=self.labels[kept])
        if self.boxes is None or self.placements is None:
            return taken
        return replace(taken, boxes=self.boxes[kept], placements=self.placements[kept])

    def only_class(self, count: int) -> np.ndarray | None:
        """The class of each of `count` images, or None unless every image has objects of exactly one class."""
        pairs = np.unique(self.images * len(self.names) + self.labels)
        images, labels = np.divmod(pairs, max(1, len(self.names)))
        return labels if np.array_equal(images, np.arange(count)) else None

    def kinds(self, count: int) -> np.ndarray:
        """For each of `count` images, a number that it shares with those that have the same set of labels."""
        sets: list[set[int]] = [set() for _ in range(count)]
        for image, label in zip(self.images.tolist(), self.labels.tolist(), strict=True):
            sets[image].add(label)
        numbers: dict[frozenset[int], int] = {}
        return np.array([numbers.setdefault(frozenset(each), len(numbers)) for each in sets], np.int64)


def annotations_from(
    images: ArrayLike,
    names: Sequence[str],
    placements: np.ndarray | None = None,
    ids: Mapping[str, int] | None = None,
) -> Annotations:
    """From each object's image, class name and placement. The classes are ordered by their `ids`, or else by name."""
    classes = sorted(set(names), key=lambda name: (ids[name] if ids else 0, name))
    numbers = {name: number for number, name in enumerate(classes)}
    labels = np.array([numbers[name] for name in names], np.int64)
    sizes = None
    if placements is not None:
        frames = np.where(placements["frame"] == 0, np.nan, placements["frame"])
        sizes = (placements["box"][:, 2:] / frames).astype(np.float32)
    return Annotations(np.array(images, np.int64), labels, tuple(classes), sizes, placements)


def from_label_lists(lists: Iterable[Iterable[str]]) -> Annotations:
    pairs = [(image, name) for image, names in enumerate(lists) for name in names]
    return annotations_from([image for image, _ in pairs], [name for _, name in pairs])


def from_matrix(matrix: np.ndarray, names: Sequence[str] | None) -> Annotations:
    """From (images, labels), with 1 where an image has a label."""
    images, labels = np.nonzero(matrix == 1)
    if names is None or len(names) != matrix.shape[1]:
        names = [str(number) for number in range(matrix.shape[1])]
    return Annotations(images, labels, tuple(names))


def joined(each: Sequence[Annotations], starts: Sequence[int]) -> Annotations:
    """The annotations of several splits, whose images begin at `starts`. Classes are matched by name."""
    names = list(dict.fromkeys(name for own in each for name in own.names))
    numbers = {name: number for number, name in enumerate(names)}
    labels = [np.array([numbers[name] for name in own.names], np.int64)[own.labels] for own in each]
    boxes = [own.boxes for own in each if own.boxes is not None]
    placements = [own.placements for own in each if own.placements is not None]
    return Annotations(
        np.concatenate([own.images + start for own, start in zip(each, starts, strict=True)]),
        np.concatenate(labels),
        tuple(names),
        np.concatenate(boxes) if len(boxes) == len(each) else None,
        np.concatenate(placements) if len(placements) == len(each) else None,
    )
