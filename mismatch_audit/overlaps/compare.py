"""Where two images show the same thing, once one is laid on the other. It depends on the pair alone."""

from dataclasses import dataclass

import cv2
import numpy as np

from mismatch_audit.overlaps.keypoints import CELL
from mismatch_audit.overlaps.pairs import GRID

LEAST_SHARE = 0.12  # of the area of one of the two images
_LEAST_HOLLOW_SHARE = 0.5
_BLUR = 1.0  # pixels
_NOISE = 0.08  # the squared slope that JPEG's noise leaves, in grey levels a pixel
_TEXTURED, _CLEARLY_TEXTURED = 0.5, 2.5  # the squared slopes of a window, in both images together
_MOST_GAIN = 2.5  # between the contrasts of the two
_AGREES, _DIFFERS = 0.2, 0.5  # a window's error: 0 if equal or plain, 1 if unrelated
_MOST_DIFFERING = 0.12  # of the windows that either agree or differ, in a whole overlap
_LEAST_PROOF, _LEAST_PROOF_OF_A_PART = 20, 50  # cells


@dataclass(frozen=True)
class Shared:
    """As in a PAIR record, with masks of (2, GRID, GRID)."""

    parts: np.ndarray
    proof: np.ndarray
    shares: tuple[float, float]  # of each image's area
    whole: bool
    enough: bool


def compare(a: np.ndarray, b: np.ndarray, warp: np.ndarray) -> Shared | None:
    """For two planes, and the map from a's pixels to b's. None if they share next to nothing."""
    scale = abs(np.linalg.det(warp[:, :2])) ** 0.5
    if scale < 0.9:  # compare where the shared part has fewer pixels
        found = compare(b, a, cv2.invertAffineTransform(warp))
        return found and Shared(
            found.parts[::-1], found.proof[::-1], found.shares[::-1], found.whole, found.enough
        )

    size, flags = a.shape[::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    covered = cv2.warpAffine(np.ones_like(b), warp, size, flags=flags)
    if covered.mean() * max(1, scale**2 * a.size / b.size) < LEAST_SHARE:
        return None
    laid = cv2.warpAffine(_blurred(b, scale), warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.erode(covered, np.ones((5, 5), np.uint8), borderValue=0)
    # JPEG's blocks fall elsewhere on a tile than on its neighbour, and make faint edges that differ.
    least_differing = _TEXTURED if covered.mean() > 0.9 else _CLEARLY_TEXTURED
    agree, differ, proof = _windows(_blurred(a, 1), laid, inside, least_differing)

    whole = differ.sum() <= _MOST_DIFFERING * (agree.sum() + differ.sum())
    region = np.ones_like(agree) if whole else _region(agree, differ)
    proof &= region
    if proof.sum() < _LEAST_PROOF:
        return None
    parts = _in_both(region, covered, b, warp)
    shares = float(parts[0].mean()), float(parts[1].mean())
    least_share = LEAST_SHARE if whole or not _is_hollow(proof, agree, differ) else _LEAST_HOLLOW_SHARE
    enough = max(shares) >= least_share and (whole or proof.sum() >= _LEAST_PROOF_OF_A_PART)
    return Shared(parts > 0.5, _in_both(proof, covered, b, warp) > 0.3, shares, bool(whole), bool(enough))


def _blurred(plane: np.ndarray, scale: float) -> np.ndarray:
    return cv2.GaussianBlur(plane.astype(np.float32), (0, 0), _BLUR * scale)


def _windows(
    a: np.ndarray, b: np.ndarray, inside: np.ndarray, least_differing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By cell: whether the edges around it agree, whether they differ, and whether they agree in both directions.

    The error is measured against the edges' strength in each direction. So the lines of two pages of text, or the
    outline of a skull, do not outweigh the weaker edges across them.
    """
    (ax, ay), (bx, by) = (
        [cv2.Sobel(plane, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) * inside for dx in (1, 0)] for plane in (a, b)
    )
    cells = [side // CELL for side in a.shape[::-1]]

    def by_cell(*products: np.ndarray) -> list[np.ndarray]:
        return [_shrunk(each, cells) for each in products]

    # The mean products xx, yy and xy of the slopes: in each cell, then in each window.
    slopes_a, slopes_b = by_cell(ax * ax, ay * ay, ax * ay), by_cell(bx * bx, by * by, bx * by)
    slopes_both = by_cell(ax * bx, ay * by, (ax * by + ay * bx) / 2)
    of_a, of_b, of_both = (
        np.stack([cv2.blur(each, (3, 3)) for each in slopes]) for slopes in (slopes_a, slopes_b, slopes_both)
    )
    gain = np.sqrt((of_a[0] + of_a[1] + _NOISE) / (of_b[0] + of_b[1] + _NOISE)).clip(
        1 / _MOST_GAIN, _MOST_GAIN
    )
    total = of_a / gain + of_b * gain
    (xx, yy, xy), (error_xx, error_yy, error_xy) = total, total - 2 * of_both
    strength = xx + yy
    floor = 2 * _NOISE + 0.02 * strength
    weaker = strength / 2 - np.hypot((xx - yy) / 2, xy)
    xx, yy = xx + floor, yy + floor
    error = (yy * error_xx + xx * error_yy - 2 * xy * error_xy) / (xx * yy - xy * xy)  # over both directions
    seen = (strength + 1e-9) / (strength + floor) + weaker.clip(0) / (weaker.clip(0) + floor)
    error /= seen
    textured = (strength > _TEXTURED) & (_shrunk(inside.astype(np.float32), cells) > 0.3)
    agree = textured & (error < _AGREES)
    # The corner of a plain shape has edges in both directions too, but only in some of its window's cells.
    busy = np.minimum(slopes_a[0] + slopes_a[1], slopes_b[0] + slopes_b[1]) > _NOISE
    filled = cv2.blur(busy.astype(np.float32), (3, 3)) > 0.8
    return (
        agree,
        textured & (strength > least_differing) & (error > _DIFFERS),
        agree & (weaker > floor) & filled,
    )


def _shrunk(values: np.ndarray, size: list[int]) -> np.ndarray:
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def _region(agree: np.ndarray, differ: np.ndarray) -> np.ndarray:
    """The cells around which more agrees than differs. A plain cell goes by those further off."""
    lead = agree.astype(np.float32) - differ
    return cv2.GaussianBlur(lead, (0, 0), 1.2) + 0.02 * cv2.GaussianBlur(lead, (0, 0), 4) > 0


def _is_hollow(proof: np.ndarray, agree: np.ndarray, differ: np.ndarray) -> bool:
    """Whether what agrees lies around what differs, as the cloth does on which two things were photographed."""
    corners = cv2.convexHull(cv2.findNonZero(proof.astype(np.uint8)))
    hull = cv2.fillConvexPoly(np.zeros(proof.shape, np.uint8), corners, 1) > 0
    return bool(differ[hull].sum() > _MOST_DIFFERING * (agree | differ)[hull].sum())


def _in_both(cells: np.ndarray, covered: np.ndarray, b: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """A mask of a's cells, as the share of each cell of the grid that it covers in a and in b."""
    in_a = (
        cv2.resize(cells.astype(np.float32), covered.shape[::-1], interpolation=cv2.INTER_NEAREST) * covered
    )
    in_b = cv2.warpAffine(in_a, warp, b.shape[::-1])
    return np.stack([_shrunk(in_a, [GRID, GRID]), _shrunk(in_b, [GRID, GRID])])
