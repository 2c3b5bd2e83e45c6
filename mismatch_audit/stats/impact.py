"""What a difference between two splits does to a figure that is a mean over images, such as an accuracy."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
import scipy.stats
import torch

from mismatch_audit.stats.linear import probe_weights, standardised
from mismatch_audit.stats.numbering import codes, first_rows, ranks_within
from mismatch_audit.stats.paired import FEWEST_UNITS
from mismatch_audit.stats.verdict.permutation import PermutationPool, make_pool

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Difference:
    value: float
    interval: tuple[float, float] | None  # None with too few groups


def difference_within_classes(values: np.ndarray, pool: PermutationPool) -> Difference | None:
    """Test's mean less train's, averaged over the classes with the weights n_train n_test / n of each.

    The interval is from the jackknife that leaves out one group at a time.
    """
    if not len(values):
        return None
    test = pool.in_test.astype(float)
    terms = np.stack([1 - test, test, values * (1 - test), values * test], axis=1)
    cells = codes(pool.groups * len(pool.classes) + pool.labels)  # a group's rows of one class
    first = first_rows(cells)
    of_class, of_cell = (_sums(terms, numbers) for numbers in (pool.labels, cells))

    whole = _weighted_difference(of_class)
    numerator, weight = whole.sum(axis=0)
    estimate = float(numerator / weight)
    units = min(pool.groups_a_side)
    if units < FEWEST_UNITS:
        return Difference(estimate, None)
    labels = pool.labels[first]
    changes = _sums(_weighted_difference(of_class[labels] - of_cell) - whole[labels], pool.groups[first])
    without = (numerator + changes[:, 0]) / (weight + changes[:, 1])
    reach = scipy.stats.t.ppf((1 + CONFIDENCE) / 2, units - 1) * np.linalg.norm(without - estimate)
    return Difference(estimate, (estimate - float(reach), estimate + float(reach)))


def _sums(terms: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Row k is the sum of the `terms` whose number is k."""
    return scipy.sparse.csr_array((np.ones(len(numbers)), (numbers, np.arange(len(numbers))))) @ terms


def _weighted_difference(sums: np.ndarray) -> np.ndarray:
    """For each class: its weight times its difference of means, and its weight. `sums` has a row a class."""
    n_train, n_test, train, test = sums.T
    both = np.stack([n_train * test - n_test * train, n_train * n_test], axis=1)
    return both / np.maximum(n_train + n_test, 1)[:, None]


def probe_predictions(seen: torch.Tensor, labels: np.ndarray, unseen: torch.Tensor) -> np.ndarray:
    """The classes that ridge regression on the standardised `seen` features gives the `unseen`."""
    classes, numbers = np.unique(labels, return_inverse=True)
    weights, bias = probe_weights(seen, numbers, len(classes))
    return classes[(standardised(unseen, seen) @ weights + bias).argmax(dim=1).cpu().numpy()]


def accuracy_drop(
    features: torch.Tensor, pool: PermutationPool, rng: np.random.Generator
) -> Difference | None:
    """A probe's accuracy on held-out train less that on test, in percentage points.

    It learns from half of train's groups. Cross-validation would use more, but its errors are not independent.
    """
    if len(pool.classes) < 2:
        return None
    first = first_rows(pool.groups)
    class_and_side = 2 * pool.labels[first] + pool.in_test[first]
    turns = ranks_within(class_and_side, rng.random(len(first)))
    learnt = ~pool.in_test & (turns[pool.groups] % 2 == 0)  # dealt in turn, so that each class is halved
    others = np.flatnonzero(~learnt)
    scored, rows = make_pool(pool.in_test[others], pool.labels[others], pool.groups[others])
    if not len(rows):
        return None
    rows, seen = others[rows], np.flatnonzero(learnt)
    wrong = probe_predictions(features[seen], pool.labels[seen], features[rows]) != pool.labels[rows]
    return difference_within_classes(100.0 * wrong, scored)
