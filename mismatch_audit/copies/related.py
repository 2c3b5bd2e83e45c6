"""A dataset's related images: the groups that its names and columns suggest, and `--groups auto`."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from mismatch_audit.copies.by_aligning import AlignedSearch, joined_groups
from mismatch_audit.copies.spool import spooled
from mismatch_audit.copies.suggest import Suggestion, suggest_groups
from mismatch_audit.data.names import names_masks
from mismatch_audit.data.table.columns import text_column
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.table.groups import numbered_groups
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import AuditError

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
    if (given := dataset.groups) is None:
        return found
    # A suggestion adds something only if it joins two of the given groups.
    return [each for each in found if joined_groups(given, each.groups).max() + 1 < len(np.unique(given))]


def other_columns(dataset: Dataset) -> dict[str, np.ndarray]:
    """The columns that could name groups, each as text by row."""
    parts, columns = dataset.origin.parts, {}
    first = next(iter(parts.values()))
    for key in first.columns:
        if key not in _NO_GROUPS and key != dataset.split_by and not names_masks(key):
            with suppress(AuditError, ValueError):  # not in every split, or not one plain value an image
                values = np.concatenate([text_column(part, key, split) for split, part in parts.items()])
                columns[first.keys.get(key, key)] = values[dataset.stored_rows]
    return columns


def with_auto_groups(search: AlignedSearch) -> Dataset:
    """The dataset's own groups, joined with those that are suggested and with the clusters of copies."""
    dataset = search.dataset
    suggested = suggestions_for(dataset, search.measurements)
    groupings = [search.clusters, *(each.groups for each in suggested)]
    sources = ["copies", *(each.description for each in suggested)]
    if dataset.grouping is not None:
        groupings.append(dataset.grouping.numbers)
        sources.append(dataset.grouping.source)
    return with_groups(dataset, joined_groups(*groupings), "; ".join(sources))


def with_groups(dataset: Dataset, numbers: np.ndarray, source: str) -> Dataset:
    """Each group goes by the name of its first image."""
    grouping = numbered_groups(numbers.astype(str), source)
    firsts = np.unique(grouping.numbers, return_index=True)[1].tolist()
    names = np.array([dataset.images.name_or_row(row) for row in firsts])
    return replace(dataset, grouping=replace(grouping, names=names))
