"""Shake-Shake 26 (Gastaldi 2017): two residual branches, mixed at random in both passes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mismatch_audit.papers.models.classifiers.layers import (
    conv,
    conv_bn,
    conv_bn_relu,
    kaiming,
    pooled_head,
    stage_plan,
)


def shake(a: Tensor, b: Tensor) -> Tensor:
    """Mix with one uniform weight an image going forward, and with another going back."""
    forward, backward = torch.rand(2, len(a), 1, 1, 1, device=a.device).to(a.dtype)
    difference = a - b
    return b + backward * difference + (forward - backward) * difference.detach()


class ShiftedShortcut(nn.Module):
    """Two half-width projections of the subsampled input, the second moved by one pixel."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.even = conv(inputs, outputs // 2, 1, stride)
        self.odd = conv(inputs, outputs // 2, 1, stride)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = F.relu(x)
        shifted = F.pad(x[:, :, 1:, 1:], (0, 1, 0, 1))
        return self.norm(torch.cat([self.even(x), self.odd(shifted)], dim=1))


class ShakeBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(conv_bn_relu(inputs, outputs, 3, stride), conv_bn(outputs, outputs))
            for _ in range(2)
        )
        same = inputs == outputs
        self.shortcut = nn.Identity() if same else ShiftedShortcut(inputs, outputs, stride)

    def forward(self, x: Tensor) -> Tensor:
        activated = F.relu(x)
        a, b = (branch(activated) for branch in self.branches)
        return self.shortcut(x) + (shake(a, b) if self.training else (a + b) / 2)


def shake_shake(classes: int, channels: int, *, width: int) -> nn.Module:
    blocks = [ShakeBlock(*step) for step in stage_plan(16, (width, 2 * width, 4 * width), 4)]
    head = (nn.ReLU(), pooled_head(4 * width, classes))
    return kaiming(nn.Sequential(conv_bn(channels, 16), *blocks, *head))
