"""The discretised mixture of logistics of PixelCNN++ (Salimans et al. 2017), for RGB or grey."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

HALF_BIN = 1 / 255
MIN_LOG_SCALE = -7.0


def encode(levels: Tensor) -> Tensor:
    """Levels 0 and 255 become -1 and 1."""
    return levels.float() / 127.5 - 1


def outputs_per_component(channels: int) -> int:
    """A weight; a mean and a scale a channel; and a coupling for each pair of channels."""
    return 1 + 2 * channels + channels * (channels - 1) // 2


@dataclass(frozen=True)
class LogisticMixture:
    """Every tensor is (images, components, height, width)."""

    log_weights: Tensor
    means: tuple[Tensor, ...]
    log_scales: tuple[Tensor, ...]
    couplings: dict[tuple[int, int], Tensor]  # from an earlier channel to a later one

    @classmethod
    def from_outputs(cls, outputs: Tensor, channels: int) -> LogisticMixture:
        outputs = outputs.float().contiguous()
        logits, *rest = outputs.chunk(outputs_per_component(channels), dim=1)
        pairs = combinations(range(channels), 2)
        return cls(
            logits.log_softmax(1),
            tuple(rest[:channels]),
            tuple(scale.clamp(min=MIN_LOG_SCALE) for scale in rest[channels : 2 * channels]),
            {pair: c.tanh() for pair, c in zip(pairs, rest[2 * channels :], strict=True)},
        )

    def _mean(self, channel: int, earlier: list[Tensor]) -> Tensor:
        shifts = (self.couplings[k, channel] * earlier[k] for k in range(channel))
        return sum(shifts, self.means[channel])

    def log_prob(self, images: Tensor) -> Tensor:
        """Log-probability of each pixel of uint8 NHWC images, as (images, height, width)."""
        levels = images.permute(0, 3, 1, 2).contiguous().split(1, dim=1)
        x = [encode(level) for level in levels]
        total = self.log_weights
        for channel, level in enumerate(levels):
            precision = torch.exp(-self.log_scales[channel])
            centred, half = (x[channel] - self._mean(channel, x)) * precision, HALF_BIN * precision
            # sigmoid(a) - sigmoid(b) = sigmoid(a) sigmoid(-b) (1 - exp(b - a)). That is exact in the
            # tails, where PixelCNN++ falls back on a density; an edge level keeps one factor.
            below, above = level < 255, level > 0
            total = (
                total
                + below * logsigmoid(centred + half)
                + above * logsigmoid(half - centred)
                + (below & above) * torch.log(-torch.expm1(-2 * half))
            )
        return total.logsumexp(1)

    def sample(self) -> Tensor:
        """uint8 NHWC images."""
        gumbel = -torch.empty_like(self.log_weights).exponential_().log()
        chosen = (self.log_weights + gumbel).argmax(1, keepdim=True)
        levels: list[Tensor] = []
        for channel, log_scale in enumerate(self.log_scales):
            mean = self._mean(channel, [encode(level) for level in levels]).gather(1, chosen)
            x = mean + log_scale.gather(1, chosen).exp() * torch.rand_like(mean).logit(1e-7)
            levels.append(((x + 1) * 127.5).round().clamp(0, 255))
        return torch.cat(levels, dim=1).permute(0, 2, 3, 1).to(torch.uint8)
