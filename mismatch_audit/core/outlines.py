"""Boxes, polygons and masks drawn on the pictures of a result.

A picture is base64 text, as `core.shown.pictures` gives it, and so is what these functions return. So it goes into a
`Tile` or a `ShownPair` like any other, and shows on the page and on contact sheets:

    Tile([outlined(picture, [Outline([(0, 0), (0.5, 0), (0.5, 1), (0, 1)])])], "the left half")
"""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from mismatch_audit.core.blocks import COLOURS
from mismatch_audit.measure.thumbnails import PICTURE_SIDE

MARKED, PLAIN = COLOURS[1], COLOURS[5]  # for what a finding is about, and for what surrounds it
_DOT_RADIUS = 4  # pixels
_MASK_OPACITY = 0.5


@dataclass(frozen=True)
class Outline:
    """A closed polygon. Each point is (x, y), as shares of the image's width and height from its top left."""

    points: Sequence[Sequence[float]]
    colour: str = MARKED


def box_outline(corners: Sequence[float], colour: str = MARKED) -> Outline:
    left, top, right, bottom = corners
    return Outline([(left, top), (right, top), (right, bottom), (left, bottom)], colour)


def outlined(picture: str, outlines: Sequence[Outline]) -> str:
    """What lies outside the picture is drawn on its edge, and an outline too small to see gets a dot."""
    canvas = _opened(picture)
    pen, last = ImageDraw.Draw(canvas), np.array(canvas.size) - 1
    for outline in outlines:
        points = np.clip(np.array(outline.points, float).reshape(-1, 2), 0, 1) * last
        if not len(points) or np.isnan(points).any():
            continue
        if np.ptp(points, axis=0).max() < _DOT_RADIUS:
            pen.circle(points[0].tolist(), _DOT_RADIUS, outline.colour, "white")
        else:
            pen.line([*points.ravel().tolist(), *points[0].tolist()], outline.colour, width=2)
    return _encoded(canvas)


def tinted(picture: str, colours: np.ndarray) -> str:
    """Under a mask, given as uint8 RGB of any size. Its black pixels leave the picture as it is."""
    canvas = _opened(picture)
    mask = np.asarray(Image.fromarray(colours).resize(canvas.size, Image.Resampling.NEAREST))
    opacity = _MASK_OPACITY * mask.any(axis=2, keepdims=True)
    return _encoded(Image.fromarray((opacity * mask + (1 - opacity) * np.asarray(canvas)).astype(np.uint8)))


def _opened(picture: str) -> Image.Image:
    """A small one is enlarged, so that a line does not hide it."""
    image = Image.open(io.BytesIO(base64.b64decode(picture)), formats=["PNG", "JPEG"]).convert("RGB")
    factor = max(1, PICTURE_SIDE // max(image.size))
    return image.resize((factor * image.width, factor * image.height), Image.Resampling.NEAREST)


def _encoded(canvas: Image.Image) -> str:
    # Without subsampled colour, which would wash out thin lines.
    canvas.save(buffer := io.BytesIO(), "JPEG", quality=80, subsampling=0)
    return base64.b64encode(buffer.getvalue()).decode()
