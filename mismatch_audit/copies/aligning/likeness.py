"""How alike two aligned images are, and how alike they must be to count as copies.

Both depend on the pair alone. What the rest of the dataset adds is in standout.py.
"""

import torch
from torch.nn import functional

from mismatch_audit.copies.aligning.planes import blurred, overlap, positions, warped

LEAST_SIMILARITY = 0.83  # for images rich in detail; simpler ones need more
_DETAIL_SCALE = 430
_FORGIVEN = 0.12  # the share of the area that is left out where it differs most: room for a caption
_MOST_DIFFERING = 0.2  # the share of the area that may show something else
_LEAST_IN_CENTRE = 0.78
_MOST_IMBALANCE = 0.2  # between the correlations across and down
_GRID = 32  # what concerns regions is measured on a grid of this side


def correlation(x: torch.Tensor, y: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """The cosine between planes, over the pixels of a mask."""
    x, y = x * mask, y * mask
    xy, xx, yy = (product.sum(dim=(-2, -1)) for product in (x * y, x * x, y * y))
    return xy * (xx * yy + 1e-6).rsqrt()


def compare(a: torch.Tensor, b: torch.Tensor, warps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The similarity of each warped `a` to its `b`, and the least that a copy would have.

    Similarity is the correlation of the images' edges. But where they differ in the centre or in a large region
    (a shared background or frame), or agree in one direction only (any two pages of text), it is that of their
    weakest part, and too low for a copy.
    """
    side = b.shape[-1]
    cell = side // _GRID
    inside = overlap(warps, side, 1.5 * cell)[:, None]
    inside = functional.pad(inside[..., cell:-cell, cell:-cell], (cell,) * 4)
    x, y = _edges(warped(a, warps, side, "bicubic"), inside), _edges(b, inside)

    error = _on_grid((x - y).square().sum(dim=1))
    energy = _on_grid((x * x + y * y).sum(dim=1))
    regional = blurred(error, 1.5)
    cut = regional.flatten(1).topk(int(_FORGIVEN * _GRID**2), sorted=False).values.amin(dim=1)
    kept = (regional <= cut[:, None, None]).float()[:, None]
    kept = kept if cell == 1 else functional.interpolate(kept, side)
    across, down = correlation(x, y, kept).unbind(dim=1)
    similarity = ((across + down) / 2).clamp(max=1)
    in_centre, differing = _regions(error, energy)
    vetoed = (
        (in_centre < _LEAST_IN_CENTRE)
        | (differing > _MOST_DIFFERING)
        | ((across - down).abs() > _MOST_IMBALANCE)
    )
    weakest = torch.stack([across, down, in_centre]).amin(dim=0).clamp(max=_LEAST_IN_CENTRE)
    similarity = torch.where(vetoed, weakest, similarity)

    tolerance = (_independent_details(_on_grid(x + y)) / _DETAIL_SCALE).square()
    return similarity, (1 - tolerance).clamp(min=LEAST_SIMILARITY)


def _on_grid(planes: torch.Tensor) -> torch.Tensor:
    cell = planes.shape[-1] // _GRID
    return planes if cell == 1 else functional.avg_pool2d(planes, cell)


def _edges(planes: torch.Tensor, inside: torch.Tensor) -> torch.Tensor:
    """Slopes across and down, less their local mean and divided by their local size: (n, 2, side, side)."""
    cell = planes.shape[-1] / _GRID
    down, across = torch.gradient(blurred(planes, 0.8), dim=(1, 2))
    edges = torch.stack([across, down], dim=1) * inside
    edges = (edges - blurred(edges, 2.5 * cell) / (blurred(inside, 2.5 * cell) + 1e-3)) * inside
    energy = edges.square().sum(dim=1, keepdim=True)
    # Without a floor, the noise of a plain region would count as much as the subject.
    floor = 0.05 * energy.mean(dim=(2, 3), keepdim=True) + 0.02 / cell**2
    return edges * (blurred(energy, 1.6 * cell) + floor).rsqrt()


def _independent_details(edges: torch.Tensor) -> torch.Tensor:
    """About how many independent values the edges hold: the frequencies they use, times the share of the area.

    A digit or a silhouette has under 100, and many others look like it by chance. A photo has about 200.
    """
    waves = torch.fft.fft2(edges)
    spectrum = (waves.real.square() + waves.imag.square()).sum(dim=1)
    frequencies = _participation(blurred(torch.fft.fftshift(spectrum, dim=(1, 2)), 1.0))
    return frequencies * _participation(blurred(edges.square().sum(dim=1), 1.0)) / _GRID**2


def _participation(weights: torch.Tensor) -> torch.Tensor:
    """The number of cells that carry the weight: k, if k cells are equal and the rest are zero."""
    return weights.sum(dim=(1, 2)).square() / (weights.square().sum(dim=(1, 2)) + 1e-9)


def _regions(error: torch.Tensor, energy: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """How well the images agree in the centre, and the share of the area where they show different things.

    Where two images are unrelated the error equals the energy; where they are the same, or plain, it is zero.
    """
    energy = energy + 0.2
    radius = positions(_GRID, error.device)[:2].norm(dim=0).view(_GRID, _GRID)
    centre = torch.exp(-((radius / 0.22).square() / 2))
    agreement = 1 - (error * centre).sum(dim=(1, 2)) / (energy * centre).sum(dim=(1, 2))
    differing = (blurred(error, 1.5) > 0.5 * blurred(energy, 1.5)).float().mean(dim=(1, 2))
    return agreement, differing
