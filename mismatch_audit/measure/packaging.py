"""How an image was stored and framed, as against what it shows. Nothing here decodes an image again."""

import io

import numpy as np
from PIL import Image

from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.sets import Stored
from mismatch_audit.measure.detail import LUMA
from mismatch_audit.measure.measurements import Measurements

_STANDARD_TABLE = 3688  # the sum of the JPEG standard's luminance table, which is quality 50
_GREY_LEVELS = 3  # between a grey pixel's channels, at most
_FLAT_LEVELS = 6  # the standard deviation along a border's outer line, at most
_NEAR_LEVELS = 16  # from its colour
_MOST_RINGING = 0.25  # the share of a border's line that JPEG may take further from its colour
_STRAIGHT = 0.85  # the share of each edge of the picture inside that is over `_FLAT_LEVELS` from it
_LEAST_INSIDE, _FEWEST_PIXELS = 0.35, 12  # of the shorter side, and in pixels


def file_format(item: Stored) -> tuple[str, float]:
    """From its header: the format, and a JPEG's quality on libjpeg's scale or else NaN. An array has no format."""
    if not isinstance(item, Encoded):
        return "", np.nan
    if (format := item.format()) != "JPEG":
        return format, np.nan
    with item.stream() as stream, Image.open(stream, formats=["JPEG"]) as image:
        tables = getattr(image, "quantization", {})
    if not tables:
        return format, np.nan
    scale = 100 * sum(tables[min(tables)]) / _STANDARD_TABLE
    return format, round(100 - scale / 2 if scale <= 100 else 5000 / scale)


def looks(measurements: Measurements, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By row: whether it is grey, and the colour of its border. Both are read from the stored thumbnails."""
    overviews, borders = measurements.thumbnails(rows, "overview"), []
    for overview, jpeg in zip(overviews, measurements.thumbnails(rows, "picture"), strict=True):
        larger = Image.open(io.BytesIO(jpeg.tobytes()), formats=["JPEG"]) if len(jpeg) else overview
        borders.append(border_of(np.asarray(larger)))
    grey = [np.abs(np.diff(each.astype(np.int16), axis=2)).max() <= _GREY_LEVELS for each in overviews]
    return np.array(grey), np.array(borders)


def border_of(image: np.ndarray) -> str:
    """black, white, coloured, or empty: a frame or bars of one colour, around a picture with straight edges.

    A clear sky, or the plain ground behind a digit or a product, has no such edges and is no border.
    """
    if min(image.shape[:2]) < _FEWEST_PIXELS:
        return ""
    for line in (image[0], image[-1], image[:, 0], image[:, -1]):
        if (line @ LUMA).std() <= _FLAT_LEVELS:
            colour = np.median(line, axis=0).astype(np.int16)
            if _frames_a_picture(np.abs(image - colour).mean(axis=2)):
                return "black" if colour.max() < 40 else "white" if colour.min() > 215 else "coloured"
    return ""


def _frames_a_picture(distances: np.ndarray) -> bool:
    """From each pixel's distance from the border's colour."""
    inside, widths = distances, list[int]()
    for _ in range(4):
        width = int(np.argmax((inside > _NEAR_LEVELS).mean(axis=1) > _MOST_RINGING))
        # A sky fades into the picture, and a border ends at once.
        if width and np.median(inside[max(0, width - 2)]) > _FLAT_LEVELS / 2:
            return False
        inside, widths = np.rot90(inside[width:]), [*widths, width]
    if not any(widths) or min(inside.shape) < max(_FEWEST_PIXELS, _LEAST_INSIDE * min(distances.shape)):
        return False
    inside = inside[1:-1, 1:-1]  # less the lines that resizing has blended with the border
    edges = (inside[0], inside[-1], inside[:, 0], inside[:, -1])
    return all((edge > _FLAT_LEVELS).mean() >= _STRAIGHT for edge in edges)
