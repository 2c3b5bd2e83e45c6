"""Resizing as two small matrix products, which is fast on any device."""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch.nn import functional

Kernel = Callable[[int, int], torch.Tensor]  # (size, new size) to a (new size, size) matrix


def tensorflow_bilinear(size: int, new: int) -> torch.Tensor:
    """TensorFlow 1's, which FID's network expects: no half-pixel shift and no antialiasing."""
    position = torch.arange(new, dtype=torch.float32) * (size / new)
    below = position.long()
    above = (below + 1).clamp(max=size - 1)
    matrix = torch.zeros(new, size)
    matrix[torch.arange(new), below] = 1 - (position - below)
    matrix[torch.arange(new), above] += position - below
    return matrix


def bicubic(size: int, new: int) -> torch.Tensor:
    """Pillow's, antialiased."""
    identity = torch.eye(size)[None, None]
    return functional.interpolate(identity, (size, new), mode="bicubic", antialias=True)[0, 0].T.contiguous()


@lru_cache(maxsize=64)
def _matrix(kernel: Kernel, size: int, new: int, device: torch.device) -> torch.Tensor:
    return kernel(size, new).to(device)


def resize_batch(images: torch.Tensor, side: int, kernel: Kernel) -> torch.Tensor:
    """NHWC of any type to float32 NCHW."""
    _, height, width, _ = images.shape
    planes = images.permute(0, 3, 1, 2).float()
    if (height, width) == (side, side):
        return planes
    rows, columns = (_matrix(kernel, size, side, images.device) for size in (height, width))
    return rows @ (planes @ columns.T)


def shrink_like_tensorflow(image: torch.Tensor, side: int) -> torch.Tensor:
    """One large HWC image, touching only the rows and columns that the result depends on."""
    matrices = [tensorflow_bilinear(size, side) for size in image.shape[:2]]
    rows, columns = (matrix.any(dim=0) for matrix in matrices)
    planes = image[rows][:, columns].permute(2, 0, 1).float()
    return (matrices[0][:, rows] @ planes @ matrices[1][:, columns].T).permute(1, 2, 0)
