"""A set of features, with the work on it that several metrics and comparisons share."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch

from mismatch_audit.stats.metrics.frechet import Gaussian, fit_gaussian

_CELLS_A_TILE = 2**23
Kept = TypeVar("Kept")


class FeatureSet:
    def __init__(self, features: np.ndarray, device: torch.device) -> None:
        self.features, self.device = features, device
        self._kept: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def gaussian(self) -> Gaussian:
        return fit_gaussian(self.features, self.device)

    @cached_property
    def rows(self) -> torch.Tensor:
        return torch.as_tensor(self.features, dtype=torch.float32, device=self.device)

    def tiles(self, other: "FeatureSet") -> Iterator[slice]:
        """Runs of its rows that are few enough to be compared with all of the other's at once."""
        size = max(1, _CELLS_A_TILE // len(other))
        return (slice(start, start + size) for start in range(0, len(self), size))

    def once(self, compute: Callable[..., Kept], *others: "FeatureSet") -> Kept:
        """`compute(self, *others)`, kept for the next metric that asks."""
        key = (compute, *others)
        if key not in self._kept:
            self._kept[key] = compute(self, *others)
        return self._kept[key]
