"""Random patch features (Coates et al. 2011), as the testbed's implementation computes them."""

import torch
import torch.nn.functional as F
from torch import Tensor

SIDE = 32
PATCH = 6
PATCHES = 100_000
FEATURES_PER_FILTER = 18  # two signs, pooled to 3x3


def unit_pixels(images: Tensor) -> Tensor:
    """uint8 NHWC to NCHW in 0..1, at the one size that the pooling is laid out for."""
    pixels = images.permute(0, 3, 1, 2) / 255
    if pixels.shape[2:] == (SIDE, SIDE):
        return pixels
    return F.interpolate(pixels, (SIDE, SIDE), mode="bilinear", antialias=True)


def draw_filters(pixels: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """`count` whitened patches of the images, as convolution weights."""
    image = torch.randint(len(pixels), (PATCHES,), generator=generator)
    top, left = torch.randint(SIDE - PATCH + 1, (2, PATCHES), generator=generator)
    windows = pixels.unfold(2, PATCH, 1).unfold(3, PATCH, 1)
    patches = windows[image, :, top, left].flatten(1).double()
    patches = F.normalize(patches - patches.mean(dim=1, keepdim=True), dim=1, eps=1e-6)
    moments = patches.T @ patches / PATCHES + 1e-3 * torch.eye(patches.shape[1])
    # The inverse, not its root: the filter also does the whitening of the patch that it meets.
    filters = torch.linalg.solve(moments, patches[:count], left=False)
    return filters.float().reshape(count, -1, PATCH, PATCH)


def patch_features(pixels: Tensor, filters: Tensor) -> Tensor:
    """(images, 18 x filters). A filter's features are adjacent, so filters can come in blocks."""
    response = F.conv2d(pixels, filters)
    pooled = [F.avg_pool2d((sign * response).sub_(1).relu_(), 15, 6) for sign in (1, -1)]
    return torch.stack(pooled, dim=2).flatten(1)
