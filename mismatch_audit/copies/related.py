"""A dataset's related images: the groups that its names and columns suggest, and joining groupings."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.copies.spool import spooled
from mismatch_audit.copies.suggest import Suggestion, suggest_groups
from mismatch_audit.data.names import names_groups, names_masks, words
from mismatch_audit.data.table.columns import whole_column
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.table.groups import numbered_groups
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.stats.numbering import codes

AUTO = "auto"  # for --groups
_NO_GROUPS = {"images", "labels", "groups", "path", "split", "targets"}  # columns that are never suggested


def suggestions_for(dataset: Dataset, measurements: Measurements) -> list[Suggestion]:
    """The groupings that the images bear out, less any that the dataset's groups already keep together."""
    paths, columns = dataset.images.names(), other_columns(dataset)
    if not all(paths) and not columns:
        return []
    _, first, numbers = np.unique(
        measurements.facts(np.arange(len(dataset)))["hash"], return_index=True, return_inverse=True
    )
    labels = None if dataset.labels is None or len(dataset.class_names) < 2 else dataset.labels
    with spooled(len(first), measurements.stream_details(first)) as read:
        found = suggest_groups(
            len(dataset),
            lambda rows: read(numbers[rows]),
            paths=paths if all(paths) else None,
            columns=columns,
            labels=labels,
        )
    return [
        each
        for each in found
        if _adds_to_the_groups(dataset, each.groups) and not _names_the_splits(dataset, each)
    ]


def _names_the_splits(dataset: Dataset, suggestion: Suggestion) -> bool:
    """As in `site_b/site_b12.png`. If those images look alike, that is a mismatch, and no sign of a group."""
    splits = [words(split) for split in dataset.split_names]
    return suggestion.names is not None and all(words(name) in splits for name in np.unique(suggestion.names))


def _adds_to_the_groups(dataset: Dataset, groups: np.ndarray) -> bool:
    """Whether they join two images, or two groups, that the dataset's own groups keep apart."""
    given = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
    return joined_groups(given, groups).max() + 1 < len(np.unique(given))


def unused_group_columns(dataset: Dataset) -> dict[str, np.ndarray]:
    """The columns with a name such as `patient_id` whose groups the dataset does not have."""
    columns = other_columns(dataset, names_groups)
    return {
        name: values
        for name, values in columns.items()
        if _adds_to_the_groups(dataset, numbered_groups(values, name).numbers)
    }


def other_columns(dataset: Dataset, wanted: Callable[[str], bool] = bool) -> dict[str, np.ndarray]:
    """The columns that could name groups, each as text by row. `wanted` chooses among them by name."""
    parts, columns = dataset.origin.parts, {}
    first = next(iter(parts.values()))
    for key in first.columns:
        if key not in _NO_GROUPS and key != dataset.split_by and not names_masks(key) and wanted(key):
            with suppress(AuditError, ValueError):  # not in every split, or not one plain value an image
                columns[first.keys.get(key, key)] = whole_column(parts, key)[dataset.stored_rows]
    return columns


def with_groups(dataset: Dataset, numbers: np.ndarray, source: str) -> Dataset:
    """Each group goes by the name of its first image."""
    grouping = numbered_groups(numbers.astype(str), source)
    firsts = np.unique(grouping.numbers, return_index=True)[1].tolist()
    names = np.array([dataset.images.name_or_row(row) for row in firsts])
    return replace(dataset, grouping=replace(grouping, names=names))


def joined_groups(*groupings: np.ndarray) -> np.ndarray:
    """By row: one group wherever any of these groupings has two rows together."""
    rows = np.arange(len(groupings[0]))
    # Link each row to the first row of its group, once for each grouping.
    firsts = [np.unique(each, return_index=True)[1][codes(each)] for each in groupings]
    return components(len(rows), np.tile(rows, len(firsts)), np.concatenate(firsts))
