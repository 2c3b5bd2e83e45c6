"""Tests of generated samples against train images: as a whole, and in the tail."""

import numpy as np
import scipy.stats
import torch

from mismatch_audit.stats.verdict.permutation import combined_p_value

TAIL = 0.01  # the share of real images that count as unusually far from train


def energy_p_value(features: torch.Tensor, contrasts: torch.Tensor) -> float:
    """The permutation test of the energy distance. `contrasts` are a PermutationPool's, of these rows."""
    centred = features - features.mean(dim=0)
    distances = torch.cdist(centred, centred)
    distances -= distances.mean()  # which changes no statistic, and keeps them from rounding away
    return combined_p_value(-((contrasts @ distances) * contrasts).sum(dim=1, keepdim=True))


def tail_excess(distances: np.ndarray, real: np.ndarray) -> tuple[int, float]:
    """How many `distances` exceed all but the TAIL of the `real` ones, and the exact chance of as many."""
    rank = max(1, round(TAIL * len(real)))  # from the top
    count = int((distances > np.sort(real)[-rank] * (1 + 1e-4)).sum())
    return count, float(scipy.stats.betabinom.sf(count - 1, len(distances), rank, len(real) + 1 - rank))
