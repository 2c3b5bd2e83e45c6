import numpy as np
import pytest
from scipy import stats

from mismatch_audit.stats.paired import paired_interval


def test_without_groups_it_is_scipys_t_interval():
    differences = np.random.default_rng(0).normal(size=40)
    expected = stats.ttest_1samp(differences, 0).confidence_interval(0.99)
    assert paired_interval(differences, None, None, 0.01) == pytest.approx(tuple(expected))


def test_covers_at_its_level_with_groups_on_both_sides_where_ignoring_them_does_not():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(600):
        a, b = rng.integers(40, size=(2, 400))
        differences = rng.normal(size=40)[b] - rng.normal(size=40)[a] + rng.normal(size=400)
        intervals = (paired_interval(differences, *g, 0.1) for g in [(a, b), (None, None)])
        covered.append([low < 0 < high for low, high in intervals])
    grouped, ignored = np.mean(covered, axis=0)
    assert 0.87 < grouped < 0.95
    assert ignored < 0.6


def test_too_few_pairs_or_groups_give_no_interval():
    assert paired_interval(np.arange(9.0), None, None, 0.05) is None
    assert paired_interval(np.arange(90.0), np.arange(90) % 3, None, 0.05) is None


def test_constant_differences_give_a_point():
    assert paired_interval(np.zeros(20), None, None, 0.05) == (0, 0)
