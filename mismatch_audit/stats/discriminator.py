"""A classifier that guesses an image's split, scored only on images that it never saw."""

from dataclasses import dataclass

import numpy as np
import torch

from mismatch_audit.stats.effects import centred_ranks
from mismatch_audit.stats.linear import ridge_weights, standardised
from mismatch_audit.stats.numbering import codes
from mismatch_audit.stats.verdict.permutation import PermutationPool
from mismatch_audit.stats.verdict.two_sample import normal_scores

FOLDS = 5
_PENALTY = 30.0
_FEATURE_VARIANCE = 50.0  # of all features together, where each property has 1


@dataclass(frozen=True)
class Discrimination:
    auc: float | None  # None if no fold has a train and a test image of one class
    scores: np.ndarray  # of the pool's rows; higher is more like test


def discriminate(
    features: torch.Tensor, properties: np.ndarray, pool: PermutationPool, rng: np.random.Generator
) -> Discrimination:
    """Ridge regression, cross-fitted over folds of whole groups.

    The AUC compares only images of one class and one fold. Across classes it would measure label shift, and across
    folds it would be biased downwards.
    """
    scaled = standardised(pool.centred(features)).mul_((_FEATURE_VARIANCE / features.shape[1]) ** 0.5)
    x = torch.cat([normal_scores(properties, pool, features.device), scaled], dim=1)
    folds = rng.permutation(pool.groups.max() + 1)[pool.groups] % FOLDS
    scores = np.zeros(len(x))
    for fold in np.unique(folds):
        seen, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if not len(seen):  # there is one group only
            continue
        labels, side = codes(pool.labels[seen]), pool.in_test[seen]
        targets = side - (np.bincount(labels, side) / np.bincount(labels))[labels]
        weights = ridge_weights(x[seen], torch.as_tensor(targets[:, None]).to(x), _PENALTY)
        scores[held] = (x[held] @ weights)[:, 0].cpu().numpy()
    strata = codes(pool.labels * FOLDS + folds)
    pairs = np.bincount(strata, pool.in_test) @ np.bincount(strata, ~pool.in_test)
    wins = centred_ranks(scores, strata)[pool.in_test].sum()
    return Discrimination(0.5 + wins / pairs if pairs else None, scores)
