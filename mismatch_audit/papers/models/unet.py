"""The noise predictor of Kingma et al. (2021): a U-Net that never changes resolution."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, silu

FOURIER_OCTAVES = (6, 7)


@dataclass(frozen=True, kw_only=True)
class UNetConfig:
    """The defaults are the network of the paper, with 30.6 million parameters."""

    width: int = 128
    depth: int = 32
    groups: int = 32  # of GroupNorm
    attention: bool = True
    dropout: float = 0.1


def fourier_features(z: Tensor) -> Tensor:
    """z with sines and cosines fine enough to tell neighbouring pixel levels apart."""
    phases = [2 * math.pi * 2**n * z for n in FOURIER_OCTAVES]
    return torch.cat([z, *(p.sin() for p in phases), *(p.cos() for p in phases)], dim=1)


def _zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Block(nn.Module):
    def __init__(self, inputs: int, config: UNetConfig) -> None:
        super().__init__()
        width = config.width
        self.first = nn.Sequential(
            nn.GroupNorm(config.groups, inputs), nn.SiLU(), nn.Conv2d(inputs, width, 3, padding=1)
        )
        self.condition = _zeroed(nn.Linear(4 * width, width, bias=False))
        self.second = nn.Sequential(
            nn.GroupNorm(config.groups, width),
            nn.SiLU(),
            nn.Dropout(config.dropout),
            _zeroed(nn.Conv2d(width, width, 3, padding=1)),
        )
        self.shortcut = nn.Identity() if inputs == width else nn.Conv2d(inputs, width, 1)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        h = self.first(x) + self.condition(condition)[:, :, None, None]
        return self.shortcut(x) + self.second(h)


class Attention(nn.Module):
    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(groups, width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = _zeroed(nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        n, width, rows, columns = x.shape
        pixels = self.norm(x).permute(0, 2, 3, 1).reshape(n, 1, rows * columns, width)
        attended = self.out(scaled_dot_product_attention(*self.qkv(pixels).chunk(3, dim=-1)))
        return x + attended.reshape(n, rows, columns, width).permute(0, 3, 1, 2)


class UNet(nn.Module):
    def __init__(self, channels: int, config: UNetConfig) -> None:
        super().__init__()
        self.width = width = config.width
        self.embed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.SiLU(), nn.Linear(4 * width, 4 * width), nn.SiLU()
        )
        self.stem = nn.Conv2d(channels * (1 + 2 * len(FOURIER_OCTAVES)), width, 3, padding=1)
        self.down = nn.ModuleList(Block(width, config) for _ in range(config.depth))
        self.middle = nn.ModuleList(Block(width, config) for _ in range(2))
        self.attention = Attention(width, config.groups) if config.attention else nn.Identity()
        self.up = nn.ModuleList(Block(2 * width, config) for _ in range(config.depth + 1))
        self.norm = nn.GroupNorm(config.groups, width)
        self.head = _zeroed(nn.Conv2d(width, channels, 3, padding=1))

    def forward(self, z: Tensor, level: Tensor) -> Tensor:
        """The noise in z (float32 NCHW), given each image's noise level scaled to 0..1."""
        phases = 1000 * level[:, None] * 10 ** torch.linspace(0, -4, self.width // 2, device=z.device)
        condition = self.embed(torch.cat([phases.sin(), phases.cos()], dim=1))
        skips = [self.stem(fourier_features(z).contiguous(memory_format=torch.channels_last))]
        for block in self.down:
            skips.append(block(skips[-1], condition))
        h = self.middle[1](self.attention(self.middle[0](skips[-1], condition)), condition)
        for block in self.up:
            h = block(torch.cat([h, skips.pop()], dim=1), condition)
        return z + self.head(silu(self.norm(h))).float()
