"""The small array by which the search for copies knows an image."""

import numpy as np
from PIL import Image

SIDES = (32, 64, 96)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
LARGEST = 384  # larger images are shrunk before their borders are looked for
_BLANK_RANGE = 2.5  # grey levels
_FLAT, _NEARLY_FLAT = 0.015, 0.04  # of the range of grey levels; the second allows for JPEG's ringing
_LEAST_CONTENT = 8  # pixels


def detail(image: np.ndarray) -> np.ndarray:
    """Up to two layers of the luma of a uint8 RGB HWC image, as one flat uint8 array of at most 10,296 bytes.

    The first layer is what lies inside the image's flat borders, squeezed into a square of one of SIDES. Where those
    borders are wide, the second is the whole image at 32 px: a copy that was turned or captioned no longer has them.

    A layer is seven little-endian float32 (the left, top, right and bottom of its part of the image, the image's
    width and height, and the square's side), then the square's pixels. A blank image is a single zero.
    """
    if max(image.shape[:2]) > LARGEST:
        shrunk = Image.fromarray(image)
        shrunk.thumbnail((LARGEST, LARGEST), Image.Resampling.LANCZOS)
        image = np.asarray(shrunk)
    luma = image @ LUMA
    if np.ptp(luma) <= _BLANK_RANGE:
        return np.zeros(1, np.uint8)
    height, width = luma.shape
    left, top, right, bottom = box = _content(luma)
    area = (right - left) * (bottom - top)
    inner = _layer(luma, box, min(SIDES, key=lambda side: abs(side - area**0.5)))
    if area > 0.9 * luma.size:
        return inner
    return np.concatenate([inner, _layer(luma, (0, 0, width, height), SIDES[0])])


def _layer(luma: np.ndarray, box: tuple[int, int, int, int], side: int) -> np.ndarray:
    header = np.array([*box, luma.shape[1], luma.shape[0], side], "<f4")
    square = Image.fromarray(luma).crop(box).resize((side, side), Image.Resampling.LANCZOS)
    return np.concatenate(
        [header.view(np.uint8), np.asarray(square).round().clip(0, 255).astype(np.uint8).ravel()]
    )


def _content(luma: np.ndarray) -> tuple[int, int, int, int]:
    """The box inside the flat borders. Borders may nest: a product on white, letterboxed in black."""
    box = (0, 0, luma.shape[1], luma.shape[0])
    for _ in range(3):
        left, top, right, bottom = box
        part = luma[top:bottom, left:right]
        spread = float(np.ptp(part))
        if spread <= _BLANK_RANGE:
            break
        left, right = left + _border(part.T, spread), right - _border(part.T[::-1], spread)
        top, bottom = top + _border(part, spread), bottom - _border(part[::-1], spread)
        if (left, top, right, bottom) == box or min(right - left, bottom - top) < _LEAST_CONTENT:
            break
        if np.ptp(luma[top:bottom, left:right]) < spread / 10:
            break  # a plain rectangle: its outline is all there is to see
        box = (left, top, right, bottom)
    return box


def _border(lines: np.ndarray, spread: float) -> int:
    """How many of the first lines have one grey level throughout."""
    level = lines[0].sum() / lines.shape[1]
    outer = lines[0] - level
    if outer @ outer > len(outer) * (_FLAT * spread) ** 2:  # a fifth of the time of `std`
        return 0
    deviation = np.sqrt(np.square(lines - level).mean(axis=1))
    return int(np.argmax(deviation > _NEARLY_FLAT * spread))
