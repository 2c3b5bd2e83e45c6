"""The Fréchet distance between Gaussians fitted to two sets of features."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import torch

from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.stats.linear import gram

_ROWS_A_BLOCK = 5000


@dataclass(frozen=True)
class Gaussian:
    """With no more rows than dimensions the covariance is never formed: `scaled` rows are a factor of it."""

    mean: torch.Tensor
    scaled: torch.Tensor | None
    covariance: torch.Tensor | None

    @cached_property
    def factor(self) -> torch.Tensor:
        """F with FᵀF the covariance."""
        if self.scaled is not None:
            return self.scaled
        lower, failed = torch.linalg.cholesky_ex(self.covariance)
        if not failed:
            return lower.T
        values, vectors = torch.linalg.eigh(self.covariance)
        return (vectors * values.clamp(min=0).sqrt()).T

    @property
    def trace(self) -> torch.Tensor:
        return self.factor.square().sum() if self.covariance is None else self.covariance.trace()


def fit_gaussian(features: np.ndarray, device: torch.device | str = "cpu") -> Gaussian:
    def blocks() -> Iterator[torch.Tensor]:  # so that the features are never all in float64 at once
        for start in range(0, len(features), _ROWS_A_BLOCK):
            block = np.ascontiguousarray(features[start : start + _ROWS_A_BLOCK])
            yield torch.tensor(block, device=device).double()

    count, width = features.shape
    mean = torch.stack([block.sum(dim=0) for block in blocks()]).sum(dim=0) / count
    scaled = (block.sub_(mean).div_((count - 1) ** 0.5) for block in blocks())
    if count <= width:
        return Gaussian(mean, torch.cat(list(scaled)), None)
    return Gaussian(mean, None, reduce(torch.add, (gram(block.T) for block in scaled)))


def frechet_terms(a: Gaussian, b: Gaussian) -> tuple[float, float]:
    """The parts of the distance that the means and the covariances make. `a`'s factor is kept for its next use."""
    # tr (Σa Σb)^½ is the sum of the roots of the eigenvalues of Fa Σb Faᵀ, which is symmetric.
    if b.covariance is None:
        product = a.factor @ b.factor.T
        inner = gram(product if product.shape[0] <= product.shape[1] else product.T)
    else:
        inner = a.factor @ b.covariance @ a.factor.T
    values = torch.linalg.eigvalsh(inner)
    # The root would magnify the rounding error in an eigenvalue of 0 from 1e-16 to 1e-8.
    roots = values[values > 1e-15 * values[-1].abs()].sqrt().sum()
    return float((a.mean - b.mean).square().sum()), max(0.0, float(a.trace + b.trace - 2 * roots))


def frechet_distance(a: Any, b: Any) -> float:
    """‖μa − μb‖² + tr(Σa + Σb − 2 (Σa Σb)^½) of two (N, d) feature arrays, in float64."""
    a, b = (np.asarray(x.detach().cpu() if torch.is_tensor(x) else x, dtype=np.float64) for x in (a, b))
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1] or min(len(a), len(b)) < 2 or not a.size:
        raise AuditError(
            f"Features must be two (N, d) arrays with one d and N >= 2, not {a.shape} and {b.shape}."
        )
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise AuditError("The features hold NaN or infinite values.")
    a, b = sorted((a, b), key=lambda x: (len(x), x.sum()))  # so that the order of the arguments cannot matter
    return sum(frechet_terms(fit_gaussian(a), fit_gaussian(b)))
