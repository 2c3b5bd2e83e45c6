"""The variational bound of a pretrained pixel-space DDPM (Ho et al. 2020, equation 5), with its steps sampled."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mismatch_audit.papers.models.logistic_mixture import HALF_BIN, encode

# The error in the predicted noise falls about as 1 / (1 + noise / this). It only steers which steps are drawn.
_HALF_ERROR_AT = 0.05


@dataclass(frozen=True)
class Diffusion:
    """What a scheduler's configuration says of the model."""

    betas: Tensor
    large_variance: bool  # a reverse step's variance is beta, and not that of the posterior
    predicts: str  # epsilon, v_prediction or sample
    clip: float | None  # the predicted image's range


class DDPMBound(nn.Module):
    """In bits a dimension. Step 0 is the decoder, and every other step a KL divergence between two Gaussians.

    Each step's term is a constant, which is summed exactly, plus a part that grows with the network's error. That part
    is estimated from steps drawn in proportion to its expected size.
    """

    def __init__(self, network: Callable[[Tensor, Tensor], Tensor], diffusion: Diffusion) -> None:
        super().__init__()
        self.network, self.diffusion = network, diffusion
        beta = diffusion.betas.double()
        signal = (1 - beta).cumprod(dim=0)
        before = torch.cat([torch.ones(1), signal[:-1]])
        posterior = beta * (1 - before) / (1 - signal)
        variance = (beta if diffusion.large_variance else posterior).clone()
        variance[0] = posterior[1]  # as Ho et al. do, since the posterior has none at the last step
        # A step's KL divergence is a constant, plus this weight times the squared error in the predicted image.
        weight = (beta * before.sqrt() / (1 - signal)).square() / (2 * variance)
        ratio = (1 - signal) / signal
        chance = weight * ratio / (1 + ratio.sqrt() / _HALF_ERROR_AT)

        self.decoder_sd = float(variance[0].sqrt())
        self.decoder_floor = -math.log(math.erf(HALF_BIN / self.decoder_sd / math.sqrt(2)))
        shrink = posterior[1:] / variance[1:]
        self.constant = self.decoder_floor + float((shrink - 1 - shrink.log()).sum()) / 2
        self.last_signal = float(signal[-1])
        by_step = {"signal": signal, "weight": weight, "chance": chance / chance.sum()}
        self.table = {name: values.float() for name, values in by_step.items()}
        self.cumulative = by_step["chance"].cumsum(dim=0).float()

    def forward(self, images: Tensor, times: Tensor, noise: Tensor) -> Tensor:
        """Of uint8 NHWC images. `times` are uniform in 0..1, and `noise` is (N, draws, C, H, W)."""
        x, draws = encode(images.permute(0, 3, 1, 2)), noise.shape[1]
        prior = (
            self.last_signal * (x.square().mean(dim=(1, 2, 3)) - 1) / 2 - math.log1p(-self.last_signal) / 2
        )
        total = prior + self.constant
        for draw in range(draws):
            places = ((times + draw / draws) % 1).cpu()
            steps = torch.searchsorted(self.cumulative, places).clamp(max=len(self.cumulative) - 1)
            total = (
                total + self.term(x, steps, noise[:, draw]) / self.table["chance"][steps].to(x.device) / draws
            )
        return total / math.log(2)

    def term(self, x: Tensor, steps: Tensor, noise: Tensor) -> Tensor:
        """Each image's term at its step less that step's constant, in nats a dimension."""
        signal, weight = (
            self.table[name][steps].to(x.device).view(-1, 1, 1, 1) for name in ("signal", "weight")
        )
        steps, scale, sd = steps.to(x.device), signal.sqrt(), (1 - signal).sqrt()
        noisy = scale * x + sd * noise
        predicted = self.network(noisy, steps)
        if self.diffusion.predicts == "epsilon":
            predicted = (noisy - sd * predicted) / scale
        elif self.diffusion.predicts == "v_prediction":
            predicted = scale * noisy - sd * predicted
        if self.diffusion.clip is not None:
            predicted = predicted.clamp(-self.diffusion.clip, self.diffusion.clip)
        decoder = -_log_bin(x, predicted, self.decoder_sd) - self.decoder_floor
        terms = torch.where(steps.view(-1, 1, 1, 1) == 0, decoder, weight * (x - predicted).square())
        return terms.mean(dim=(1, 2, 3))


def _log_bin(x: Tensor, mean: Tensor, sd: float) -> Tensor:
    """The log of a Gaussian's mass on each value's bin. The first and last bins are open."""
    upper = torch.where(x > 1 - HALF_BIN, torch.inf, (x - mean + HALF_BIN) / sd)
    lower = torch.where(x < HALF_BIN - 1, -torch.inf, (x - mean - HALF_BIN) / sd)
    # Mirrored into the lower tail, where the difference does not cancel.
    mirrored = x > mean
    upper, lower = torch.where(mirrored, -lower, upper), torch.where(mirrored, -upper, lower)
    return (_normal_below(upper) - _normal_below(lower)).clamp(min=1e-37).log()


def _normal_below(z: Tensor) -> Tensor:
    return torch.erfc(-z / math.sqrt(2)) / 2
