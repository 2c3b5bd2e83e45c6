"""The FID network, built from torch-fidelity's weights and rearranged to compute the same features with less work.

The weights give every layer's size. Importing and building torch-fidelity's own network would take four seconds more.
"""

import re

import torch
from torch import nn
from torch.nn import functional

from mismatch_audit.measure.fused import FusedConv, MaxPoolAfterRelu, Weights, is_eager_on_cpu

SIDE = 299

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


def _unit(weights: Weights, name: str, relu: bool = True) -> FusedConv:
    strided = bool(_STRIDED.fullmatch(name))
    padded = not strided and name not in _UNPADDED
    stride = 2 if strided else 1
    return FusedConv(weights, f"{name}.conv", f"{name}.bn", _EPSILON, stride=stride, padded=padded, relu=relu)


class _Stem(nn.Sequential):
    """The first layers. Their outputs are so large that a whole batch would leave a CPU's caches and its heap."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        layers = super().forward
        return torch.cat([layers(image) for image in x.split(1)]) if is_eager_on_cpu(x) else layers(x)


class Branches(nn.ModuleList):
    """Branches side by side."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([branch(x) for branch in self], dim=1)


def _mixed(weights: Weights, block: str) -> Branches:
    """Layers are named by branch and step, as `branch3x3_2`; steps `2a` and `2b` stand side by side."""

    def step(name: str) -> nn.Module:
        if f"{name}a.conv.weight" in weights:
            return Branches([_unit(weights, f"{name}a"), _unit(weights, f"{name}b")])
        return _unit(weights, name)

    joined = Branches()
    for branch, steps in _BLOCKS[block].items():
        endings = [""] if steps == 1 else [f"_{number + 1}" for number in range(steps)]
        joined.append(nn.Sequential(*(step(f"{block}.branch{branch}{ending}") for ending in endings)))
    pooled = f"{block}.branch_pool"
    if block in ("Mixed_6a", "Mixed_7a"):
        return joined.append(MaxPoolAfterRelu(2))
    if block == "Mixed_7c":
        return joined.append(nn.Sequential(MaxPoolAfterRelu(1, padding=1), _unit(weights, pooled)))
    # An average commutes with a 1x1 convolution, and after it has 4 to 9 times fewer channels to pool.
    average = nn.AvgPool2d(3, 1, 1, count_include_pad=False)
    return joined.append(nn.Sequential(_unit(weights, pooled, relu=False), average, nn.ReLU(inplace=True)))


class FastInception(nn.Module):
    """Normalised NCHW images of SIDE pixels in, 2,048 features out."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        # torchvision's Inception has layers of the same names, and gives other features.
        if "fc.weight" not in weights or weights["fc.weight"].shape != (1008, 2048):
            raise ValueError("it lacks the FID network's classifier of 1,008 classes")
        stem = (MaxPoolAfterRelu(2) if name == "pool" else _unit(weights, name) for name in _STEM)
        self.layers = nn.Sequential(_Stem(*stem), *(_mixed(weights, block) for block in _BLOCKS))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.adaptive_avg_pool2d(self.layers(x).float(), 1).flatten(1)
