"""The test images that are unlike anything in train, by conformal p-values at a false discovery rate."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.stats
import torch

from mismatch_audit.stats.linear import standardised
from mismatch_audit.stats.neighbours import nearest
from mismatch_audit.stats.numbering import first_rows

FALSE_DISCOVERY_RATE = 0.1
NEIGHBOURS = 5


@dataclass(frozen=True)
class Outliers:
    """The arrays are by test row."""

    scores: np.ndarray
    p_values: np.ndarray
    confirmed: np.ndarray
    train_groups: int
    fewest_confirmable: int  # with fewer outliers, even the smallest p-value would not pass


def property_space(properties: np.ndarray, device: torch.device) -> torch.Tensor:
    """Standardised, with long tails pulled in, so that one wild property counts less than several odd ones."""
    return standardised(torch.as_tensor(properties, dtype=torch.float32, device=device)).asinh()


def _unusualness(distances: list[torch.Tensor], usual: np.ndarray) -> np.ndarray:
    """How far each row lies from its neighbours, in the space where that is most unusual.

    `distances` has an entry a space. On a log scale, the `usual` rows' median scores 0 and their 90th percentile 1.
    """
    logs = torch.stack(distances, dim=1).clamp(min=1e-6).log().cpu().numpy()
    middle, high = np.quantile(logs[usual], [0.5, 0.9], axis=0)
    return ((logs - middle) / np.maximum(high - middle, 1e-3)).max(axis=1)


def find_outliers(
    features: torch.Tensor, properties: np.ndarray, in_test: np.ndarray, groups: np.ndarray
) -> Outliers | None:
    """None if some train image has too few others outside its group.

    A p-value is the share of train images that lie as far from the rest of train. A train image's own group is no
    neighbour of it, since a new image would not have one there.
    """
    train = np.flatnonzero(~in_test)
    if not in_test.any() or len(train) - np.bincount(groups[train]).max(initial=0) < NEIGHBOURS:
        return None
    sides = (np.where(in_test, -1, groups), groups[train])
    distances = [
        nearest(space, space[train], NEIGHBOURS, sides)[0].mean(dim=1)
        for space in (features, property_space(properties, features.device))
    ]
    scores = _unusualness(distances, train)
    # A group's images rise and fall together, so each group has one vote.
    shuffled = np.random.default_rng(0).permutation(train)
    voters = shuffled[first_rows(groups[shuffled])]
    usual = np.sort(scores[voters])
    p_values = (1 + len(usual) - np.searchsorted(usual, scores[in_test] - 1e-5)) / (1 + len(usual))
    confirmed = scipy.stats.false_discovery_control(p_values) <= FALSE_DISCOVERY_RATE * (1 + 1e-9)
    fewest = math.ceil(len(p_values) / (1 + len(usual)) / FALSE_DISCOVERY_RATE - 1e-9)
    return Outliers(scores[in_test], p_values, confirmed, len(usual), fewest)
