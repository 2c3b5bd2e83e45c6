"""The random subsets D'train, D''train and D'test of the SVHN paper's protocol."""

from dataclasses import dataclass

import numpy as np

from mismatch_audit.stats.numbering import codes

PAPER_SIZE = 10_000


@dataclass(frozen=True)
class Subsets:
    """Three sets of rows of equal size."""

    train: np.ndarray  # D'train
    reference: np.ndarray  # D''train, which both distances are measured from
    test: np.ndarray  # D'test

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([self.train, self.reference, self.test])


def largest_group(rows: np.ndarray, groups: np.ndarray | None) -> int:
    return 1 if groups is None else int(np.bincount(groups[rows]).max())


def largest_size(train: np.ndarray, test: np.ndarray, groups: np.ndarray | None) -> int:
    """D' and D'' come from the two ends of a shuffle of whole groups, with room for the largest between them."""
    return min((len(train) - largest_group(train, groups) + 1) // 2, len(test))


def draw_subsets(
    train: np.ndarray, test: np.ndarray, groups: np.ndarray | None, size: int, seed: int, split: int
) -> Subsets:
    """The subsets of random draw number `split`. Each has its own generator, so more draws change no earlier one."""
    rng = np.random.default_rng([seed, split])
    train, test = shuffled(train, groups, rng), shuffled(test, groups, rng)
    return Subsets(train[:size], train[-size:], test[:size])


def shuffled(rows: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """The rows in random order, with each group's together."""
    rows = rng.permutation(rows)
    if groups is None:
        return rows
    numbers = codes(groups[rows])
    return rows[np.argsort(rng.permutation(numbers.max() + 1)[numbers], kind="stable")]
