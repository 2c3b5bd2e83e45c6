"""The random subsets D'train, D''train and D'test of the SVHN paper's protocol."""

from dataclasses import dataclass

import numpy as np

from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.stats.linear import codes

PAPER_SIZE = 10_000


@dataclass(frozen=True)
class Subsets:
    """Rows of the pool: train, then test."""

    train: np.ndarray  # D'train
    reference: np.ndarray  # D''train, which both distances are measured from
    test: np.ndarray  # D'test

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([self.train, self.reference, self.test])


def subset_size(n_train: int, n_test: int, groups: np.ndarray | None, size: int | None) -> int:
    # D' and D'' come from the two ends of a shuffle of whole groups, with room for the largest between them.
    largest = 1 if groups is None else int(np.bincount(groups[:n_train]).max())
    most = min((n_train - largest + 1) // 2, n_test)
    have = f"{n_train:,} train and {n_test:,} test images" + f", with {largest:,} in one group," * (
        largest > 1
    )
    if most < 2:
        raise AuditError(f"Too few images: {have} cannot give two train subsets and a test subset of 2 each.")
    if size is not None and size > most:
        raise AuditError(f"--size {size:,} is too large: {have} allow at most --size {most}.")
    return size or min(PAPER_SIZE, most)


def draw_subsets(
    n_train: int, n_test: int, groups: np.ndarray | None, size: int, seed: int, split: int
) -> Subsets:
    """Each split has its own generator, so it does not depend on how many there are."""
    rng = np.random.default_rng([seed, split])
    train, test = (shuffled(rows, groups, rng) for rows in (np.arange(n_train), n_train + np.arange(n_test)))
    return Subsets(train[:size], train[-size:], test[:size])


def shuffled(rows: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """The rows in random order, with each group's together."""
    rows = rng.permutation(rows)
    if groups is None:
        return rows
    numbers = codes(groups[rows])
    return rows[np.argsort(rng.permutation(numbers.max() + 1)[numbers], kind="stable")]
