"""Does test lie outside train, or cover only a part of it? Precision and recall after Kynkäänniemi et al. (2019)."""

from dataclasses import dataclass

import numpy as np
import scipy.stats
import torch

from mismatch_audit.stats.subsets import Subsets
from mismatch_audit.stats.verdict.permutation import PermutationPool, make_pool

NEIGHBOURS = 3
MOST_IMAGES = 2000  # in each set, for precision and recall
FEWEST_IMAGES = 20
_RELABELLINGS = 40


@dataclass(frozen=True)
class Coverage:
    size: int
    precision: float  # the share of test that lies among the reference images
    recall: float  # the share of the reference images that lies among test
    baseline_precision: float  # the same two, with other train images in the place of test
    baseline_recall: float
    outside: bool  # precision is below its baseline by more than chance
    narrower: bool  # recall is below its baseline by more than chance


def matched_subsets(pool: PermutationPool, rng: np.random.Generator, most: int | None = None) -> Subsets:
    """Two sets of train rows that share no group, and one of test rows, all with the same class counts."""
    place = rng.permutation(pool.groups.max() + 1)[pool.groups]
    order = np.lexsort((place, pool.labels))
    second = np.zeros(pool.groups.max() + 1, bool)
    in_train = np.array(list(dict.fromkeys(pool.groups[order][~pool.in_test[order]].tolist())), np.int64)
    second[in_train[1::2]] = True  # dealt in turn, so that each class is halved
    in_second = second[pool.groups]
    masks = (~pool.in_test & ~in_second, ~pool.in_test & in_second, pool.in_test)
    by_class = [order[rows] for rows in pool.classes]
    candidates = [[rows[mask[rows]] for rows in by_class] for mask in masks]  # by subset, then by class
    counts = np.min([[len(rows) for rows in subset] for subset in candidates], axis=0)
    if most is not None and counts.sum() > most:
        counts = rng.multivariate_hypergeometric(counts, most)
    train, reference, test = (
        np.concatenate([rows[:count] for rows, count in zip(subset, counts, strict=True)])
        for subset in candidates
    )
    return Subsets(train, reference, test)


def _radii(distances: torch.Tensor) -> torch.Tensor:
    """The distance from each row to its k-th nearest neighbour."""
    return distances.topk(min(NEIGHBOURS + 1, len(distances)), largest=False).values[:, -1]


def coverage(
    features: torch.Tensor, pool: PermutationPool, alpha: float, rng: np.random.Generator
) -> Coverage | None:
    subsets = matched_subsets(pool, rng, MOST_IMAGES)
    if len(subsets.test) < FEWEST_IMAGES:
        return None
    compared = np.concatenate([subsets.train, subsets.test])
    pair, rows = make_pool(pool.in_test[compared], pool.labels[compared], pool.groups[compared])
    x, reference = features[compared[rows]], features[subsets.reference]
    among, to_reference = torch.cdist(x, x), torch.cdist(x, reference)
    inside = (to_reference <= _radii(torch.cdist(reference, reference))).any(dim=1)

    def precision_and_recall(side: np.ndarray) -> list[float]:
        own = torch.as_tensor(np.flatnonzero(side), device=x.device)
        reached = to_reference[own] <= _radii(among[own].index_select(1, own))[:, None]
        return [inside[own].float().mean().item(), reached.any(dim=0).float().mean().item()]

    # A few wide balls decide much of recall, so its error is far from binomial. Relabelling measures it.
    relabellings = pair.relabellings(_RELABELLINGS, rng)
    of_test = np.array([precision_and_recall(in_test) for in_test in relabellings])
    of_train = np.array([precision_and_recall(~in_test) for in_test in relabellings])
    differences = of_test - of_train
    limit = scipy.stats.t.isf(alpha / 2, _RELABELLINGS) * np.sqrt(np.mean(differences[1:] ** 2, axis=0))
    outside, narrower = (differences[0] < -limit).tolist()
    precision, recall = of_test[0].tolist()
    baseline_precision, baseline_recall = of_train[0].tolist()
    return Coverage(
        len(subsets.test), precision, recall, baseline_precision, baseline_recall, outside, narrower
    )
