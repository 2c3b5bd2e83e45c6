import numpy as np
import pytest
import scipy.linalg
import torch
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric

from mismatch_audit import AuditError, frechet_distance
from mismatch_audit.stats.metrics.inception_score import fit_probe, inception_score


def correlated(n, d, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) @ rng.normal(size=(d, d)) + rng.normal(size=d)


@pytest.mark.parametrize(("n", "m"), [(200, 300), (20, 300), (20, 30), (48, 49)])
def test_equals_torch_fidelity_with_more_or_fewer_rows_than_dimensions(n, m):
    a, b = correlated(n, 48, 0), correlated(m, 48, 1)
    statistics = [fid_features_to_statistics(torch.tensor(x)) for x in (a, b)]
    expected = fid_statistics_to_metric(*statistics, verbose=False)["frechet_inception_distance"]
    assert frechet_distance(a, b) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("n", [5, 500])
def test_a_scaled_and_moved_copy_has_the_closed_form(n):
    a = correlated(n, 30, 0)
    a -= a.mean(axis=0)
    assert frechet_distance(a, 3 * a + 2) == pytest.approx(4 * 30 + 4 * np.trace(np.cov(a.T)), rel=1e-10)


def test_dead_and_repeated_dimensions_add_nothing():
    a, b = correlated(100, 6, 0), correlated(100, 6, 1)
    root = scipy.linalg.sqrtm(np.cov(a.T) @ np.cov(b.T)).real
    expected = ((a.mean(0) - b.mean(0)) ** 2).sum() + np.trace(np.cov(a.T) + np.cov(b.T) - 2 * root)
    padded = [np.hstack([x / 2**0.5, x / 2**0.5, np.zeros((100, 4))]) for x in (a, b)]
    assert frechet_distance(*padded) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("seed", range(20))
def test_is_symmetric_and_zero_on_itself(seed):
    n, m, d = np.random.default_rng(seed).integers(2, 40, 3)
    a, b = correlated(n, d, seed), correlated(m, d, seed + 1)
    assert frechet_distance(a, b) == frechet_distance(b, a) > 0
    assert 0 <= frechet_distance(a, a) < 1e-6 * np.var(a, axis=0).sum()


@pytest.mark.parametrize("bad", [np.ones((1, 3)), np.ones((5, 4)), np.ones(3), np.full((5, 3), np.nan)])
def test_bad_features_are_refused(bad):
    with pytest.raises(AuditError):
        frechet_distance(np.ones((5, 3)), bad)


def test_inception_score_runs_from_one_to_the_class_count():
    assert inception_score(np.zeros((20, 4))) == pytest.approx(1)
    assert inception_score(100 * np.eye(4)[np.arange(20) % 4]) == pytest.approx(4)


def test_the_probe_scores_as_the_true_posterior_does():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=12_000)
    x = (1.5 * np.eye(8)[labels] + rng.normal(size=(12_000, 8))).astype(np.float32)
    probe = fit_probe(x[:8000], labels[:8000], 4, torch.device("cpu"))
    assert inception_score(probe.logits(x[8000:])) == pytest.approx(
        inception_score(1.5 * x[8000:, :4]), rel=0.06
    )
