"""Each density model at each preset. To add one, give it a config and a line in DENSITY_MODELS."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mismatch_audit.papers.models.autoregressive import AutoregressiveConfig
from mismatch_audit.papers.models.unet import UNetConfig
from mismatch_audit.papers.models.vae import VAEConfig
from mismatch_audit.papers.models.vdm import VDMConfig
from mismatch_audit.papers.training.recipe import Recipe


@dataclass(frozen=True)
class DensityPreset:
    config: VDMConfig | VAEConfig | AutoregressiveConfig
    recipe: Recipe
    points: int  # of the curve


SCORED_PAIRS = {"quick": 3_000, "standard": 5_000, "paper": 10_000}

_PAPER_IMAGES_SEEN = 70_000_000
_PAPER = Recipe(
    optimizer="adamw",
    lr=2e-4,
    beta2=0.99,
    weight_decay=0.01,
    batch_size=512,
    steps=_PAPER_IMAGES_SEEN // 512,
    warmup=100 / (_PAPER_IMAGES_SEEN // 512),
    clip=1.0,
    ema=0.9999,
    drop_last=True,
)
_STANDARD = replace(_PAPER, lr=5e-4, batch_size=128, steps=40_000, schedule="cosine", warmup=0.01, ema=0.999)
_QUICK = replace(_PAPER, lr=4e-3, batch_size=16, steps=1_500, schedule="linear", warmup=0.03, ema=0.98)


def _vae(*, resnet: bool) -> dict[str, DensityPreset]:
    full = VAEConfig(resnet=resnet, width=64, components=10)
    small = VAEConfig(resnet=resnet, width=16, components=3)
    return {
        "quick": DensityPreset(small, replace(_QUICK, lr=3e-3, batch_size=32, steps=1_200), 5),
        "standard": DensityPreset(full, replace(_STANDARD, lr=1e-3), 20),
        "paper": DensityPreset(full, replace(_PAPER, lr=1e-3, ema=None), 70),
    }


# Its batches are of pixels.
_PIXELS = Recipe(
    optimizer="adam", lr=5e-3, beta2=0.99, batch_size=2048, steps=1_200, schedule="linear", warmup=0.03
)

# One GroupNorm group, since its backward pass on a CPU is several times slower with narrow ones.
_SMALL_UNET = UNetConfig(width=32, depth=1, groups=1, attention=False, dropout=0.0)

DENSITY_MODELS: dict[str, dict[str, DensityPreset]] = {
    "vdm": {
        "quick": DensityPreset(VDMConfig(network=_SMALL_UNET), _QUICK, 5),
        "standard": DensityPreset(VDMConfig(network=UNetConfig(depth=4)), _STANDARD, 20),
        "paper": DensityPreset(VDMConfig(network=UNetConfig()), _PAPER, 14),
    },
    "autoregressive": {
        "quick": DensityPreset(AutoregressiveConfig(), _PIXELS, 1),
        "standard": DensityPreset(AutoregressiveConfig(256, 5), replace(_PIXELS, lr=2e-3, steps=20_000), 5),
        "paper": DensityPreset(AutoregressiveConfig(512, 10), replace(_PIXELS, lr=1e-3, steps=100_000), 10),
    },
    "vae": _vae(resnet=False),
    "vae-resnet": _vae(resnet=True),
}
