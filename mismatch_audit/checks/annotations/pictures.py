"""Images with their boxes and masks drawn on them."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor

from mismatch_audit.core.blocks import COLOURS
from mismatch_audit.core.outlines import MARKED, PLAIN, box_outline, outlined, tinted
from mismatch_audit.core.shown import pictures
from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.measure.masks import MaskFacts
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.thumbnails import PICTURE_SIDE
from mismatch_audit.runtime.errors import reading

_TINTS = np.array([ImageColor.getrgb(colour) for colour in (*COLOURS[:6], "#F0E442")], np.uint8)


@dataclass(frozen=True)
class Painter:
    measurements: Measurements
    box_rows: np.ndarray  # by object
    corners: np.ndarray  # by object, as shares of its image

    def plain(self, rows: Collection[int]) -> dict[int, str]:
        rows = sorted(set(rows))
        return dict(zip(rows, pictures(self.measurements, np.array(rows, np.int64)), strict=True))

    def with_boxes(self, picture: str, row: int, marked: Collection[int] = ()) -> str:
        """The marked ones lie on top, in another colour."""
        own = sorted(np.flatnonzero(self.box_rows == row).tolist(), key=lambda number: number in marked)
        outlines = [
            box_outline(self.corners[number], MARKED if number in marked else PLAIN) for number in own
        ]
        return outlined(picture, outlines) if outlines else picture


def with_mask(picture: str, file: Path, mask: MaskFacts) -> str:
    """A mask of colours keeps them. Numbers get one each, and 0 none."""
    with reading(file), Image.open(file, formats=[Encoded(str(file), file).format()]) as image:
        small = image.resize((PICTURE_SIDE, PICTURE_SIDE), Image.Resampling.NEAREST)
        if mask.is_rgb:
            return tinted(picture, np.asarray(small.convert("RGB")))
        values = np.nan_to_num(np.atleast_3d(np.asarray(small))[..., 0]).astype(np.int64)
    return tinted(picture, _TINTS[values % len(_TINTS)] * (values != 0)[..., None])
