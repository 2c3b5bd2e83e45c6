"""torch-fidelity's FID network, rearranged to compute the same features with less work."""

import io
import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

SIDE = 299


class _Unit(nn.Module):
    """A convolution with its BatchNorm folded in, and a ReLU."""

    def __init__(self, layer: nn.Module, relu: bool = True) -> None:
        super().__init__()
        parts: list[Any] = list(layer.children())
        self.conv, self.relu = fuse_conv_bn_eval(*parts), relu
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
    if not (
        torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    ):
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class _Join(nn.ModuleList):
    """Branches side by side."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([branch(x) for branch in self], dim=1)


def _mixed(block: nn.Module, max_pool: bool) -> _Join:
    """Layers are named by branch and step, as `branch3x3_2`; steps `2a` and `2b` stand side by side."""
    layers = dict(block.named_children())
    pooled = layers.pop("branch_pool", None)
    branches: dict[str, dict[str, list[nn.Module]]] = {}
    for name, layer in layers.items():
        branch, _, step = name.partition("_")
        branches.setdefault(branch, {}).setdefault(re.sub("[ab]$", "", step), []).append(_Unit(layer))
    joined = _Join(
        nn.Sequential(*(units[0] if len(units) == 1 else _Join(units) for units in steps.values()))
        for steps in branches.values()
    )
    if pooled is None:
        return joined.append(nn.MaxPool2d(3, 2))
    if max_pool:
        return joined.append(nn.Sequential(nn.MaxPool2d(3, 1, 1), _Unit(pooled)))
    # An average commutes with a 1x1 convolution, and after it has 4 to 9 times fewer channels to pool.
    average = nn.AvgPool2d(3, 1, 1, count_include_pad=False)
    return joined.append(nn.Sequential(_Unit(pooled, relu=False), average, nn.ReLU(inplace=True)))


class FastInception(nn.Module):
    """Normalised NCHW images of SIDE pixels in, 2,048 features out."""

    def __init__(self, weights: Mapping[str, torch.Tensor]) -> None:
        from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

        super().__init__()
        # torch-fidelity unpickles whatever it is given, so it gets tensors that we have saved ourselves.
        safe = io.BytesIO()
        torch.save(dict(weights), safe)
        safe.seek(0)
        reference = FeatureExtractorInceptionV3("inception", ["2048"], feature_extractor_weights_path=safe)
        self.layers = nn.Sequential()
        for name, layer in reference.named_children():
            if name.startswith("Conv"):
                self.layers.append(_Unit(layer))
            elif name.startswith("MaxPool"):
                self.layers.append(layer)
            elif name.startswith("Mixed"):
                self.layers.append(_mixed(layer, max_pool=name == "Mixed_7c"))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.adaptive_avg_pool2d(self.layers(x).float(), 1).flatten(1)
