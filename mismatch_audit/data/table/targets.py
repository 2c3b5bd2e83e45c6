"""What a dataset's stored labels are: one class an image, several labels an image, or something else."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mismatch_audit.data.table.annotations import from_label_lists, from_matrix
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.data.table.labels import squeezed

TARGETS = "targets"  # the column that keeps labels which are not classes


def sort_out_labels(parts: Mapping[str, Part]) -> dict[str, Part]:
    """After this, `labels` is one class an image in every split, or in none."""
    stored = {
        split: squeezed(part.labels, len(part.images), split)
        for split, part in parts.items()
        if part.labels is not None
    }
    if not all(map(_is_one_class, stored.values())):
        parts = {
            split: _without_classes(part, stored[split]) if split in stored else part
            for split, part in parts.items()
        }
    return _with_classes_of_objects(parts)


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
    annotations, notes = part.annotations, part.notes
    if labels.dtype == object:
        names = part.label_names
        annotations = from_label_lists(
            [names[each] if names else str(each) for each in row or ()] for row in labels
        )
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all():
        annotations = from_matrix(labels, part.label_names)
    else:
        notes += ("The labels are continuous or have several dimensions, so they are not compared.",)
    keys = {key: name for key, name in part.keys.items() if key != "label_names"}
    return with_labels_as_targets(
        replace(part, labels=None, label_names=None, keys=keys, annotations=annotations, notes=notes)
    )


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
