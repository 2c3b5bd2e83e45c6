"""Pairs of images that a page shows large, for a reader to judge and to mark as false."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from mismatch_audit.copies.dismissed import image_id
from mismatch_audit.core.blocks import Cell, ShownPair
from mismatch_audit.core.keys import NamedImage
from mismatch_audit.core.naming import image_path
from mismatch_audit.core.shown import named_image, pictures
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.ownership import NOT_COPIES_FORMAT

HEADER = ["format", "split", "file", "id", "other_split", "other_file", "other_id"]  # of not-copies.csv
T = TypeVar("T")


class ReviewedImage(NamedImage):
    split: str
    classes: list[str]  # its own, or those that it is annotated with
    id: str  # from its pixels
    picture: str  # base64 JPEG, or PNG if it is small


def share_out(lists: Sequence[Sequence[T]], room: int) -> list[list[T]]:
    """Some of each list, and at most `room` in all. A short list leaves its room to the longer ones."""
    chosen: list[list[T]] = [[] for _ in lists]
    shortest_first = sorted(range(len(lists)), key=lambda k: len(lists[k]))
    for done, k in enumerate(shortest_first):
        chosen[k] = _some(lists[k], room // (len(lists) - done))
        room -= len(chosen[k])
    return chosen


def _some(ordered: Sequence[T], count: int) -> list[T]:
    """Half are the first, and half are spread evenly over the rest."""
    if len(ordered) <= count:
        return list(ordered)
    spread = np.linspace(count // 2, len(ordered) - 1, count - count // 2).round().astype(int)
    return [*ordered[: count // 2], *(ordered[place] for place in spread)]


def reviewed_images(
    dataset: Dataset, measurements: Measurements, rows: list[int], prefix: str = ""
) -> list[ReviewedImage]:
    """`prefix` goes before the name of each one's split."""
    numbers = np.array(rows, np.int64)
    classes = _classes(dataset, np.unique(numbers))
    shown = zip(rows, measurements.hashes(numbers), pictures(measurements, numbers), strict=True)
    return [
        {
            **named_image(dataset, row),
            "split": prefix + dataset.split_names[dataset.splits[row]],
            "classes": classes[row],
            "id": image_id(key),
            "picture": picture,
        }
        for row, key, picture in shown
    ]


def _classes(dataset: Dataset, rows: np.ndarray) -> dict[int, list[str]]:
    found = {row: set(filter(None, [dataset.class_of(row)])) for row in rows.tolist()}
    if len(rows) and (annotations := dataset.annotations_of(rows)) is not None:
        for row, label in zip(rows[annotations.images].tolist(), annotations.labels, strict=True):
            found[row].add(annotations.names[label])
    return {row: sorted(names) for row, names in found.items()}


def shown_pair(
    images: Sequence[ReviewedImage], likeness: str, similarity: float, *, can_be_marked: bool = True
) -> ShownPair:
    ours, theirs = images
    record: list[Cell] = [
        cell for image in images for cell in (image["split"], image_path(image), image["id"])
    ]
    return ShownPair(
        images=[image["picture"] for image in images],
        captions=[
            f"{listing([image['split'], *image['classes']], 4)}\n{image_path(image)}" for image in images
        ],
        likeness=likeness,
        labels=tuple(name for image in images for name in image["classes"]),
        splits=f"{ours['split']} in {theirs['split']}",
        similarity=round(similarity, 3),
        record=[NOT_COPIES_FORMAT, *record] if can_be_marked else [],
    )
