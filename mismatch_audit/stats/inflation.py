"""Means of a per-image score over parts of a test set, with 95% intervals that resample whole groups.

The resampling is the Bayesian bootstrap: each group gets a random exponential weight. A score of right or wrong also
gets half a right and half a wrong group in each part, as in Jeffreys' interval, so that 30 of 30 is not called certain.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
import scipy.stats

from mismatch_audit.stats.numbering import codes
from mismatch_audit.stats.paired import FEWEST_UNITS

DRAWS = 2000
_WEIGHTS_A_BLOCK = 2**24


@dataclass(frozen=True)
class Estimate:
    value: float
    draws: np.ndarray | None  # None with too few groups

    @property
    def interval(self) -> list[float] | None:
        return None if self.draws is None else np.quantile(self.draws, [0.025, 0.975]).tolist()

    def widened(self, groups: int) -> "Estimate":
        """As Student's t widens a normal interval: a bootstrap of few groups takes their spread for the true one."""
        if self.draws is None:
            return self
        groups = max(groups, FEWEST_UNITS)
        t_over_z = scipy.stats.t.ppf(0.975, groups - 1) / scipy.stats.norm.ppf(0.975)
        factor = t_over_z * ((groups + 1) / (groups - 1)) ** 0.5
        middle = np.median(self.draws)
        return Estimate(self.value, middle + factor * (self.draws - middle))

    def __sub__(self, other: "Estimate") -> "Estimate":
        draws = None if self.draws is None or other.draws is None else self.draws - other.draws
        return Estimate(self.value - other.value, draws)


@dataclass(frozen=True)
class Totals:
    """(1 + DRAWS, parts): the images and their summed score, as observed and then under each resampling."""

    counts: np.ndarray
    sums: np.ndarray
    trusted: np.ndarray  # by part: whether it has enough groups for an interval

    def mean(self, parts: list[int]) -> Estimate | None:
        """The mean score of these parts together. None if they are empty."""
        counts, sums = self.counts[:, parts].sum(axis=1), self.sums[:, parts].sum(axis=1)
        return _estimate(sums / counts, self.trusted[parts].any()) if counts[0] else None

    def weighted(self, weights: np.ndarray) -> Estimate | None:
        """The mean of the parts' means. `weights` are by part, or shaped like `counts`; an empty part has none."""
        weights = np.broadcast_to(weights, self.counts.shape) * (self.counts[0] > 0)
        if not weights[0].any():
            return None
        means = self.sums / np.maximum(self.counts, 1e-30)
        return _estimate((weights * means).sum(axis=1) / weights.sum(axis=1), trusted=True)


def _estimate(values: np.ndarray, trusted: bool | np.bool_) -> Estimate:
    return Estimate(float(values[0]), values[1:] if trusted else None)


@dataclass(frozen=True)
class Resampler:
    """Every call weighs the groups alike, so any two of its estimates can be subtracted."""

    groups: np.ndarray  # by image
    seed: int

    def totals(self, scores: np.ndarray, parts: np.ndarray, count: int, top: float | None = None) -> Totals:
        """`parts` holds each image's part, under `count`. Give `top` if every score is either that or 0."""
        groups = codes(self.groups)
        members = scipy.sparse.csr_array((np.ones(len(parts)), (parts, groups)), (count, groups.max() + 1))
        scored = scipy.sparse.csr_array((scores, (parts, groups)), members.shape)
        both, rng = scipy.sparse.vstack([members, scored], "csr"), np.random.default_rng([self.seed, 0])
        block = max(1, _WEIGHTS_A_BLOCK // both.shape[1])
        drawn = [
            both @ rng.standard_exponential((both.shape[1], min(block, DRAWS - start)))
            for start in range(0, DRAWS, block)
        ]
        counts, sums = np.split(np.hstack([both.sum(axis=1)[:, None], *drawn]).T, 2, axis=1)
        units = np.diff(members.indptr)
        if top is None:
            return Totals(counts, sums, units >= FEWEST_UNITS)
        halves = np.random.default_rng([self.seed, 1]).gamma(0.5, size=(2, DRAWS, count))
        right, wrong = halves * counts[0] / np.maximum(units, 1)
        counts[1:] += right + wrong
        sums[1:] += top * right
        ungrouped = (units == counts[0]) & (units > 0)  # Jeffreys' interval holds for any number of these
        return Totals(counts, sums, (units >= FEWEST_UNITS) | ungrouped)

    def difference(self, first: Estimate, second: Estimate, among: np.ndarray, top: float | None) -> Estimate:
        """One model's mean over the images `among`, less another's.

        With scores of right or wrong, each model also wins half a group, so that a lead of two wins proves nothing.
        """
        found = first - second
        if top is None or found.draws is None:
            return found
        won, lost = np.random.default_rng([self.seed, 2]).gamma(0.5, size=(2, DRAWS))
        return Estimate(found.value, found.draws + top * (won - lost) / len(np.unique(self.groups[among])))


@dataclass(frozen=True)
class Inflation:
    whole: Estimate
    leaked: Estimate | None
    clean: Estimate | None
    inflation: Estimate | None  # the whole less the clean


def inflation_of(
    scores: np.ndarray, leaked: np.ndarray, resampler: Resampler, top: float | None
) -> Inflation:
    totals = resampler.totals(scores, leaked.astype(np.int64), 2, top)
    whole, clean = totals.mean([0, 1]), totals.mean([0])
    assert whole is not None
    fewest = min(len(np.unique(resampler.groups[part])) for part in (leaked, ~leaked))
    inflation = None if clean is None else (whole - clean).widened(fewest)
    return Inflation(whole, totals.mean([1]), clean, inflation)


def inflation_within_classes(
    scores: np.ndarray, leaked: np.ndarray, labels: np.ndarray, resampler: Resampler, plain: Estimate
) -> Estimate:
    """As `plain`, but with each class's clean images standing for all of that class. One with none is left out."""
    count = int(labels.max()) + 1
    parts = resampler.totals(scores, labels + count * leaked, 2 * count)
    n_clean, n_leaked = np.split(parts.counts, 2, axis=1)
    clean_sums, leaked_sums = np.split(parts.sums, 2, axis=1)
    kept = n_clean[0] > 0
    excess = leaked_sums[:, kept] - n_leaked[:, kept] * clean_sums[:, kept] / n_clean[:, kept]
    within = excess.sum(axis=1) / (n_clean + n_leaked)[:, kept].sum(axis=1)
    if plain.draws is None:
        return Estimate(float(within[0]), None)
    # These draws lack the half right and half wrong groups, so perfect scores would look certain. The draws of
    # `plain` have them, and each is moved by what the classes change in that resampling.
    bare = parts.sums.sum(axis=1) / parts.counts.sum(axis=1) - clean_sums.sum(axis=1) / n_clean.sum(axis=1)
    return Estimate(float(within[0]), (within - bare)[1:] + plain.draws)
