"""Rows that the test on images can use, where a blind draw would give it too few.

It compares images of one class, and moves whole groups. Among 1,000 classes few drawn images share one, and a draw of
whole videos holds few videos. The choice looks at labels and groups only, so the test stays exact.
"""

import numpy as np

from mismatch_audit.stats.numbering import ranks_within

_ENOUGH = 0.8  # of the images, or groups, that a draw of its size could offer
_PLENTY_OF_GROUPS = 100


def is_enough(drawn: np.ndarray, in_test: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the `drawn` rows serve the test. All arrays are by row of the two splits, and `drawn` is a mask."""
    possible, got = (_usable(rows, in_test, labels, groups) for rows in (np.ones_like(drawn), drawn))
    for side in (~in_test, in_test):
        size = (drawn & side).sum()
        enough_groups = min(size, _PLENTY_OF_GROUPS, len(np.unique(groups[possible & side])))
        if (got & side).sum() < _ENOUGH * min(size, (possible & side).sum()):
            return False
        if len(np.unique(groups[got & side])) < _ENOUGH * enough_groups:
            return False
    return True


def draw_usable(
    n_train: int,
    n_test: int,
    in_test: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A mask of test rows from as many groups as possible, and of train rows in the same classes."""
    possible, chance = _usable(np.ones_like(in_test), in_test, labels, groups), rng.random(len(in_test))
    turn = ranks_within(groups, chance) + chance  # every group gives one image before any gives two
    test = np.flatnonzero(in_test)
    test = test[np.lexsort((turn[test], ~possible[test]))[:n_test]]

    train = np.flatnonzero(~in_test)
    demand = np.bincount(labels[test[possible[test]]], minlength=labels.max() + 1)[labels[train]]
    wanted = possible[train] & (demand > 0)
    place = ranks_within(2 * labels[train] + wanted, turn[train]) + chance[train]
    train = train[np.lexsort((place / np.maximum(demand, 1), ~wanted))[:n_train]]
    return np.isin(np.arange(len(in_test)), np.concatenate([train, test]))


def _usable(rows: np.ndarray, in_test: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Those of `rows` whose group lies on one side, and whose class on both."""
    rows = rows & ~np.isin(groups, np.intersect1d(groups[in_test], groups[~in_test]))
    return rows & np.isin(labels, np.intersect1d(labels[rows & in_test], labels[rows & ~in_test]))
