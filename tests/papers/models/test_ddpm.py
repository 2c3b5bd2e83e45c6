import math

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from mismatch_audit.papers.models.ddpm import DDPMBound, Diffusion
from tests.samples import pictures

BETAS = torch.linspace(1e-4, 0.3, 20, dtype=torch.float64)
SIGNAL = (1 - BETAS).cumprod(0)


def noise_in(noisy, steps):
    return noisy * (1 - SIGNAL[steps]).sqrt().view(-1, 1, 1, 1).to(noisy)


def whole_bound(x, noise, large):
    """Equation 5 of Ho et al., step by step, with torch's own distributions."""
    total = kl_divergence(Normal(SIGNAL[-1].sqrt() * x, (1 - SIGNAL[-1]).sqrt()), Normal(0, 1))
    posterior = BETAS[1:] * (1 - SIGNAL[:-1]) / (1 - SIGNAL[1:])
    for t in range(20):
        noisy = SIGNAL[t].sqrt() * x + (1 - SIGNAL[t]).sqrt() * noise
        mean = (noisy - BETAS[t] / (1 - SIGNAL[t]).sqrt() * noise_in(noisy, [t])) / (1 - BETAS[t]).sqrt()
        if t == 0:
            decoder = Normal(mean, posterior[0].sqrt())
            upper, lower = decoder.cdf(x + 1 / 255).where(x < 1, 1), decoder.cdf(x - 1 / 255).where(x > -1, 0)
            total += -(upper - lower).log()
        else:
            true = SIGNAL[t - 1].sqrt() * BETAS[t] * x + (1 - BETAS[t]).sqrt() * (1 - SIGNAL[t - 1]) * noisy
            sd = (BETAS[t] if large else posterior[t - 1]).sqrt()
            total += kl_divergence(Normal(true / (1 - SIGNAL[t]), posterior[t - 1].sqrt()), Normal(mean, sd))
    return total.mean(dim=(1, 2, 3)) / math.log(2)


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("predicts", ["epsilon", "v_prediction", "sample"])
def test_sampled_steps_give_the_bound_summed_over_all_steps(large, predicts):
    def network(noisy, steps):
        signal, noise = SIGNAL[steps].view(-1, 1, 1, 1).float(), noise_in(noisy, steps)
        image = (noisy - (1 - signal).sqrt() * noise) / signal.sqrt()
        velocity = signal.sqrt() * noise - (1 - signal).sqrt() * image
        return {"epsilon": noise, "v_prediction": velocity, "sample": image}[predicts]

    image = torch.tensor(pictures(1, side=4))
    image[0, 0, :2, 0] = torch.tensor([0, 255])
    noise, count = torch.randn(1, 3, 4, 4, generator=torch.Generator().manual_seed(0)), 20_000
    bound = DDPMBound(network, Diffusion(BETAS, large, predicts, None))
    found = bound(
        image.expand(count, -1, -1, -1), torch.arange(count) / count, noise.expand(count, 1, -1, -1, -1)
    )
    expected = whole_bound(image.permute(0, 3, 1, 2).double() / 127.5 - 1, noise.double(), large)
    assert float(found.mean()) == pytest.approx(float(expected), rel=3e-3)
