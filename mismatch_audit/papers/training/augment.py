"""Augmentation of a whole batch on its device, with its own random choices for every image."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torchvision.transforms import AutoAugment, AutoAugmentPolicy
from torchvision.transforms.v2 import functional as tv


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    autoaugment: bool = False
    crop: int = 0  # pad with this many black pixels, then crop back at random
    flip: bool = False
    cutout: int = 0  # side of the blanked square
    # Normalise by the mean of each image's own standard deviation, as kuangliu's recipe does,
    # instead of the standard deviation of all pixels.
    per_image_std: bool = False


def augment(images: Tensor, augmentation: Augmentation, mean: Tensor, std: Tensor) -> Tensor:
    """uint8 NHWC images to augmented, normalised float NCHW."""
    if augmentation.autoaugment:
        images = autoaugment(images)
    if augmentation.crop or augmentation.flip:
        images = crop_and_flip(images, augmentation.crop, augmentation.flip)
    inputs = normalise(images, mean, std)
    return cutout(inputs, augmentation.cutout) if augmentation.cutout else inputs


def normalise(images: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    return ((images - mean) / std).permute(0, 3, 1, 2)


def crop_and_flip(images: Tensor, padding: int, flip: bool) -> Tensor:
    n, height, width, _ = images.shape
    device = images.device
    top, left = torch.randint(2 * padding + 1, (2, n, 1), device=device)
    rows = top + torch.arange(height, device=device)
    columns = left + torch.arange(width, device=device)
    if flip:
        columns = torch.where(torch.rand(n, 1, device=device) < 0.5, columns.flip(1), columns)
    padded = torch.nn.functional.pad(images, (0, 0, padding, padding, padding, padding))
    return padded[torch.arange(n, device=device).view(n, 1, 1), rows[:, :, None], columns[:, None]]


def cutout(inputs: Tensor, side: int) -> Tensor:
    """Zero one square an image; its centre is uniform, so the border may clip it."""

    def covered(length: int) -> Tensor:
        start = torch.randint(length, (len(inputs), 1), device=inputs.device) - side // 2
        position = torch.arange(length, device=inputs.device)
        return (start <= position) & (position < start + side)

    rows, columns = covered(inputs.shape[2]), covered(inputs.shape[3])
    return inputs * ~(rows[:, None, :, None] & columns[:, None, None, :])


def _move(images: Tensor, *, x: float = 0, y: float = 0) -> Tensor:
    height, width = images.shape[2:]
    return tv.affine(images, 0, [int(x * width), int(y * height)], 1, [0, 0])


def _shear(images: Tensor, *, x: float = 0, y: float = 0) -> Tensor:
    degrees = torch.tensor([x, y]).atan().rad2deg().tolist()
    return tv.affine(images, 0, [0, 0], 1, degrees, center=[0, 0])


# Each takes uint8 NCHW and a signed strength in -1..1, with the ranges of Cubuk et al. (2019).
OPERATIONS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "ShearX": lambda x, s: _shear(x, x=0.3 * s),
    "ShearY": lambda x, s: _shear(x, y=0.3 * s),
    "TranslateX": lambda x, s: _move(x, x=150 / 331 * s),
    "TranslateY": lambda x, s: _move(x, y=150 / 331 * s),
    "Rotate": lambda x, s: tv.rotate(x, 30 * s),
    "Brightness": lambda x, s: tv.adjust_brightness(x, 1 + 0.9 * s),
    "Color": lambda x, s: tv.adjust_saturation(x, 1 + 0.9 * s),
    "Contrast": lambda x, s: tv.adjust_contrast(x, 1 + 0.9 * s),
    "Sharpness": lambda x, s: tv.adjust_sharpness(x, 1 + 0.9 * s),
    "Posterize": lambda x, s: tv.posterize(x, 8 - round(4 * abs(s))),
    "Solarize": lambda x, s: tv.solarize(x, 255 * (1 - abs(s))),
    "AutoContrast": lambda x, _: tv.autocontrast(x),
    "Equalize": lambda x, _: tv.equalize(x),
    "Invert": lambda x, _: tv.invert(x),
}
POLICIES = AutoAugment(AutoAugmentPolicy.CIFAR10).policies


def autoaugment(images: Tensor) -> Tensor:
    """torchvision's own transform would give the whole batch one sub-policy."""
    n = len(images)
    result = images.permute(0, 3, 1, 2).clone(memory_format=torch.contiguous_format)
    chosen = torch.randint(len(POLICIES), (n,)).tolist()
    for stage in range(2):
        alike = defaultdict(list)
        for row, (chance, coin) in enumerate(torch.rand(n, 2).tolist()):
            name, probability, level = POLICIES[chosen[row]][stage]
            if chance < probability:
                sign = 1 if coin < 0.5 else -1
                strength = sign * (level or 0) / 9  # a level is 0 to 9, or None
                alike[name, strength].append(row)
        for (name, strength), rows in alike.items():
            result[rows] = OPERATIONS[name](result[rows], strength)
    return result.permute(0, 2, 3, 1).contiguous()
