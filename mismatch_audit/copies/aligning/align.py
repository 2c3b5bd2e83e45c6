"""Align two images with an affine warp: first their sketches, then their details."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch

from mismatch_audit.copies.aligning.likeness import compare, correlation
from mismatch_audit.copies.aligning.planes import (
    band,
    overlap,
    planes_of,
    positions,
    resized,
    sketch_planes,
    warped,
)

_PIXELS_A_BATCH = {"cpu": 2**17, "cuda": 2**24}
_LEAST_OVERLAP = 0.45  # of each image
_MOST_STRETCH = 1.6
_HOPELESS = 0.65  # a pair less similar than this at 32 px is not compared at a larger size
_NEAR_MISS = 0.04  # a pair that lacks less similarity than this is tried the other way round


def _batches(count: int, side: int, device: torch.device) -> list[slice]:
    size = _PIXELS_A_BATCH.get(device.type, 2**20) // side**2
    return [slice(start, start + size) for start in range(0, count, size)]


@cache
def _moments(side: int, device: torch.device) -> torch.Tensor:
    """The nine products of x, y and 1 at each pixel."""
    points = positions(side, device)
    return (points[:, None] * points).flatten(0, 1).T.contiguous()


def refine(a: torch.Tensor, b: torch.Tensor, warps: torch.Tensor, steps: int) -> torch.Tensor:
    """Move each warp so that `a`, warped, looks more like `b`.

    These are inverse compositional Lucas-Kanade steps: Gauss-Newton, with b's gradients standing in for those of
    the warped a, so that one Hessian serves all the steps.
    """
    side, device = b.shape[-1], b.device
    down, across = torch.gradient(b, spacing=2 / side, dim=(1, 2))
    slopes = torch.stack([across, down], dim=1).flatten(2)
    masked = slopes * overlap(warps, side, 1).flatten(1)[:, None]
    hessian = (masked[:, :, None] * slopes[:, None]) @ _moments(side, device)
    hessian = hessian.view(-1, 2, 2, 3, 3).transpose(2, 3).reshape(-1, 6, 6)
    damping = 1e-3 * hessian.diagonal(dim1=1, dim2=2).mean(dim=1) + 1e-3
    inverse = torch.linalg.inv(hessian + damping[:, None, None] * torch.eye(6, device=device))
    for _ in range(steps):
        error = (warped(a, warps, side) - b).flatten(1)
        gradient = (masked * error[:, None]) @ positions(side, device).T
        step = (inverse * gradient.view(-1, 1, 6)).sum(dim=2).view(-1, 2, 3).clamp(-0.1, 0.1)
        warps = warps - warps[:, :, :2] @ step
    return warps


def _plausible(warps: torch.Tensor, inside: torch.Tensor) -> torch.Tensor:
    """Does the warp keep enough of both images, without squashing one?"""
    area = (warps[:, 0, 0] * warps[:, 1, 1] - warps[:, 0, 1] * warps[:, 1, 0]).abs()
    stretch = warps[:, :2, :2].square().sum(dim=(1, 2)) / area  # r + 1 / r, for axes in the ratio r
    shared = inside.mean(dim=(1, 2)) * area.clamp(max=1)
    return (shared >= _LEAST_OVERLAP) & (stretch <= _MOST_STRETCH + 1 / _MOST_STRETCH)


def align_sketches(
    a: np.ndarray, b: np.ndarray, warps: np.ndarray, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """The quick look: better warps, and the correlation of the sketches under them."""
    side = 16
    refined, scores = np.empty_like(warps), np.empty(len(warps), np.float32)
    for batch in _batches(len(warps), side, device):
        x, y = sketch_planes(a[batch], device), resized(sketch_planes(b[batch], device), side)
        warp = refine(x, y, torch.tensor(warps[batch], device=device), steps=3)
        inside = overlap(warp, side, 0.5)
        score = correlation(warped(x, warp, side), y, inside) * _plausible(warp, inside)
        refined[batch], scores[batch] = warp.cpu().numpy(), score.cpu().numpy()
    return refined, scores


def align_details(
    a: Sequence[np.ndarray], b: Sequence[np.ndarray], warps: np.ndarray, device: torch.device
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The close look: final warps, the similarity under them, and whether each pair are copies.

    Resampling blurs the image that is warped, so a near miss is tried again with the roles swapped.
    """
    warps, similarity, excess = _align_one_way(a, b, warps, device)
    near = np.flatnonzero((excess < 0) & (excess > -_NEAR_MISS))
    near_a, near_b = [a[row] for row in near.tolist()], [b[row] for row in near.tolist()]
    back_warps, back_similarity, back_excess = _align_one_way(
        near_b, near_a, np.linalg.inv(warps[near]), device
    )
    passed = back_excess >= 0
    rows = near[passed]
    warps[rows] = np.linalg.inv(back_warps[passed])
    similarity[rows], excess[rows] = back_similarity[passed], back_excess[passed]
    return warps, similarity, excess >= 0


def _align_one_way(
    a: Sequence[np.ndarray], b: Sequence[np.ndarray], warps: np.ndarray, device: torch.device
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Warps, similarity, and its excess over what a copy needs, at the side of the smaller square of each pair."""
    sides = np.array([min(len(x), len(y)) for x, y in zip(a, b, strict=True)], int)
    warps, similarity, excess = warps.copy(), np.zeros(len(warps), "f4"), np.zeros(len(warps), "f4")
    for side in sorted({32, *sides.tolist()}):
        if side == 32:  # every pair starts here
            pairs = np.arange(len(warps))
            aligning_side, steps = 32, 5
        else:
            pairs = np.flatnonzero((sides == side) & (similarity > _HOPELESS))
            aligning_side, steps = 64, 2
        for batch in _batches(len(pairs), side, device):
            rows = pairs[batch]
            x, y = (planes_of([squares[row] for row in rows], side, device) for squares in (a, b))
            bands = [band(resized(planes, aligning_side), 0.7, 2.0) for planes in (x, y)]
            warp = refine(bands[0], bands[1], torch.tensor(warps[rows], device=device), steps)
            score, needed = compare(x, y, warp)
            score = score * _plausible(warp, overlap(warp, 32, 0))
            warps[rows], similarity[rows] = warp.cpu().numpy(), score.cpu().numpy()
            excess[rows] = (score - needed).cpu().numpy()
    return warps, similarity, excess
