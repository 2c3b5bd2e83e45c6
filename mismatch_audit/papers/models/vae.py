"""The two variational autoencoders of the SVHN paper's Appendix A.1."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mismatch_audit.papers.models.logistic_mixture import LogisticMixture, encode, outputs_per_component


@dataclass(frozen=True, kw_only=True)
class VAEConfig:
    resnet: bool
    width: int
    components: int

    @property
    def latents(self) -> int:
        return 64 if self.resnet else 20

    def build(self, shape: tuple[int, ...]) -> VAE:
        return VAE(self, shape)

    def noise_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (self.latents,)


def _normalised(conv: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels), nn.ReLU())


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            _normalised(nn.Conv2d(width, width, 3, 1, 1, bias=False)),
            nn.Conv2d(width, width, 1, bias=False),
            nn.BatchNorm2d(width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.branch(x))


def _with_resnet(channels: int, w: int, outputs: int) -> tuple[nn.Module, nn.Module]:
    encoder = nn.Sequential(
        _normalised(nn.Conv2d(channels, w, 4, 2, 1, bias=False)),
        _normalised(nn.Conv2d(w, 2 * w, 4, 2, 1, bias=False)),
        Residual(2 * w),
    )
    decoder = nn.Sequential(
        nn.BatchNorm2d(2 * w),
        nn.ReLU(),
        Residual(2 * w),
        _normalised(nn.ConvTranspose2d(2 * w, w, 4, 2, 1, bias=False)),
        nn.ConvTranspose2d(w, outputs, 4, 2, 1),
    )
    return encoder, decoder


def _plain(channels: int, w: int, outputs: int) -> tuple[nn.Module, nn.Module]:
    encoder = nn.Sequential(
        nn.Conv2d(channels, w, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(w, 2 * w, 4, 2, 1),
        nn.ReLU(),
        nn.Conv2d(2 * w, 4 * w, 5, 2, 1),
        nn.ReLU(),
    )
    # In the paper's order (6, 6, 5) these cannot give 32 pixels; this order mirrors the encoder.
    decoder = nn.Sequential(
        nn.ReLU(),
        nn.ConvTranspose2d(4 * w, 2 * w, 5, 2, 1, output_padding=1),
        nn.ReLU(),
        nn.ConvTranspose2d(2 * w, w, 6, 2, 2),
        nn.ReLU(),
        nn.ConvTranspose2d(w, outputs, 6, 2, 2),
    )
    return encoder, decoder


class VAE(nn.Module):
    def __init__(self, config: VAEConfig, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape, self.latents = shape, config.latents
        height, width, channels = shape
        # The networks see a padded image, but only the real pixels are modelled and counted.
        rows, columns = (max(16, 8 * math.ceil(side / 8)) for side in (height, width))
        self.padding = (0, columns - width, 0, rows - height)
        outputs = config.components * outputs_per_component(channels)
        networks = _with_resnet if config.resnet else _plain
        encoder, decoder = networks(channels, config.width, outputs)
        if config.resnet:
            inner = (2 * config.width, rows // 4, columns // 4)
        else:
            inner = (4 * config.width, rows // 8 - 1, columns // 8 - 1)
        self.encoder = nn.Sequential(encoder, nn.Flatten(), nn.Linear(math.prod(inner), 2 * self.latents))
        self.decoder = nn.Sequential(
            nn.Linear(self.latents, math.prod(inner)), nn.Unflatten(1, inner), decoder
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def posterior(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and log standard deviation of q(z | x)."""
        x = nn.functional.pad(encode(images).permute(0, 3, 1, 2), self.padding)
        mean, raw = self.encoder(x).float().chunk(2, dim=1)
        # A soft cap at the prior's width, so that one bad step cannot overflow exp.
        return mean, nn.functional.logsigmoid(raw)

    def likelihood(self, z: Tensor) -> LogisticMixture:
        height, width, channels = self.shape
        return LogisticMixture.from_outputs(self.decoder(z)[:, :, :height, :width], channels)

    def _bits(self, nats: Tensor) -> Tensor:
        return nats / (math.prod(self.shape) * math.log(2))

    def forward(self, images: Tensor, times: Tensor, noise: Tensor) -> Tensor:
        """Minus the ELBO of each uint8 NHWC image, in bits a dimension. Only the VDM uses times."""
        mean, log_std = self.posterior(images)
        kl = 0.5 * (mean**2 + torch.expm1(2 * log_std) - 2 * log_std).sum(1)
        log_p = self.likelihood(mean + log_std.exp() * noise).log_prob(images).sum((1, 2))
        return self._bits(kl - log_p)

    def importance_weighted(self, images: Tensor, noise: Tensor) -> Tensor:
        """The bound of Burda et al. (2016), with noise of shape (images, draws, latents)."""
        mean, log_std = self.posterior(images)
        log_weights = []
        for eps in noise.unbind(1):
            z = mean + log_std.exp() * eps
            log_prior_ratio = (0.5 * (eps**2 - z**2) + log_std).sum(1)
            log_weights.append(self.likelihood(z).log_prob(images).sum((1, 2)) + log_prior_ratio)
        return self._bits(math.log(len(log_weights)) - torch.stack(log_weights).logsumexp(0))

    @torch.no_grad()
    def sample(self, n: int) -> Tensor:
        """uint8 NHWC images."""
        device = next(self.parameters()).device
        return self.likelihood(torch.randn(n, self.latents, device=device)).sample()
