"""How an image was stored and framed, as against what it shows. Nothing here decodes an image again."""

import io

import numpy as np
from PIL import Image

from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.sets import Stored
from mismatch_audit.measure.measurements import Measurements

_STANDARD_TABLE = 3688  # the sum of the JPEG standard's luminance table, which is quality 50
_GREY_LEVELS = 3  # between a grey pixel's channels, at most
_FLAT_LEVELS, _FLAT_SHARE = 10, 0.97  # a border's line has this share of pixels this near to its colour
_EDGE_LEVELS, _EDGE_SHARE = 16, 0.85  # and each edge of the picture inside has this share further from it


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
    for line in (image[0], image[-1], image[:, 0], image[:, -1]):
        colour = line[len(line) // 2].astype(np.int16)
        if _is_flat(np.abs(line - colour).max(axis=1)) and _frames_a_picture(
            np.abs(image - colour).max(axis=2)
        ):
            return "black" if colour.max() < 40 else "white" if colour.min() > 215 else "coloured"
    return ""


def _is_flat(distances: np.ndarray) -> np.ndarray:
    """For each line of distances from the border's colour."""
    return (distances <= _FLAT_LEVELS).mean(axis=-1) >= _FLAT_SHARE


def _frames_a_picture(distances: np.ndarray) -> bool:
    for _ in range(4):
        distances = np.rot90(distances[np.argmin(_is_flat(distances)) :])
    inside = distances[1:-1, 1:-1]  # less the lines that resizing has blended with the border
    if min(inside.shape) < 4:
        return False
    edges = (inside[0], inside[-1], inside[:, 0], inside[:, -1])
    return all((edge > _EDGE_LEVELS).mean() >= _EDGE_SHARE for edge in edges)
