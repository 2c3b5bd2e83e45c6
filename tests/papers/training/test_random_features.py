import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from mismatch_audit.papers.models.classifiers.random_features import draw_filters, patch_features
from mismatch_audit.stats.ridge import PENALTIES, fit_ridge


@pytest.mark.parametrize("width", [20, 150], ids=["primal", "dual"])
def test_ridge_and_its_held_out_penalty_agree_with_scikit_learn(width):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=120)
    targets = np.eye(3)[labels]
    x = rng.normal(size=(120, width)) + 0.3 * targets @ rng.normal(size=(3, width))
    blocks = torch.tensor(x).split(7, dim=1)
    weights, penalty = fit_ridge(lambda: blocks, width, torch.tensor(targets), held_out=40)

    def hits(alpha):
        model = Ridge(alpha, fit_intercept=False).fit(x[40:], targets[40:])
        return (model.predict(x[:40]).argmax(1) == labels[:40]).sum()

    assert hits(penalty) == max(map(hits, PENALTIES)) > min(map(hits, PENALTIES))
    expected = Ridge(penalty, fit_intercept=False).fit(x, targets).coef_.T
    assert weights.numpy() == pytest.approx(expected, abs=1e-7)


def test_a_feature_is_the_pooled_rectified_response():
    generator = torch.Generator().manual_seed(0)
    pixels = torch.rand(4, 3, 32, 32, generator=generator)
    filters = draw_filters(pixels, 5, generator)
    features = patch_features(pixels, filters).reshape(4, 5, 2, 3, 3)
    window = [pixels[1, :, y : y + 6, x : x + 6] for y in range(6, 21) for x in range(12, 27)]
    responses = (torch.stack(window) * filters[2]).sum(dim=(1, 2, 3))
    expected = [(sign * responses - 1).clamp(min=0).mean().item() for sign in (1, -1)]
    assert features[1, 2, :, 1, 2].tolist() == pytest.approx(expected, rel=1e-4)
    assert filters.sum(dim=(1, 2, 3)).abs().max() < 1e-2  # blind to brightness
