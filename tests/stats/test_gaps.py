import numpy as np
import pytest
from scipy import stats

from mismatch_audit.stats.gaps import Marked, fit_line, gaps_of, interval, resampled_cells


def width(values, alpha=0.05):
    low, high = interval(values, alpha)
    return high - low


def coins(rng, chance, images, models=1, seeds=1):
    return rng.random((models, seeds, images)) < chance


def test_independent_test_sets_give_the_two_proportion_interval():
    rng = np.random.default_rng(0)
    a, b = coins(rng, 0.8, 3000), coins(rng, 0.6, 600)
    cells = resampled_cells([Marked({"src_to_src": a}), Marked({"src_to_tgt": b})], rng)
    gaps = gaps_of(cells)
    assert list(gaps) == ["accuracy_gap"]
    assert gaps["accuracy_gap"][0, 0] == pytest.approx(100 * (a.mean() - b.mean()))
    error = 100 * np.sqrt(a.var() / a.size + b.var() / b.size)
    assert width(gaps["accuracy_gap"][:, 0]) == pytest.approx(2 * 1.96 * error, rel=0.05)


def test_one_resample_serves_every_model_and_both_trainings():
    rng = np.random.default_rng(1)
    right = np.repeat(coins(rng, 0.7, 300), 2, axis=0)
    cells = resampled_cells([Marked({"src_to_tgt": right, "tgt_to_tgt": right})], rng)
    assert width(cells["src_to_tgt"][:, 0]) > 5
    assert cells["src_to_tgt"][:, 0] == pytest.approx(cells["src_to_tgt"][:, 1])
    assert gaps_of(cells)["difference_gap"] == pytest.approx(0, abs=1e-9)


def test_copies_within_a_group_do_not_narrow_the_interval():
    rng = np.random.default_rng(2)
    right = coins(rng, 0.7, 200)
    copies = Marked({"cell": np.repeat(right, 9, axis=-1)}, np.repeat(np.arange(200), 9))
    alone, grouped = (resampled_cells([m], rng)["cell"] for m in (Marked({"cell": right}), copies))
    assert width(grouped[:, 0]) == pytest.approx(width(alone[:, 0]), rel=0.08)


def test_seed_noise_alone_gives_the_t_interval():
    # Every image is right for the same number of seeds, so resampling images changes nothing.
    right = np.repeat(np.eye(3, dtype=bool), [50, 30, 20], axis=1)[None]
    cell = resampled_cells([Marked({"cell": right})], np.random.default_rng(3), 40_000)["cell"]
    expected = stats.ttest_1samp([50, 30, 20], 0).confidence_interval(0.95)
    assert interval(cell[:, 0], 0.05) == pytest.approx(list(expected), abs=1.5)


def test_intervals_cover_the_truth_when_seeds_and_images_both_vary():
    rng = np.random.default_rng(4)
    covered = 0
    for _ in range(150):
        sets = [
            Marked({cell: coins(rng, rng.normal(chance, 0.05, (1, 3, 1)), 150, seeds=3)})
            for cell, chance in (("src_to_src", 0.8), ("tgt_to_tgt", 0.7))
        ]
        low, high = interval(gaps_of(resampled_cells(sets, rng, 300))["hardness_gap"][:, 0], 0.1)
        covered += low <= 10 <= high
    assert 0.87 <= covered / 150 < 1


def test_hardness_and_difference_add_up_in_every_resample():
    rng = np.random.default_rng(5)
    source = Marked({"src_to_src": coins(rng, 0.8, 90, 4, 2)})
    target = Marked({cell: coins(rng, 0.6, 40, 4, 2) for cell in ("src_to_tgt", "tgt_to_tgt")})
    gaps = gaps_of(resampled_cells([source, target], rng, 50))
    assert gaps["accuracy_gap"] == pytest.approx(gaps["hardness_gap"] + gaps["difference_gap"])


def test_a_line_without_resamples_agrees_with_scipy():
    x, y = np.random.default_rng(6).normal(size=(2, 1, 12))
    line, expected = fit_line(x, y, 0.05), stats.linregress(x[0], y[0])
    reach = stats.t.ppf(0.975, 10) * expected.stderr
    assert (line.slope, line.intercept) == pytest.approx((expected.slope, expected.intercept))
    assert line.slope_ci == pytest.approx([expected.slope - reach, expected.slope + reach])


def test_the_slope_is_refitted_in_each_resample():
    x, y = np.random.default_rng(7).normal(size=(2, 201, 5))
    slopes = [np.polyfit(a, b, 1)[0] for a, b in zip(x[1:], y[1:], strict=True)]
    assert fit_line(x, y, 0.1).slope_ci == pytest.approx(np.quantile(slopes, [0.05, 0.95]))


def test_equally_accurate_models_have_no_line():
    assert fit_line(np.full((1, 3), 50.0), np.array([[1.0, 2, 3]]), 0.05) is None
