"""Numbering rows, and finding those that share a value."""

import numpy as np


def codes(values: np.ndarray) -> np.ndarray:
    """The values renumbered 0, 1, ... in their order."""
    return np.unique(values, return_inverse=True)[1]


def first_rows(values: np.ndarray) -> np.ndarray:
    """The first row that holds each distinct value, in the order of the values."""
    return np.unique(values, return_index=True)[1]


def rows_of_each(numbers: np.ndarray) -> list[np.ndarray]:
    """The rows that hold 0, those that hold 1, and so on."""
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])


def ranks_within(sets: np.ndarray, priority: np.ndarray) -> np.ndarray:
    """Each row's place, from 0, among the rows of its set in the order of `priority`."""
    order = np.lexsort((priority, sets))
    ranks = np.empty(len(sets), np.int64)
    ranks[order] = np.arange(len(sets)) - np.searchsorted(sets[order], sets[order])
    return ranks
