"""One self-contained page, and the part of it that a notebook shows."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files as package_files
from itertools import islice
from typing import Any

import jinja2

from mismatch_audit.core.blocks import (
    Block,
    Fold,
    Line,
    Outcomes,
    Review,
    Section,
    Table,
    above_the_fold,
    cell_text,
    printable,
)
from mismatch_audit.core.finding import SEVERITIES
from mismatch_audit.core.result import Result
from mismatch_audit.render.pages import blocks_of
from mismatch_audit.render.tables import csv_line
from mismatch_audit.render.widths import width, wrapping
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
        "wrapping": wrapping,
        "kind": lambda block: type(block).__name__,
        "printable": printable,
        "width": width,
    }
    return environment.get_template(name)


def page(
    result: Result[Any, Any], blocks: Sequence[Block], pictures: Mapping[str, bytes], files: Mapping[str, str]
) -> str:
    """By a block's name, `pictures` has its figure as PNG or SVG, and `files` the name of its CSV file."""
    reviews = [block for block in blocks if isinstance(block, Review)]
    markable = [(review.marked, pair.record) for review in reviews for pair in review.pairs if pair.record]
    script = _asset("page.js")
    return _template("page.html").render(
        result=result,
        title=_title(result),
        parts=list(_parts(blocks)),
        targets=_targets(blocks),
        pictures={name: base64.b64encode(content).decode() for name, content in pictures.items()},
        files=files,
        table_widths={
            width(block.as_shown()) for block in blocks if isinstance(block, Table) and block.visible
        },
        marks_header=reviews[0].header if markable else None,
        marks_key=hashlib.sha256(repr(markable).encode()).hexdigest(),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return (package_files("mismatch_audit.render") / name).read_text(encoding="utf-8")


def _title(result: Result[Any, Any]) -> str:
    """The names of its datasets, or else its command."""
    names = [each.get("dataset") for each in (*result.results, result.summary)]
    names += result.summary.get("datasets", {}) if result.command == "gaps" else []
    return ", ".join(dict.fromkeys(short_name(name) for name in names if name)) or f"audit {result.command}"


def _lines(blocks: Sequence[Block]) -> list[Line]:
    return [line for block in blocks if isinstance(block, Outcomes) for line in block.lines]


def _targets(blocks: Sequence[Block]) -> dict[str, str]:
    """By check: the id of its evidence. On a page without sections, that is all that lies below the fold."""
    if sections := {block.check: block.check for block in blocks if isinstance(block, Section)}:
        return sections
    return {line.check: "evidence" for line in _lines(blocks)} if Fold() in blocks else {}


def _parts(blocks: Sequence[Block]) -> Iterator[tuple[Block, list[Block], bool]]:
    """Each block, with its own blocks if it is a section, and whether those are folded away."""
    with_findings = {line.check for line in _lines(blocks) if line.outcome in SEVERITIES}
    remaining = iter(blocks)
    for block in remaining:
        if isinstance(block, Section):
            yield block, list(islice(remaining, block.length)), block.check not in with_findings
        else:
            yield block, [], False


def conclusion(result: Result[Any, Any]) -> str:
    """What a notebook shows: all that a terminal does."""
    return _template("notebook.html").render(blocks=above_the_fold(blocks_of(result)))
