"""The real side of an `Evaluator`, measured once: a dataset's train split, images in memory, or a statistics file."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mismatch_audit.core.opening import open_dataset
from mismatch_audit.core.result import data_hash
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.data.options import SplitOptions
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.evaluate.evaluator.batches import Range, image_key, is_array, is_label
from mismatch_audit.evaluate.evaluator.collection import Collection, in_random_order
from mismatch_audit.evaluate.samples.statistics import (
    Statistics,
    array_names,
    holds_statistics,
    read_statistics,
)
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.runtime.errors import AuditError


@dataclass(frozen=True)
class Reference:
    """It has features, statistics or both. With both, as in ADM's files, the FID is from the statistics."""

    digest: str
    features: np.ndarray | None = None
    groups: np.ndarray | None = None  # by row of the features
    statistics: Statistics | None = None

    def __post_init__(self) -> None:
        if self.features is not None and len(self.features) < 2:
            raise AuditError(
                f"The reference holds {len(self.features)} images. Has a generator been used up?"
            )

    @property
    def width(self) -> int:
        if self.features is not None:
            return self.features.shape[1]
        assert self.statistics is not None
        return len(self.statistics.mu)


def open_reference(given: Any, source: FeatureSource, value_range: Range | None, seed: int) -> Reference:
    if _is_path(given) and _holds_statistics_alone(file := Path(given).expanduser()):
        statistics = read_statistics(file)
        statistics.check(file, source)
        return Reference(data_hash([statistics.mu]), statistics=statistics)
    if isinstance(given, tuple) and len(given) == 2 and is_label(given[1]) and not _is_path(given[1]):
        given = given[0]
    if is_array(given) and given.dtype in (np.uint8, torch.uint8):
        return _from_dataset({UNSPLIT: given}, source)
    has_splits = isinstance(given, tuple) or (isinstance(given, Mapping) and image_key(given) is None)
    if has_splits or _is_path(given) or isinstance(given, Dataset):
        return _from_dataset(given, source)
    collection = Collection(source)
    collection.add(given, value_range)
    if doubt := collection.quantiser.doubt():
        raise AuditError(
            f"value_range seems wrong for the reference images: {doubt}.\n"
            "State theirs here, and that of the samples in update(batch, value_range=...)."
        )
    hashes, features = collection.finished()
    return Reference(data_hash(sorted(hashes)), in_random_order(hashes, features, seed))


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _holds_statistics_alone(file: Path) -> bool:
    return holds_statistics(file) and not array_names(file) & {"arr_0", "images"}


def _from_dataset(given: Any, source: FeatureSource) -> Reference:
    dataset, measurements = open_dataset(given, SplitOptions(), source)
    train = dataset.split_names[0] if len(dataset.split_names) == 1 else dataset.sides[0]
    if train is None:
        raise AuditError(f"{dataset.name} has no train split. Give the split that the model learns from.")
    rows = dataset.rows_of(train)
    features, groups = measurements.features(rows), None if dataset.groups is None else dataset.groups[rows]
    statistics, part = None, dataset.origin.parts.get(train)
    if part and not dataset.split_by and len(part.files) == 1 and holds_statistics(file := part.files[0]):
        statistics = read_statistics(file)
        if conflict := statistics.conflict(source, features.shape[1]):
            warnings.warn(f"{file} {conflict}. Its images are used, and not its mu and sigma.", stacklevel=4)
            statistics = None
    return Reference(data_hash(measurements.hashes(rows)), features, groups, statistics)
