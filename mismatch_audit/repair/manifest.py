"""The record that goes with a written dataset, and reading index files back."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mismatch_audit.core.description import contents
from mismatch_audit.core.result import data_hash
from mismatch_audit.data.formats.outgoing import file_names_of
from mismatch_audit.data.names import in_reading_order, main_pair
from mismatch_audit.data.table.assign import Assignment, unchanged, with_pair
from mismatch_audit.data.table.comparison import Comparison
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset
from mismatch_audit.data.write.records import INDEX_FOLDER, MANIFEST_FILE, MANIFEST_FORMAT, read_manifest
from mismatch_audit.data.write.staging import Destination
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.repair.remix.keys import Counts, Manifest
from mismatch_audit.runtime.errors import AuditError, reading
from mismatch_audit.runtime.files import file_hash
from mismatch_audit.runtime.version import __version__
from mismatch_audit.stats.numbering import codes


def manifest(
    source: Dataset, measurements: Measurements, assignment: Assignment, destination: Destination | None
) -> Manifest:
    """Its classes, counts and hashes of pixels and labels are those of the two splits that play train and test."""
    sides = source.compared or main_pair(list(assignment.rows))
    labels = source.pool.labels
    classes = np.empty(0, np.int64) if labels is None else np.unique(labels[labels != UNLABELLED])
    files = dict.fromkeys(
        file for part in source.origin.parts.values() for file in part.files if file.is_file()
    )
    return {
        "format": MANIFEST_FORMAT,
        "version": __version__,
        "dataset": source.name,
        "stored_as": destination.format if destination else None,
        "reference": sides[0],
        "query": sides[1],
        **contents(source),
        "split_sizes": {split: len(assignment.rows[split]) for split in in_reading_order(assignment.rows)},
        "classes": [source.class_names[label] for label in classes],
        **_counts(source, assignment, classes, sides),
        "source": {
            **_counts(source, unchanged(source), classes, source.sides),
            "sha256": {
                "files": {f"{file.parent.name}/{file.name}": file_hash(file) for file in files},
                "pixels": _pixels_hash(source, measurements),
                "labels": _labels_hash(source),
            },
        },
    }


def _counts(
    source: Dataset, assignment: Assignment, classes: np.ndarray, sides: Sequence[str | None]
) -> Counts:
    def by_class(rows: np.ndarray) -> list[int] | None:
        labels = source.view(rows).labels
        if labels is None or not len(classes):
            return None
        return np.bincount(labels[labels != UNLABELLED], minlength=len(source.class_names))[classes].tolist()

    train, test = (assignment.rows.get(side or "", np.empty(0, np.int64)) for side in sides)
    return {
        "n_train": len(train),
        "n_test": len(test),
        "train_counts": by_class(train),
        "test_counts": by_class(test),
    }


def _pixels_hash(dataset: Dataset, measurements: Measurements) -> str:
    return data_hash(measurements.first_hashes(dataset.rows_of(*dataset.sides)))


def _labels_hash(dataset: Dataset) -> str:
    labels = dataset.pool.labels
    return data_hash([None if labels is None else codes(labels)])


def read_indices(folder: Path, pair: Comparison, measurements: Measurements) -> Assignment:
    """Our index files or SVHN-Remix's, which must name each image of the two splits once."""
    if not folder.is_dir():
        raise AuditError(f"--indices {folder} is not a folder.")
    dataset, names = pair.dataset, file_names_of(pair.dataset.split_names)
    train, test = (_read_index(folder, names[split]) for split in (pair.reference, pair.query))
    if not np.array_equal(np.sort(np.concatenate([train, test])), np.sort(pair.rows)):
        raise AuditError(
            f"The {len(train) + len(test):,} indices in {folder} do not name each of the {len(pair.rows):,} images of "
            f"{dataset.name} once.\nThey must count rows of train followed by test, from 0."
        )
    with reading(folder / MANIFEST_FILE):
        _check_source(folder, dataset, measurements)
    return with_pair(pair, train, test)


def _check_source(folder: Path, dataset: Dataset, measurements: Measurements) -> None:
    if (stored := read_manifest(folder)) is None:
        return
    hashes = stored["source"]["sha256"]
    # Equal pixels will do, for a dataset whose labels are now read otherwise than when the indices were made.
    if hashes["labels"] != _labels_hash(dataset) and hashes["pixels"] != _pixels_hash(dataset, measurements):
        raise AuditError(
            f"{folder / MANIFEST_FILE} says that these indices were made for other data, or for its rows in "
            f"another order.\nApply them to {stored['dataset']}."
        )


def _read_index(folder: Path, side: str) -> np.ndarray:
    folder = folder / INDEX_FOLDER if (folder / INDEX_FOLDER).is_dir() else folder
    files = sorted(
        file for file in folder.iterdir() if file.name.startswith(f"{side}_index") and file.suffix == ".npy"
    )
    if len(files) != 1:
        raise AuditError(
            f"{folder} must hold one {side}_index.npy or {side}_index_remix.npy, not {len(files)}."
        )
    with reading(files[0]):
        rows = np.load(files[0], allow_pickle=False)
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or not len(rows):
        raise AuditError(f"{files[0]} is not a list of row numbers.")
    return rows.astype(np.int64)
