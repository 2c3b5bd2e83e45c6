"""What the verdict is given, and which of its rows can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.stats

from mismatch_audit.stats.numbering import codes, ranks_within
from mismatch_audit.stats.verdict.annotation_shift import Objects
from mismatch_audit.stats.verdict.permutation import PermutationPool, make_pool

_MANY_COPIES = 0.01  # as a share of the drawn rows
_LARGE_GROUP = 9  # images; groups this large are hardly ever left whole by a split of images
_SIZES_DIFFER = 0.05  # the p-value under which the groups of two splits count as unlike in size


@dataclass(frozen=True)
class Sample:
    """Two splits laid end to end, and what was measured on some of their rows."""

    in_test: np.ndarray  # of all those rows, as are labels and groups
    labels: np.ndarray | None
    groups: np.ndarray | None
    rows: np.ndarray
    hashes: Sequence[bytes]  # of `rows`, as is all below but `objects`
    features: np.ndarray
    properties: np.ndarray
    objects: Objects | None = None  # the annotations of all rows
    clusters: np.ndarray | None = None  # a number that near copies share
    at_random: np.ndarray | None = None  # which rows were drawn blindly, if not all
    chosen: np.ndarray | None = None  # which were drawn for the test on images, if not all

    @property
    def images(self) -> np.ndarray:
        """A number that exact copies share."""
        numbers: dict[bytes, int] = {}
        return np.array([numbers.setdefault(key, len(numbers)) for key in self.hashes], np.int64)

    @property
    def pictures(self) -> np.ndarray:
        """A number that all copies share, exact or near."""
        return self.images if self.clusters is None else self.clusters

    def positions(self, which: np.ndarray | None) -> np.ndarray:
        """The places in `rows` that a mask such as `chosen` marks, or all of them for None."""
        return np.arange(len(self.rows)) if which is None else np.flatnonzero(which)


@dataclass(frozen=True)
class Selection:
    """What is left of a sample once copies count once and leaked groups are out."""

    pool: PermutationPool
    positions: np.ndarray  # in the sample's `rows`, of each row of `pool`
    independent: np.ndarray  # the positions before large groups were thinned and lone classes left out
    label_rows: np.ndarray  # of all the rows of both splits
    drawn: int
    copies: int  # exact copies that were left out
    near_copies: int
    copies_across: int  # distinct images that are in both splits
    pictures_across: int  # the same, with near copies counted as one image
    shared_groups: int
    group_cap: int | None  # the most images taken from a group, if the splits' groups differ in size


def select(sample: Sample, seed: int) -> Selection:
    in_test, groups, rows = sample.in_test, sample.groups, sample.rows
    # The copy that stays is a random one: always keeping train's would sort much-copied images into train.
    priority = -np.random.default_rng([seed, 1, 0]).permutation(len(rows)).argsort()
    images, pictures, drawn = sample.images, sample.pictures, sample.positions(sample.chosen)
    distinct = _one_of_each(pictures, drawn, priority)
    exact_copies = len(drawn) - len(np.unique(images[drawn]))

    shared = np.array([]) if groups is None else np.intersect1d(groups[in_test], groups[~in_test])
    kept = independent = distinct
    tiers = cap = None
    if groups is not None and len(shared):
        # A large group escapes a leak more often in the larger split, so only groups of one size are exchangeable.
        kept = independent = distinct[~np.isin(groups[rows[distinct]], shared)]
        numbers = codes(groups)
        tiers = np.bincount(numbers).clip(max=_LARGE_GROUP)[numbers]
    elif groups is not None:
        cap = _common_size(groups[rows[kept]], in_test[rows[kept]])
        if cap:
            kept = kept[ranks_within(groups[rows[kept]], priority[kept]) < cap]
    pool, pooled = make_pool(
        in_test[rows[kept]], *(None if x is None else x[rows[kept]] for x in (sample.labels, groups, tiers))
    )
    return Selection(
        pool=pool,
        positions=kept[pooled],
        independent=independent,
        label_rows=_label_rows(sample, _one_of_each(pictures, sample.positions(sample.at_random), priority)),
        drawn=len(drawn),
        copies=exact_copies,
        near_copies=len(drawn) - len(distinct) - exact_copies,
        copies_across=_on_both_sides(images, in_test[rows]),
        pictures_across=_on_both_sides(pictures, in_test[rows]),
        shared_groups=len(shared),
        group_cap=cap,
    )


def _one_of_each(numbers: np.ndarray, positions: np.ndarray, priority: np.ndarray) -> np.ndarray:
    return positions[ranks_within(numbers[positions], priority[positions]) == 0]


def _on_both_sides(numbers: np.ndarray, in_test: np.ndarray) -> int:
    return len(np.intersect1d(numbers[in_test], numbers[~in_test]))


def _label_rows(sample: Sample, distinct: np.ndarray) -> np.ndarray:
    """Labels cost nothing, so all are used, unless the rows that were not drawn must hold many copies too."""
    drawn = sample.rows[sample.positions(sample.at_random)]
    if len(drawn) - len(distinct) > _MANY_COPIES * len(drawn):
        return sample.rows[distinct]
    return np.concatenate([sample.rows[distinct], np.setdiff1d(np.arange(len(sample.in_test)), drawn)])


def _common_size(groups: np.ndarray, in_test: np.ndarray) -> int | None:
    """The most images a group may give for the two splits' groups to be alike in size. None if they already are.

    Groups of 8 in test and of 1 in train cannot change places: test's mean varies more than a mixture's would.
    """
    train, test = (np.unique(groups[side], return_counts=True)[1] for side in (~in_test, in_test))

    def alike(cap: int) -> bool:
        a, b = train.clip(max=cap), test.clip(max=cap)
        if np.ptp(np.concatenate([a, b])) == 0:
            return True
        # Ranks see a shift in the usual size, and means a few very large groups on one side.
        by_ranks = scipy.stats.mannwhitneyu(a, b, method="asymptotic").pvalue
        error = np.concatenate([a, b]).std() * (1 / len(a) + 1 / len(b)) ** 0.5
        by_means = 2 * scipy.stats.norm.sf(abs(a.mean() - b.mean()) / error)
        return bool(min(by_ranks, by_means) > _SIZES_DIFFER)

    if not len(train) or not len(test):
        return None
    cap = largest = int(max(train.max(), test.max()))
    while not alike(cap):
        cap = min(cap - 1, int(0.8 * cap))
    return None if cap == largest else cap
