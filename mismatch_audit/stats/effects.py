"""Which properties and which classes differ between the splits, by how much, and whether chance explains it."""

from dataclasses import dataclass

import numpy as np
import scipy.stats
import torch

from mismatch_audit.stats.linear import standardised
from mismatch_audit.stats.numbering import rows_of_each
from mismatch_audit.stats.verdict.permutation import PermutationPool, adjusted_p_values
from mismatch_audit.stats.verdict.spectrum import principal_axes
from mismatch_audit.stats.verdict.two_sample import mean_statistic, normal_scores, whitened

_COMPONENTS = 32  # of the features, in a class's distance


@dataclass(frozen=True)
class Effects:
    """Each p-value is corrected for all the others in its array."""

    size: np.ndarray
    z: np.ndarray
    p_value: np.ndarray


def _tested(size: torch.Tensor, statistics: torch.Tensor, *, signed: bool) -> Effects:
    z = standardised(statistics.flatten(1))
    if signed:
        z = z.abs()
    p_values = adjusted_p_values(z).reshape(size.shape)
    return Effects(size.cpu().numpy(), z[0].view(size.shape).cpu().numpy(), p_values)


def centred_ranks(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Ranks within each stratum, less their mean. Summed over test, they give Mann and Whitney's U, centred."""
    ranks = np.empty(values.shape)
    for rows in rows_of_each(strata):
        ranks[rows] = scipy.stats.rankdata(values[rows], axis=0) - (len(rows) + 1) / 2
    return ranks


def property_effects(
    properties: np.ndarray, pool: PermutationPool, contrasts: torch.Tensor
) -> tuple[Effects, Effects]:
    """Each property's effect over all classes, and its effect in each class, as (classes, properties).

    The size is Cliff's delta: the chance that a test image has more than a train image of its class, less the chance
    that it has less. Classes are pooled with van Elteren's weights, which make its test the most powerful.
    """
    train, test = np.bincount(pool.labels, ~pool.in_test), np.bincount(pool.labels, pool.in_test)
    ranks = centred_ranks(properties, pool.labels) / (train + test + 1)[pool.labels, None]
    sums = torch.tensor(np.stack([ranks[rows][pool.in_test[rows]].sum(axis=0) for rows in pool.classes]))
    weights = torch.tensor(train * test / (train + test + 1))
    scores = torch.as_tensor(ranks, dtype=torch.float32, device=contrasts.device)
    by_class = torch.stack([contrasts[:, rows] @ scores[rows] for rows in pool.classes], dim=1)
    return (
        _tested(2 * sums.sum(dim=0) / weights.sum(), by_class.sum(dim=1), signed=True),
        _tested(2 * sums / weights[:, None], by_class, signed=True),
    )


def class_effects(
    features: torch.Tensor, properties: np.ndarray, pool: PermutationPool, contrasts: torch.Tensor
) -> Effects:
    """The size is the Mahalanobis distance between a class's train and test means, less what chance gives.

    It is taken over the properties and the features' leading components together.
    """
    leading = principal_axes(pool.centred(features)).scores[:, :_COMPONENTS]
    both = torch.cat([normal_scores(properties, pool, features.device), standardised(leading)], dim=1)
    x = whitened(both, ridge=0.01)
    sizes, statistics = [], []
    for rows in pool.classes:
        weights = contrasts[:, rows]
        statistics.append(mean_statistic(x[rows], weights))
        excess = statistics[-1][0] - statistics[-1].mean()
        sizes.append(excess.clamp(min=0).sqrt() / weights[0].clamp(min=0).sum().clamp(min=1e-6))
    return _tested(torch.stack(sizes), torch.stack(statistics, dim=1), signed=False)
