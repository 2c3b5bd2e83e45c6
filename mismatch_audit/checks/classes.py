"""The one class of each image, which the checks `labels` and `shortcuts` go by."""

import numpy as np

from mismatch_audit.core.check import NO_CLASSES, ONE_CLASS, Skipped
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset

_MANY_BACKGROUNDS = 0.1


def single_classes(dataset: Dataset) -> tuple[np.ndarray, tuple[str, ...]]:
    """By row, its class or UNLABELLED; and their names. An image whose objects are all of one class has that class."""
    objects = dataset.annotations
    if dataset.labels is not None:
        labels, names = dataset.labels, dataset.class_names
        present = labels[labels != UNLABELLED]
    elif objects is not None:
        objects, names = objects.take(dataset.stored_rows), objects.names
        labels, present = np.full(len(dataset), UNLABELLED), objects.labels
        labels[objects.images] = objects.labels
        labels[objects.images[labels[objects.images] != objects.labels]] = UNLABELLED
        if 2 * (labels != UNLABELLED).sum() < len(np.unique(objects.images)):
            raise Skipped("most images show several classes")
    else:
        raise Skipped(NO_CLASSES)
    if len(np.unique(present)) < 2:
        raise Skipped(ONE_CLASS if len(present) else NO_CLASSES)
    return labels, names


def with_backgrounds(dataset: Dataset) -> tuple[np.ndarray, tuple[str, ...]]:
    """`single_classes`. Where many images show no object, as healthy scans do, those are a class too."""
    objects = dataset.annotations
    if dataset.labels is not None or objects is None:
        return single_classes(dataset)
    annotated = dataset.rows_of(*filter(dataset.is_labelled, dataset.split_names))
    empty = np.setdiff1d(annotated, objects.take(dataset.stored_rows).images)
    if len(empty) < _MANY_BACKGROUNDS * len(annotated):
        return single_classes(dataset)
    try:
        labels, names = single_classes(dataset)
    except Skipped:
        labels, names = np.full(len(dataset), UNLABELLED), ("annotated images",)
        labels[annotated] = 0
    labels[empty] = len(names)
    return labels, (*names, "unannotated images")


def in_large_classes(rows: np.ndarray, labels: np.ndarray, fewest: int, most_classes: int) -> np.ndarray:
    """Those of the rows whose class has `fewest` or more of them, and is among the `most_classes` largest."""
    classes, counts = np.unique(labels[rows][labels[rows] != UNLABELLED], return_counts=True)
    largest = np.argsort(-counts, kind="stable")[:most_classes]
    kept = classes[largest[counts[largest] >= fewest]]
    return rows[np.isin(labels[rows], kept)] if len(kept) > 1 else rows[:0]
