"""Figures and contact sheets as PNG and PDF."""

import base64
import io
import math
import warnings
from typing import Any

import matplotlib as mpl
import matplotlib.figure
import numpy as np
from cycler import cycler
from PIL import Image

from mismatch_audit.core.blocks import COLOURS, Figure, Gallery, printable
from mismatch_audit.render.fonts import spell_out_missing, use_installed_fonts

_STYLE = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "font.size": 9,
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "mismatch-audit",
    "text.parse_math": False,  # a $ in a class name is a dollar sign
    "text.usetex": False,
}
_SHEET_IMAGES_A_ROW = 10
_IMAGE_SIDE, _CELL_WIDTH, _CELL_HEIGHT = 0.77, 0.85, 1.15  # inches


def render(figure: Figure, formats: tuple[str, ...] = ("png", "pdf")) -> dict[str, bytes]:
    """The file's content, by format. There is also an SVG if no installed font has one of the characters."""
    files = {}
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = matplotlib.figure.Figure(figure.size, layout="constrained")
        figure.draw(canvas)
        if not use_installed_fonts(canvas):
            # The page's reader is likely to have the font that this machine lacks.
            files["svg"] = _saved(canvas, format="svg", metadata={"Date": None})
            spell_out_missing(canvas)
        for format in formats:
            metadata = {"CreationDate": None} if format == "pdf" else {}
            files[format] = _saved(canvas, format=format, dpi=200, metadata=metadata)
    return files


def _saved(canvas: matplotlib.figure.Figure, **options: Any) -> bytes:
    buffer = io.BytesIO()
    canvas.savefig(buffer, **options)
    return buffer.getvalue()


def contact_sheet(gallery: Gallery) -> dict[str, bytes]:
    """The file's content, by format."""
    per_tile = max(len(tile.images) for tile in gallery.tiles)
    columns = max(1, min(len(gallery.tiles), _SHEET_IMAGES_A_ROW // per_tile))
    size = (_CELL_WIDTH * per_tile * columns, _CELL_HEIGHT * math.ceil(len(gallery.tiles) / columns))

    def draw(canvas: matplotlib.figure.Figure) -> None:
        canvas.set_layout_engine("none")
        axes = canvas.add_axes(
            (0, 0, 1, 1)
        )  # one for all, measured in inches: an axes for each image is slow
        axes.set_axis_off()
        for index, tile in enumerate(gallery.tiles):
            row, column = divmod(index, columns)
            middle, top = (column + 0.5) * per_tile * _CELL_WIDTH, row * _CELL_HEIGHT
            for place, encoded in enumerate(tile.images):
                image = _decoded(encoded)
                half_height, half_width = _IMAGE_SIDE / 2 * np.array(image.shape[:2]) / max(image.shape[:2])
                x, y = middle + (place - (per_tile - 1) / 2) * (_IMAGE_SIDE + 0.015), top + _CELL_WIDTH / 2
                extent = (x - half_width, x + half_width, y + half_height, y - half_height)
                axes.imshow(image, extent=extent, interpolation="nearest", aspect="auto")
            caption = _shortened(tile.caption, 20 * per_tile)
            axes.text(
                middle,
                top + _CELL_WIDTH - 0.02,
                caption,
                ha="center",
                va="top",
                size=5.5,
            )
        axes.set(xlim=(0, size[0]), ylim=(size[1], 0))

    return render(Figure(gallery.name, "", draw, size), ("png",))


def _decoded(encoded: str) -> np.ndarray:
    image = Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG", "JPEG"])
    return np.asarray(image.convert("RGB"))


def _shortened(caption: str, width: int) -> str:
    """Its first three lines, each cut to `width` characters."""
    lines = printable(caption).splitlines()[:3]
    return "\n".join(_cut(line, width) for line in lines)


def _cut(line: str, width: int) -> str:
    """It keeps the end too, where file names often differ."""
    return line if len(line) <= width else f"{line[: width - 1 - width // 3]}…{line[-(width // 3) :]}"
