"""Figures as PNG and PDF."""

import io
import warnings
from typing import Any

import matplotlib as mpl
import matplotlib.figure
from cycler import cycler

from mismatch_audit.core.blocks import COLOURS, Figure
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
            canvas.set_layout_engine("none")  # the first format's layout serves the next
    return files


def _saved(canvas: matplotlib.figure.Figure, **options: Any) -> bytes:
    buffer = io.BytesIO()
    canvas.savefig(buffer, **options)
    return buffer.getvalue()
