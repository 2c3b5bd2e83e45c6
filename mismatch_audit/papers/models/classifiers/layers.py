"""Layers that several classifier families share."""

from typing import Literal

from torch import nn


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    """A convolution without bias that keeps the size at stride 1."""
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)


def conv_bn(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, kernel, stride, groups), nn.BatchNorm2d(outputs))


def conv_bn_relu(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1
) -> nn.Sequential:
    return conv_bn(inputs, outputs, kernel, stride, groups).append(nn.ReLU(inplace=True))


def bn_relu(width: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(inplace=True))


def pooled_head(width: int, classes: int) -> nn.Sequential:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes))


def stage_plan(stem: int, widths: tuple[int, ...], blocks: int) -> list[tuple[int, int, int]]:
    """(inputs, outputs, stride) of every block; each later stage opens with stride 2."""
    plan, inputs = [], stem
    for stage, width in enumerate(widths):
        for block in range(blocks):
            plan.append((inputs, width, 2 if stage > 0 and block == 0 else 1))
            inputs = width
    return plan


def kaiming(network: nn.Module, mode: Literal["fan_in", "fan_out"] = "fan_out") -> nn.Module:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode=mode)
    return network
