"""Each image described by its neighbours, so that images of one kind are alike and those of two kinds are not.

Two images of a kind are often far apart in the features, but have many neighbours in common. Nothing here sees the
split. The rows are shuffled, since their order in the pool would give it away wherever there is a tie.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import normalize

from mismatch_audit.stats.neighbours import nearest
from mismatch_audit.stats.numbering import codes, rows_of_each
from mismatch_audit.stats.verdict.permutation import PermutationPool
from mismatch_audit.stats.verdict.two_sample import normal_scores, whitened

SMALLEST_CLASS = 20  # images; the smaller classes are searched together
_PROPERTY_WEIGHT = 0.45  # the features have 1
_MOST_LANDMARKS = 1500
_REACH = 13  # the rank at which a neighbour's weight has fallen to 1 / e
_LEAST_REACHES = 8  # the reach is at most this part of the landmarks
_REACHES_KEPT = 5


@dataclass(frozen=True)
class Neighbourhoods:
    """Of one class, or of all small classes."""

    rows: np.ndarray  # of the pool, in random order
    weights: torch.Tensor  # (rows, landmarks), centred: how near each row is to each of some random rows


def neighbourhoods(
    features: torch.Tensor, properties: np.ndarray, pool: PermutationPool, rng: np.random.Generator
) -> Iterator[Neighbourhoods]:
    scores = whitened(normal_scores(properties, pool, features.device), ridge=1)
    content = normalize(pool.centred(normalize(features, dim=1)), dim=1)
    space = normalize(torch.cat([content, _PROPERTY_WEIGHT * normalize(scores, dim=1)], dim=1), dim=1)
    sets = np.where(np.bincount(pool.labels)[pool.labels] < SMALLEST_CLASS, -1, pool.labels)
    for rows in map(rng.permutation, rows_of_each(codes(sets))):
        landmarks = rows[:_MOST_LANDMARKS]
        reach = min(_REACH, len(landmarks) / _LEAST_REACHES)
        # Only the row itself is left out. Leaving out its group would set a large group apart from all other rows.
        itself = rows, landmarks
        distances, nearby = nearest(space[rows], space[landmarks], 1 + int(_REACHES_KEPT * reach), itself)
        by_rank = torch.exp(-torch.arange(nearby.shape[1], device=space.device) / reach)
        weights = torch.zeros(len(rows), len(landmarks), device=space.device)
        weights.scatter_(1, nearby, by_rank * distances.isfinite())
        yield Neighbourhoods(rows, weights.sub_(weights.mean(dim=0)))
