"""Does test lie outside train, or cover only a part of it? Precision and recall after Kynkäänniemi et al. (2019)."""

from dataclasses import dataclass

import numpy as np
import scipy.stats
import torch

from mismatch_audit.stats.subsets import Subsets
from mismatch_audit.stats.verdict.permutation import Pool, make_pool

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
    narrower: bool  # and recall


def matched_subsets(pool: Pool, rng: np.random.Generator, most: int | None = None) -> Subsets:
    """Two sets of train rows that share no group, and one of test rows, all with the same class counts."""
    place = rng.permutation(pool.groups.max() + 1)[pool.groups]
    order = np.lexsort((place, pool.labels))
    second = np.zeros(pool.groups.max() + 1, bool)
    in_train = np.array(list(dict.fromkeys(pool.groups[order][~pool.in_test[order]].tolist())), np.int64)
    second[in_train[1::2]] = True  # dealt in turn, so that each class is halved
    side = np.where(pool.in_test, 2, second[pool.groups])
    members = [[order[rows][side[order[rows]] == s] for s in range(3)] for rows in pool.classes]
    counts = np.array([min(map(len, sets)) for sets in members])
    if most is not None and counts.sum() > most:
        counts = rng.multivariate_hypergeometric(counts, most)
    return Subsets(
        *(np.concatenate([sets[s][:n] for sets, n in zip(members, counts, strict=True)]) for s in range(3))
    )


def _radii(distances: torch.Tensor) -> torch.Tensor:
    """The distance from each row to its k-th nearest neighbour."""
    return distances.topk(min(NEIGHBOURS + 1, len(distances)), largest=False).values[:, -1]


def coverage(features: torch.Tensor, pool: Pool, alpha: float, rng: np.random.Generator) -> Coverage | None:
    subsets = matched_subsets(pool, rng, MOST_IMAGES)
    if len(subsets.test) < FEWEST_IMAGES:
        return None
    compared = np.concatenate([subsets.train, subsets.test])
    pair, rows = make_pool(pool.in_test[compared], pool.labels[compared], pool.groups[compared])
    x, reference = features[compared[rows]], features[subsets.reference]
    among, to_reference = torch.cdist(x, x), torch.cdist(x, reference)
    inside = (to_reference <= _radii(torch.cdist(reference, reference))).any(dim=1)

    def both(side: np.ndarray) -> list[float]:
        own = torch.as_tensor(np.flatnonzero(side), device=x.device)
        reached = to_reference[own] <= _radii(among[own].index_select(1, own))[:, None]
        return [inside[own].float().mean().item(), reached.any(dim=0).float().mean().item()]

    # A few wide balls decide much of recall, so its error is far from binomial. Relabelling measures it.
    values = np.array([[both(side), both(~side)] for side in pair.relabellings(_RELABELLINGS, rng)])
    differences = values[:, 0] - values[:, 1]
    limit = scipy.stats.t.isf(alpha / 2, _RELABELLINGS) * np.sqrt(np.mean(differences[1:] ** 2, axis=0))
    return Coverage(len(subsets.test), *values[0].ravel().tolist(), *(differences[0] < -limit).tolist())
