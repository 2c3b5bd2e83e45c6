"""The small versions of an image that are stored, so that no later step has to decode it."""

import io
import warnings
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image

from mismatch_audit.data.images.decode import resize
from mismatch_audit.measure.detail import LARGEST, detail

PRINT_SIDE = 32
OVERVIEW_SIDE = 64
PICTURE_SIDE = 224
_PICTURE_BYTES = 11_000  # so that a page of hundreds stays small
SMALLEST_PRINT = 7  # SSIM's window
_LARGE_PIXELS = 2**21

warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)  # it is only read


def shrink(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """`resize`, ten times faster on a large image, where about one value in 500 is rounded the other way."""
    if image.shape[0] * image.shape[1] <= _LARGE_PIXELS:
        return resize(image, height, width)
    planes = torch.from_numpy(image).permute(2, 0, 1)[None]
    small = torch.nn.functional.interpolate(planes, (height, width), mode="bicubic", antialias=True)
    return small[0].permute(1, 2, 0).contiguous().numpy()


def print_of(image: np.ndarray) -> np.ndarray:
    """What SSIM compares: a small image as it is, and any other at PRINT_SIDE pixels."""
    fits = min(image.shape[:2]) >= SMALLEST_PRINT and max(image.shape[:2]) <= PRINT_SIDE
    return image if fits else shrink(image, PRINT_SIDE, PRINT_SIDE)


def overview_of(image: np.ndarray) -> np.ndarray:
    """What tone and colour are read from, and galleries show: each side shrunk to at most OVERVIEW_SIDE."""
    return shrink(image, min(image.shape[0], OVERVIEW_SIDE), min(image.shape[1], OVERVIEW_SIDE))


def _picture(image: np.ndarray) -> np.ndarray:
    """The bytes of a JPEG that a reader can judge. Nothing for a small image, whose overview is the image itself."""
    buffer = io.BytesIO()
    if max(image.shape[:2]) > OVERVIEW_SIDE:
        factor = min(1, PICTURE_SIDE / max(image.shape[:2]))
        picture = Image.fromarray(shrink(image, *(max(1, round(factor * side)) for side in image.shape[:2])))
        for quality in (80, 50, 25):
            picture.save(buffer := io.BytesIO(), "JPEG", quality=quality)
            if buffer.tell() <= _PICTURE_BYTES:
                break
    return np.frombuffer(buffer.getvalue(), np.uint8)


THUMBNAILS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "print": print_of,
    "overview": overview_of,
    "detail": detail,  # release 0.2.0 stored an empty one for a small image
    "picture": _picture,
}


def reduced(image: np.ndarray) -> np.ndarray:
    """What thumbnails are made from. A large photo is shrunk once for all of them."""
    height, width = image.shape[:2]
    factor = LARGEST / max(height, width)
    if height * width <= _LARGE_PIXELS or factor * min(height, width) < 2 * OVERVIEW_SIDE:
        return image
    return shrink(image, round(factor * height), round(factor * width))
