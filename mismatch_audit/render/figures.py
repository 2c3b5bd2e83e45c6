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
    rows = math.ceil(len(gallery.tiles) / columns)

    def draw(canvas: matplotlib.figure.Figure) -> None:
        canvas.set_layout_engine("none")
        for index, tile in enumerate(gallery.tiles):
            row, column = divmod(index, columns)
            left, bottom, width = (column + 0.04) / columns, 1 - (row + 0.72) / rows, 0.92 / columns
            for place, encoded in enumerate(tile.images):
                box = (left + place * width / per_tile, bottom, 0.98 * width / per_tile, 0.7 / rows)
                axes = canvas.add_axes(box)
                axes.imshow(_decoded(encoded), interpolation="nearest")
                axes.set_axis_off()
            caption = _shortened(tile.caption, 20 * per_tile)
            canvas.text(left + width / 2, bottom - 0.01 / rows, caption, ha="center", va="top", size=5.5)

    return render(Figure(gallery.name, "", draw, (0.85 * per_tile * columns, 1.1 * rows)), ("png",))


def _decoded(encoded: str) -> np.ndarray:
    image = Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG", "JPEG"])
    return np.asarray(image.convert("RGB"))


def _shortened(caption: str, width: int) -> str:
    """Its first three lines, each cut to `width` characters."""
    lines = printable(caption).splitlines()[:3]
    return "\n".join(line if len(line) <= width else f"{line[: width - 1]}…" for line in lines)
