"""The testbed of Lu et al. (2020): each model's recipe, and the presets that choose among them.

The paper names its code repositories but gives no hyperparameters, so each recipe is its
repository's: hysts/pytorch_image_classification, AutoAugment's, kuangliu/pytorch-cifar and
dansuh17/alexnet-pytorch.
"""

from dataclasses import dataclass, replace

from mismatch_audit.papers.training.augment import Augmentation
from mismatch_audit.papers.training.recipe import Recipe

_CROP_FLIP = Augmentation(crop=4, flip=True)
_CUTOUT = replace(_CROP_FLIP, cutout=16)

_RESNET = Recipe(
    lr=0.1,
    epochs=160,
    nesterov=True,
    weight_decay=1e-4,
    schedule="step",
    milestones=(0.5, 0.75),
    drop_last=True,
    augmentation=_CROP_FLIP,
)
_WIDE = replace(_RESNET, epochs=200, weight_decay=5e-4, milestones=(0.3, 0.6, 0.8), decay=0.2)
_WIDE_CUTOUT = replace(_WIDE, augmentation=_CUTOUT)
_RESNEXT = replace(_RESNET, epochs=300, weight_decay=5e-4)
_SHAKE = replace(_RESNET, epochs=1800, lr=0.2, schedule="cosine", milestones=())
_AUTOAUGMENT = Recipe(
    lr=0.1,
    epochs=200,
    nesterov=True,
    weight_decay=5e-4,
    schedule="cosine",
    clip=5.0,
    augmentation=replace(_CUTOUT, autoaugment=True),
)
_AUTOAUGMENT_SHAKE = replace(_AUTOAUGMENT, epochs=1800, lr=0.01, weight_decay=1e-3)
_KUANGLIU = Recipe(
    lr=0.1,
    epochs=350,
    weight_decay=5e-4,
    schedule="step",
    milestones=(150 / 350, 250 / 350),
    augmentation=replace(_CROP_FLIP, per_image_std=True),
)
_ALEXNET = Recipe(optimizer="adam", lr=1e-4, epochs=90, schedule="step", milestones=(1 / 3, 2 / 3))

PAPER_RECIPES: dict[str, Recipe] = {
    **{f"autoaug_shake_shake_{width}": _AUTOAUGMENT_SHAKE for width in (112, 96, 32)},
    "autoaug_wide_resnet": _AUTOAUGMENT,
    "shake_shake_26_2x32d_ssi": _SHAKE,
    **dict.fromkeys(["wide_resnet_28_10_cutout", "wide_resnet_16_8_cutout"], _WIDE_CUTOUT),
    **dict.fromkeys(["wide_resnet_28_10", "wide_resnet_16_8"], _WIDE),
    **dict.fromkeys(["resnext_29_8x64d", "resnext_29_4x64d"], _RESNEXT),
    **dict.fromkeys(["resnet_preact_bottleneck_164", "resnet_preact_basic_110"], _RESNET),
    **{f"resnet_basic_{depth}": _RESNET for depth in (110, 56, 44, 38, 32, 26)},
    **dict.fromkeys(["vgg_15_bn_64", "vgg19"], _RESNET),
    **dict.fromkeys(["googlenet", "densenet121", "resnext29", "dpn92", "preactres"], _KUANGLIU),
    **dict.fromkeys(["mobilenetv2", "shufflenetv2", "efficientnet", "pnasneta"], _KUANGLIU),
    "lenet": _KUANGLIU,
    "alexnet": _ALEXNET,
}

# Ridge regression on this many random filters; these models have no recipe.
RANDOM_FILTERS = {"randomfeatures32k": 32_000, "randomfeatures16k": 16_000, "randomfeatures128": 128}

# AdamW trains almost any architecture tolerably, which a user's own network needs.
_GENERAL = Recipe(
    optimizer="adamw",
    lr=1e-3,
    epochs=200,
    weight_decay=0.05,
    schedule="linear",
    warmup=0.15,
    augmentation=_CROP_FLIP,
)
_SHORT = replace(_GENERAL, epochs=20, augmentation=Augmentation(crop=2, flip=True))
_SHORT_RECIPES = {
    **dict.fromkeys(["convnet_8", "convnet_16", "convnet_32"], replace(_SHORT, lr=1e-2)),
    **dict.fromkeys(["linear", "lenet"], replace(_SHORT, lr=5e-3)),
    "alexnet": replace(_SHORT, lr=_ALEXNET.lr),
}


@dataclass(frozen=True)
class Preset:
    models: tuple[str, ...]
    recipes: dict[str, Recipe]
    otherwise: Recipe


PRESETS = {
    "quick": Preset(
        models=("convnet_32", "convnet_16", "randomfeatures128", "lenet", "linear"),
        recipes=_SHORT_RECIPES,
        otherwise=_SHORT,
    ),
    "standard": Preset(
        models=(
            *("autoaug_wide_resnet", "wide_resnet_16_8_cutout", "shake_shake_26_2x32d_ssi"),
            *("densenet121", "vgg_15_bn_64", "resnet_basic_32", "shufflenetv2", "pnasneta"),
            *("randomfeatures16k", "lenet"),
        ),
        recipes={name: recipe.overridden(epochs=90) for name, recipe in PAPER_RECIPES.items()},
        otherwise=_GENERAL.overridden(epochs=90),
    ),
    "paper": Preset(
        models=(*PAPER_RECIPES, "randomfeatures32k", "randomfeatures16k"),
        recipes=PAPER_RECIPES,
        otherwise=_GENERAL,
    ),
}


def recipe_for(model: str | None, preset: str, *, resolution: int, flips: bool) -> Recipe:
    """The model's recipe, its crop and Cutout scaled from 32 px to `resolution`. None is a user's network."""
    recipe = PRESETS[preset].recipes.get(model or "", PRESETS[preset].otherwise)
    planned = recipe.augmentation
    augmentation = replace(
        planned,
        flip=planned.flip and flips,
        crop=round(planned.crop * resolution / 32),
        cutout=round(planned.cutout * resolution / 32),
    )
    return replace(recipe, augmentation=augmentation)
