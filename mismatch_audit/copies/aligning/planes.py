"""Stored details as batches of grey planes, and the filters that the search applies to them.

Positions in a plane run from -1 to 1, x to the right and y down. A warp is a 3 × 3 affine map of such positions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch.nn import functional

Read = Callable[[np.ndarray], Sequence[np.ndarray]]  # ascending rows -> what measure.detail gave for each

SKETCH_SIDE = 24
_HEADER = 28  # bytes
_SKETCH_UNIT = 40  # a sketch is stored as int8, in fortieths of the local contrast


@dataclass(frozen=True)
class Layer:
    """A part of an image, squeezed into a square."""

    frame: np.ndarray  # the part's left, top, right and bottom, then the image's width and height
    pixels: np.ndarray


def layers_of(detail: np.ndarray) -> list[Layer]:
    """Unpack what measure.detail stored: the image inside its borders, then perhaps all of it.

    A blank image has no layers.
    """
    layers = []
    while len(detail) > _HEADER:
        header = np.frombuffer(detail[:_HEADER].tobytes(), "<f4")
        side = int(header[6])
        end = _HEADER + side * side
        layers.append(Layer(header[:6], detail[_HEADER:end].reshape(side, side)))
        detail = detail[end:]
    return layers


def planes_of(squares: Sequence[np.ndarray], side: int, device: torch.device) -> torch.Tensor:
    """Grey levels as floats of shape (n, side, side)."""
    sides = np.array([len(square) for square in squares])
    planes = torch.empty(len(squares), side, side, device=device)
    for stored in np.unique(sides):
        rows = np.flatnonzero(sides == stored)
        pixels = torch.as_tensor(np.stack([squares[row] for row in rows.tolist()]), device=device)
        planes[rows] = resized(pixels.float(), side)
    return planes


def resized(planes: torch.Tensor, side: int) -> torch.Tensor:
    if planes.shape[-1] == side:
        return planes
    matrix = _resizing(planes.shape[-1], side, planes.device)
    return matrix @ (planes @ matrix.T)


@cache
def _resizing(old: int, new: int, device: torch.device) -> torch.Tensor:
    identity = torch.eye(old)[None, None]
    return functional.interpolate(identity, (new, old), mode="bicubic", antialias=True)[0, 0].to(device)


@cache
def _gaussian(side: int, sigma: float, device: torch.device) -> torch.Tensor:
    distances = (torch.arange(side)[:, None] - torch.arange(side)) / sigma
    weights = torch.exp(-distances.square() / 2) * (distances.abs() < 4)  # denormal tails would be slow
    return (weights / weights.sum(dim=1, keepdim=True)).to(device)


def blurred(planes: torch.Tensor, sigma: float) -> torch.Tensor:
    matrix = _gaussian(planes.shape[-1], sigma, planes.device)
    return matrix @ (planes @ matrix.T)


def band(planes: torch.Tensor, fine: float, coarse: float) -> torch.Tensor:
    """What lies between two blurs (in pixels), divided by its local contrast so that tone does not matter."""
    passed = blurred(planes, fine) - blurred(planes, coarse)
    energy = passed.square()
    floor = 0.05 * energy.mean(dim=(1, 2), keepdim=True) + 0.01
    return passed * (blurred(energy, coarse) + floor).rsqrt()


def sketches_of(squares: Sequence[np.ndarray], device: torch.device) -> np.ndarray:
    """The coarse structure of each image in 576 bytes: all that stays in memory during a search."""
    sketches = band(planes_of(squares, SKETCH_SIDE, device), 0.7, 2.0)
    return (sketches * _SKETCH_UNIT).round().clamp(-127, 127).to(torch.int8).cpu().numpy()


def sketch_planes(sketches: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.tensor(sketches, device=device).float() / _SKETCH_UNIT


@cache
def positions(side: int, device: torch.device) -> torch.Tensor:
    """The (x, y, 1) of each pixel's centre, of shape (3, side * side)."""
    steps = (torch.arange(side, device=device) + 0.5) * 2 / side - 1
    y, x = torch.meshgrid(steps, steps, indexing="ij")
    return torch.stack([x.flatten(), y.flatten(), torch.ones_like(x).flatten()])


def warped(planes: torch.Tensor, warps: torch.Tensor, side: int, mode: str = "bilinear") -> torch.Tensor:
    """Each plane, sampled where its warp sends the pixels of a square of this side."""
    grid = (warps[:, :2] @ positions(side, planes.device)).unflatten(2, (side, side)).permute(0, 2, 3, 1)
    return functional.grid_sample(planes[:, None], grid, mode, "border", align_corners=False)[:, 0]


def overlap(warps: torch.Tensor, side: int, margin: float) -> torch.Tensor:
    """1 at the pixels that a warp sends at least `margin` pixels inside the other plane, and 0 elsewhere."""
    reach = (warps[:, :2] @ positions(side, warps.device)).abs_()
    inside = torch.maximum(reach[:, 0], reach[:, 1]) <= 1 - 2 * margin / side
    return inside.float().unflatten(1, (side, side))
