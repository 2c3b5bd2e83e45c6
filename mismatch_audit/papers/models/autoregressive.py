"""A small exact likelihood for images of any size: each pixel is predicted from the 24 before it within radius 3.

The neighbours are taken relative to the mean of left and above, and divided by their mean size, so one network serves
flat and busy regions. A linear predictor plus a small network give a mixture of discretised logistics.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

from mismatch_audit.papers.models.logistic_mixture import LogisticMixture, encode, outputs_per_component

RADIUS = 3
_SIDE = 2 * RADIUS + 1
NEIGHBOURS = RADIUS * _SIDE + RADIUS  # the rows above, then the pixels to the left
_LEFT, _ABOVE = NEIGHBOURS - 1, NEIGHBOURS - _SIDE
_LEVEL = 1 / 127.5  # the step from one pixel level to the next, once encoded


def contexts(image: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """For pixels of a uint8 HWC image: (pixels, NEIGHBOURS + 1, C + 1), each pixel itself last.

    The added channel is 1 inside the image and 0 outside.
    """
    top, channels = int(y.min()), image.shape[2]
    rows = image[max(0, top - RADIUS) : y.max() + 1]
    padded = np.zeros((y.max() + 1 - top + RADIUS, image.shape[1] + 2 * RADIUS, channels + 1), np.uint8)
    padded[-len(rows) :, RADIUS:-RADIUS, :channels] = rows
    padded[-len(rows) :, RADIUS:-RADIUS, channels] = 1
    windows = sliding_window_view(padded, (RADIUS + 1, _SIDE, channels + 1))[y - top, x, 0]
    return windows.reshape(len(y), -1, channels + 1)[:, : NEIGHBOURS + 1]


@dataclass(frozen=True)
class AutoregressiveConfig:
    width: int = 128
    components: int = 3


class Autoregressive(nn.Module):
    def __init__(self, config: AutoregressiveConfig, channels: int) -> None:
        super().__init__()
        self.channels, inputs = channels, NEIGHBOURS * channels
        self.linear = nn.Linear(inputs, channels, bias=False)
        self.network = nn.Sequential(
            nn.Linear(inputs + NEIGHBOURS + 2 * channels, config.width),
            nn.ReLU(),
            nn.Linear(config.width, config.width),
            nn.ReLU(),
            nn.Linear(config.width, config.components * outputs_per_component(channels)),
        )
        nn.init.zeros_(self.linear.weight)

    def distribution(self, neighbours: Tensor) -> LogisticMixture:
        """The distribution of the pixel after each row of `neighbours`, laid out as an image one pixel high."""
        inside, values = neighbours[..., -1].float(), encode(neighbours[..., :-1])
        nearest = inside[:, [_LEFT, _ABOVE], None]
        base = (values[:, [_LEFT, _ABOVE]] * nearest).sum(dim=1) / nearest.sum(dim=1).clamp(min=1)
        relative = (values - base[:, None]) * inside[..., None]
        spread = relative.abs().mean(dim=(1, 2))[:, None] + _LEVEL / 2
        scaled = relative.flatten(1) / spread
        outputs = self.network(
            torch.cat([scaled, 1 - inside, base, (spread.log() + 3).expand_as(base)], dim=1)
        )
        with torch.autocast(neighbours.device.type, enabled=False):  # half precision would blur the mean
            centre = (base + spread * self.linear(scaled)).T

        mixture = LogisticMixture.from_outputs(outputs.T[None, :, None], self.channels)
        spread, means = spread[:, 0], list[Tensor]()
        for channel, mean in enumerate(mixture.means):
            # A channel leans on how far the earlier ones fell from their own predictions.
            earlier = sum(mixture.couplings[k, channel] * centre[k] for k in range(channel))
            means.append(centre[channel] + spread * mean - earlier)
        log_scales = tuple(scale + spread.log() - 1 for scale in mixture.log_scales)
        return replace(mixture, means=tuple(means), log_scales=log_scales)

    def forward(self, context: Tensor) -> Tensor:
        """The bits a dimension of each pixel."""
        pixels = context[None, None, :, -1, :-1]
        return -self.distribution(context[:, :-1]).log_prob(pixels)[0, 0] / (self.channels * np.log(2))

    @torch.no_grad()
    def sample(self, count: int, height: int, width: int) -> Tensor:
        """uint8 NHWC."""
        device = self.linear.weight.device
        canvas = torch.zeros(
            count, RADIUS + height, width + 2 * RADIUS, self.channels + 1, dtype=torch.uint8, device=device
        )
        for y in range(height):
            for x in range(width):
                neighbours = canvas[:, y : y + RADIUS + 1, x : x + _SIDE].flatten(1, 2)[:, :NEIGHBOURS]
                canvas[:, y + RADIUS, x + RADIUS, :-1] = self.distribution(neighbours).sample()[0, 0]
                canvas[:, y + RADIUS, x + RADIUS, -1] = 1
        return canvas[:, RADIUS:, RADIUS:-RADIUS, :-1].contiguous()
