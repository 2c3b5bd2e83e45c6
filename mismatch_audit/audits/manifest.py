"""The record that goes with a written dataset, and reading index files back."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.audits.result import data_hash, plain
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.data.write import MANIFEST_FILE, MANIFEST_FORMAT, Destination, source_file_hashes
from mismatch_audit.runtime.errors import AuditError, reading
from mismatch_audit.runtime.version import __version__

Rows = tuple[np.ndarray, np.ndarray]  # of the pool, for train and for test


def manifest(
    source: Dataset, hashes: Sequence[bytes], rows: Rows, destination: Destination | None, **more: Any
) -> dict[str, Any]:
    pool = source.pool
    original = (np.arange(len(source.train)), np.arange(len(source.train), len(pool)))

    def counts(sides: Rows) -> dict[str, Any]:
        train, test = (
            None if pool.labels is None else np.bincount(pool.labels[side], minlength=len(source.class_names))
            for side in sides
        )
        return {"n_train": len(sides[0]), "n_test": len(sides[1]), "train_counts": train, "test_counts": test}

    hashed = {
        "files": source_file_hashes(source),
        "pixels": data_hash(hashes),
        "labels": data_hash([pool.labels]),
    }
    return plain(
        {
            "format": MANIFEST_FORMAT,
            "version": __version__,
            "dataset": source.name,
            "stored_as": destination and destination.format,
            "classes": source.class_names,
            **counts(rows),
            "source": {**counts(original), "sha256": hashed},
            **more,
        }
    )


def read_indices(folder: Path, dataset: Dataset) -> Rows:
    """Our index files or SVHN-Remix's, which must cover this dataset's pool exactly once."""
    if not folder.is_dir():
        raise AuditError(f"--indices {folder} is not a folder.")
    rows = []
    for side in ("train", "test"):
        files = sorted(folder.glob(f"{side}_index*.npy"))
        if len(files) != 1:
            raise AuditError(
                f"{folder} must hold one {side}_index.npy or {side}_index_remix.npy, not {len(files)}."
            )
        with reading(files[0]):
            rows.append(np.load(files[0], allow_pickle=False))
        if rows[-1].ndim != 1 or rows[-1].dtype.kind not in "iu" or not len(rows[-1]):
            raise AuditError(f"{files[0]} is not a list of row numbers.")
    train, test = (index.astype(np.int64) for index in rows)
    pool = dataset.pool
    if not np.array_equal(np.sort(np.concatenate([train, test])), np.arange(len(pool))):
        raise AuditError(
            f"The {len(train) + len(test):,} indices in {folder} do not name each of the {len(pool):,} images of "
            f"{dataset.name} once.\nThey must count rows of train followed by test, from 0."
        )
    _check_source(folder / MANIFEST_FILE, data_hash([pool.labels]))
    return train, test


def _check_source(file: Path, labels_hash: str) -> None:
    if not file.is_file():
        return
    with reading(file):
        stored = json.loads(file.read_text(encoding="utf-8"))
        if stored["format"] > MANIFEST_FORMAT:
            raise AuditError(
                f"{file} has format {stored['format']}, from a later release. Upgrade mismatch-audit."
            )
        if stored["source"]["sha256"]["labels"] != labels_hash:
            raise AuditError(
                f"{file} says that these indices were made for other data, or for its rows in another order.\n"
                f"Apply them to {stored['dataset']}."
            )
