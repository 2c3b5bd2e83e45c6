"""Copies as the keys of a result: every pair in words, and a sample of them in pictures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mismatch_audit.checks.copies.keys import (
    ClassLeaks,
    Clusters,
    Duplicate,
    Example,
    Leak,
    Likeness,
    OtherLeak,
    TransformKeys,
)
from mismatch_audit.checks.groups.entry import shared_groups
from mismatch_audit.copies.aligning.transform import Transform
from mismatch_audit.copies.by_aligning import AlignedSearch
from mismatch_audit.copies.search import Copy, Search
from mismatch_audit.core.result import thumbnail
from mismatch_audit.data.names import class_key
from mismatch_audit.data.table.dataset import Dataset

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
    likeness: Likeness = {
        "exact": copy.exact,
        "ssim": copy.ssim,
        "conflict": conflict,
        "similarity": copy.similarity,
        "transform": transform_keys(copy.transform),
    }
    return a, b, likeness


def transform_keys(transform: Transform) -> TransformKeys:
    shift = [round(each, 3) + 0.0 for each in transform.shift]  # the sum turns -0.0 into 0.0
    return {
        "mirror": transform.mirror,
        "turn": round(transform.turn, 1) + 0.0,
        "scale": round(transform.scale, 3),
        "shift": shift,
    }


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
    ordered = sorted(copies, key=lambda copy: -copy.similarity)
    places = np.linspace(0, len(ordered) - 1, min(len(ordered), EXAMPLES)).round().astype(int)
    shown = [ordered[place] for place in places]
    ours = search.measurements.thumbnails(np.array([copy.row for copy in shown], int), search.thumbnail)
    theirs = other.measurements.thumbnails(
        np.array([copy.other_row for copy in shown], int), search.thumbnail
    )
    found: list[Example] = []
    for copy, *images in zip(shown, ours, theirs, strict=True):
        a, b, _ = _sides(copy, search.dataset, other.dataset)
        found.append(
            {
                "images": [thumbnail(image) for image in images],
                "indices": [a.index, b.index],
                "paths": [a.path, b.path],
                "labels": [a.label, b.label],
                "exact": copy.exact,
                "ssim": copy.ssim,
                "similarity": copy.similarity,
                "transform": transform_keys(copy.transform),
            }
        )
    return found


def by_class(copies: Sequence[Copy], dataset: Dataset, query: str | None) -> list[ClassLeaks]:
    """The classes that have leaked images, those with most first."""
    leaked = Counter(filter(None, (dataset.class_of(copy.row) for copy in copies)))
    sizes = Counter(map(dataset.class_of, dataset.rows_of(query).tolist())) if leaked else Counter()
    return [{"name": name, "leaked": count, "images": sizes[name]} for name, count in leaked.most_common()]


def cluster_keys(search: AlignedSearch) -> Clusters:
    sizes = np.bincount(search.clusters)
    sizes = sizes[sizes > 1]
    return {
        "count": len(sizes),
        "images": int(sizes.sum()),
        "in_two_splits": len(shared_groups(search.dataset, search.clusters)),
        "sizes": {str(size): count for size, count in sorted(Counter(sizes.tolist()).items())},
    }


def blank_keys(search: AlignedSearch) -> dict[str, list[int]]:
    each = {
        split: np.flatnonzero(search.blank[search.dataset.rows_of(split)])
        for split in search.dataset.split_sizes
    }
    return {split: indices.tolist() for split, indices in each.items() if len(indices)}
