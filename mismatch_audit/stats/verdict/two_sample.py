"""The statistics of the verdict, each computed for every relabelling at once.

Each sees a kind of shift that the others are blind to. All that is fitted here is fitted on the pool, blind to the
split, so the permutation test stays exact.
"""

from itertools import combinations_with_replacement

import numpy as np
import scipy.special
import scipy.stats
import torch

from mismatch_audit.stats.linear import row_products, standardised
from mismatch_audit.stats.outliers import property_space
from mismatch_audit.stats.verdict.label_fit import label_fit
from mismatch_audit.stats.verdict.permutation import PermutationPool
from mismatch_audit.stats.verdict.spectrum import principal_axes

_TILE = 1024
_BANDWIDTH_ROWS = 1000
# Whitening's ridge, in mean variances. That of features falls once the pool has more rows than they have columns.
_FEATURE_RIDGE, _PROPERTY_RIDGE = 3.0, 0.1
_TAIL = 1.0  # the normal score at which a tail begins


def image_statistics(
    features: torch.Tensor, properties: np.ndarray, pool: PermutationPool, contrasts: torch.Tensor
) -> dict[str, torch.Tensor]:
    """By name, a value for each row of `contrasts`. Larger is further from one distribution."""
    centred, scores = pool.centred(features), normal_scores(properties, pool, features.device)
    white_features = whitened(centred, _FEATURE_RIDGE * min(1, features.shape[1] / len(features)) ** 2)
    tails = torch.cat([scores - _TAIL, -scores - _TAIL], dim=1).clamp(min=0)
    # Ranks forget how far out an image lies, and so cannot see a few that are very odd.
    values = standardised(property_space(properties, features.device))
    centred_values = pool.centred(values)
    white_values = whitened(centred_values, ridge=0.3)
    statistics = {
        "features: kernel": kernel_statistic(centred, contrasts),
        "features: whitened mean": mean_statistic(white_features, contrasts),
        "features: spread": _largest(contrasts @ white_features.norm(dim=1, keepdim=True)),
        "properties: kernel": kernel_statistic(scores, contrasts),
        "properties: whitened mean": mean_statistic(whitened(scores, _PROPERTY_RIDGE), contrasts),
        "properties: largest": _largest(contrasts @ scores),
        "properties: tails": _largest(contrasts @ tails),
        "values: whitened mean": mean_statistic(whitened(centred_values, ridge=0.02), contrasts),
        "values: neighbours": _neighbour_statistic(white_values, contrasts, sharpness=4),
        "values: close neighbours": _neighbour_statistic(values, contrasts, sharpness=24),
    }
    if len(pool.classes) > 1:
        fit = label_fit(features, torch.as_tensor(pool.labels, device=features.device))
        fit = normal_scores(fit.cpu().numpy().round(5), pool, features.device)
        statistics |= {
            "features: one class": _worst_class(white_features, pool, contrasts),
            "properties: one class": _worst_class(scores, pool, contrasts),
            "label fit: mean": _largest(contrasts @ fit[:, :1]),
            "label fit: low scores": _largest(contrasts @ fit[:, :1].clamp(max=0)),
            "label fit: low leads": _largest(contrasts @ fit[:, 1:].clamp(max=0)),
        }
    return statistics


def normal_scores(values: np.ndarray, pool: PermutationPool, device: torch.device) -> torch.Tensor:
    """Each column's ranks within class, as quantiles of a standard normal."""
    ranks = [scipy.stats.rankdata(values[rows], axis=0) for rows in pool.classes]
    scores = scipy.special.ndtri(np.concatenate([(r - 0.5) / len(r) for r in ranks]))
    return standardised(pool.centred(torch.as_tensor(scores, dtype=torch.float32, device=device)))


def whitened(centred: torch.Tensor, ridge: float) -> torch.Tensor:
    """Rows whose inner products are xᵀ (Σ + λI)⁻¹ y, where λ is `ridge` times the columns' mean variance."""
    axes = principal_axes(centred)
    return axes.scores / (axes.variances + ridge * centred.square().mean() + 1e-12).sqrt()


def mean_statistic(x: torch.Tensor, contrasts: torch.Tensor) -> torch.Tensor:
    """The squared distance between the means, without each row's product with itself, which only adds noise."""
    return row_products(contrasts, x.T).square_().sum(dim=1) - contrasts.square() @ x.square().sum(dim=1)


def _neighbour_statistic(x: torch.Tensor, contrasts: torch.Tensor, sharpness: float) -> torch.Tensor:
    """Do rows that point the same way lie in the same split? The kernel is exp(sharpness × (cosine − 1))."""
    return kernel_statistic(torch.nn.functional.normalize(x, dim=1), contrasts, 2 / sharpness)


def kernel_statistic(x: torch.Tensor, contrasts: torch.Tensor, width: float | None = None) -> torch.Tensor:
    """The squared MMD with the kernel exp(−distance² / width), a tile at a time. The width defaults to the median."""
    if width is None:
        width = float(torch.pdist(x[:: max(1, len(x) // _BANDWIDTH_ROWS)]).square().median().clamp(min=1e-12))
    total, lengths = torch.zeros(len(contrasts), device=x.device), torch.linalg.vector_norm(x, dim=1).square()
    tiles = [slice(start, start + _TILE) for start in range(0, len(x), _TILE)]
    for i, j in combinations_with_replacement(tiles, 2):
        squares = row_products(x[i], x[j]).mul_(-2).add_(lengths[i, None]).add_(lengths[j]).clamp_(min=0)
        kernel = squares.div_(-width).exp_()
        kernel = kernel.triu_(1) if i == j else kernel
        total += row_products(contrasts[:, j], kernel).mul_(contrasts[:, i]).sum(dim=1)
    return total


def _largest(columns: torch.Tensor) -> torch.Tensor:
    return standardised(columns).abs().amax(dim=1)


def _worst_class(x: torch.Tensor, pool: PermutationPool, contrasts: torch.Tensor) -> torch.Tensor:
    each = [mean_statistic(x[rows], contrasts[:, rows]) for rows in pool.classes]
    return standardised(torch.stack(each, dim=1)).amax(dim=1)
