"""(N, d) features in the place of images, as a dataset whose images cannot be looked at."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mismatch_audit.data.formats.arrays import REMEDY, check_size
from mismatch_audit.data.formats.npz_stream import headers
from mismatch_audit.data.images.sets import ImageSet, Stored
from mismatch_audit.data.names import role_of
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.data.table.assemble import assemble
from mismatch_audit.data.table.dataset import Dataset, Origin, Part
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Measurements, Wanted
from mismatch_audit.runtime.errors import AuditError, reading

Labelled = tuple[np.ndarray, np.ndarray | None]  # features, and perhaps their labels


class _NoImages(ImageSet):
    def __init__(self, count: int) -> None:
        self.count = count

    def __len__(self) -> int:
        return self.count

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        return iter(())


class GivenFeatures(Measurements):
    """Only `features` and `hashes` can be asked of it. The source's network is never loaded."""

    def __init__(self, values: np.ndarray, source: FeatureSource) -> None:
        super().__init__(_NoImages(len(values)), source)
        self.values = values

    def prepare(self, wanted: Wanted, *, skip_unreadable: bool = False) -> None:
        """There is nothing to decode."""

    def features(self, rows: np.ndarray) -> np.ndarray:
        return self.values[rows]

    def hashes(self, rows: np.ndarray) -> list[bytes]:
        return [hashlib.sha256(self.values[row].tobytes()).digest()[:16] for row in rows]


def is_features(value: Any) -> bool:
    """Whether it is a two-dimensional array or tensor of floats. Flattened pixels are mostly integers."""
    if torch.is_tensor(value):
        return value.ndim == 2 and value.is_floating_point()
    return isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind == "f"


def features_in(given: Any) -> Labelled | None:
    """From an array, a (features, labels) tuple, a dict of those two, an npy or an npz. None for anything else."""
    labels = None
    if isinstance(given, str | os.PathLike):
        given, labels = _from_file(Path(given).expanduser())
    elif isinstance(given, tuple) and len(given) == 2 and is_features(given[0]) and not is_features(given[1]):
        given, labels = given
    elif isinstance(given, Mapping) and "images" not in map(role_of, map(str, given)):
        given, labels = given.get("features"), given.get("labels")
    if not is_features(given):
        return None
    if torch.is_tensor(given):
        given = given.detach().float().cpu()
    if torch.is_tensor(labels):
        labels = labels.cpu()
    return np.ascontiguousarray(given, np.float32), None if labels is None else np.asarray(labels)


def _from_file(file: Path) -> tuple[np.ndarray | None, np.ndarray | None]:
    if file.suffix.lower() == ".npy" and file.is_file():
        with reading(file, REMEDY):
            return np.load(file, mmap_mode="r", allow_pickle=False), None
    if file.suffix.lower() != ".npz" or not file.is_file():
        return None, None
    found = headers(file)
    labels = [
        key
        for key, each in found.items()
        if role_of(key) == "labels" or (key, len(each.shape)) == ("arr_1", 1)
    ]
    tables = [key for key, each in found.items() if len(each.shape) >= 2 and key not in (*labels, "sigma")]
    if len(tables) != 1 or len(found[tables[0]].shape) != 2:
        return None, None
    for key in (*tables, *labels):
        check_size(file, found[key].size)
    with reading(file, REMEDY), np.load(file, allow_pickle=False) as arrays:
        return arrays[tables[0]], arrays[labels[0]] if labels else None


def dataset_of_features(
    name: str, splits: Mapping[str, Labelled], source: FeatureSource
) -> tuple[Dataset, GivenFeatures]:
    if len(widths := sorted({features.shape[1] for features, _ in splits.values()})) > 1:
        raise AuditError(
            f"The splits of {name} have {widths[0]:,} and {widths[1]:,} features. Use one extractor."
        )
    for features, labels in splits.values():
        if not features.size or not np.isfinite(features).all():
            raise AuditError(f"The features of {name} are empty, or hold NaN or infinite values.")
        if labels is not None and len(labels) != len(features):
            raise AuditError(f"{name} has {len(labels):,} labels for {len(features):,} rows of features.")
    parts = {split: Part(_NoImages(len(x)), "memory", (), labels) for split, (x, labels) in splits.items()}
    dataset = assemble(name, Origin(parts, f"{widths[0]:,} features an image"), ReadOptions())
    values = np.concatenate([splits[split][0] for split in dataset.split_names])
    return dataset, GivenFeatures(values, source)
