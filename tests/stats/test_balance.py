import numpy as np
import pytest
import scipy.sparse

from benchmarks.splitting import by_scikit_learn, by_us, class_gap, grouped_labels
from mismatch_audit.stats.balance import draw_split

SHARES = np.array([0.7, 0.15, 0.15])


@pytest.mark.parametrize("seed", range(5))
def test_single_images_get_their_shares_and_every_class_is_everywhere(seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(40), [3, 4, *rng.integers(5, 200, 38)])
    split = by_us(labels, np.arange(len(labels)), SHARES, seed)
    counts = np.stack([np.bincount(labels[split == each], minlength=40) for each in range(3)])
    assert counts.min() >= 1
    assert np.abs(counts - SHARES[:, None] * counts.sum(axis=0)).max() < 2
    assert np.abs(counts.sum(axis=1) - SHARES * len(labels)).max() < 2


@pytest.mark.parametrize("seed", range(3))
def test_folds_of_groups_are_as_balanced_as_scikit_learns(seed):
    labels, groups = grouped_labels(np.random.default_rng(seed), 200, 6, mixed=True)
    ours = by_us(labels, groups, np.full(5, 0.2), seed)
    assert len(np.unique(groups * 5 + ours)) == 200
    assert class_gap(labels, ours) <= class_gap(labels, by_scikit_learn(labels, groups, 5, seed))


def test_large_groups_are_held_out_as_often_as_small_ones():
    groups = np.repeat(np.arange(606), [*[1] * 600, *[40] * 3, *[60] * 2, 90])
    labels = np.random.default_rng(0).integers(3, size=606)[groups]
    draws = np.array([by_us(labels, groups, SHARES, seed) for seed in range(100)])
    assert (draws[:, groups >= 600] > 0).mean() == pytest.approx(0.3, abs=0.06)
    assert (draws[:, -1] > 0).mean() == pytest.approx(0.3, abs=0.13)
    assert np.abs((draws == 0).mean(axis=1) - 0.7).max() < 0.07


def test_a_few_groups_give_the_nearest_split_with_none_empty():
    groups = np.repeat(np.arange(4), [124, 101, 305, 171])
    for seed in range(10):
        sizes = np.bincount(by_us(0 * groups, groups, np.array([0.52, 0.15, 0.33]), seed))
        assert sizes.tolist() in (
            [429, 101, 171],
            [406, 124, 171],
            [305, 101, 295],
            [305, 124, 272],
            [305, 171, 225],
        )


def test_bins_that_a_split_lacks_do_not_outweigh_the_sizes():
    """Each of two bins is in two groups, and only a lopsided split would give both to both sides."""
    sizes, none = np.array([60, 20, 10, 10]), scipy.sparse.csr_array((4, 0))
    bins = scipy.sparse.csr_array(np.array([[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0]]))
    for seed in range(5):
        split = draw_split(sizes, none, np.array([0.8, 0.2]), np.random.default_rng(seed), bins)
        assert sizes[split == 1].sum() == 20
