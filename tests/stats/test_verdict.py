import itertools
from functools import partial

import numpy as np
import pytest
import scipy.stats
import torch

from benchmarks.false_alarms import SVHN_COUNTS, rates
from mismatch_audit import extract_features
from mismatch_audit.stats.linear import ridge_weights
from mismatch_audit.stats.subsets import draw_subsets, largest_size
from mismatch_audit.stats.verdict.judge import Rules, judge
from mismatch_audit.stats.verdict.label_fit import left_out_predictions
from mismatch_audit.stats.verdict.label_shift import label_shift
from mismatch_audit.stats.verdict.permutation import adjusted_p_values, combined_p_value, holm, make_pool
from mismatch_audit.stats.verdict.sample import Sample

CPU = torch.device("cpu")
RULES = Rules(0.05, 199)


def verdict(features, in_test, labels=None, groups=None, properties=None, hashes=None, rules=RULES):
    rows = np.arange(len(features))
    properties = features[:, :2] if properties is None else properties
    hashes = rows.tolist() if hashes is None else list(hashes)
    return judge(Sample(in_test, labels, groups, rows, hashes, features, properties), rules, CPU)


def rejections(make, draws=150):
    found = (verdict(**make(np.random.default_rng(k)), rules=Rules(0.1, 99, k)) for k in range(draws))
    return np.mean(["images" in each.reasons for each in found])


def test_false_alarms_and_planted_shifts_on_real_images(real_data, monkeypatch):
    """The benchmark's cases, with pixels in the place of its network."""
    pixels = partial(extract_features, extractor="pixels", resolution=8)
    monkeypatch.setattr("benchmarks.shifts.extract_features", lambda images, **_: pixels(images))
    found = rates(real_data / "cifar10", real_data / "svhn" / "crops.npz", 50, 99, pool_size=1500)
    assert max(found["false_alarms"].values()) <= 0.14  # 0.05, and 3 standard errors
    assert np.mean(list(found["false_alarms"].values())) <= 0.08
    assert min(found["caught"].values()) >= 0.8


def test_p_values_are_uniform_under_strong_label_shift():
    def p_value(rng):
        labels = np.concatenate([rng.choice(2, 60, p=[0.8, 0.2]), rng.choice(2, 40, p=[0.3, 0.7])])
        features = rng.normal(size=(100, 6)) * (1 + labels[:, None]) + 5 * labels[:, None]
        return verdict(
            features, np.arange(100) >= 60, labels, rules=Rules(0.1, 99, rng.integers(1000))
        ).p_value

    p_values = [p_value(np.random.default_rng(k)) for k in range(120)]
    assert scipy.stats.kstest(p_values, "uniform").pvalue > 0.01


@pytest.mark.parametrize("mixed", [False, True])
def test_related_images_raise_false_alarms_unless_their_groups_are_given(mixed):
    def make(rng, given):
        groups = np.repeat(np.arange(40), 4)
        labels = rng.integers(2, size=160) if mixed else groups % 2
        features = rng.normal(size=(40, 6))[groups] + 0.5 * rng.normal(size=(160, 6)) + labels[:, None]
        return {
            "features": features,
            "in_test": groups >= 26,
            "labels": labels,
            "groups": groups if given else None,
        }

    assert rejections(lambda rng: make(rng, False), 30) > 0.7
    assert rejections(lambda rng: make(rng, True)) < 0.16


@pytest.mark.parametrize("shift", ["mean", "quiet direction", "spread", "one class", "outliers"])
def test_each_kind_of_shift_is_caught(shift):
    def make(rng):
        labels, x = np.arange(400) % 10, rng.normal(size=(400, 20))
        test = x[200:]
        if shift == "mean":
            test += 0.2
        elif shift == "quiet direction":
            test[:, -1] += 0.8
        elif shift == "spread":
            test *= 1.2
        elif shift == "one class":
            test[labels[200:] == 3] += 1.2
        else:
            test[:30] *= 2.5
        features = x * np.geomspace(1, 0.1, 20)
        return {
            "features": features,
            "in_test": np.arange(400) >= 200,
            "labels": labels,
            "properties": np.ones((400, 1)),
        }

    assert rejections(make, 10) >= 0.8


def test_copies_count_once_and_leaked_groups_are_left_out():
    features, in_test = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) >= 40
    hashes, groups = np.arange(60), np.arange(60)
    hashes[[1, 2, 41]], groups[[10, 11, 50]] = 0, 10
    found = verdict(features, in_test, groups=groups, hashes=hashes).selection
    assert (found.copies, found.copies_across, found.shared_groups, len(found.positions)) == (3, 1, 1, 54)


def leaky_split(rng, shift=0.0):
    """Images are split without regard to their groups, and the large groups have their own mean and class."""
    sizes = rng.choice([1, 4], 400)
    groups = np.repeat(np.arange(400), sizes)
    large, in_test = sizes[groups] > 1, rng.random(len(groups)) < 0.25
    features = rng.normal(size=(len(groups), 6)) + large[:, None] + shift * in_test[:, None]
    return {"features": features, "in_test": in_test, "groups": groups}, large.astype(np.int64)


def test_leaving_out_leaked_groups_raises_no_false_alarm_and_hides_no_shift():
    assert rejections(lambda rng: leaky_split(rng)[0], 100) < 0.17
    assert rejections(lambda rng: leaky_split(rng, 0.6)[0], 10) >= 0.8
    split, labels = leaky_split(np.random.default_rng(0))
    found = verdict(**split, labels=labels).label_shift
    in_test = split["in_test"]
    assert found.total_variation == pytest.approx(abs(labels[in_test].mean() - labels[~in_test].mean()))
    assert not found.material


def test_a_test_that_could_never_reject_gives_no_verdict():
    features = np.arange(100.0)[:, None] * np.ones(3)
    assert verdict(features[:6], np.arange(6) >= 4).mismatch is None
    assert verdict(features, np.arange(100) >= 50, rules=Rules(0.01, 19)).mismatch is None
    assert verdict(features, np.arange(100) >= 50, groups=np.arange(100) // 25).mismatch is None
    found = verdict(features, np.arange(100) >= 50, rules=Rules(0.01, 99))
    assert found.mismatch
    assert found.p_value == 0.01


def test_relabellings_keep_groups_whole_and_class_counts_and_are_uniform():
    groups, labels = np.repeat(np.arange(7), 2), np.repeat([0, 0, 0, 0, 1, 1, 1], 2)
    pool, _ = make_pool(np.isin(groups, [0, 1, 4]), labels, groups)
    drawn, counts = np.unique(pool.relabellings(3600, np.random.default_rng(0)), axis=0, return_counts=True)
    assert len(drawn) == 6 * 3
    assert scipy.stats.chisquare(counts).pvalue > 0.01
    assert (drawn[:, ::2] == drawn[:, 1::2]).all()
    assert (drawn[:, :8].sum(axis=1) == 4).all()
    assert pool.smallest_p(9999) == pytest.approx(1 / 18)


def test_one_statistic_gives_scipys_exact_permutation_p():
    values = np.random.default_rng(0).normal(size=9)
    sums = torch.tensor([[values[list(rows)].sum()] for rows in itertools.combinations(range(9), 4)])
    exact = scipy.stats.permutation_test(
        (values[:4], values[4:]), lambda a, b: a.sum(), alternative="greater"
    )
    assert combined_p_value(sums) == pytest.approx(exact.pvalue)
    assert combined_p_value(torch.cat([sums, torch.ones_like(sums), sums], dim=1)) == pytest.approx(
        exact.pvalue
    )
    assert combined_p_value(torch.ones_like(sums)) == 1


def test_adjusted_p_values_of_independent_statistics_are_sidaks_step_down():
    z = torch.randn(50_000, 3, generator=torch.Generator().manual_seed(0))
    z[0] = torch.tensor([1.0, 2.5, 2.0])
    assert adjusted_p_values(z) == pytest.approx(
        1 - scipy.stats.norm.cdf(z[0]) ** np.array([1, 3, 2]), abs=0.005
    )


def shift_of(train, test, groups=None):
    labels = np.concatenate([np.repeat(np.arange(len(counts)), counts) for counts in (train, test)])
    return label_shift(labels, np.arange(len(labels)) >= sum(train), groups, 0.005, np.random.default_rng(0))


def test_svhns_label_shift_is_real_but_too_small_to_be_a_mismatch():
    found = shift_of(*SVHN_COUNTS)
    assert found.p_value == pytest.approx(scipy.stats.chi2_contingency(SVHN_COUNTS).pvalue)
    assert found.total_variation == pytest.approx(0.023, abs=0.001)
    assert not found.material


def test_label_shift_needs_more_than_sampling_bias_or_a_few_groups():
    rng = np.random.default_rng(0)
    noise = shift_of(*rng.multinomial(500, np.ones(100) / 100, 2))
    assert noise.total_variation > 0.2
    assert not noise.material
    assert shift_of([600, 400], [200, 300]).material
    assert not shift_of([600, 400], [200, 300], groups=np.arange(1500) // 100).material


@pytest.mark.parametrize("seed", range(10))
def test_subsets_are_disjoint_and_share_no_group(seed):
    groups = np.concatenate([np.random.default_rng(seed).integers(30, size=100), 100 + np.arange(70)])
    size = largest_size(np.arange(100), np.arange(100, 170), groups)
    subsets = draw_subsets(np.arange(100), np.arange(100, 170), groups, size, seed, 0)
    assert len(np.unique(subsets.rows)) == 3 * size > 120
    assert subsets.test.min() >= 100 > subsets.reference.max()
    assert not set(groups[subsets.train]) & set(groups[subsets.reference])


def test_holm_equals_its_definition():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]


def test_a_p_value_can_get_small_enough_to_survive_the_correction():
    features = np.random.default_rng(0).normal(size=(100, 5)) + 3 * (np.arange(100) >= 50)[:, None]
    found = verdict(features, np.arange(100) >= 50, rules=Rules(0.01, 199, comparisons=6))
    assert 6 * found.smallest_alpha <= 0.01 * (1 + 1e-9)


@pytest.mark.parametrize("sizes", [(1, 8), (8, 1)])
def test_groups_that_differ_in_size_between_the_splits_raise_no_false_alarm_and_hide_no_shift(sizes):
    def make(rng, shift):
        groups = np.concatenate([np.arange(160) // sizes[0], 160 + np.arange(160) // sizes[1]])
        in_test = np.arange(320) >= 160
        features = (
            rng.normal(size=(320, 6))[groups] + 0.3 * rng.normal(size=(320, 6)) + shift * in_test[:, None]
        )
        return {"features": features, "in_test": in_test, "groups": groups}

    assert rejections(lambda rng: make(rng, 0)) < 0.16
    assert rejections(lambda rng: make(rng, 0.7), 10) >= 0.8


def test_wrong_labels_in_test_are_caught():
    def make(rng):
        truth = np.arange(600) % 10
        features = 1.5 * np.eye(10, 40)[truth] + 0.5 * rng.normal(size=(600, 40))
        labels = np.where(np.arange(600) >= 560, rng.integers(10, size=600), truth)
        return {
            "features": features,
            "in_test": np.arange(600) >= 400,
            "labels": labels,
            "properties": np.ones((600, 1)),
        }

    assert rejections(make, 10) >= 0.8


@pytest.mark.parametrize("width", [5, 30])
def test_left_out_predictions_equal_a_fit_without_each_row(width):
    x, targets = (torch.randn(20, size, generator=torch.Generator().manual_seed(size)) for size in (width, 3))
    others = [torch.arange(20) != row for row in range(20)]
    expected = torch.stack(
        [x[row] @ ridge_weights(x[rest], targets[rest], 2.0) for row, rest in enumerate(others)]
    )
    torch.testing.assert_close(left_out_predictions(x, targets, 2.0), expected, atol=1e-4, rtol=0)


def test_a_split_that_is_one_cluster_of_copies_is_not_cleared():
    features = np.random.default_rng(0).normal(size=(330, 4))
    found = verdict(features, np.arange(330) >= 300, groups=np.arange(330).clip(max=300))
    assert found.smallest_p < RULES.alpha
    assert found.mismatch is None
