"""The kernel Inception distance of Bińkowski et al. (2018): the unbiased squared MMD under k = (x·y / d + 1)³."""

import torch

from mismatch_audit.stats.metrics.sets import FeatureSet


def kernel_distance(real: FeatureSet, generated: FeatureSet) -> float:
    """Over all pairs. The usual mean over random subsets of 1,000 estimates the same number, with more noise."""
    across = _kernel_sum(real, generated) / (len(real) * len(generated))
    return real.once(_mean_within) + generated.once(_mean_within) - 2 * across


def _kernel_sum(a: FeatureSet, b: FeatureSet) -> float:
    tiles = ((a.rows[at] @ b.rows.T).div_(a.rows.shape[1]).add_(1).pow_(3) for at in a.tiles(b))
    return float(sum(tile.sum(dim=1).double().sum() for tile in tiles))


def _mean_within(each: FeatureSet) -> float:
    diagonal = (torch.linalg.vector_norm(each.rows, dim=1).double().square() / each.rows.shape[1] + 1) ** 3
    return (_kernel_sum(each, each) - float(diagonal.sum())) / (len(each) * (len(each) - 1))
