"""Networks without residual connections: LeNet, AlexNet, PNASNet-A and the small quick models."""

import torch.nn.functional as F
from torch import Tensor, nn

from mismatch_audit.papers.models.classifiers.layers import bn_relu, conv, conv_bn, conv_bn_relu, pooled_head


def linear(classes: int, channels: int) -> nn.Module:
    """Softmax regression on 8x8 pixels."""
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * 8 * 8, classes))


def convnet(classes: int, channels: int, *, width: int) -> nn.Module:
    """Five convolutions that pool before they normalise, which is what makes a CPU step cheap."""

    def halve(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(conv(inputs, outputs), nn.MaxPool2d(2), bn_relu(outputs))

    return nn.Sequential(
        conv_bn_relu(channels, width, 3, stride=2),
        halve(width, 2 * width),
        conv_bn_relu(2 * width, 2 * width),
        halve(2 * width, 4 * width),
        conv_bn_relu(4 * width, 4 * width),
        pooled_head(4 * width, classes),
    )


def lenet(classes: int, channels: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(channels, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Flatten(),
        *(nn.Linear(400, 120), nn.ReLU()),
        *(nn.Linear(120, 84), nn.ReLU()),
        nn.Linear(84, classes),
    )


def alexnet(classes: int, channels: int) -> nn.Module:
    """The 2012 network for 227 px; torchvision's is a later, narrower one without response norm."""

    def norm_pool() -> nn.Module:
        return nn.Sequential(nn.LocalResponseNorm(5, 1e-4, 0.75, k=2), nn.MaxPool2d(3, 2))

    return nn.Sequential(
        *(nn.Conv2d(channels, 96, 11, 4), nn.ReLU(), norm_pool()),
        *(nn.Conv2d(96, 256, 5, padding=2), nn.ReLU(), norm_pool()),
        *(nn.Conv2d(256, 384, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(384, 384, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(384, 256, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2)),
        nn.Flatten(),
        *(nn.Dropout(), nn.Linear(256 * 6 * 6, 4096), nn.ReLU()),
        *(nn.Dropout(), nn.Linear(4096, 4096), nn.ReLU()),
        nn.Linear(4096, classes),
    )


class PNASCell(nn.Module):
    """A 7x7 depthwise convolution beside a max pool; at stride 2 it doubles the width."""

    def __init__(self, inputs: int, stride: int) -> None:
        super().__init__()
        self.depthwise = conv_bn(inputs, inputs * stride, 7, stride, groups=inputs)
        self.pool = nn.Sequential(nn.MaxPool2d(3, stride, padding=1))
        if stride > 1:
            self.pool.append(conv_bn(inputs, inputs * stride, 1))

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.depthwise(x) + self.pool(x))


def pnasnet_a(classes: int, channels: int) -> nn.Module:
    layers: list[nn.Module] = [conv_bn_relu(channels, 44)]
    for width in (44, 88, 176):
        layers += [PNASCell(width, 1) for _ in range(6)]
        layers.append(PNASCell(width, 2) if width < 176 else pooled_head(width, classes))
    return nn.Sequential(*layers)
