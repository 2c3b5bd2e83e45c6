"""A dataset's related images: the groups that its names and columns suggest, and joining groupings."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.copies.spool import spooled
from mismatch_audit.copies.stems import edited_from, named_augmentations, stem_of
from mismatch_audit.copies.suggest import names_a_sequence, suggest_groups
from mismatch_audit.copies.suggestion import MOST_IN_ONE, Suggestion, in_too_large_a_group, numbered
from mismatch_audit.copies.tiles import tile_suggestions
from mismatch_audit.data.names import names_groups, names_masks, words
from mismatch_audit.data.table.columns import whole_column
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.table.groups import numbered_groups
from mismatch_audit.data.table.times import clock_seconds, exif_seconds, has_exif_times
from mismatch_audit.data.write.records import our_manifest
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.stats.numbering import codes, ranks_within

AUTO = "auto"  # for --groups
_CUT_WHOLE = MOST_IN_ONE / 2  # the share of the images that a whole still has after it was cut
_NO_GROUPS = {"images", "labels", "groups", "path", "split", "targets"}  # columns that are never suggested


def suggestions_for(dataset: Dataset, measurements: Measurements) -> list[Suggestion]:
    """The groupings that the images bear out, less any that the dataset's groups already keep together."""
    paths, columns = dataset.images.names(), other_columns(dataset)
    if not all(paths) and not columns:
        return []
    _, first, numbers = np.unique(
        measurements.facts(np.arange(len(dataset)))["hash"], return_index=True, return_inverse=True
    )
    are_classes = len(dataset.class_names) > 1 and not all(map(names_a_sequence, dataset.class_names))
    with spooled(len(first), measurements.stream_details(first)) as read:
        found = suggest_groups(
            len(dataset),
            lambda rows: read(numbers[rows]),
            paths=paths if all(paths) else None,
            columns=columns,
            labels=dataset.labels if are_classes else None,
            times=_times(dataset, columns),
            known=[*_versions(dataset, paths), *tile_suggestions(paths, measurements)] if all(paths) else [],
        )
    if our_manifest(dataset).get("in_blocks"):
        found = list(map(_without_cut_wholes, found))
    return _without_joining_most(
        [
            each
            for each in found
            if _adds_to_the_groups(dataset, each.groups) and not _names_the_splits(dataset, each)
        ]
    )


def _without_cut_wholes(suggestion: Suggestion) -> Suggestion:
    """A scene or video that was too large for a group may no longer be, once its gaps are left out."""
    if suggestion.names is None or not _is_a_guess(suggestion):
        return suggestion
    was_too_large = np.bincount(suggestion.groups)[suggestion.groups] >= _CUT_WHOLE * len(suggestion.groups)
    if not was_too_large.any():
        return suggestion
    names = np.where(was_too_large, "", suggestion.names)
    return replace(suggestion, option=None, groups=numbered(names), names=names)


def _times(dataset: Dataset, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    seconds = {f"the column {name}": clock_seconds(name, cells) for name, cells in columns.items()}
    if found := {source: each for source, each in seconds.items() if each is not None}:
        return found
    return {"their EXIF times": exif_seconds(dataset.images)} if has_exif_times(dataset.images) else {}


def _versions(dataset: Dataset, paths: Sequence[str]) -> list[Suggestion]:
    """Images whose names say that they are edits or augmentations of one photo."""
    groups = joined_groups(
        edited_from(paths, dataset.labels), named_augmentations(paths, dataset.labels).sources
    )
    if groups.max() + 1 == len(paths) or in_too_large_a_group(groups).any():
        return []
    stems = np.array(list(map(stem_of, paths)))
    # Roboflow's versions of an edited photo have one stem, so each photo goes by its shortest.
    shortest = np.flatnonzero(ranks_within(groups, np.char.str_len(stems)) == 0)
    names = stems[shortest[np.argsort(groups[shortest])]][groups]
    return [Suggestion(None, "the stem of their names", groups, names=names, of_versions=True)]


def _without_joining_most(suggestions: Sequence[Suggestion]) -> list[Suggestion]:
    """Two groupings that cross, such as by day and by camera, can together join most images. The later one goes.

    A column of ids always stays, and so do neighbours, which a split can cut.
    """
    kept: list[Suggestion] = []
    for each in suggestions:
        guessed = [one.groups for one in (*kept, each) if _is_a_guess(one)]
        if not _is_a_guess(each) or not in_too_large_a_group(joined_groups(*guessed)).any():
            kept.append(each)
    return kept


def _is_a_guess(suggestion: Suggestion) -> bool:
    return suggestion.neighbours is None and suggestion.resemblance > 0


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
