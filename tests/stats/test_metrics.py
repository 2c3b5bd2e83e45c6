from functools import partial

import numpy as np
import pytest
import scipy.stats
import torch
from scipy.spatial.distance import cdist
from torch_fidelity.metric_kid import kid_features_to_metric
from torch_fidelity.metric_prc import prc_features_to_metric

from mismatch_audit.stats import neighbours
from mismatch_audit.stats.linear import row_products
from mismatch_audit.stats.metrics import METRICS, floor, frechet, noise, sets
from mismatch_audit.stats.metrics.sets import FeatureSet

CPU = torch.device("cpu")


@pytest.fixture(params=[0, 1])
def features(request, monkeypatch):
    """Real and generated ones, worked on in many tiles."""
    for module in (neighbours, sets):
        monkeypatch.setattr(module, "_CELLS_A_TILE", 20_000)
    monkeypatch.setattr(frechet, "_ROWS_A_BLOCK", 70)
    real, generated = np.random.default_rng(request.param).normal(size=(2, 500, 12)).astype(np.float32)
    return np.abs(real), np.abs(0.3 + 0.9 * generated)


def figures(real, generated):
    real, generated = FeatureSet(real, CPU), FeatureSet(generated, CPU)
    return {name: metric.compute(real, generated) for name, metric in METRICS.items()}


def test_kid_precision_and_recall_equal_torch_fidelitys(features):
    ours, (real, generated) = figures(*features), map(torch.from_numpy, features)
    kid = kid_features_to_metric(generated, real, kid_subsets=1, kid_subset_size=500, verbose=False)
    theirs = prc_features_to_metric(generated, real, verbose=False)
    assert ours["kid"] == pytest.approx(kid["kernel_inception_distance_mean"], abs=1e-5)
    assert ours["precision"] == pytest.approx(theirs["precision"], abs=1e-6)
    assert ours["recall"] == pytest.approx(theirs["recall"], abs=1e-6)
    assert ours["precision"] != ours["recall"]


def test_density_and_coverage_equal_their_definitions(features):
    real, generated = features[0], features[1][:300]
    inside = cdist(generated, real) < np.sort(cdist(real, real), axis=1)[:, 5]
    ours = figures(real, generated)
    assert ours["density"] == pytest.approx(inside.sum() / (5 * 300))
    assert ours["coverage"] == pytest.approx(inside.any(axis=0).mean())


def test_a_gaussian_fitted_in_blocks_is_numpys(features):
    fitted = frechet.fit_gaussian(features[0])
    np.testing.assert_allclose(fitted.covariance, np.cov(features[0].T), atol=1e-12)


def test_the_jackknife_of_a_mean_is_the_paired_t_test():
    a, b = np.random.default_rng(0).normal(size=(2, 20, 1))
    mean = {"mean": lambda each: float(each.features.mean())}
    found = noise.contrast(*(noise.jackknife(each, mean, CPU)["mean"] for each in (a, b)))
    assert found.p_value == pytest.approx(scipy.stats.ttest_rel(a[:, 0], b[:, 0]).pvalue)


def test_two_sets_from_one_model_differ_at_the_rate_alpha_at_most():
    def p_values(rng):
        real, *others = rng.normal(size=(3, 100, 3)).astype(np.float32)
        measures = {name: partial(each.compute, FeatureSet(real, CPU)) for name, each in METRICS.items()}
        a, b = (noise.jackknife(1.5 * each, measures, CPU) for each in others)
        return [noise.contrast(a[name], b[name]).p_value for name in METRICS]

    assert 0.02 < np.mean(np.array([p_values(np.random.default_rng(k)) for k in range(25)]) <= 0.1) < 0.14


@pytest.mark.parametrize("count", [12, 100, 1500])
def test_the_floor_is_what_further_real_rows_get(count):
    rng = np.random.default_rng(0)
    real = rng.normal(size=(1000, 60))
    expected = np.mean([frechet.frechet_distance(real, rng.normal(size=(count, 60))) for _ in range(5)])
    assert floor.frechet_floor(real, count, None, 0, CPU) == pytest.approx(expected, rel=0.15)
    table = floor.floor_table(real, None, 0, CPU)
    assert floor.interpolated_floor(table, count, 1000, 60) == pytest.approx(expected, rel=0.15)
    assert (floor.frechet_floor(real[:100], count, None, 0, CPU) is None) == (count > 50)


def test_large_products_of_rows_equal_those_in_float64():
    a, b = torch.randn(2, 700, 600, generator=torch.Generator().manual_seed(0))
    a, b = a[:, ::2], b.T[:, :300]  # neither is contiguous
    assert torch.allclose(row_products(a, b).double(), a.double() @ b.double().T, atol=1e-3)
