"""The figures of an `Evaluator`. All work on the real side is kept for the next samples of the same number."""

from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import fmean

import numpy as np
import torch

from mismatch_audit.evaluate.evaluator.reference import Reference
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.stats.metrics import METRICS, manifold
from mismatch_audit.stats.metrics.floor import frechet_floor
from mismatch_audit.stats.metrics.frechet import Gaussian, fit_gaussian, frechet_terms
from mismatch_audit.stats.metrics.inception_score import inception_score
from mismatch_audit.stats.metrics.protocols import Protocol
from mismatch_audit.stats.metrics.sets import FeatureSet
from mismatch_audit.stats.subsets import PAPER_SIZE, largest_size, shuffled

NAMES = (*METRICS, "inception_score")
OF_A_PROTOCOL = ("precision", "recall")
FEWEST_IMAGES = 10
_SCORE_PARTS = 10


class Figures:
    def __init__(
        self,
        reference: Reference,
        protocol: Protocol | None,
        class_weights: torch.Tensor | None,
        seed: int,
        device: torch.device,
    ) -> None:
        self.reference, self.protocol, self.class_weights = reference, protocol, class_weights
        self.seed, self.device = seed, device
        self._floors: dict[tuple[str, int], float | None] = {}  # by metric and number of samples
        self._real_sets: dict[int, FeatureSet] = {}  # by size

    def of(self, samples: np.ndarray, metrics: Sequence[str]) -> dict[str, float]:
        """`samples` are features in random order. A floor that the reference cannot give is left out."""
        found, sets = {}, dict[int, FeatureSet]()
        for name in metrics:
            if name == "fid":
                found[name] = sum(frechet_terms(self._gaussian, fit_gaussian(samples, self.device)))
            elif name == "inception_score":
                found[name] = self._inception_score(samples)
            else:
                real, size = self._sizes(name, len(samples))
                generated = sets.setdefault(size, FeatureSet(samples[:size], self.device))
                found[name] = self._metric(name)(self._real_set(real), generated)
            if (name, len(samples)) not in self._floors:
                self._floors[name, len(samples)] = self._floor(name, len(samples))
            if (floor := self._floors[name, len(samples)]) is not None:
                found[f"{name}_floor"] = floor
        return found

    def on(self, device: torch.device) -> "Figures":
        if device == self.device:
            return self
        return Figures(self.reference, self.protocol, self.class_weights, self.seed, device)

    def departure_from_protocol(self, samples: int) -> str | None:
        protocol = self.protocol
        if not protocol or (len(self._real) >= (protocol.real or 0) and samples >= (protocol.samples or 0)):
            return None
        return (
            f"{protocol.title}'s precision and recall take {protocol.real:,} real images and {protocol.samples:,} "
            f"samples. With {len(self._real):,} and {samples:,}, they do not compare with published ones."
        )

    @cached_property
    def _gaussian(self) -> Gaussian:
        if self.reference.statistics is not None:
            return self.reference.statistics.gaussian(self.device)
        return fit_gaussian(self._real, self.device)

    @property
    def _real(self) -> np.ndarray:
        assert self.reference.features is not None
        return self.reference.features

    @cached_property
    def _order(self) -> np.ndarray:
        """Real subsets come from its end, and the images that stand in for samples from its start."""
        rng = np.random.default_rng([self.seed, 5, 0])
        return shuffled(np.arange(len(self._real)), self.reference.groups, rng)

    def _sizes(self, name: str, samples: int) -> tuple[int, int]:
        """Of the real subset and of the generated one."""
        if self.protocol and name in OF_A_PROTOCOL:
            real = len(self._real)
            return min(real, self.protocol.real or real), min(samples, self.protocol.samples or samples)
        size = min(samples, largest_size(self._order, self._order, self.reference.groups), PAPER_SIZE)
        if size < FEWEST_IMAGES:
            raise AuditError(
                f"{name} takes {FEWEST_IMAGES} samples, and two sets of as many real images that share no group. "
                f"There are {samples:,} samples and {len(self._real):,} real images."
            )
        return size, size

    def _real_set(self, size: int) -> FeatureSet:
        if size not in self._real_sets:
            if len(self._real_sets) > 1:  # a loop needs two at most: the protocol's, and that of the rest
                self._real_sets.clear()
            self._real_sets[size] = FeatureSet(self._real[self._order[-size:]], self.device)
        return self._real_sets[size]

    def _metric(self, name: str) -> Callable[[FeatureSet, FeatureSet], float]:
        if self.protocol and name in OF_A_PROTOCOL:
            return lambda real, generated: getattr(generated.once(self._overlap, real), name)
        return METRICS[name].compute

    def _overlap(self, generated: FeatureSet, real: FeatureSet) -> manifold.Overlap:
        assert self.protocol is not None
        return manifold.overlap(real, generated, self.protocol.k)

    def _inception_score(self, features: np.ndarray) -> float:
        assert self.class_weights is not None
        parts = np.array_split(features, np.clip(len(features) // FEWEST_IMAGES, 1, _SCORE_PARTS))
        return fmean(inception_score(part @ self.class_weights.float().numpy().T) for part in parts)

    def _floor(self, name: str, samples: int) -> float | None:
        """What that many real images get in the samples' place."""
        if name == "fid" and self.reference.statistics is not None:
            return self.reference.statistics.floor(samples)
        if name == "fid":
            return frechet_floor(self._real, samples, self.reference.groups, self.seed, self.device)
        if self.reference.features is None:
            return None
        if name == "inception_score":
            return self._inception_score(self._real[self._order[:samples]])
        real, size = self._sizes(name, samples)
        if real + size > len(self._real):
            return None
        return self._metric(name)(
            self._real_set(real), FeatureSet(self._real[self._order[:size]], self.device)
        )
