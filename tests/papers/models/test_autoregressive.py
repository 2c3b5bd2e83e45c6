import numpy as np
import pytest
import scipy.stats
import torch

from mismatch_audit.papers.models.autoregressive import Autoregressive, AutoregressiveConfig, contexts
from tests.samples import pictures


def model_of(channels):
    torch.manual_seed(0)
    model = Autoregressive(AutoregressiveConfig(width=16), channels).requires_grad_(False)
    model.linear.weight.normal_(0, 0.05)
    return model


def of_all_pixels(image):
    return torch.tensor(contexts(image, *np.divmod(np.arange(image[..., 0].size), image.shape[1])))


@pytest.mark.parametrize("pixel", [0, 3, 40, 63])
def test_a_grey_pixels_values_sum_to_one(pixel):
    context = of_all_pixels(pictures(1, side=8)[0, ..., :1])[pixel].repeat(256, 1, 1)
    context[:, -1, 0] = torch.arange(256)
    assert float(torch.exp2(-model_of(1)(context)).sum()) == pytest.approx(1, abs=1e-4)


def test_a_colour_pixels_values_come_from_one_mixture():
    """test_likelihoods.py sums such a mixture over all colours."""
    model, context = model_of(3), of_all_pixels(pictures(1, side=8)[0])[[36]]
    colours = torch.randint(256, (500, 3), dtype=torch.uint8)
    expected = model.distribution(context[:, :-1]).log_prob(colours[None, None]).ravel()
    context = context.repeat(500, 1, 1)
    context[:, -1, :3] = colours
    torch.testing.assert_close(-3 * np.log(2) * model(context), expected, rtol=1e-4, atol=1e-4)


def test_no_later_pixel_is_seen():
    model, image = model_of(3), pictures(1, side=7)[0, :, :5]
    before = model(of_all_pixels(image))
    for pixel in range(35):
        changed = image.copy()
        changed.reshape(-1, 3)[pixel:] ^= 0x55
        assert torch.equal(of_all_pixels(changed)[: pixel + 1, :-1], of_all_pixels(image)[: pixel + 1, :-1])
        assert torch.equal(model(of_all_pixels(changed))[:pixel], before[:pixel])


def test_a_part_of_an_image_has_the_contexts_that_it_has_in_the_whole():
    image = pictures(1, side=12)[0]
    assert np.array_equal(contexts(image, *np.divmod(np.arange(70, 100), 12)), of_all_pixels(image)[70:100])


def test_samples_follow_the_likelihood():
    """The last pixel's place in its own predicted distribution is uniform."""
    model, places = model_of(1), []
    for image in model.sample(300, 3, 3).numpy():
        context = of_all_pixels(image)[-1].repeat(256, 1, 1)
        context[:, -1, 0] = torch.arange(256)
        chances, level = torch.exp2(-model(context)), int(image[-1, -1, 0])
        places.append(float(chances[:level].sum() + chances[level] * torch.rand(())))
    assert scipy.stats.kstest(places, "uniform").pvalue > 0.01
