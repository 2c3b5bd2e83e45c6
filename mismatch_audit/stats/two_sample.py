"""The statistics of the verdict, each computed for every relabelling at once."""

import numpy as np
import scipy.special
import scipy.stats
import torch

from mismatch_audit.stats.linear import standardised
from mismatch_audit.stats.permutation import Pool

_TILE = 2048
_BANDWIDTH_ROWS = 1000


def normal_scores(values: np.ndarray, pool: Pool, device: torch.device) -> torch.Tensor:
    """Each column's ranks within class, as quantiles of a standard normal."""
    ranks = [scipy.stats.rankdata(values[rows], axis=0) for rows in pool.classes]
    scores = scipy.special.ndtri(np.concatenate([(r - 0.5) / len(r) for r in ranks]))
    return standardised(pool.centred(torch.as_tensor(scores, dtype=torch.float32, device=device)))


def kernel_statistic(x: torch.Tensor, contrasts: torch.Tensor) -> torch.Tensor:
    """The squared MMD with a Gaussian kernel at the median distance, a tile of the kernel at a time."""
    sample = x[:: max(1, len(x) // _BANDWIDTH_ROWS)]
    median = torch.pdist(sample).square().median().clamp(min=1e-12)
    total = torch.zeros(len(contrasts), device=x.device)
    for i in range(0, len(x), _TILE):
        for j in range(i, len(x), _TILE):
            kernel = torch.exp(-torch.cdist(x[i : i + _TILE], x[j : j + _TILE]).square() / median)
            kernel = kernel.triu(1) if i == j else kernel
            total += ((contrasts[:, i : i + _TILE] @ kernel) * contrasts[:, j : j + _TILE]).sum(dim=1)
    return total


def image_statistics(
    features: torch.Tensor, properties: np.ndarray, pool: Pool, contrasts: torch.Tensor
) -> dict[str, torch.Tensor]:
    scores = normal_scores(properties, pool, features.device)
    return {
        "features: kernel": kernel_statistic(pool.centred(features), contrasts),
        "properties: largest": standardised(contrasts @ scores).abs().amax(dim=1),
    }
