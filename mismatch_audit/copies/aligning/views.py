"""Descriptors of an image under the crops, shifts and turns that a copy may have undergone.

A descriptor holds the low cosine frequencies of the middle of a sketch. Mirroring an image only changes their
signs, and transposing it only reorders them, so the eight flips and quarter turns need no views of their own.
"""

from functools import cache
from itertools import product

import numpy as np
import torch
from torch.nn import functional

from mismatch_audit.copies.aligning.integers import products, quantised
from mismatch_audit.copies.aligning.planes import SKETCH_SIDE, positions

_WINDOW = 0.9  # the share of a side that a descriptor covers
_DESCRIBED_AT_ONCE = 2**12  # views
_FREQUENCIES = [(u, v) for u, v in product(range(11), repeat=2) if 2 < u * u + v * v <= 104]


def _view(width: float, height: float, x: float = 0, y: float = 0, degrees: float = 0) -> list[list[float]]:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return [[width * cos, -height * sin, x], [width * sin, height * cos, y], [0, 0, 1]]


def _views() -> np.ndarray:
    """Warps from a copy to its source. The first changes nothing.

    Every image is looked up in every other, so few views need to zoom out: the other image's views zoom in.
    """
    near, wide, far = (0, -0.1, 0.1), (-0.15, -0.05, 0.05, 0.15), (0, -0.1, 0.1, -0.2, 0.2)
    views = [_view(1, 1, x, y) for x, y in product(far, far)]
    views += [_view(0.91, 0.91, x, y) for x, y in product(near, near)]
    views += [_view(0.82, 0.82, x, y) for x, y in product(wide, wide)]
    views += [_view(0.82, 0.82)]
    for offset in (0, -0.14, 0.14):
        views += [_view(0.84, 1, x=offset), _view(1, 0.84, y=offset)]
    for x, y in product((-0.135, -0.045, 0.045, 0.135), (-0.05, 0.05)):
        views += [_view(0.83, 0.91, x, y), _view(0.91, 0.83, y, x)]
    for degrees in (-13, -6.5, 6.5, 13):
        views += [_view(zoom, zoom, degrees=degrees) for zoom in (0.86, 1, 1.16)]
    for degrees, x, y in product((-10, 10), (-0.1, 0.1), (-0.1, 0.1)):
        views.append(_view(0.88, 0.88, x, y, degrees))
    return np.array(views, np.float32)


VIEWS = _views()

# The eight flips and quarter turns. The last four transpose.
_SIGNS = [(1, 1), (-1, 1), (1, -1), (-1, -1)]
FLIPS = np.array(
    [[[x, 0, 0], [0, y, 0], [0, 0, 1]] for x, y in _SIGNS]
    + [[[0, x, 0], [y, 0, 0], [0, 0, 1]] for x, y in _SIGNS],
    np.float32,
)
FLIP_SIGNS = torch.tensor([[x**u * y**v for u, v in _FREQUENCIES] for x, y in _SIGNS * 2], dtype=torch.int8)
TRANSPOSED = [_FREQUENCIES.index((v, u)) for u, v in _FREQUENCIES]


def flipped(descriptors: torch.Tensor, flips: torch.Tensor) -> torch.Tensor:
    """The descriptors that the images would have, each warped by its entry of FLIPS."""
    signed = descriptors * FLIP_SIGNS.to(descriptors.device)[flips]
    return torch.where(flips[:, None] >= 4, signed[:, TRANSPOSED], signed)


def unflipped(descriptors: torch.Tensor) -> torch.Tensor:
    """For each descriptor, the eight that FLIPS turn into it, of shape (n, 8, frequencies)."""
    both = torch.stack([descriptors, descriptors[:, TRANSPOSED]], dim=1)
    return both.repeat_interleave(4, dim=1) * FLIP_SIGNS.to(descriptors.device)


@cache
def _projections(device: torch.device) -> torch.Tensor:
    """The linear map from a sketch's pixels to each view's descriptor, of shape (views, frequencies, pixels)."""
    pixels = positions(SKETCH_SIDE, torch.device("cpu"))
    seen = (torch.linalg.inv(torch.tensor(VIEWS)) @ pixels)[:, :2].permute(1, 2, 0)[..., None] / _WINDOW
    across, down = torch.tensor(_FREQUENCIES).T
    frequencies = torch.arange(int(across.max()) + 1)
    taper = torch.cos(seen.clamp(-1, 1) * torch.pi / 2).clamp(min=0).sqrt()
    waves = taper * torch.cos(frequencies * (seen + 1) * torch.pi / 2)
    along_x, along_y = (waves * torch.where(frequencies == 0, 0.5**0.5, 1.0)).permute(0, 2, 3, 1).contiguous()
    return quantised(along_x[:, across].mul_(along_y[:, down])).contiguous().to(device)


def describe(sketches: np.ndarray, device: torch.device, views: int = len(VIEWS)) -> torch.Tensor:
    """Quantised unit vectors for the first `views` views of each sketch, of shape (n, views, frequencies)."""
    projections = _projections(device)[:views]
    described = torch.empty(len(sketches), *projections.shape[:2], dtype=torch.int8, device=device)
    pixels, rows = torch.tensor(sketches, device=device).flatten(1), _DESCRIBED_AT_ONCE // views
    for tile, into in zip(pixels.split(rows), described.split(rows), strict=True):
        descriptors = products(tile, projections.flatten(0, 1)).unflatten(1, projections.shape[:2])
        into.copy_(quantised(functional.normalize(descriptors.float(), dim=2)))
    return described
