"""The FID network, built from torch-fidelity's weights and rearranged to compute the same features with less work.

The weights give every layer's size. Importing and building torch-fidelity's own network would take four seconds more.
"""

import re
from collections.abc import Mapping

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


class _Unit(nn.Module):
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
        if x.device.type != "cpu" or not _onednn_runs(x.dtype) or torch.compiler.is_compiling():
            return conv(x).relu_() if self.relu else conv(x)
        # oneDNN's own entry points lay the weights out once, not in every call, and apply the ReLU in passing.
        geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_convolution_weight(conv.weight, *geometry, x.shape)
        activation = "relu" if self.relu else "none"
        return torch.ops.mkldnn._convolution_pointwise(
            x, self.packed, conv.bias, *geometry, activation, [], ""
        )


def _onednn_runs(dtype: torch.dtype) -> bool:
    has_avx = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (torch.backends.mkldnn.is_available() and has_avx):
        return False
    if dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return dtype == torch.float32


class _Join(nn.ModuleList):
    """Branches side by side."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([branch(x) for branch in self], dim=1)


def _mixed(weights: Weights, block: str) -> _Join:
    """Layers are named by branch and step, as `branch3x3_2`; steps `2a` and `2b` stand side by side."""

    def step(name: str) -> nn.Module:
        if f"{name}a.conv.weight" in weights:
            return _Join([_Unit(weights, f"{name}a"), _Unit(weights, f"{name}b")])
        return _Unit(weights, name)

    joined = _Join()
    for branch, steps in _BLOCKS[block].items():
        endings = [""] if steps == 1 else [f"_{number + 1}" for number in range(steps)]
        joined.append(nn.Sequential(*(step(f"{block}.branch{branch}{ending}") for ending in endings)))
    pooled = f"{block}.branch_pool"
    if block in ("Mixed_6a", "Mixed_7a"):
        return joined.append(nn.MaxPool2d(3, 2))
    if block == "Mixed_7c":
        return joined.append(nn.Sequential(nn.MaxPool2d(3, 1, 1), _Unit(weights, pooled)))
    # An average commutes with a 1x1 convolution, and after it has 4 to 9 times fewer channels to pool.
    average = nn.AvgPool2d(3, 1, 1, count_include_pad=False)
    return joined.append(nn.Sequential(_Unit(weights, pooled, relu=False), average, nn.ReLU(inplace=True)))


class FastInception(nn.Module):
    """Normalised NCHW images of SIDE pixels in, 2,048 features out."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        # torchvision's Inception has layers of the same names, and gives other features.
        if "fc.weight" not in weights or weights["fc.weight"].shape != (1008, 2048):
            raise ValueError("it lacks the FID network's classifier of 1,008 classes")
        stem = (nn.MaxPool2d(3, 2) if name == "pool" else _Unit(weights, name) for name in _STEM)
        self.layers = nn.Sequential(*stem, *(_mixed(weights, block) for block in _BLOCKS))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.adaptive_avg_pool2d(self.layers(x).float(), 1).flatten(1)
