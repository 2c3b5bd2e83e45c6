"""Samples against train and against test, each figure beside what real train images get.

Where the subsets take every sample, their spread leaves out the samples' own noise. The tests of comparing.py do not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

import numpy as np
import torch

from mismatch_audit.core.options.evaluate import SamplesOptions
from mismatch_audit.evaluate.samples.given import FEWEST_IMAGES
from mismatch_audit.evaluate.samples.keys import ClassMetrics, InceptionScore, MetricKeys
from mismatch_audit.evaluate.samples.sets import Real, SampleSet
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.progress import track
from mismatch_audit.stats.metrics import METRICS
from mismatch_audit.stats.metrics.inception_score import fit_probe, inception_score
from mismatch_audit.stats.metrics.sets import FeatureSet
from mismatch_audit.stats.subsets import PAPER_SIZE, largest_size, shuffled

_SCORE_PARTS = 10
Figures = dict[str, float]  # by metric


def _largest(real: Real, train: np.ndarray, test: np.ndarray) -> int:
    """The largest subset size that these rows allow."""
    if not len(train):
        return 0
    return largest_size(train, test if len(real.test) else train, real.dataset.groups)


def common_size(real: Real, sets: Sequence[SampleSet], asked: int | None) -> int:
    """One subset size for all sets, since most of the figures depend on it."""
    fewest = min(len(each.rows) for each in sets)
    most = min(fewest, _largest(real, real.train, real.test))
    have = f"{fewest:,} samples, {len(real.train):,} train and {len(real.test):,} test images"
    if min(most, asked or most) < FEWEST_IMAGES:
        raise AuditError(
            f"Too few images: it takes subsets of {FEWEST_IMAGES} from samples and test, and two from train. "
            f"There are {have}."
        )
    if asked is not None and asked > most:
        raise AuditError(f"--size {asked:,} is too large: {have} allow at most --size {most}.")
    return asked or min(most, PAPER_SIZE)


@dataclass(frozen=True)
class Quality:
    real: Real
    size: int
    options: SamplesOptions
    _floors: dict[tuple[int, ...], Figures] = field(default_factory=dict)  # the same for every sample set

    @property
    def device(self) -> torch.device:
        return self.real.measurements.device

    def metrics(self, samples: SampleSet) -> dict[str, MetricKeys]:
        train, test, draws = self.real.train, self.real.test, []
        with track("Metrics", self.options.splits) as advance:
            for repeat in range(self.options.splits):
                draws.append(
                    self._draw(samples, samples.rows, train, test, self.size, (repeat,), self.device)
                )
                advance(1)
        found = _summarised(draws)
        if self.size == len(samples.rows) == len(test):  # every draw took the same images
            for figures in found.values():
                figures["test_sd"] = None
        return found

    def by_class(self, samples: SampleSet) -> list[ClassMetrics]:
        """From one draw. A class with too few images is left out."""
        real, labels = self.real, self.real.dataset.labels
        found: list[ClassMetrics] = []
        if samples.labels is None or labels is None:
            return found
        for label in np.unique(samples.labels).tolist():
            own = samples.rows[samples.labels == label]
            train, test = (rows[labels[rows] == label] for rows in (real.train, real.test))
            size = min(len(own), _largest(real, train, test), self.size)
            if size >= FEWEST_IMAGES:
                figures = _summarised([self._draw(samples, own, train, test, size, (0, label), self.device)])
                found.append({"name": real.dataset.class_names[label], "size": size, "metrics": figures})
        return found

    @falls_back_to_cpu
    def _draw(
        self,
        samples: SampleSet,
        own: np.ndarray,
        train: np.ndarray,
        test: np.ndarray,
        size: int,
        key: tuple[int, ...],
        device: torch.device,
    ) -> tuple[Figures, Figures | None, Figures]:
        """Against train, against test, and the floor."""
        rng, groups = np.random.default_rng([self.options.seed, 5, *key]), self.real.dataset.groups

        def real_set(rows: np.ndarray) -> FeatureSet:
            return FeatureSet(self.real.features(rows), device)

        train = shuffled(train, groups, rng)
        test = shuffled(test, groups, rng)[:size] if len(test) else test
        generated = FeatureSet(samples.features(rng.permutation(own)[:size]), device)
        reference = real_set(train[-size:])
        if (size, *key) not in self._floors:
            self._floors[size, *key] = _figures(reference, real_set(train[:size]))
        against_test = _figures(real_set(test), generated) if len(test) else None
        return _figures(reference, generated), against_test, self._floors[size, *key]

    def inception_score(self, samples: SampleSet) -> InceptionScore | None:
        """The classic one with Inception. Otherwise that of a probe on half of train, if it has classes."""
        real, rng = self.real, np.random.default_rng([self.options.seed, 6])
        train, labels = shuffled(real.train, real.dataset.groups, rng), real.dataset.view(real.train).labels
        source = real.measurements.source
        if source and real.has_images and (weights := source.extractor.class_weights) is not None:
            model, logits = "inception", lambda features: features @ weights.float().numpy().T
        elif real.dataset.labels is not None and labels is not None and len(np.unique(labels)) > 1:
            seen, train = np.array_split(train, 2)
            seen, classes = seen[:PAPER_SIZE], len(real.dataset.class_names)
            probe = fit_probe(real.features(seen), real.dataset.labels[seen], classes, self.device)
            model, logits = "probe", probe.logits
        else:
            return None

        def scores(features: np.ndarray) -> list[float]:
            parts = np.array_split(features, min(_SCORE_PARTS, len(features) // FEWEST_IMAGES))
            return [inception_score(logits(part)) for part in parts]

        own = scores(samples.features(rng.permutation(samples.rows)))
        floor = scores(real.features(rng.permutation(train)[: len(samples.rows)]))
        return {"model": model, "samples": fmean(own), "sd": _spread(own), "floor": fmean(floor)}


def _figures(real: FeatureSet, generated: FeatureSet) -> Figures:
    with without_tf32():
        return {name: metric.compute(real, generated) for name, metric in METRICS.items()}


def _spread(values: Sequence[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None


def _summarised(draws: Sequence[tuple[Figures, Figures | None, Figures]]) -> dict[str, MetricKeys]:
    found: dict[str, MetricKeys] = {}
    for name in METRICS:
        train, test, floor = ([draw[name] for draw in side if draw] for side in zip(*draws, strict=True))
        found[name] = {
            "train": fmean(train),
            "test": fmean(test) if test else None,
            "floor": fmean(floor),
            "train_sd": _spread(train),
            "test_sd": _spread(test),
            "floor_sd": _spread(floor),
        }
    return found
