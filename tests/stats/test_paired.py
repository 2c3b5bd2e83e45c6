import numpy as np
import pytest
from scipy import stats

from mismatch_audit.stats.paired import paired_interval, unpaired_interval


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


def test_unpaired_sides_get_welchs_standard_error():
    a, b = np.split(np.random.default_rng(0).normal(size=300), [260])
    low, high = unpaired_interval(a, 3 * b, None, None, 0.01)
    assert (high + low) / (high - low) * stats.t.isf(0.005, 39) == pytest.approx(
        stats.ttest_ind(3 * b, a, equal_var=False).statistic
    )
    assert unpaired_interval(a, b[:9], None, None, 0.01) is None


@pytest.mark.parametrize("first_test_group", [0, 60])
def test_unpaired_sides_are_covered_at_the_level_whether_or_not_they_share_groups(first_test_group):
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        effects = rng.normal(size=90)
        groups = rng.integers(60, size=600), first_test_group + rng.integers(30, size=150)
        low, high = unpaired_interval(*(effects[g] + rng.normal(size=len(g)) for g in groups), *groups, 0.1)
        covered.append(low < 0 < high)
    assert 0.87 < np.mean(covered) < 0.95


def test_too_few_pairs_or_groups_give_no_interval():
    assert paired_interval(np.arange(9.0), None, None, 0.05) is None
    assert paired_interval(np.arange(90.0), np.arange(90) % 3, None, 0.05) is None


def test_constant_differences_give_a_point():
    assert paired_interval(np.zeros(20), None, None, 0.05) == (0, 0)
