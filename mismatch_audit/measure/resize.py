"""The rules by which an extractor brings an image to its size.

A large image is shrunk at once, on the thread that decoded it. A small one is enlarged on the device, as two small
matrix products, which is fast on any device.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from mismatch_audit.data.images.decode import resize
from mismatch_audit.measure.thumbnails import shrink

Kernel = Callable[[int, int], torch.Tensor]  # (size, new size) to a (new size, size) matrix


@dataclass(frozen=True)
class Resizing:
    of_one: Callable[[np.ndarray, int], np.ndarray]  # an HWC image and the side, to an HWC image
    kernel: Kernel | None = None  # without one, `of_one` takes small images too
    clipped: bool = False  # to 0..255, which a bicubic kernel overshoots

    def on_thread(self, image: np.ndarray, side: int) -> np.ndarray:
        is_left_to_device = self.kernel is not None and max(image.shape[:2]) <= side
        return image if is_left_to_device else self.of_one(image, side)

    def on_device(self, images: torch.Tensor, side: int) -> torch.Tensor:
        """What `on_thread` gave, as NHWC of any type, to float32 NCHW with its channels last in memory."""
        count, height, width, channels = images.shape
        planes = images.permute(0, 3, 1, 2).float()
        if (height, width) != (side, side):
            rows, columns = (_matrix(self.kernel, size, side, images.device) for size in (height, width))
            widened = (planes @ columns.T).permute(0, 2, 3, 1).flatten(2)
            planes = (
                (rows.expand(count, -1, -1) @ widened).view(count, side, side, channels).permute(0, 3, 1, 2)
            )
        return planes.clamp(0, 255) if self.clipped else planes


@lru_cache(maxsize=64)
def _matrix(kernel: Kernel, size: int, new: int, device: torch.device) -> torch.Tensor:
    return kernel(size, new).to(device)


def _tensorflow_bilinear(size: int, new: int) -> torch.Tensor:
    """TensorFlow 1's, which FID's network expects: no half-pixel shift and no antialiasing."""
    position = torch.arange(new, dtype=torch.float32) * (size / new)
    below = position.long()
    above = (below + 1).clamp(max=size - 1)
    matrix = torch.zeros(new, size)
    matrix[torch.arange(new), below] = 1 - (position - below)
    matrix[torch.arange(new), above] += position - below
    return matrix


def _bicubic(size: int, new: int) -> torch.Tensor:
    """Pillow's, antialiased."""
    identity = torch.eye(size)[None, None]
    return functional.interpolate(identity, (size, new), mode="bicubic", antialias=True)[0, 0].T.contiguous()


def _shrink_like_tensorflow(image: np.ndarray, side: int) -> np.ndarray:
    """It touches only the rows and columns that the result depends on."""
    matrices = [_tensorflow_bilinear(size, side) for size in image.shape[:2]]
    rows, columns = (matrix.any(dim=0) for matrix in matrices)
    planes = torch.tensor(image)[rows][:, columns].permute(2, 0, 1).float()
    return (matrices[0][:, rows] @ planes @ matrices[1][:, columns].T).permute(1, 2, 0).numpy()


def _resize_as_floats(image: np.ndarray, side: int) -> np.ndarray:
    planes = (Image.fromarray(image[..., channel].astype(np.float32)) for channel in range(3))
    return np.dstack([np.asarray(plane.resize((side, side), Image.Resampling.BICUBIC)) for plane in planes])


BICUBIC = Resizing(lambda image, side: shrink(image, side, side), _bicubic)
TENSORFLOW = Resizing(_shrink_like_tensorflow, _tensorflow_bilinear)
CLEAN_FID = Resizing(_resize_as_floats, _bicubic, clipped=True)  # never rounded
PILLOW_UINT8 = Resizing(lambda image, side: resize(image, side, side))  # rounded after each axis
