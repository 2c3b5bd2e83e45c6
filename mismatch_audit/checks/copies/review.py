"""The pairs of copies that a page shows large, for a reader to judge."""

from collections.abc import Sequence

import numpy as np

from mismatch_audit.checks.copies.keys import ReviewedImage, ReviewedPair
from mismatch_audit.checks.copies.pairs import transform_keys
from mismatch_audit.copies.dismissed import image_id
from mismatch_audit.copies.search import Copy, Search
from mismatch_audit.core.shown import named_image, pictures
from mismatch_audit.data.table.dataset import Dataset

MOST_PAIRS = 300  # at up to about 30 KB each, in the page and in the result
Found = tuple[Sequence[Copy], Search]  # copies, and the search that holds their matches


def review_keys(search: Search, leaks: Sequence[Found], duplicates: Sequence[Found]) -> list[ReviewedPair]:
    """Leaks come before duplicates. Within each list, the least alike come first, since those may be false."""
    keys: list[ReviewedPair] = []
    for lists, most in ((leaks, MOST_PAIRS), (duplicates, MOST_PAIRS // 5)):
        chosen = _share_out([copies for copies, _ in lists], min(most, MOST_PAIRS - len(keys)))
        for copies, (_, other) in zip(chosen, lists, strict=True):
            keys += _pairs(copies, search, other)
    return keys


def _share_out(lists: Sequence[Sequence[Copy]], room: int) -> list[list[Copy]]:
    """Some of each list, and at most `room` in all. A short list leaves its room to the longer ones."""
    chosen: list[list[Copy]] = [[] for _ in lists]
    shortest_first = sorted(range(len(lists)), key=lambda k: len(lists[k]))
    for done, k in enumerate(shortest_first):
        chosen[k] = _some(lists[k], room // (len(lists) - done))
        room -= len(chosen[k])
    return chosen


def _some(copies: Sequence[Copy], count: int) -> list[Copy]:
    """Half are the least alike, and half are spread evenly over the rest."""
    ordered = sorted(copies, key=lambda copy: (copy.exact, copy.similarity))
    if len(ordered) <= count:
        return ordered
    spread = np.linspace(count // 2, len(ordered) - 1, count - count // 2).round().astype(int)
    return [*ordered[: count // 2], *(ordered[place] for place in spread)]


def _pairs(copies: Sequence[Copy], search: Search, other: Search) -> list[ReviewedPair]:
    ours = _images(search, [copy.row for copy in copies], "")
    elsewhere = "" if other is search else f"{other.dataset.title} "
    theirs = _images(other, [copy.other_row for copy in copies], elsewhere)
    return [
        {
            "images": [a, b],
            "exact": copy.exact,
            "similarity": copy.similarity,
            "transform": transform_keys(copy.transform),
        }
        for copy, a, b in zip(copies, ours, theirs, strict=True)
    ]


def _images(search: Search, rows: list[int], prefix: str) -> list[ReviewedImage]:
    dataset, numbers = search.dataset, np.array(rows, np.int64)
    classes = _classes(dataset, np.unique(numbers))
    shown = zip(
        rows, search.measurements.hashes(numbers), pictures(search.measurements, numbers), strict=True
    )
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
