"""Layers for networks that only extract features, arranged to do less work than torch's own."""

from collections.abc import Mapping
from typing import cast

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

Weights = Mapping[str, torch.Tensor]
NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


class FusedConv(nn.Module):
    """A convolution with its BatchNorm folded in, and a ReLU. `conv` and `norm` are their names in the weights."""

    def __init__(
        self, weights: Weights, conv: str, norm: str, epsilon: float, *, stride: int, padded: bool, relu: bool
    ) -> None:
        super().__init__()
        kernel = weights[f"{conv}.weight"].float()
        outputs, inputs, height, width = kernel.shape
        padding = (height // 2, width // 2) if padded else (0, 0)
        self.conv = nn.Conv2d(inputs, outputs, (height, width), stride, padding, device="meta")
        scale, shift, mean, variance = (weights[f"{norm}.{part}"].float() for part in NORM_PARTS)
        self.conv.weight, self.conv.bias = fuse_conv_bn_weights(
            kernel, None, mean, variance, epsilon, scale, shift
        )
        self.relu = relu
        self.packed: torch.Tensor | None = None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        conv = self.conv
        if not (is_eager_on_cpu(x) and _onednn_runs(x.dtype)):
            return conv(x).relu_() if self.relu else conv(x)
        # oneDNN's own entry points lay the weights out once, not in every call, and apply the ReLU in passing.
        geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_convolution_weight(conv.weight, *geometry, x.shape)
        activation = "relu" if self.relu else "none"
        return torch.ops.mkldnn._convolution_pointwise(
            x, self.packed, conv.bias, *geometry, activation, [], ""
        )


class MaxPoolAfterRelu(nn.MaxPool2d):
    """Over 3 × 3 windows. On a CPU, torch's own also finds each maximum's place, which takes four times as long."""

    def __init__(self, stride: int, padding: int = 0) -> None:
        super().__init__(3, stride, padding)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not is_eager_on_cpu(x):
            return super().forward(x)
        # Floats that are not negative have the order of their bits, and integers need no conversion to be compared.
        bits = x.view(torch.int32 if x.dtype == torch.float32 else torch.int16)
        bits = functional.pad(bits, [1] * 4) if self.padding else bits
        for axis in (2, 3):
            first, second, third = bits.unfold(axis, 3, cast(int, self.stride)).unbind(-1)
            bits = torch.maximum(first, second)
            torch.maximum(bits, third, out=bits)
        return bits.view(x.dtype)


def is_eager_on_cpu(x: torch.Tensor) -> bool:
    return x.device.type == "cpu" and not torch.compiler.is_compiling()


def _onednn_runs(dtype: torch.dtype) -> bool:
    has_avx = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (torch.backends.mkldnn.is_available() and has_avx):
        return False
    if dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return dtype == torch.float32
