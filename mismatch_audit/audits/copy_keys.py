"""Copies as the keys of a result: every pair in words, and a sample of them in pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mismatch_audit.audits.result import thumbnail
from mismatch_audit.audits.results.leaks import Duplicate, Example, Leak, Likeness, OtherLeak
from mismatch_audit.copies.search import Copy, Search
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.data.names import class_key

EXAMPLES = 30  # pairs on a contact sheet


@dataclass(frozen=True)
class _Image:
    index: int
    label: str | None
    path: str | None


def _sides(copy: Copy, dataset: Dataset, other: Dataset) -> tuple[_Image, _Image, Likeness]:
    a, b = (
        _Image(int(each.index_in_split[row]), each.class_of(row), each.images.name(row))
        for each, row in ((dataset, copy.row), (other, copy.other_row))
    )
    conflict = a.label is not None and b.label is not None and class_key(a.label) != class_key(b.label)
    return a, b, {"exact": copy.exact, "ssim": copy.ssim, "conflict": conflict}


def as_leak(copy: Copy, dataset: Dataset) -> Leak:
    test, train, likeness = _sides(copy, dataset, dataset)
    return {
        "test_index": test.index,
        "test_label": test.label,
        "test_path": test.path,
        "train_index": train.index,
        "train_label": train.label,
        "train_path": train.path,
        **likeness,
    }


def as_other_leak(copy: Copy, dataset: Dataset) -> OtherLeak:
    query, reference, likeness = _sides(copy, dataset, dataset)
    return {
        "query_index": query.index,
        "query_label": query.label,
        "query_path": query.path,
        "reference_index": reference.index,
        "reference_label": reference.label,
        "reference_path": reference.path,
        **likeness,
    }


def as_duplicate(copy: Copy, dataset: Dataset, other: Dataset) -> Duplicate:
    ours, theirs, likeness = _sides(copy, dataset, other)
    return {
        "index": ours.index,
        "label": ours.label,
        "path": ours.path,
        "other_index": theirs.index,
        "other_label": theirs.label,
        "other_path": theirs.path,
        **likeness,
    }


def examples(copies: Sequence[Copy], search: Search, other: Search) -> list[Example]:
    """A sample that runs from the most alike to the least."""
    ordered = sorted(copies, key=lambda copy: -copy.ssim)
    places = np.linspace(0, len(ordered) - 1, min(len(ordered), EXAMPLES)).round().astype(int)
    shown = [ordered[place] for place in places]
    ours = search.measurements.thumbnails(np.array([copy.row for copy in shown], int), "print")
    theirs = other.measurements.thumbnails(np.array([copy.other_row for copy in shown], int), "print")
    found: list[Example] = []
    for copy, *images in zip(shown, ours, theirs, strict=True):
        a, b, _ = _sides(copy, search.dataset, other.dataset)
        found.append(
            {
                "images": [thumbnail(image) for image in images],
                "indices": [a.index, b.index],
                "labels": [a.label, b.label],
                "exact": copy.exact,
                "ssim": copy.ssim,
            }
        )
    return found
