"""What the search for overlaps knows of an image: a small grey plane, and its SIFT keypoints."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

MOST_KEYPOINTS = 240
DIMENSIONS = 48  # of a descriptor, as int8
CELL = 4  # pixels. Planes are compared in windows of 3 x 3 such cells
UNIT = 127  # a descriptor's length
_SIDE = 128  # a plane has the area of a square of this side
_MOST_ENLARGED = 2
_CONTRAST_RADIUS = 8  # pixels of the plane
_CONTRAST_FLOOR = 2  # grey levels, so that noise is not raised to full contrast


def _low_frequencies() -> tuple[np.ndarray, np.ndarray]:
    """The smoothest waves over SIFT's 4 x 4 x 8 histogram, and the sign that each takes when the image is mirrored.

    They hold most of a descriptor's variance. Unlike principal components, they are the same for every dataset.
    """
    across = np.cos(np.pi * np.outer(np.arange(4), np.arange(4) + 0.5) / 4)
    angles = np.pi * np.arange(8) / 4
    waves = []  # roughness, wave and sign
    for rows, columns, turns, is_sine in product(range(4), range(4), range(4), (False, True)):
        if (rows or columns or turns) and (turns or not is_sine):
            around = np.sin(turns * angles) if is_sine else np.cos(turns * angles)
            wave = np.einsum("i,j,k->ijk", across[rows], across[columns], around).ravel()
            roughness = rows + columns + 0.8 * turns
            waves.append((roughness, wave / np.linalg.norm(wave), (-1) ** (rows + is_sine)))
    _, basis, signs = zip(*sorted(waves, key=lambda wave: wave[0])[:DIMENSIONS], strict=True)
    return np.array(basis, np.float32).T, np.array(signs, np.int8)


_BASIS, MIRROR_SIGNS = _low_frequencies()


@dataclass(frozen=True)
class Keypoints:
    plane: np.ndarray  # uint8
    places: np.ndarray  # (n, 4) float16: x and y from the plane's centre, the size, and the angle in radians
    descriptors: np.ndarray  # (n, DIMENSIONS) int8

    def packed(self) -> np.ndarray:
        header = np.array([*self.plane.shape, len(self.places)], np.uint16)
        parts = header, self.places, self.descriptors, self.plane
        return np.concatenate([part.ravel().view(np.uint8) for part in parts])

    @staticmethod
    def unpacked(stored: np.ndarray) -> "Keypoints":
        height, width, count = stored[:6].view(np.uint16).tolist()
        middle = 6 + 8 * count
        end = middle + DIMENSIONS * count
        return Keypoints(
            stored[end:].reshape(height, width),
            stored[6:middle].view(np.float16).reshape(count, 4),
            stored[middle:end].view(np.int8).reshape(count, DIMENSIONS),
        )


def centre_of(plane: np.ndarray) -> np.ndarray:
    return (np.array(plane.shape[::-1]) - 1) / 2


def keypoints_of(grey: np.ndarray) -> Keypoints:
    factor = min(_MOST_ENLARGED, _SIDE / grey.size**0.5)
    size = [CELL * round(factor * side / CELL) for side in grey.shape[::-1]]
    plane = cv2.resize(grey, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)
    # Less blur than SIFT's usual 1.6 gives small keypoints, of which a narrow shared strip holds enough.
    sift = cv2.SIFT.create(MOST_KEYPOINTS, 3, 0.01, 20, 1.2, enable_precise_upscale=True)
    found, histograms = sift.detectAndCompute(_with_even_contrast(plane), None)
    if not found:
        return Keypoints(plane, np.empty((0, 4), np.float16), np.empty((0, DIMENSIONS), np.int8))
    places = np.array([(*each.pt, each.size, np.radians(each.angle)) for each in found])
    places[:, :2] -= centre_of(plane)
    waves = np.sqrt(histograms) @ _BASIS  # the root, as in RootSIFT
    descriptors = np.round(UNIT * waves / (np.linalg.norm(waves, axis=1, keepdims=True) + 1e-6))
    # SIFT keeps all that tie with its last, and a regular pattern has thousands.
    return Keypoints(
        plane, places[:MOST_KEYPOINTS].astype(np.float16), descriptors[:MOST_KEYPOINTS].astype(np.int8)
    )


def _with_even_contrast(plane: np.ndarray) -> np.ndarray:
    """So that keypoints spread over the image, and a banner's letters do not take them all."""
    detail = plane.astype(np.float32)
    detail -= _local_mean(detail)
    detail /= np.sqrt(_local_mean(detail * detail)) + _CONTRAST_FLOOR
    return (128 + 45 * detail).clip(0, 255).astype(np.uint8)


def _local_mean(values: np.ndarray) -> np.ndarray:
    side = 2 * _CONTRAST_RADIUS + 1
    return np.maximum(cv2.blur(cv2.blur(values, (side, side)), (side, side)), 0)
