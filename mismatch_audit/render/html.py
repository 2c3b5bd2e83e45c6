"""One self-contained page, and the part of it that a notebook shows."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files as package_files
from typing import Any

import jinja2

from mismatch_audit.core.blocks import Block, Review, above_the_fold, cell_text, printable
from mismatch_audit.core.result import Result
from mismatch_audit.render.pages import blocks_of
from mismatch_audit.render.tables import csv_line
from mismatch_audit.runtime.words import short_name

_KINDS = {"/9j/": "jpeg", "PD94": "svg+xml"}  # by how their base64 begins; the rest is PNG


def _data_url(encoded: str) -> str:
    return f"data:image/{_KINDS.get(encoded[:4], 'png')};base64,{encoded}"


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mismatch_audit", "render"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {
        "cell": cell_text,
        "csv_line": csv_line,
        "data_url": _data_url,
        "kind": lambda block: type(block).__name__,
        "printable": printable,
        "short": short_name,
    }
    return environment.get_template(name)


def page(
    result: Result[Any, Any], blocks: Sequence[Block], pictures: Mapping[str, bytes], files: Mapping[str, str]
) -> str:
    """By a block's name, `pictures` has its figure as PNG or SVG, and `files` the name of its CSV file."""
    script = ""
    if any(isinstance(block, Review) for block in blocks):
        script = (package_files("mismatch_audit.render") / "review.js").read_text(encoding="utf-8")
    return _template("page.html").render(
        result=result,
        blocks=blocks,
        pictures={name: base64.b64encode(content).decode() for name, content in pictures.items()},
        files=files,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def conclusion(result: Result[Any, Any]) -> str:
    """What a notebook shows: all that a terminal does."""
    return _template("notebook.html").render(blocks=above_the_fold(blocks_of(result)))
