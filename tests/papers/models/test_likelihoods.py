"""The likelihoods against closed forms: a bound that is not one gives a wrong BPD silently."""

import itertools
import math

import numpy as np
import pytest
import torch
from scipy import integrate, special, stats
from torch.distributions import Normal, kl_divergence

from mismatch_audit.papers.models import vdm
from mismatch_audit.papers.models.logistic_mixture import LogisticMixture, outputs_per_component
from mismatch_audit.papers.models.unet import UNetConfig
from mismatch_audit.papers.models.vae import VAEConfig
from mismatch_audit.papers.models.vdm import VDMConfig

TINY_UNET = UNetConfig(width=8, depth=1, groups=2, dropout=0)
LEVELS = torch.arange(256, dtype=torch.uint8)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def mixture(outputs, channels, height=1, width=1):
    """One pixel's distribution, repeated over a picture."""
    return LogisticMixture.from_outputs(outputs.view(1, -1, 1, 1).expand(1, -1, height, width), channels)


@pytest.mark.parametrize("spread", [0.3, 1, 3, 10])
def test_grey_mixture_sums_to_one(spread):
    for _ in range(20):
        outputs = spread * torch.randn(4 * outputs_per_component(1))
        log_p = mixture(outputs, 1, width=256).log_prob(LEVELS.view(1, 1, 256, 1))
        assert log_p.double().exp().sum().item() == pytest.approx(1, abs=2e-4)


def test_colour_mixture_sums_to_one_over_all_16_million_colours():
    outputs = torch.randn(2 * outputs_per_component(3))
    outputs[8:14] -= 2  # log-scales: narrow enough that edges and tails both matter
    plane = torch.cartesian_prod(LEVELS, LEVELS, LEVELS[:1]).view(1, 256, 256, 3)
    distribution, total = mixture(outputs, 3), 0.0
    for blue in range(256):
        plane[..., 2] = blue
        total += distribution.log_prob(plane).double().exp().sum().item()
    assert total == pytest.approx(1, abs=1e-4)


def test_mixture_equals_differences_of_scipy_cdfs_with_coupled_channels():
    outputs = torch.randn(10, 2)  # weight, 3 means, 3 log-scales, 3 couplings; 2 components
    weights, means, scales, (c1, c2, c3) = (
        special.softmax(outputs[0].numpy()),
        outputs[1:4].numpy(),
        outputs[4:7].exp().numpy(),
        outputs[7:].tanh().numpy(),
    )
    for pixel in itertools.product([0, 1, 130, 255], repeat=3):
        v = np.array(pixel)[:, None]
        x = v / 127.5 - 1
        cdf = stats.logistic(means + np.stack([0 * c1, c1 * x[0], c2 * x[0] + c3 * x[1]]), scales).cdf
        mass = np.where(v == 255, 1, cdf(x + 1 / 255)) - np.where(v == 0, 0, cdf(x - 1 / 255))
        found = mixture(outputs, 3).log_prob(torch.tensor(pixel).view(1, 1, 1, 3))
        assert found.item() == pytest.approx(math.log(weights @ mass.prod(0)), abs=1e-4)


def test_mixture_samples_follow_its_probabilities():
    outputs = torch.tensor([0.0, 1.0, -0.9, 0.5, -2.0, -1.5])
    drawn = mixture(outputs, 1, 200, 200).sample().flatten().bincount(minlength=256)
    expected = mixture(outputs, 1).log_prob(LEVELS.view(1, 1, 256, 1)).exp().flatten()
    assert (drawn.cumsum(0) / 200**2 - expected.cumsum(0)).abs().max() < 0.01


def test_mixture_samples_couple_later_channels_to_earlier_ones():
    copy_red = torch.tensor([0.0, 0, 0, 0, -2, -7, -7, 10, -10, 0])
    red, green, blue = mixture(copy_red, 3, 30, 30).sample().int().unbind(-1)
    assert red.float().std() > 20
    assert (green - red).abs().max() <= 2
    assert (blue - (255 - red)).abs().max() <= 2


def untrained_terms(level, times):
    model = VDMConfig(network=TINY_UNET).build((4, 4, 3))
    images = torch.full((len(times), 4, 4, 3), level, dtype=torch.uint8)
    with torch.no_grad():
        terms = model.terms(images, times, torch.randn(len(times), 2, 4, 4, 3))
    return {name: term.mean().item() for name, term in terms.items()}


@pytest.mark.parametrize(("level", "reconstruction"), [(0, 0.00525), (90, 0.0105), (255, 0.00525)])
def test_vdm_terms_equal_their_closed_forms(level, reconstruction):
    x = (2 * level + 1) / 256 - 1
    terms = untrained_terms(level, vdm.antithetic_times(8_000, torch.device("cpu")))

    def squared_error(gamma):  # an untrained network answers eps = z
        return (1 - math.sqrt(special.expit(gamma))) ** 2 + special.expit(-gamma) * x**2

    diffusion = integrate.quad(squared_error, -13.3, 5)[0] / 2 / math.log(2)
    assert terms["prior"] == pytest.approx(1.62e-5 + 0.00483 * x**2, rel=1e-3)
    assert terms["reconstruction"] == pytest.approx(reconstruction, rel=0.1)
    assert terms["diffusion"] == pytest.approx(diffusion, rel=0.01)


@pytest.mark.parametrize("gamma_0", [-16.0, -13.3, -9.0, -4.0, 0.0])
def test_reconstruction_equals_a_softmax_over_all_256_levels(gamma_0):
    levels = LEVELS.repeat(8)
    noise = 1.5 * torch.randn(len(levels))
    x = vdm.encode(LEVELS).double()
    u = x[levels.long()] + math.exp(gamma_0 / 2) * noise.double()
    logits = -0.5 * math.exp(-gamma_0) * (u[:, None] - x) ** 2
    expected = torch.nn.functional.cross_entropy(logits, levels.long(), reduction="none")
    found = vdm.reconstruction_nats(levels, noise, torch.tensor(gamma_0))
    torch.testing.assert_close(found, expected.float(), atol=1e-4, rtol=1e-4)


def posterior_noise(support):
    """The best possible network for independent pixels, uniform on `support`."""

    def predict(z, gamma):
        gamma = gamma.view(-1, 1, 1, 1)
        alpha, sigma = torch.sigmoid(-gamma).sqrt(), torch.sigmoid(gamma).sqrt()
        eps = (z[..., None] - alpha[..., None] * vdm.encode(support)) / sigma[..., None]
        return ((-0.5 * eps**2).softmax(-1) * eps).sum(-1)

    return predict


@pytest.mark.parametrize("support", [LEVELS, LEVELS[40::64]], ids=["8 bits", "2 bits"])
def test_vdm_bound_meets_the_entropy_under_the_best_network(support):
    model = VDMConfig(network=TINY_UNET).build((8, 8, 1))
    model.predict_noise = posterior_noise(support)
    images = support[torch.randint(len(support), (1_000, 8, 8, 1))]
    times = vdm.antithetic_times(1_000, torch.device("cpu"))
    bpd = model(images, times, torch.randn(1_000, 2, 8, 8, 1)).mean().item()
    assert bpd == pytest.approx(math.log2(len(support)), abs=0.15)


def test_vdm_samples_the_distribution_of_the_best_network():
    support = torch.tensor([30, 31, 200, 200], dtype=torch.uint8)
    model = VDMConfig(network=TINY_UNET).build((8, 8, 1))
    model.predict_noise = posterior_noise(support)
    shares = model.sample(50, steps=300).flatten().bincount(minlength=256) / (50 * 64)
    np.testing.assert_allclose(shares[[30, 31, 200]], [0.25, 0.25, 0.5], atol=0.04)


def test_every_position_of_a_batch_gets_uniform_times():
    times = torch.stack([vdm.antithetic_times(4, torch.device("cpu")) for _ in range(2_000)])
    assert all(stats.kstest(column, "uniform").pvalue > 1e-3 for column in times.T)
    np.testing.assert_allclose(times.sort().values.diff(), 0.25, atol=1e-6)


@pytest.mark.parametrize("learn", [False, True])
def test_schedule_has_gradients_only_when_learned(learn):
    model = VDMConfig(network=TINY_UNET, learn_schedule=learn).build((4, 4, 1))
    images = torch.randint(256, (8, 4, 4, 1), dtype=torch.uint8)
    model(images, torch.rand(8), torch.randn(8, 2, 4, 4, 1)).mean().backward()
    for parameter in (model.offset, model.slope):
        assert (parameter.grad is not None and 0 < parameter.grad.abs() < math.inf) == learn


def test_paper_unet_has_the_published_parameter_count():
    with torch.device("meta"):
        network = VDMConfig(network=UNetConfig()).build((32, 32, 3)).network
    assert sum(p.numel() for p in network.parameters()) == 30_577_667


def small_vae(resnet, shape):
    return VAEConfig(resnet=resnet, width=4, components=2).build(shape).eval().requires_grad_(False)


@pytest.mark.parametrize("resnet", [False, True])
@pytest.mark.parametrize("shape", [(32, 32, 3), (28, 28, 1), (5, 19, 3)])
def test_vae_bound_is_reconstruction_plus_kl_over_the_real_dimensions(resnet, shape):
    model = small_vae(resnet, shape)
    images = torch.randint(256, (3, *shape), dtype=torch.uint8)
    noise = torch.randn(3, model.latents)
    mean, log_std = model.posterior(images)
    kl = kl_divergence(Normal(mean, log_std.exp()), Normal(0, 1)).sum(1)
    log_p = model.likelihood(mean + log_std.exp() * noise).log_prob(images).sum((1, 2))
    expected = (kl - log_p) / (math.prod(shape) * math.log(2))
    torch.testing.assert_close(model(images, None, noise), expected)
    assert model.sample(2).shape == (2, *shape)


def test_importance_weighting_tightens_the_elbo_towards_a_normalised_likelihood():
    model = small_vae(False, (1, 1, 1))
    model.encoder[-1].weight.zero_()
    model.encoder[-1].bias.copy_(torch.tensor([0.3] * 20 + [3.0] * 20))  # KL of about 1 nat
    images = LEVELS.view(256, 1, 1, 1)
    elbo = model(images, None, torch.randn(256, 20))
    one, many = (model.importance_weighted(images, torch.randn(256, k, 20)) for k in (1, 100))
    assert one.mean().item() == pytest.approx(elbo.mean().item(), abs=0.35)
    assert many.mean() < elbo.mean() - 1
    assert (2**-many).sum().item() == pytest.approx(1, abs=0.1)
