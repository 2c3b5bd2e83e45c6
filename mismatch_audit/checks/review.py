"""Pairs of images that a page shows large, for a reader to judge and to mark as false."""

from collections.abc import Sequence

import numpy as np

from mismatch_audit.copies.dismissed import image_id
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.blocks import Block, Cell, Review, ShownPair
from mismatch_audit.core.keys import NamedImage
from mismatch_audit.core.naming import image_path
from mismatch_audit.core.shown import named_image, pictures
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.ownership import NOT_COPIES_FORMAT

HEADER = ["format", "split", "file", "id", "other_split", "other_file", "other_id"]  # of not-copies.csv
_MOST_MARKED = 50  # of the pairs of earlier rounds, so many get pictures


class ReviewedImage(NamedImage):
    split: str
    classes: list[str]  # its own, or those that it is annotated with
    id: str  # from its pixels
    picture: str  # base64 JPEG, or PNG if it is small. Empty beyond the page's limit


def share_out(lengths: Sequence[int], room: int) -> list[np.ndarray]:
    """For lists of these lengths: which of each get pictures, at most `room` in all.

    Half of those are its first, and half are spread over the rest. A short list leaves its room to the longer ones.
    """
    chosen = [np.zeros(length, bool) for length in lengths]
    for done, k in enumerate(np.argsort(lengths, kind="stable")):
        count = min(lengths[k], room // (len(lengths) - done))
        chosen[k][: count // 2] = True
        chosen[k][np.linspace(count // 2, lengths[k] - 1, count - count // 2).round().astype(int)] = True
        room -= count
    return chosen


def reviewed_images(
    dataset: Dataset, measurements: Measurements, rows: list[int], pictured: np.ndarray, prefix: str = ""
) -> list[ReviewedImage]:
    """`pictured` says which get a picture. `prefix` goes before the name of each one's split."""
    numbers = np.array(rows, np.int64)
    classes = _classes(dataset, np.unique(numbers))
    shown = dict(
        zip(np.flatnonzero(pictured).tolist(), pictures(measurements, numbers[pictured]), strict=True)
    )
    return [
        {
            **named_image(dataset, row),
            "split": prefix + dataset.split_names[dataset.splits[row]],
            "classes": classes[row],
            "id": image_id(key),
            "picture": shown.get(place, ""),
        }
        for place, (row, key) in enumerate(zip(rows, measurements.hashes(numbers), strict=True))
    ]


def _classes(dataset: Dataset, rows: np.ndarray) -> dict[int, list[str]]:
    found = {row: set(filter(None, [dataset.class_of(row)])) for row in rows.tolist()}
    if len(rows) and (annotations := dataset.annotations_of(rows)) is not None:
        for row, label in zip(rows[annotations.images].tolist(), annotations.labels, strict=True):
            found[row].add(annotations.names[label])
    return {row: sorted(names) for row, names in found.items()}


def marked_earlier(audit: Audit) -> list[list[ReviewedImage]]:
    """The pairs of --not-copies, each once. Those that are not in this dataset keep the names in their file."""
    marks = list({frozenset(mark.hashes): mark for own in audit.marks.values() for mark in own}.values())
    if not marks:
        return []
    images: list[ReviewedImage] = [
        {
            "index": 0,
            "path": file or image_id(key),
            "label": None,
            "split": split,
            "classes": [],
            "id": image_id(key),
            "picture": "",
        }
        for mark in marks
        for key, split, file in zip(mark.hashes, mark.splits, mark.files, strict=True)
    ]
    rows = {
        image_id(key): row for row, key in enumerate(audit.measurements.hashes(np.arange(len(audit.dataset))))
    }
    places = np.flatnonzero([image["id"] in rows for image in images])
    here = [rows[images[place]["id"]] for place in places]
    for place, image in zip(
        places,
        reviewed_images(audit.dataset, audit.measurements, here, places < 2 * _MOST_MARKED),
        strict=True,
    ):
        images[place] = image
    return [images[start : start + 2] for start in range(0, len(images), 2)]


def earlier_review(marked: Sequence[Sequence[ReviewedImage]]) -> list[Block]:
    """So that a saved list holds the earlier rounds too, and a mark can be taken back."""
    note = "These pairs were marked as false, and are not counted."
    pairs = [shown_pair(images, "", 0) for images in marked]
    return [Review("Marked earlier", note, HEADER, pairs, marked=True)] if pairs else []


def shown_pair(
    images: Sequence[ReviewedImage], likeness: str, similarity: float, *, can_be_marked: bool = True
) -> ShownPair:
    ours, theirs = images
    record: list[Cell] = [
        cell for image in images for cell in (image["split"], image_path(image), image["id"])
    ]
    return ShownPair(
        images=[image["picture"] for image in images if ours["picture"] and theirs["picture"]],
        captions=[
            f"{listing([image['split'], *image['classes']], 4)}\n{image_path(image)}" for image in images
        ],
        likeness=likeness,
        labels=tuple(name for image in images for name in image["classes"]),
        splits=f"{ours['split']} in {theirs['split']}",
        similarity=round(similarity, 3),
        record=[NOT_COPIES_FORMAT, *record] if can_be_marked else [],
    )
