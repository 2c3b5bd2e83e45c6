"""One self-contained page."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from mismatch_audit.audits.result import Result
from mismatch_audit.report.blocks import Block, cell_text, printable
from mismatch_audit.runtime.words import short_name


def page(
    result: Result[Any, Any], blocks: Sequence[Block], pictures: Mapping[str, bytes], files: Mapping[str, str]
) -> str:
    """By a block's name, `pictures` has its figure as PNG, and `files` the name of its CSV file."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mismatch_audit.report", "render"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {
        "cell": cell_text,
        "kind": lambda block: type(block).__name__,
        "short": short_name,
    }
    encoded = {name: base64.b64encode(png).decode() for name, png in pictures.items()}
    return environment.get_template("page.html").render(
        result=result, blocks=blocks, pictures=encoded, files=files
    )
