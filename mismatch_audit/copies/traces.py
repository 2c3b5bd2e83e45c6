"""What augmenting leaves in an image: the wedges of fill beside a turned or sheared photo, and a mosaic's seams."""

import io
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

from mismatch_audit.measure.measurements import Measurements

_ROWS_A_READ = 8192
_FILL_TOLERANCE = 10  # grey levels, for JPEG's ringing
_LEAST_CONTRAST = 12  # grey levels between the fill and the photo beside it
_SHORTEST_WEDGE = 0.2  # of a side
_SHALLOWEST_WEDGE, _SURE_WEDGE = 1.5, 64  # pixels of depth, and of length
_ON_THE_LINE = 0.8  # of a wedge's border
_SEAM_MARGIN = 0.08  # of a side, where a frame or letterbox would pass for a seam


def grey_pictures(measurements: Measurements, rows: np.ndarray) -> Iterator[np.ndarray]:
    """From the stored thumbnails, at up to 224 px."""
    for start in range(0, len(rows), _ROWS_A_READ):
        some = rows[start : start + _ROWS_A_READ]
        jpegs = measurements.thumbnails(some, "picture")
        small = iter(measurements.thumbnails(some[[not len(jpeg) for jpeg in jpegs]], "overview"))
        for jpeg in jpegs:
            image = Image.open(io.BytesIO(jpeg.tobytes())) if len(jpeg) else Image.fromarray(next(small))
            yield np.asarray(image.convert("L"), np.float32)


def measured(
    measurements: Measurements, rows: np.ndarray, trace: Callable[[np.ndarray], float]
) -> np.ndarray:
    return np.array([trace(grey) for grey in grey_pictures(measurements, rows)], float)


def wedge_share(grey: np.ndarray) -> float:
    """The share of the image in its largest wedge: a corner of one grey level, behind a straight, slanted border."""
    if min(grey.shape) < 16:
        return 0.0
    areas = [0.0]
    for view in (grey, grey[:, ::-1], grey.T, grey.T[:, ::-1]):
        opposite = [_wedge_along_the_top(each) for each in (view, view[::-1, ::-1])]
        # A corner of sky can pass for a short wedge, but has no twin in the opposite corner.
        areas += [area for area, length in opposite if length >= _SURE_WEDGE or min(opposite)[0]]
    return max(areas) / grey.size


def _wedge_along_the_top(grey: np.ndarray) -> tuple[float, int]:
    """The area and length of the wedge that narrows from the top left corner to the right, or zeros."""
    height, width = grey.shape
    shortest = round(_SHORTEST_WEDGE * width)
    edge = np.sort(grey[0, :shortest])
    if edge[3 * shortest // 4] - edge[shortest // 4] > _FILL_TOLERANCE:
        return 0.0, 0
    contrasts = np.abs(grey - edge[shortest // 2])
    least = max(_LEAST_CONTRAST, 0.3 * float(contrasts[: height // 2].mean()))
    depths = np.vstack([contrasts > least, np.ones(width, bool)]).argmax(axis=0)
    end = int(np.argmax(np.append(depths, 0) == 0))
    columns = np.flatnonzero(depths[:end] < height - 3)
    if len(columns) < shortest:
        return 0.0, 0
    # Dark parts of the photo deepen single columns, so the line is fitted by medians.
    half = len(columns) // 2
    left, right = columns[:half], columns[-half:]
    slope = np.median((depths[right] - depths[left]) / (right - left))
    line = slope * columns + np.median(depths[columns] - slope * columns)
    on_it = np.abs(depths[columns] - line) <= 0.75 + abs(slope) / 2
    if line[0] - line[-1] < _SHALLOWEST_WEDGE or on_it.mean() < _ON_THE_LINE:
        return 0.0, 0
    inside = contrasts[:, columns][np.arange(height)[:, None] < line - 1]
    beyond = np.median(contrasts[depths[columns] + 1, columns])
    # A smooth slope of tone passes any threshold along a line too, but is neither flat before it nor sharp at it.
    is_border = len(inside) and inside.mean() < 0.1 * beyond and beyond > 1.5 * least
    return (float(line.sum()), len(columns)) if is_border else (0.0, 0)


def seam_strength(grey: np.ndarray) -> float:
    """From 0 to 1: along how much of its best column and its best row the image changes more than beside them."""
    if min(grey.shape) < 32:
        return 0.0
    return float(np.mean([_best_seam(grey), _best_seam(grey.T)]))


def _best_seam(grey: np.ndarray) -> float:
    steps = np.abs(grey[:, 2:] - grey[:, :-2])
    beside = np.maximum(steps[:, :-6], steps[:, 6:])
    shares = (steps[:, 3:-3] > 1.5 * beside + 2).mean(axis=0)
    margin = round(_SEAM_MARGIN * len(shares))
    return float(shares[margin:-margin].max())
