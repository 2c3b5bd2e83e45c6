"""The real images and the generated ones, opened and given one numbering of the classes."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismatch_audit.core.opening import for_other_images, open_dataset
from mismatch_audit.core.options.evaluate import SamplesOptions
from mismatch_audit.data.names import UNSPLIT, class_key
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.stats.subsets import PAPER_SIZE, shuffled


@dataclass(frozen=True)
class Real:
    dataset: Dataset
    measurements: Measurements
    reference: str  # the split that the model learnt from
    query: str | None
    train: np.ndarray
    test: np.ndarray  # in random order; of a large split, a part

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([self.train, self.test])


@dataclass(frozen=True)
class SampleSet:
    name: str
    dataset: Dataset
    measurements: Measurements
    labels: np.ndarray | None  # in the real dataset's numbering
    notes: tuple[str, ...]

    @property
    def rows(self) -> np.ndarray:
        return np.arange(len(self.dataset))


def real_images(dataset: Dataset, measurements: Measurements, options: SamplesOptions) -> Real:
    reference, query = dataset.sides
    if len(dataset.split_names) == 1:
        reference, query = dataset.split_names[0], None
    if reference is None:
        raise AuditError(f"{dataset.name} has no train split. Name the model's with --compare TRAIN TEST.")
    test = dataset.rows_of(query)
    if len(test):
        test = shuffled(test, dataset.groups, np.random.default_rng([options.seed, 4]))
    most = max(PAPER_SIZE, options.size or 0)
    return Real(dataset, measurements, reference, query, dataset.rows_of(reference), test[:most])


def open_samples(
    given: Any, number: int, real: Real, options: SamplesOptions, source: FeatureSource
) -> SampleSet:
    is_path = isinstance(given, str | os.PathLike)
    dataset, measurements = open_dataset(
        given if is_path or isinstance(given, Dataset) else {UNSPLIT: given},
        for_other_images(options),
        source,
    )
    name, notes = dataset.name if is_path else f"samples {number}", list(dataset.notes)
    if len(dataset.split_names) > 1:
        notes = [f"All its splits count as samples: {listing(dataset.split_sizes)}."]
    labels, note = _real_labels(dataset, real.dataset)
    return SampleSet(name, replace(dataset, name=name), measurements, labels, (*notes, *note))


def _real_labels(samples: Dataset, real: Dataset) -> tuple[np.ndarray | None, list[str]]:
    """By name; or else by number, as a conditional model's samples are saved. And a note on what was done."""
    if samples.labels is None or UNLABELLED in samples.labels or len(samples.class_names) < 2:
        return None, []
    names = samples.class_names
    numbers = {class_key(name): number for number, name in enumerate(real.class_names)}
    if all(class_key(name) in numbers for name in names):
        return np.array([numbers[class_key(name)] for name in names])[samples.labels], []
    if all(name.isdecimal() and int(name) < len(numbers) for name in names):
        note = f"Its class numbers were read in the dataset's order, with 0 for {real.class_names[0]}."
        return np.array(list(map(int, names)))[samples.labels], [note]
    return None, [
        f"Its folders or labels ({listing(names, 3)}) are not the dataset's classes: no figures by class."
    ]
