"""How samples differ from train: as a whole, in their classes, in single images, and in their properties."""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.stats
import torch

from mismatch_audit.core.keys import NamedImage, ShownImage
from mismatch_audit.core.options.evaluate import SamplesOptions
from mismatch_audit.core.shown import named_image, shown_images
from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.table.dataset import UNLABELLED
from mismatch_audit.evaluate.samples.distances import Distances
from mismatch_audit.evaluate.samples.keys import ClassKeys, Faults, OutlierKeys, PropertyKeys
from mismatch_audit.evaluate.samples.sets import Measured, Real, SampleSet
from mismatch_audit.measure.properties import MEASURES
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.stats.class_shares import FEWEST_A_CLASS, ClassPredictor, counted_shares, fit_predictor
from mismatch_audit.stats.effects import property_effects
from mismatch_audit.stats.metrics.manifold import DENSITY_NEIGHBOURS
from mismatch_audit.stats.neighbours import nearest
from mismatch_audit.stats.sample_tests import energy_p_value, tail_excess
from mismatch_audit.stats.subsets import PAPER_SIZE, shuffled
from mismatch_audit.stats.verdict.permutation import make_pool

# Four tests share alpha. That of the classes has the least power, and those of the whole, the outliers and the
# properties divide the rest.
_CLASSES_SHARE = 1 / 2
MISSING_UNDER = 0.2  # of a class's share in train
MISSING_IF_FAR = 0.05  # the same, where the predictions are of samples that look unlike real images
_MOST_TESTED = 2000  # images a side
_MOST_PERMUTATIONS = 20_000
_SHOWN = 20
_FILES_SAMPLED = 200


def tested_rows(rows: np.ndarray, seed: int) -> np.ndarray:
    return np.random.default_rng([seed, 12]).permutation(rows)[:_MOST_TESTED]


@dataclass(frozen=True)
class FaultFinder:
    real: Real
    options: SamplesOptions

    @property
    def level(self) -> float:
        return self.options.alpha * (1 - _CLASSES_SHARE) / 3

    def faults(self, samples: SampleSet, distances: Distances) -> Faults:
        device = self.real.measurements.device
        p_value = self._as_a_whole(samples, device)
        return {
            "distance_p_value": p_value,
            "differs": p_value <= self._permuted_level,
            "outliers": self._outliers(distances),
            "worst": _listed(samples, np.argsort(-distances.samples, kind="stable")[:_SHOWN], by_row=True),
            "unreached": _listed(self.real, self._unreached(samples, device)),
            "properties": self._properties(samples, device)
            if samples.has_images and self.real.has_images
            else [],
            "jpeg_share": jpeg_share(samples, samples.rows),
            "jpeg_share_real": jpeg_share(self.real, self.real.train),
        }

    @property
    def _permutations(self) -> int:
        """Enough for a p-value to reach the level."""
        return min(_MOST_PERMUTATIONS, max(self.options.permutations, math.ceil(2 / self.level)))

    @property
    def _permuted_level(self) -> float:
        """A tiny alpha must not silence the tests that permute."""
        return max(self.level, 1 / (self._permutations + 1)) * (1 + 1e-9)

    def _tested(self, samples: SampleSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Train rows, sample rows, and for both end to end whether each is a sample."""
        train, own = (tested_rows(rows, self.options.seed) for rows in (self.real.train, samples.rows))
        return train, own, np.arange(len(train) + len(own)) >= len(train)

    @falls_back_to_cpu
    def _as_a_whole(self, samples: SampleSet, device: torch.device) -> float:
        train, own, is_sample = self._tested(samples)
        pool, order = make_pool(is_sample, None, None)
        features = np.concatenate([self.real.features(train), samples.features(own)])[order]
        contrasts = pool.contrasts(self._permutations, np.random.default_rng([self.options.seed, 13]), device)
        with without_tf32():
            return energy_p_value(torch.as_tensor(features, device=device), contrasts)

    @falls_back_to_cpu
    def _properties(self, samples: SampleSet, device: torch.device) -> list[PropertyKeys]:
        """Within classes if the samples have them. The largest effect comes first."""
        train, own, is_sample = self._tested(samples)
        labels, real_labels = None, self.real.dataset.labels
        if (
            samples.labels is not None
            and real_labels is not None
            and np.isin(samples.labels[own], real_labels[train]).any()
        ):
            labels = np.concatenate([real_labels[train], samples.labels[own]])
        pool, order = make_pool(is_sample, labels, None)
        values = np.concatenate(
            [self.real.measurements.properties(train), samples.measurements.properties(own)]
        )
        contrasts = pool.contrasts(self._permutations, np.random.default_rng([self.options.seed, 14]), device)
        with without_tf32():
            effects = property_effects(values[order], pool, contrasts)[0]
        found: list[PropertyKeys] = []
        for (name, (less, more)), size, p_value in zip(
            MEASURES.items(), effects.size, effects.p_value, strict=True
        ):
            wording = (more if size > 0 else less) if p_value <= self._permuted_level else None
            found.append(
                {
                    "name": name,
                    "effect": size,
                    "p_value": p_value,
                    "significant": bool(wording),
                    "wording": wording,
                }
            )
        return sorted(found, key=lambda each: -round(abs(each["effect"]), 9))

    @cached_property
    def _train_counts(self) -> np.ndarray:
        """By class. Empty if the dataset has none."""
        dataset = self.real.dataset
        labels = np.empty(0, np.int64) if dataset.labels is None else dataset.labels[self.real.train]
        return np.bincount(labels[labels != UNLABELLED], minlength=len(dataset.class_names))

    @cached_property
    def _predictor(self) -> tuple[np.ndarray, ClassPredictor] | None:
        """The classes with enough train images, and a predictor of those."""
        real, labels = self.real, self.real.dataset.labels
        if labels is None:
            return None
        rows = shuffled(real.train, real.dataset.groups, np.random.default_rng([self.options.seed, 15]))
        most = np.clip(2 * FEWEST_A_CLASS * len(real.dataset.class_names), PAPER_SIZE, 2 * PAPER_SIZE)
        rows = rows[labels[rows] != UNLABELLED][:most]
        classes = np.flatnonzero(np.bincount(labels[rows]) >= FEWEST_A_CLASS)
        if len(classes) < 2:
            return None
        rows = rows[np.isin(labels[rows], classes)]
        numbers = np.searchsorted(classes, labels[rows])
        return classes, fit_predictor(real.features(rows), numbers, real.measurements.device)

    def classes(self, samples: SampleSet, *, far: bool) -> ClassKeys:
        counts, names = self._train_counts, self.real.dataset.class_names
        present = np.flatnonzero(counts)
        found: ClassKeys = {
            "missing_classes": [],
            "unsure_classes": [],
            "classes_from": None,
            "class_shares": [],
        }
        if len(present) < 2:
            return found
        expected = counts / counts.sum()
        if samples.labels is not None:
            classes, found["classes_from"] = present, "labels"
            shares = counted_shares(samples.labels, classes, expected[classes])
        elif self._predictor is not None:
            (classes, predictor), found["classes_from"] = self._predictor, "predictions"
            shares = predictor.shares(samples.features(samples.rows), expected[classes])
        else:
            return {**found, "unsure_classes": [names[label] for label in present]}
        p_values = scipy.stats.false_discovery_control(shares.p_values)
        level = self.options.alpha * _CLASSES_SHARE
        limit = MISSING_IF_FAR if far and samples.labels is None else MISSING_UNDER
        missing = (p_values <= level) & (shares.shares < limit * expected[classes])
        sure = missing | (shares.best_p_values * len(classes) <= level)
        if samples.labels is not None:
            sure |= shares.shares > 0
        found["missing_classes"] = [names[label] for label in classes[missing]]
        found["unsure_classes"] = [names[label] for label in np.setdiff1d(present, classes[sure])]
        found["class_shares"] = [
            {"name": names[label], "train": expected[label], "samples": share, "p_value": p_value}
            for label, share, p_value in zip(classes, shares.shares, p_values, strict=True)
        ]
        return found

    def _outliers(self, distances: Distances) -> OutlierKeys:
        """By the more lenient of test and train: train's own copies lie near it, and a mismatched test may too."""
        each = [
            tail_excess(distances.samples, real) for real in (distances.test, distances.train) if len(real)
        ]
        count, p_value = min(count for count, _ in each), max(p_value for _, p_value in each)
        return {"count": count, "p_value": p_value, "significant": p_value <= self.level}

    @falls_back_to_cpu
    def _unreached(self, samples: SampleSet, device: torch.device) -> np.ndarray:
        """The train rows with no sample among their nearest neighbours, the most remote first."""
        rows = tested_rows(self.real.train, self.options.seed)[: len(samples.rows)]
        train = torch.as_tensor(self.real.features(rows), device=device)
        with without_tf32():
            radii = nearest(train, train, DENSITY_NEIGHBOURS + 1)[0][:, -1]
            gaps = nearest(train, torch.as_tensor(samples.features(samples.rows), device=device), 1)[0][:, 0]
        remoteness = (gaps / radii.clamp(min=1e-6)).cpu().numpy()
        order = np.argsort(-remoteness, kind="stable")[:_SHOWN]
        return rows[order[remoteness[order] > 1]]


def _listed(images: Measured, rows: np.ndarray, *, by_row: bool = False) -> list[ShownImage | NamedImage]:
    """With pictures, if there are any. Samples go `by_row`, whatever splits their source has."""
    found: list[ShownImage | NamedImage] = [named_image(images.dataset, row) for row in rows.tolist()]
    if images.has_images and len(rows):
        found = [*shown_images(images.dataset, images.measurements, rows)]
    for image, row in zip(found, rows.tolist() if by_row else [], strict=False):
        image["index"] = row
    return found


def jpeg_share(images: Measured, rows: np.ndarray) -> float | None:
    """Among evenly spaced images, by their content and not their names. Arrays count as lossless."""
    if not images.has_images:
        return None
    formats: Counter[str] = Counter()
    for _, item in images.dataset.images.stored(rows[:: max(1, len(rows) // _FILES_SAMPLED)]):
        if not isinstance(item, Encoded):
            return 0.0
        with suppress(AuditError):
            formats[item.format()] += 1
    return formats["JPEG"] / max(1, formats.total())
