"""A random split of whole groups that is balanced in size and in classes.

First each group is drawn with each split's share as its chance. Then groups move and swap while that improves the
balance. A large group only swaps with one of like size: filling the splits greedily would sort large groups into train,
and so plant a mismatch.
"""

from itertools import combinations

import numpy as np
import scipy.sparse

SIZE_TOLERANCE = 0.1  # of a split's size; past it, large groups may move after all
FEWEST_GROUPS = 20  # with fewer in a dataset, its splits differ by chance and a verdict could hardly tell
_LARGE = 2  # times the median group
_LIKE_SIZE = 1.5  # the largest ratio between two sizes that count as alike
_CANDIDATES = 192  # groups from each split, among which one swap is chosen
_FOCUSED_CANDIDATES = 24  # the same, where the swap is to even out one class
_PASSES = 4  # over the classes
_MOST_SWAPS = 3000
_PATIENCE = 3  # rounds of random candidates in a row that may fail to help
_EMPTY = 1e9  # the cost of a class that a split lacks


def draw_split(
    sizes: np.ndarray,
    content: scipy.sparse.csr_array,
    shares: np.ndarray,
    rng: np.random.Generator,
    bins: scipy.sparse.csr_array | None = None,
) -> np.ndarray:
    """Each group's split. `content` is (groups, classes): how much of each class a group holds.

    `bins` is the same for ranges of continuous values. They are balanced too, but a split may go without one.
    """
    content = content[:, np.flatnonzero(content.sum(axis=0))]
    n_classes = content.shape[1]
    if bins is not None:
        content = scipy.sparse.hstack([content, bins[:, np.flatnonzero(bins.sum(axis=0))]], "csr")
    large = sizes > _LARGE * np.median(sizes)
    if np.allclose(shares, shares[0]):  # no fold differs from another, so none can be favoured
        large[:] = False
    # Small groups are drawn class by class, and large ones size by size, in strata numbered from -2 down.
    strata = np.where(large, -2 - np.log2(sizes).astype(int), _rarest_class(content))
    balancer = _Balancer(sizes, content, shares, _drawn(sizes, strata, shares, rng), large, rng)
    balancer.empty_costs[:, 1 + n_classes :] = 0
    balancer.improve()
    if large.any() and not balancer.sizes_fit():
        balancer.free_large_groups()
    return balancer.split


def _rarest_class(content: scipy.sparse.csr_array) -> np.ndarray:
    """The rank by frequency of each group's rarest class, or -1 if it has no class."""
    if not content.shape[1]:
        return np.full(content.shape[0], -1)
    ranks = np.argsort(np.argsort(content.sum(axis=0), kind="stable"))
    rarest, filled = np.full(content.shape[0], -1), np.diff(content.indptr) > 0
    rarest[filled] = np.minimum.reduceat(ranks[content.indices], content.indptr[:-1][filled])
    return rarest


def _drawn(sizes: np.ndarray, strata: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lay each stratum's groups round a circle in random order, and cut that by the shares from a random point."""
    order = rng.permutation(len(sizes))
    order = order[np.argsort(strata[order], kind="stable")]
    stratum = np.unique(strata[order], return_inverse=True)[1]
    totals = np.bincount(stratum, sizes[order])
    middles = np.cumsum(sizes[order]) - sizes[order] / 2 - (np.cumsum(totals) - totals)[stratum]
    places = (middles / totals[stratum] + rng.random(len(totals))[stratum]) % 1
    split = np.empty(len(sizes), np.int64)
    split[order] = np.searchsorted(np.cumsum(shares)[:-1], places, side="right")
    return split


class _Balancer:
    """Lowers Pearson's chi-square of the splits' contents. Column 0 is the size, and weighs as all classes do."""

    def __init__(
        self,
        sizes: np.ndarray,
        content: scipy.sparse.csr_array,
        shares: np.ndarray,
        split: np.ndarray,
        large: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.sizes, self.shares, self.split, self.large, self.rng = sizes, shares, split, large, rng
        self.content = scipy.sparse.hstack(
            [scipy.sparse.csr_array(sizes[:, None]), content], "csr", np.float64
        )
        self.holders = self.content.tocsc()
        self.held = np.stack([self.content.T @ (split == each) for each in range(len(shares))])
        self.wanted = shares[:, None] * self.held.sum(axis=0)
        self.weights = 1 / self.wanted
        self.weights[:, 0] *= max(1, content.shape[1])
        # A class that cannot be everywhere belongs in the largest splits, and no split may be empty.
        self.empty_costs = _EMPTY * (1 + shares[:, None]) * np.ones_like(self.wanted)
        self.empty_costs[:, 0] *= 10 * self.wanted.shape[1]

    def sizes_fit(self) -> bool:
        held, wanted = self.held[:, 0], self.wanted[:, 0]
        return bool((np.abs(held - wanted) <= 1 + SIZE_TOLERANCE * wanted).all())

    def improve(self) -> None:
        for _ in range(_PASSES):
            columns = self.rng.permutation(self.held.shape[1])
            swaps = sum(self._even_out(column) for column in columns.tolist())
            if not swaps:
                break
        self._swap_at_random()

    def free_large_groups(self) -> None:
        """The sizes cannot be met by a random draw, so come as near as the groups allow."""
        large, self.large = self.large, np.zeros_like(self.large)
        self._swap_at_random(until_sizes_fit=True)
        self.large = large
        self.improve()

    def _even_out(self, column: int) -> int:
        """Swap groups of one class from the split with most of it to that with least, and count the swaps."""
        holders = self.holders.indices[self.holders.indptr[column] : self.holders.indptr[column + 1]]
        for swaps in range(_MOST_SWAPS):
            held, excess = self.held[:, column], self.held[:, column] - self.wanted[:, column]
            lacking = (held == 0) & (len(holders) > np.count_nonzero(held))
            most, least = int(excess.argmax()), int(np.where(lacking, -np.inf, excess).argmin())
            if lacking.any():
                most = int(np.bincount(self.split[holders], minlength=len(held)).argmax())
            elif excess[most] - excess[least] <= 1:
                return swaps
            leaving, entering = (self._sample(holders, side, _FOCUSED_CANDIDATES) for side in (most, least))
            if most == least or not self._swap(most, least, leaving, entering):
                return swaps
        return _MOST_SWAPS

    def _swap_at_random(self, until_sizes_fit: bool = False) -> None:
        everyone, failures, swaps = np.arange(len(self.sizes)), 0, 0
        pairs = list(combinations(range(len(self.shares)), 2))
        most = _MOST_SWAPS if self.held.shape[1] < _CANDIDATES else _MOST_SWAPS // 10
        while failures < _PATIENCE and swaps < most and not (until_sizes_fit and self.sizes_fit()):
            before = swaps
            for a, b in pairs:
                leaving, entering = (self._sample(everyone, side, _CANDIDATES) for side in (a, b))
                swaps += self._swap(a, b, leaving, entering)
            failures = 0 if swaps > before else failures + 1

    def _sample(self, groups: np.ndarray, split: int, count: int) -> np.ndarray:
        """Up to `count` of the `groups` that lie in a split, at random."""
        enough = round(4 * count / self.shares[split])
        if len(groups) > 4 * enough:
            groups = np.unique(groups[self.rng.integers(len(groups), size=enough)])
        return self.rng.permutation(groups[self.split[groups] == split])[:count]

    def _swap(self, a: int, b: int, leaving: np.ndarray, entering: np.ndarray) -> bool:
        """Make the best exchange of one group of `a`, or none, for one of `b`, or none. False if none helps."""
        rows = self.content[np.concatenate([leaving, entering])]
        columns, places = np.unique(rows.indices, return_inverse=True)
        dense = np.zeros((rows.shape[0], len(columns)))
        dense[np.repeat(np.arange(len(dense)), np.diff(rows.indptr)), places] = rows.data
        nothing = np.zeros((1, len(columns)))  # each side's last choice is to give no group
        out, into = np.vstack([dense[: len(leaving)], nothing]), np.vstack([dense[len(leaving) :], nothing])

        errors_a, empties_a = self._costs(a, columns, out, into)
        errors_b, empties_b = self._costs(b, columns, into, out)
        errors, empties = errors_a + errors_b.T, empties_a + empties_b.T
        errors, empties = errors - errors[-1, -1], (empties - empties[-1, -1]).round()
        size_out, size_in = np.append(self.sizes[leaving], 0)[:, None], np.append(self.sizes[entering], 0)
        has_large = np.append(self.large[leaving], False)[:, None] | np.append(self.large[entering], False)
        unlike = np.maximum(size_out, size_in) > _LIKE_SIZE * np.minimum(size_out, size_in)
        costs = np.where(has_large & unlike & (empties >= 0), np.inf, errors + empties)

        i, j = np.unravel_index(costs.argmin(), costs.shape)
        if costs[i, j] > -1e-9:
            return False
        if i < len(leaving):
            self.split[leaving[i]] = b
        if j < len(entering):
            self.split[entering[j]] = a
        self.held[a, columns] += into[j] - out[i]
        self.held[b, columns] -= into[j] - out[i]
        return True

    def _costs(
        self, split: int, columns: np.ndarray, out: np.ndarray, into: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A split's weighted squared error, and the cost of its empty classes, after each exchange.

        Both have a row for each group that could go `out`, and a column for each that could come `into` it.
        """
        left, weights = self.held[split, columns] - out, self.weights[split, columns]
        excess = left - self.wanted[split, columns]
        errors = (excess**2 @ weights)[:, None] + 2 * (excess * weights) @ into.T + into**2 @ weights
        return errors, ((left == 0) * self.empty_costs[split, columns]) @ (into == 0).T
