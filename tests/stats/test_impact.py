import numpy as np
import pytest
import scipy.stats
import torch

from mismatch_audit.stats.columns import excesses
from mismatch_audit.stats.impact import difference_within_classes
from mismatch_audit.stats.outliers import find_outliers
from mismatch_audit.stats.verdict.permutation import make_pool


def test_the_difference_is_a_regression_with_a_term_for_each_class_and_its_interval_the_jackknifes():
    rng = np.random.default_rng(0)
    groups, labels = rng.integers(40, size=200), rng.integers(4, size=200)
    in_test, values = groups >= 25, rng.normal(size=200) + labels

    def regression(rows):
        return np.linalg.lstsq(np.c_[in_test, np.eye(4)[labels]][rows], values[rows])[0][0]

    pool, rows = make_pool(in_test, labels, groups)
    found, whole = difference_within_classes(values[rows], pool), regression(groups >= 0)
    error = np.linalg.norm([regression(groups != group) - whole for group in np.unique(groups)])
    assert found.value == pytest.approx(whole)
    assert found.interval[1] - whole == pytest.approx(scipy.stats.t.ppf(0.975, 14) * error)


@pytest.mark.parametrize("size", [1, 5])
def test_outliers_p_values_are_uniform_with_and_without_groups(size):
    def p_values(rng):
        groups = np.arange(300) // size
        x = (rng.normal(size=(300, 6))[groups] + 0.1 * rng.normal(size=(300, 6))).astype(np.float32)
        return find_outliers(torch.tensor(x), x, np.arange(300) >= 250, groups).p_values

    found = np.concatenate([p_values(np.random.default_rng(seed)) for seed in range(40)])
    assert np.mean(found <= 0.1) == pytest.approx(0.1, abs=0.04)
    assert found.mean() == pytest.approx(0.5, abs=0.04)


def test_a_columns_excess_has_fishers_p_and_numbers_are_cut_at_quartiles():
    in_test = np.arange(100) >= 60
    [found] = excesses(np.array(["a"] * 50 + ["b"] * 35 + ["a"] * 15), in_test, None)
    exact = scipy.stats.fisher_exact([[25, 15], [10, 50]], alternative="greater").pvalue
    assert (found.value, found.test, found.p_value) == ("b", 25 / 40, pytest.approx(2 * exact))
    assert excesses(np.arange(100).astype(str), in_test, None)[0].value == "over 49"
