"""The CIFAR residual families: ResNet, ResNeXt, pre-activation ResNet and Wide ResNet."""

from collections.abc import Callable
from typing import Literal

import torch.nn.functional as F
from torch import Tensor, nn

from mismatch_audit.papers.models.classifiers.layers import (
    bn_relu,
    conv,
    conv_bn,
    conv_bn_relu,
    kaiming,
    pooled_head,
    stage_plan,
)


class PostActivation(nn.Module):
    """ReLU(branch + shortcut), with a 1x1 convolution and BatchNorm where the width changes."""

    def __init__(self, branch: nn.Module, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branch = branch
        self.shortcut = nn.Identity() if inputs == outputs else conv_bn(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.branch(x) + self.shortcut(x), inplace=True)


class PreActivation(nn.Module):
    """Where the width changes, the 1x1 shortcut is fed from the activated input."""

    def __init__(self, branch: nn.Module, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activate = bn_relu(inputs)
        self.branch = branch
        self.project = None if inputs == outputs else conv(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        activated = self.activate(x)
        return self.branch(activated) + (x if self.project is None else self.project(activated))


class PaddedSkip(nn.Module):
    """Adds the input to the body's output, average-pooled and padded with zero channels."""

    def __init__(self, *body: nn.Module, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(*body)
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        if self.stride > 1:
            x = F.avg_pool2d(x, self.stride, ceil_mode=True)
        half = (y.shape[1] - x.shape[1]) // 2
        return y + F.pad(x, (0, 0, 0, 0, half, half))


def resnet(classes: int, channels: int, *, depth: int) -> nn.Module:
    blocks = [
        PostActivation(nn.Sequential(conv_bn_relu(i, o, 3, s), conv_bn(o, o)), i, o, s)
        for i, o, s in stage_plan(16, (16, 32, 64), (depth - 2) // 6)
    ]
    return kaiming(nn.Sequential(conv_bn_relu(channels, 16), *blocks, pooled_head(64, classes)))


def resnext29(classes: int, channels: int, *, cardinality: int, stem_kernel: int = 3) -> nn.Module:
    def block(inputs: int, outputs: int, stride: int) -> nn.Module:
        inner = outputs // 4 * cardinality
        branch = nn.Sequential(
            conv_bn_relu(inputs, inner, 1),
            conv_bn_relu(inner, inner, 3, stride, groups=cardinality),
            conv_bn(inner, outputs, 1),
        )
        return PostActivation(branch, inputs, outputs, stride)

    blocks = [block(*step) for step in stage_plan(64, (256, 512, 1024), 3)]
    stem = conv_bn_relu(channels, 64, stem_kernel)
    return kaiming(nn.Sequential(stem, *blocks, pooled_head(1024, classes)))


def preact_resnet(classes: int, channels: int, *, depth: int) -> nn.Module:
    return _preactivated(classes, channels, _basic, (16, 32, 64), (depth - 2) // 6, "fan_out")


def preact_bottleneck(classes: int, channels: int, *, depth: int) -> nn.Module:
    # The first stage is 16 wide, not the usual 64, as in the code that the testbed used.
    widths = (16, 128, 256)
    return _preactivated(classes, channels, _bottleneck, widths, (depth - 2) // 9, "fan_out")


def wide_resnet(classes: int, channels: int, *, depth: int, widen: int) -> nn.Module:
    widths = (16 * widen, 32 * widen, 64 * widen)
    return _preactivated(classes, channels, _basic, widths, (depth - 4) // 6, "fan_in")


def autoaugment_wide_resnet(classes: int, channels: int) -> nn.Module:
    """WRN-28-10 with parameter-free skips round each block, each stage and the whole body."""
    plan = stage_plan(16, (160, 320, 640), 4)
    blocks = [PaddedSkip(bn_relu(i), _basic(i, o, s), stride=s) for i, o, s in plan]
    stages = [PaddedSkip(*blocks[at : at + 4], stride=blocks[at].stride) for at in (0, 4, 8)]
    body = PaddedSkip(*stages, stride=4)
    return kaiming(nn.Sequential(conv(channels, 16), body, bn_relu(640), pooled_head(640, classes)))


def _basic(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(conv_bn_relu(inputs, outputs, 3, stride), conv(outputs, outputs))


def _bottleneck(inputs: int, outputs: int, stride: int) -> nn.Module:
    inner = outputs // 4
    return nn.Sequential(
        conv_bn_relu(inputs, inner, 1),
        conv_bn_relu(inner, inner, 3, stride),
        conv(inner, outputs, 1),
    )


def _preactivated(
    classes: int,
    channels: int,
    branch: Callable[[int, int, int], nn.Module],
    widths: tuple[int, ...],
    blocks: int,
    init: Literal["fan_in", "fan_out"],
) -> nn.Module:
    body = [PreActivation(branch(*step), *step) for step in stage_plan(16, widths, blocks)]
    head = (bn_relu(widths[-1]), pooled_head(widths[-1], classes))
    return kaiming(nn.Sequential(conv(channels, 16), *body, *head), init)
