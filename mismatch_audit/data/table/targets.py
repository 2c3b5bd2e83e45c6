"""What a dataset's stored labels are: one class an image, several labels, continuous targets or masks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mismatch_audit.data.table.annotations import from_label_lists, from_matrix
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.data.table.labels import as_text, squeezed
from mismatch_audit.runtime.words import counted

TARGETS = "targets"  # the column that keeps labels which are not classes
MOST_TARGETS = 256  # numbers an image
_SMALLEST_MASK = 8  # pixels a side; narrower labels are points or boxes
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def sort_out_labels(parts: Mapping[str, Part]) -> dict[str, Part]:
    """After this, `labels` is one class an image in every split, or in none."""
    stored = {
        split: squeezed(part.labels, len(part.images), split)
        for split, part in parts.items()
        if part.labels is not None
    }
    if names := next((list(part.targets) for part in parts.values() if part.targets), None):
        parts = {split: _with_targets_named(part, stored.get(split), names) for split, part in parts.items()}
    elif not all(map(_is_one_class, stored.values())):
        parts = {
            split: _without_classes(part, stored[split]) if split in stored else part
            for split, part in parts.items()
        }
    if any(part.targets for part in parts.values()):
        parts = {split: part.with_notes(*_on_missing_targets(part, split)) for split, part in parts.items()}
    return _with_classes_of_objects(parts)


def _on_missing_targets(part: Part, split: str) -> list[str]:
    if not part.targets:
        return [f"The {split} split has no targets, so it is compared without them."]
    rows = np.flatnonzero(np.isnan(list(part.targets.values())).any(axis=0))
    if not len(rows):
        return []
    images, first = counted(len(rows), f"{split} image"), part.images.name_or_row(int(rows[0]))
    return [f"The target is blank or no number for {images}, such as {first}."]


def _is_one_class(labels: np.ndarray) -> bool:
    if labels.ndim == 2:
        return bool(np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all())
    if labels.dtype == object:
        return not any(isinstance(value, list) for value in labels)
    if labels.dtype.kind == "f" and labels.ndim == 1:
        known = labels[np.isfinite(labels)]
        return bool((known == np.rint(known)).all())
    return labels.ndim == 1


def _without_classes(part: Part, labels: np.ndarray) -> Part:
    """The labels stay a column, so that they travel with their images."""
    annotations, notes, targets, masks = part.annotations, part.notes, {}, None
    if labels.dtype == object:
        names = part.label_names
        annotations = from_label_lists(
            [names[each] if names else str(each) for each in row or ()] for row in labels
        )
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all():
        annotations = from_matrix(labels, part.label_names)
    elif (
        labels.dtype.kind in "biu"
        and len(sides := labels[0].squeeze().shape) == 2
        and min(sides) >= _SMALLEST_MASK
    ):
        masks = labels
    elif labels.dtype.kind in "biuf" and labels[0].size <= MOST_TARGETS:
        targets = _as_targets(labels)
    else:
        notes += (f"The labels, of shape {labels.shape[1:]} an image, are not compared.",)
    part = replace(part, annotations=annotations, notes=notes, targets=targets, masks=masks)
    return _with_no_labels(part)


def _as_targets(labels: np.ndarray) -> dict[str, np.ndarray]:
    """The files of two splits may call them differently, as in y_train and y_test, so they all go by "target"."""
    columns = labels.reshape(len(labels), -1).astype(np.float64).T
    columns[~np.isfinite(columns)] = np.nan
    if _are_withheld(columns):
        return {}
    return {"target" if len(columns) == 1 else f"target {k}": column for k, column in enumerate(columns)}


def _are_withheld(targets: np.ndarray) -> bool:
    """As a test set's are, by blanks or by one number for all."""
    known = np.unique(targets[np.isfinite(targets)])
    return len(known) < 2 and bool(np.isin(known, (0, -1)).all())


def _with_targets_named(part: Part, labels: np.ndarray | None, names: Sequence[str]) -> Part:
    """A split's list may call the one target otherwise, or happen to hold whole numbers, which were read as classes."""
    if labels is not None:
        values = as_numbers(as_text(labels).tolist())
        part = _with_no_labels(replace(part, targets={} if _are_withheld(values) else {names[0]: values}))
    if len(part.targets) == len(names) == 1:
        return replace(part, targets=dict(zip(names, part.targets.values(), strict=True)))
    return part


def _with_no_labels(part: Part) -> Part:
    keys = {key: name for key, name in part.keys.items() if key != "label_names"}
    return with_labels_as_targets(replace(part, labels=None, label_names=None, keys=keys))


def as_numbers(cells: Sequence[str]) -> np.ndarray:
    """With a decimal point or comma. Any other text is NaN."""
    return np.array([float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else np.nan for cell in cells])


def with_labels_as_targets(part: Part) -> Part:
    """The column `labels` means classes, so one that holds anything else is renamed."""

    def renamed(key: str) -> str:
        return TARGETS if key == "labels" else key

    columns = {renamed(key): column for key, column in part.columns.items()}
    return replace(part, columns=columns, keys={renamed(key): name for key, name in part.keys.items()})


def _with_classes_of_objects(parts: Mapping[str, Part]) -> dict[str, Part]:
    """Where every annotated image shows objects of one class, that is its label."""
    classes = {
        split: part.annotations.only_class(len(part.images))
        for split, part in parts.items()
        if part.annotations
    }
    labelled = any(part.labels is not None for part in parts.values())
    if labelled or any(labels is None for labels in classes.values()):
        return dict(parts)
    return {
        split: replace(part, labels=classes[split], label_names=part.annotations.names)
        if part.annotations
        else part
        for split, part in parts.items()
    }
