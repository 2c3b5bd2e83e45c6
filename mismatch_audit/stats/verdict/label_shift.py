"""Do the splits hold their classes in different proportions, and by enough to matter?"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
import scipy.stats

from mismatch_audit.stats.numbering import codes, first_rows
from mismatch_audit.stats.verdict.permutation import draws_in_blocks

MATERIAL = 0.05  # the total variation that the lower bound must exceed


@dataclass(frozen=True)
class LabelShift:
    p_value: float
    total_variation: float
    lower_bound: float
    material: bool


def label_shift(
    labels: np.ndarray,
    in_test: np.ndarray,
    groups: np.ndarray | None,
    alpha: float,
    rng: np.random.Generator,
    smallest_p: float | None = None,
) -> LabelShift:
    """Pearson's test, and a 1 - alpha lower bound on the total variation. Both resample whole groups.

    By the triangle inequality the true variation is at least the observed one less the variation of the sampling
    error, whose quantile the bootstrap gives. That removes the upward bias of the observed value too.
    `smallest_p` is how small a p-value must be within reach, if smaller than alpha.
    """
    labels = codes(labels)
    units = np.arange(len(labels)) if groups is None else codes(groups)
    content = scipy.sparse.coo_array((np.ones(len(labels)), (units, labels))).tocsr()
    unit_in_test = in_test[first_rows(units)]
    # Groups with equal class counts are interchangeable, so draw how many there are of each kind.
    kind_of, kinds = _kinds(content)
    train, test = (
        np.bincount(kind_of[side], minlength=kinds.shape[0]) for side in (~unit_in_test, unit_in_test)
    )
    total = (train + test) @ kinds

    def shares(of_each_kind: np.ndarray) -> np.ndarray:
        counts = of_each_kind @ kinds
        return counts / counts.sum(axis=-1, keepdims=True)

    def pearson(of_each_kind: np.ndarray) -> np.ndarray:
        counts = of_each_kind @ kinds
        share = counts.sum(axis=-1, keepdims=True) / total.sum()
        return ((counts - share * total) ** 2 / (total * share * (1 - share))).sum(axis=-1)

    difference = shares(test) - shares(train)
    blocks = draws_in_blocks(smallest_p or alpha, max(kinds.shape))
    null, errors = [], []
    for count in blocks:
        null.append(pearson(rng.multivariate_hypergeometric(train + test, test.sum(), count)))
        again = [shares(rng.multinomial(side.sum(), side / side.sum(), count)) for side in (train, test)]
        errors.append(np.abs(again[1] - again[0] - difference).sum(axis=1) / 2)

    observed = pearson(test)
    least_expected = total.min() * min(in_test.mean(), 1 - in_test.mean())
    if len(unit_in_test) == len(labels) and least_expected >= 20 and len(total) > 1:
        p_value = float(scipy.stats.chi2.sf(observed, len(total) - 1))
    else:
        p_value = (1 + int((np.concatenate(null) >= observed - 1e-9).sum())) / (sum(blocks) + 1)
    variation = float(np.abs(difference).sum() / 2)
    bound = max(0.0, variation - float(np.quantile(np.concatenate(errors), 1 - alpha)))
    # The bootstrap sees no error in a handful of images of one class, so the test must reject too.
    return LabelShift(p_value, variation, bound, bound > MATERIAL and p_value <= alpha)


def _kinds(content: scipy.sparse.csr_array) -> tuple[np.ndarray, scipy.sparse.csr_array]:
    """Each row's number among the distinct rows, and those rows. Two random sums tell rows apart."""
    fingerprints = content @ np.random.default_rng(0).random((content.shape[1], 2))
    _, first, kind_of = np.unique(fingerprints @ np.array([1, 1j]), return_index=True, return_inverse=True)
    return kind_of, content[first]
