"""The real images and the generated ones, opened and given one numbering of the classes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismatch_audit.core.options.evaluate import SamplesOptions
from mismatch_audit.data.names import class_key
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset
from mismatch_audit.evaluate.samples.given import open_set, path_of, unused_keys
from mismatch_audit.evaluate.samples.given_features import GivenFeatures
from mismatch_audit.evaluate.samples.statistics import holds_statistics
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.stats.subsets import PAPER_SIZE, shuffled


@dataclass(frozen=True)
class Measured:
    dataset: Dataset
    measurements: Measurements

    @property
    def has_images(self) -> bool:
        """Whether there are pixels to look at, and not only features."""
        return not isinstance(self.measurements, GivenFeatures)

    def features(self, rows: np.ndarray) -> np.ndarray:
        return self.measurements.features(rows)


@dataclass(frozen=True)
class Real(Measured):
    reference: str  # the split that the model learnt from
    query: str | None
    train: np.ndarray
    test: np.ndarray  # in random order; of a large split, a part

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([self.train, self.test])

    @property
    def train_groups(self) -> np.ndarray | None:
        return None if self.dataset.groups is None else self.dataset.groups[self.train]


@dataclass(frozen=True)
class SampleSet(Measured):
    name: str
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
    given: Any, name: str, real: Real | None, options: SamplesOptions, source: FeatureSource
) -> SampleSet:
    dataset, measurements = open_set(given, name, options, source)
    notes = list(dataset.notes)
    if len(dataset.split_names) > 1:
        notes = [f"All its splits count as samples: {listing(dataset.split_sizes)}."]
    if (path := path_of(given)) and holds_statistics(path):
        notes.append("The mu and sigma in its file are not used: the figures are those of the samples there.")
    if unused := unused_keys(given):
        notes.append(f"The dict is one set, since a key names its images. Not used: {listing(unused)}.")
    labels, note = _real_labels(dataset, real.dataset) if real else (None, [])
    return SampleSet(replace(dataset, name=name), measurements, name, labels, (*notes, *note))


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
