"""Principal axes of rows."""

from dataclasses import dataclass

import torch

from mismatch_audit.stats.linear import gram, row_products

_NEGLIGIBLE = 1e-5  # of the largest variance; float32 rounding is not far below


@dataclass(frozen=True)
class Axes:
    scores: torch.Tensor  # (rows, axes), the widest axis first
    variances: torch.Tensor


def _eigenpairs(matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Of a positive semi-definite matrix: descending, and without those that are rounding error."""
    # Float32 does not always converge on the repeated eigenvalues that constant images give.
    values, vectors = (part.flip(-1).to(matrix.dtype) for part in torch.linalg.eigh(matrix.double()))
    kept = values > _NEGLIGIBLE * values[:1].abs() + 1e-12
    return values[kept], vectors[:, kept]


def principal_axes(x: torch.Tensor) -> Axes:
    """The principal axes of centred rows, through the smaller of the two Gram matrices."""
    dual = len(x) < x.shape[1]
    values, vectors = _eigenpairs(gram(x if dual else x.T))
    return Axes(vectors * values.sqrt() if dual else row_products(x, vectors.T), values / len(x))
