"""Figures and contact sheets as PNG and PDF."""

import base64
import io
import math
import warnings

import matplotlib as mpl
import matplotlib.figure
import numpy as np
from cycler import cycler
from PIL import Image

from mismatch_audit.report.blocks import COLOURS, Figure, Gallery, printable
from mismatch_audit.report.render.fonts import spell_out_missing, use_installed_fonts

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
    files = {}
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = matplotlib.figure.Figure(figure.size, layout="constrained")
        figure.draw(canvas)
        if not use_installed_fonts(canvas):
            # The page's reader is likely to have the font that this machine lacks.
            canvas.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
            files["svg"] = svg.getvalue()
            spell_out_missing(canvas)
        for format in formats:
            buffer = io.BytesIO()
            canvas.savefig(
                buffer, format=format, dpi=200, metadata={"CreationDate": None} if format == "pdf" else {}
            )
            files[format] = buffer.getvalue()
    return files


def contact_sheet(gallery: Gallery) -> dict[str, bytes]:
    each = max(len(tile.images) for tile in gallery.tiles)
    columns = max(1, min(len(gallery.tiles), _SHEET_IMAGES_A_ROW // each))
    rows = math.ceil(len(gallery.tiles) / columns)

    def draw(canvas: matplotlib.figure.Figure) -> None:
        canvas.set_layout_engine("none")
        for index, tile in enumerate(gallery.tiles):
            row, column = divmod(index, columns)
            left, bottom, width = (column + 0.04) / columns, 1 - (row + 0.72) / rows, 0.92 / columns
            for place, encoded in enumerate(tile.images):
                axes = canvas.add_axes((left + place * width / each, bottom, 0.98 * width / each, 0.7 / rows))
                image = Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG", "JPEG"]).convert(
                    "RGB"
                )
                axes.imshow(np.asarray(image), interpolation="nearest")
                axes.set_axis_off()
            lines = [
                line if len(line) <= 20 * each else f"{line[: 20 * each - 1]}…"
                for line in printable(tile.caption).splitlines()[:3]
            ]
            canvas.text(
                left + width / 2, bottom - 0.01 / rows, "\n".join(lines), ha="center", va="top", size=5.5
            )

    return render(Figure(gallery.name, "", draw, (0.85 * each * columns, 1.1 * rows)), ("png",))
