"""The variational diffusion model of Kingma et al. (2021), in continuous time.

gamma is minus the log signal-to-noise ratio; alpha^2 = sigmoid(-gamma) and sigma^2 = sigmoid(gamma).
Autocast reaches the network only: every term here is float32.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from mismatch_audit.papers.models.unet import UNet, UNetConfig

GAMMA_MIN, GAMMA_MAX = -13.3, 5.0
LEVEL_SPACING = 2 / 256


@dataclass(frozen=True, kw_only=True)
class VDMConfig:
    network: UNetConfig
    learn_schedule: bool = False

    def build(self, shape: tuple[int, ...]) -> VDM:
        return VDM(self, shape)

    def noise_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (2, *shape)  # for the diffusion and reconstruction terms


def antithetic_times(n: int, device: torch.device) -> Tensor:
    """Evenly spread over 0..1, yet each one uniform, so no position in a batch is special."""
    return (torch.rand((), device=device) + torch.arange(n, device=device) / n) % 1


def encode(levels: Tensor) -> Tensor:
    """The centres of 256 equal bins of -1..1. Unlike in PixelCNN++, no level lies at an end."""
    return (2 * levels.float() + 1) / 256 - 1


def prior_nats(x: Tensor, gamma_1: Tensor) -> Tensor:
    """KL(q(z_1 | x) || N(0, I)) for each dimension."""
    alpha_squared = torch.sigmoid(-gamma_1)
    # sigma^2 - 1 - log(sigma^2), without the cancellation near sigma = 1
    return 0.5 * (alpha_squared * x**2 - alpha_squared + softplus(-gamma_1))


def reconstruction_nats(levels: Tensor, noise: Tensor, gamma_0: Tensor) -> Tensor:
    """-log p(x | z_0) for each dimension."""
    spacing = LEVEL_SPACING * torch.exp(-gamma_0 / 2)  # in standard deviations of the noise
    # Levels more than 14 deviations from the true one are 7 from any noise that occurs, and add
    # nothing in float32. That leaves 7 of the 256 on the fixed schedule.
    reach = int((14 / spacing.detach()).nan_to_num(255).ceil().clamp(1, 255))
    offsets = torch.arange(-reach, reach + 1, device=noise.device).view(-1, *[1] * noise.ndim)
    logits = -0.5 * (noise - offsets * spacing) ** 2
    others = levels + offsets
    # exp is slow where it underflows, so far levels get a floor and missing ones the same.
    logits = logits.masked_fill((others < 0) | (others > 255), -60).clamp(min=-60)
    return logits.logsumexp(0) - logits[reach]


class VDM(nn.Module):
    def __init__(self, config: VDMConfig, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape  # height, width, channels
        self.network = UNet(shape[2], config.network)
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.offset = nn.Parameter(torch.tensor(GAMMA_MIN), config.learn_schedule)
        self.slope = nn.Parameter(torch.tensor(GAMMA_MAX - GAMMA_MIN), config.learn_schedule)

    def gamma(self, t: Tensor | float) -> Tensor:
        return self.offset + self.slope.abs() * t

    def predict_noise(self, z: Tensor, gamma: Tensor) -> Tensor:
        level = (gamma.flatten() - GAMMA_MIN) / (GAMMA_MAX - GAMMA_MIN)
        return self.network(z.permute(0, 3, 1, 2), level).permute(0, 2, 3, 1)

    def terms(self, images: Tensor, times: Tensor, noise: Tensor) -> dict[str, Tensor]:
        """The three parts of the bound, in bits a dimension for each uint8 NHWC image."""
        x, (eps, eps_0) = encode(images), noise.unbind(1)
        gamma = self.gamma(times).view(-1, 1, 1, 1)
        z = torch.sigmoid(-gamma).sqrt() * x + torch.sigmoid(gamma).sqrt() * eps
        nats = {
            "prior": prior_nats(x, self.gamma(1)),
            "reconstruction": reconstruction_nats(images, eps_0, self.gamma(0)),
            "diffusion": 0.5 * self.slope.abs() * (eps - self.predict_noise(z, gamma)) ** 2,
        }
        return {name: term.mean((1, 2, 3)) / math.log(2) for name, term in nats.items()}

    def forward(self, images: Tensor, times: Tensor, noise: Tensor) -> Tensor:
        """An unbiased estimate of each image's bound, if its time is uniform."""
        return torch.stack(list(self.terms(images, times, noise).values())).sum(0)

    @torch.no_grad()
    def sample(self, n: int, steps: int = 100) -> Tensor:
        """uint8 NHWC images, by ancestral sampling."""
        z = torch.randn(n, *self.shape, device=self.offset.device)
        gammas = self.gamma(torch.linspace(1, 0, steps + 1, device=z.device))
        for gamma_t, gamma_s in pairwise(gammas):
            alpha_t, sigma_t = torch.sigmoid(-gamma_t).sqrt(), torch.sigmoid(gamma_t).sqrt()
            alpha_s, sigma_s = torch.sigmoid(-gamma_s).sqrt(), torch.sigmoid(gamma_s).sqrt()
            x = ((z - sigma_t * self.predict_noise(z, gamma_t.expand(n))) / alpha_t).clamp(-1, 1)
            c = -torch.expm1(gamma_s - gamma_t)
            z = alpha_s * ((1 - c) * z / alpha_t + c * x) + sigma_s * c.sqrt() * torch.randn_like(z)
        x = z / torch.sigmoid(-gammas[-1]).sqrt()
        return ((x + 1) / LEVEL_SPACING).floor().clamp(0, 255).to(torch.uint8)
