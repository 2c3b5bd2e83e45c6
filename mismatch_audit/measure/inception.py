"""The FID network, built from torch-fidelity's weights and rearranged to compute the same features with less work.

The weights give every layer's size. Importing and building torch-fidelity's own network would take four seconds more.
"""

import re
from collections.abc import Mapping
from typing import cast

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

SIDE = 299
Weights = Mapping[str, torch.Tensor]

_EPSILON = 1e-3  # of BatchNorm
_STEM = ("Conv2d_1a_3x3", "Conv2d_2a_3x3", "Conv2d_2b_3x3", "pool", "Conv2d_3b_1x1", "Conv2d_4a_3x3", "pool")
# Each block's branches in the order of their outputs, with their number of steps. Pooling comes last in all.
_BLOCKS = {
    **{f"Mixed_5{k}": {"1x1": 1, "5x5": 2, "3x3dbl": 3} for k in "bcd"},
    "Mixed_6a": {"3x3": 1, "3x3dbl": 3},
    **{f"Mixed_6{k}": {"1x1": 1, "7x7": 3, "7x7dbl": 5} for k in "bcde"},
    "Mixed_7a": {"3x3": 2, "7x7x3": 4},
    **{f"Mixed_7{k}": {"1x1": 1, "3x3": 2, "3x3dbl": 3} for k in "bc"},
}
_STRIDED = re.compile(r"Conv2d_1a_3x3|Mixed_6a\.branch(3x3|3x3dbl_3)|Mixed_7a\.branch(3x3_2|7x7x3_4)")
_UNPADDED = ("Conv2d_2a_3x3", "Conv2d_4a_3x3")  # and so are the strided ones


class Unit(nn.Module):
    """A convolution with its BatchNorm folded in, and a ReLU."""

    def __init__(self, weights: Weights, name: str, relu: bool = True) -> None:
        super().__init__()
        kernel, strided = weights[f"{name}.conv.weight"], bool(_STRIDED.fullmatch(name))
        outputs, inputs, height, width = kernel.shape
        padding = (0, 0) if strided or name in _UNPADDED else (height // 2, width // 2)
        self.conv = nn.Conv2d(inputs, outputs, (height, width), 2 if strided else 1, padding, device="meta")
        mean, variance, scale, shift = (
            weights[f"{name}.bn.{part}"].float() for part in ("running_mean", "running_var", "weight", "bias")
        )
        self.conv.weight, self.conv.bias = fuse_conv_bn_weights(
            kernel.float(), None, mean, variance, _EPSILON, scale, shift
        )
        self.relu = relu
        self.packed: torch.Tensor | None = None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        conv = self.conv
        if not (_is_eager_on_cpu(x) and _onednn_runs(x.dtype)):
            return conv(x).relu_() if self.relu else conv(x)
        # oneDNN's own entry points lay the weights out once, not in every call, and apply the ReLU in passing.
        geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_convolution_weight(conv.weight, *geometry, x.shape)
        activation = "relu" if self.relu else "none"
        return torch.ops.mkldnn._convolution_pointwise(
            x, self.packed, conv.bias, *geometry, activation, [], ""
        )


def _is_eager_on_cpu(x: torch.Tensor) -> bool:
    return x.device.type == "cpu" and not torch.compiler.is_compiling()


def _onednn_runs(dtype: torch.dtype) -> bool:
    has_avx = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (torch.backends.mkldnn.is_available() and has_avx):
        return False
    if dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return dtype == torch.float32


class _MaxPool(nn.MaxPool2d):
    """Over 3 × 3 windows, of values that have passed a ReLU. On a CPU, torch's own also finds each maximum's place."""

    def __init__(self, stride: int, padding: int = 0) -> None:
        super().__init__(3, stride, padding)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not _is_eager_on_cpu(x):
            return super().forward(x)
        # Floats that are not negative have the order of their bits, and integers need no conversion to be compared.
        bits = x.view(torch.int32 if x.dtype == torch.float32 else torch.int16)
        bits = functional.pad(bits, [1] * 4) if self.padding else bits
        for axis in (2, 3):
            first, second, third = bits.unfold(axis, 3, cast(int, self.stride)).unbind(-1)
            bits = torch.maximum(first, second)
            torch.maximum(bits, third, out=bits)
        return bits.view(x.dtype)


class _Stem(nn.Sequential):
    """The first layers. Their outputs are so large that a whole batch would leave a CPU's caches and its heap."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        layers = super().forward
        return torch.cat([layers(image) for image in x.split(1)]) if _is_eager_on_cpu(x) else layers(x)


class Branches(nn.ModuleList):
    """Branches side by side."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([branch(x) for branch in self], dim=1)


def _mixed(weights: Weights, block: str) -> Branches:
    """Layers are named by branch and step, as `branch3x3_2`; steps `2a` and `2b` stand side by side."""

    def step(name: str) -> nn.Module:
        if f"{name}a.conv.weight" in weights:
            return Branches([Unit(weights, f"{name}a"), Unit(weights, f"{name}b")])
        return Unit(weights, name)

    joined = Branches()
    for branch, steps in _BLOCKS[block].items():
        endings = [""] if steps == 1 else [f"_{number + 1}" for number in range(steps)]
        joined.append(nn.Sequential(*(step(f"{block}.branch{branch}{ending}") for ending in endings)))
    pooled = f"{block}.branch_pool"
    if block in ("Mixed_6a", "Mixed_7a"):
        return joined.append(_MaxPool(2))
    if block == "Mixed_7c":
        return joined.append(nn.Sequential(_MaxPool(1, padding=1), Unit(weights, pooled)))
    # An average commutes with a 1x1 convolution, and after it has 4 to 9 times fewer channels to pool.
    average = nn.AvgPool2d(3, 1, 1, count_include_pad=False)
    return joined.append(nn.Sequential(Unit(weights, pooled, relu=False), average, nn.ReLU(inplace=True)))


class FastInception(nn.Module):
    """Normalised NCHW images of SIDE pixels in, 2,048 features out."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        # torchvision's Inception has layers of the same names, and gives other features.
        if "fc.weight" not in weights or weights["fc.weight"].shape != (1008, 2048):
            raise ValueError("it lacks the FID network's classifier of 1,008 classes")
        stem = (_MaxPool(2) if name == "pool" else Unit(weights, name) for name in _STEM)
        self.layers = nn.Sequential(_Stem(*stem), *(_mixed(weights, block) for block in _BLOCKS))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.adaptive_avg_pool2d(self.layers(x).float(), 1).flatten(1)
