"""ResNet-18, the network of `audit check`, built from timm's weights. Importing timm would take three seconds more."""

import torch
from torch import nn

from mismatch_audit.measure.fused import NORM_PARTS, FusedConv, MaxPoolAfterRelu, Weights

NAME, SIDE = "resnet18.a1_in1k", 224
_EPSILON = 1e-5  # of BatchNorm


class ResNet18(nn.Module):
    """Normalised NCHW images in, 512 features out."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        # In the order of timm's state dict, on which the hash that names the cached features depends.
        self.weight_names: list[str] = []

        def fused(conv: str, norm: str, stride: int = 1, relu: bool = True) -> FusedConv:
            parts = (*NORM_PARTS, "num_batches_tracked")
            self.weight_names += [f"{conv}.weight", *(f"{norm}.{part}" for part in parts)]
            return FusedConv(weights, conv, norm, _EPSILON, stride=stride, padded=True, relu=relu)

        def block(name: str) -> _Residual:
            shrinks = f"{name}.downsample.0.weight" in weights
            body = nn.Sequential(
                fused(f"{name}.conv1", f"{name}.bn1", 2 if shrinks else 1),
                fused(f"{name}.conv2", f"{name}.bn2", relu=False),
            )
            if not shrinks:
                return _Residual(body, nn.Identity())
            return _Residual(body, fused(f"{name}.downsample.0", f"{name}.downsample.1", 2, relu=False))

        self.layers = nn.Sequential(
            fused("conv1", "bn1", 2),
            MaxPoolAfterRelu(2, padding=1),
            *(block(f"layer{stage}.{number}") for stage in (1, 2, 3, 4) for number in (0, 1)),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layers(x).float().mean(dim=(2, 3))


class _Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()
