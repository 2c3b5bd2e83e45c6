import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from torch_fidelity.metric_kid import kid_features_to_metric
from torch_fidelity.metric_prc import prc_features_to_metric

from mismatch_audit.stats import neighbours
from mismatch_audit.stats.metrics import METRICS, frechet, noise, sets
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


def test_two_sets_from_one_model_differ_at_the_rate_alpha():
    def p_values(rng):
        real, *others = rng.normal(size=(3, 100, 3)).astype(np.float32)
        a, b = (noise.in_blocks(real, 1.5 * each, CPU) for each in others)
        return [noise.p_value_of(a[name] - b[name]) for name in METRICS]

    assert 0.02 < np.mean(np.array([p_values(np.random.default_rng(k)) for k in range(40)]) <= 0.1) < 0.16
