"""Relabellings of pooled rows as train or test, and the p-values that they give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy.special
import torch

from mismatch_audit.stats.linear import standardised
from mismatch_audit.stats.numbering import codes, first_rows, rows_of_each

TIE = 1e-4  # in standard deviations: statistics this close differ by float32 rounding only
_FEWEST_DRAWS, _MOST_DRAWS = 1999, 200_000
_CELLS_A_BLOCK = 4_000_000


@dataclass(frozen=True)
class PermutationPool:
    """Rows sorted by class. Unlabelled rows are one class, and ungrouped rows are each a group."""

    in_test: np.ndarray
    labels: np.ndarray  # 0, 1, ..., ascending
    groups: np.ndarray  # 0, 1, ...; each lies on one side
    tiers: np.ndarray | None = None  # if given, a group changes places only with groups of its tier

    @cached_property
    def classes(self) -> list[slice]:
        return [slice(*bounds) for bounds in pairwise([0, *np.cumsum(np.bincount(self.labels)).tolist()])]

    @cached_property
    def _units(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """Each group's side, and the sets of groups that may change places."""
        first = first_rows(self.groups)
        one_class_each = (self.labels == self.labels[first][self.groups]).all()
        strata = self.labels[first] if one_class_each else np.zeros(len(first), np.int64)
        if self.tiers is not None:
            strata = codes(strata * (self.tiers.max() + 1) + self.tiers[first])
        return self.in_test[first], rows_of_each(strata)

    @property
    def groups_a_side(self) -> tuple[int, int]:
        """The number of groups in train, and in test."""
        return len(np.unique(self.groups[~self.in_test])), len(np.unique(self.groups[self.in_test]))

    def smallest_p(self, permutations: int) -> float:
        """The smallest p-value that any statistic could give with these groups."""
        sides, strata = self._units
        n, k = np.array([(len(members), sides[members].sum()) for members in strata]).T
        log_choices = (
            scipy.special.gammaln(n + 1) - scipy.special.gammaln(k + 1) - scipy.special.gammaln(n - k + 1)
        )
        # Where the sides are equally large, swapping them is a relabelling too, and gives the same statistics.
        ties = 2 if (2 * k == n).all() else 1
        return max(1 / (permutations + 1), min(1.0, ties * math.exp(-log_choices.sum())))

    def relabellings(self, permutations: int, rng: np.random.Generator) -> np.ndarray:
        """(1 + permutations, rows): whether each row is in test, the observed split first."""
        sides, strata = self._units
        drawn = np.tile(sides, (permutations + 1, 1))
        for members in strata:
            drawn[1:, members] = rng.permuted(drawn[1:, members], axis=1)
        return np.take(drawn, self.groups, axis=1)

    def contrasts(self, permutations: int, rng: np.random.Generator, device: torch.device) -> torch.Tensor:
        """(1 + permutations, rows), the observed split first.

        A row is the indicator of test, centred within each class and tier, and scaled to length 1. So its product with
        any column compares test with train within those.
        """
        weights = torch.as_tensor(self.relabellings(permutations, rng), device=device).float()
        cells = (
            self.classes
            if self.tiers is None
            else rows_of_each(codes(self.tiers + (self.tiers.max() + 1) * self.labels))
        )
        for rows in cells:
            weights[:, rows] -= weights[:, rows].mean(dim=1, keepdim=True)
        return weights.div_(weights.norm(dim=1, keepdim=True).clamp(min=1e-6))

    def centred(self, values: torch.Tensor) -> torch.Tensor:
        """A copy with each class's mean taken out."""
        values = values.clone()
        for rows in self.classes:
            values[rows] -= values[rows].mean(dim=0)
        return values


def make_pool(
    in_test: np.ndarray, labels: np.ndarray | None, groups: np.ndarray | None, tiers: np.ndarray | None = None
) -> tuple[PermutationPool, np.ndarray]:
    """The pool, and the row behind each of its rows. A class on one side only has nothing to be compared with."""
    labels = np.zeros(len(in_test), np.int64) if labels is None else labels
    shared = np.flatnonzero(np.isin(labels, np.intersect1d(labels[in_test], labels[~in_test])))
    rows = shared[np.argsort(labels[shared], kind="stable")]
    units = np.arange(len(rows)) if groups is None else codes(groups[rows])
    return PermutationPool(
        in_test[rows], codes(labels[rows]), units, None if tiers is None else tiers[rows]
    ), rows


def draws_in_blocks(smallest_p: float, cells_a_draw: int) -> list[int]:
    """Enough random draws for a p-value to fall well under `smallest_p`, as the sizes of blocks that fit in memory."""
    draws = min(_MOST_DRAWS, max(_FEWEST_DRAWS, math.ceil(2 / smallest_p) - 1))
    block = max(1, _CELLS_A_BLOCK // cells_a_draw)
    return [min(block, draws - start) for start in range(0, draws, block)]


def rank_p_values(z: torch.Tensor) -> torch.Tensor:
    """For every entry, the share of its column that is as large. Ties count against it, so none is 0."""
    columns = z.T.contiguous()
    below = torch.searchsorted(columns.sort(dim=1).values, columns - TIE)
    return 1 - below.T.double() / len(z)


def combined_p_value(
    statistics: torch.Tensor, weights: Sequence[float] = (1,), discounts: Sequence[float] = (0,)
) -> float:
    """The p-value of row 0 among the rows, by how far its statistics lie above their usual values.

    Each statistic is standardised, weighted and discounted. Those below zero count as zero, and the rest give one
    score: the root of the sum of their squares. So z = (3, 4, -2) scores 5.

    One large statistic is enough, as under the minimum p, and several moderate ones add up, which they do not there.
    """
    z = standardised(statistics.double())
    scale, less = (torch.as_tensor(each, dtype=z.dtype, device=z.device) for each in (weights, discounts))
    z = (z * scale - less)[:, z.any(dim=0)]
    if not z.numel():
        return 1.0
    # A row with nothing above zero scores its largest value, so that such rows do not all tie.
    score = z.clamp(min=0).norm(dim=1) + z.amax(dim=1).clamp(max=0)
    return int((score >= score[0] - TIE).sum()) / len(z)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: the chance that any of these falls under alpha without cause is at most alpha."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()


def adjusted_p_values(z: torch.Tensor) -> np.ndarray:
    """Step-down maximum statistic: a p-value a column, which bounds the chance of any false finding among them."""
    order = z[0].argsort()
    most_of_the_weaker = z[:, order].cummax(dim=1).values
    p = (most_of_the_weaker >= z[0, order] - TIE).double().mean(dim=0)
    return p.flip(0).cummax(dim=0).values.flip(0)[order.argsort()].cpu().numpy()
