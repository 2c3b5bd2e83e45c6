"""How one image of a pair becomes the other."""

import cmath
import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Transform:
    """Mirror left to right, turn anticlockwise and scale about the centre, then shift right and down.

    Lengths are shares of each image's own side (the root of its area). So resizing has a scale of 1, a crop to 80%
    has 1.25, and padding has less than 1. A change of aspect is aligned, but not recorded here.
    """

    mirror: bool = False
    turn: float = 0.0  # degrees, over -180 and up to 180
    scale: float = 1.0
    shift: tuple[float, float] = (0.0, 0.0)

    def inverse(self) -> "Transform":
        back = -complex(*self.shift) * cmath.rect(1 / self.scale, math.radians(self.turn))
        if self.mirror:
            return Transform(True, self.turn, 1 / self.scale, (-back.real, back.imag))
        return Transform(False, _wrapped(-self.turn), 1 / self.scale, (back.real, back.imag))


def _wrapped(degrees: float) -> float:
    return 180 - (180 - degrees) % 360


def _placement(frames: np.ndarray) -> np.ndarray:
    """The maps from positions in a layer to lengths from the centre of its image."""
    left, top, right, bottom, width, height = frames.T.astype(np.float64)
    unit = 2 * np.sqrt(width * height)
    maps = np.tile(np.eye(3), (len(frames), 1, 1))
    maps[:, 0, 0], maps[:, 0, 2] = (right - left) / unit, (left + right - width) / unit
    maps[:, 1, 1], maps[:, 1, 2] = (bottom - top) / unit, (top + bottom - height) / unit
    return maps


def transforms_of(warps: np.ndarray, frames_a: np.ndarray, frames_b: np.ndarray) -> list[Transform]:
    """From a to b, given the warps from positions in b's layer to positions in a's."""
    maps = _placement(frames_b) @ np.linalg.inv(warps) @ np.linalg.inv(_placement(frames_a))
    transforms = []
    for (xx, xy, x), (yx, yy, y) in maps[:, :2].tolist():
        area = xx * yy - xy * yx
        if area < 0:
            xx, yx = -xx, -yx
        turn = math.degrees(math.atan2(xy - yx, xx + yy))
        transforms.append(Transform(area < 0, _wrapped(turn), math.sqrt(abs(area)), (x, y)))
    return transforms
