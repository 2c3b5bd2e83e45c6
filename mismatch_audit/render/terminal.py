"""Text and tables in a terminal, or in a pipe."""

import sys
from collections.abc import Iterable

import rich.box
import rich.console
import rich.table
import rich.text

from mismatch_audit.core.blocks import Block, Outcomes, Table, Text, cell_text, printable
from mismatch_audit.runtime.words import wrapped

_STYLES = {
    "heading": "bold underline",
    "note": "dim",
    "warning": "yellow",
    "finding": "bold red",
    "clear": "bold green",
    "command": "cyan",
}
_TAG_STYLES = {"fail": "bold red", "warn": "bold yellow", "note": "cyan", "passed": "green", "skipped": "dim"}
_TAG_WIDTH, _NAME_WIDTH = 6, 10


def draw(blocks: Iterable[Block], console: rich.console.Console) -> None:
    previous: Block | None = None
    for block in blocks:
        if not _is_drawn(block):
            continue
        if previous is None and console.is_terminal:
            console.print()  # below the lines that say what was read
        elif previous is not None and (_stands_apart(previous) or _stands_apart(block) or _is_heading(block)):
            console.print(end="" if _is_heading(previous) and isinstance(block, Outcomes) else "\n")
        if isinstance(block, Text):
            text = ("  " if block.style == "command" else "") + printable(block.text)
            soft_wrap = block.style == "command" or not console.is_terminal
            console.print(rich.text.Text(text, _STYLES.get(block.style, "")), soft_wrap=soft_wrap)
        elif isinstance(block, Table):
            _draw_table(block.as_shown(), console)
        elif isinstance(block, Outcomes):
            _draw_outcomes(block, console)
        previous = block


def _is_drawn(block: Block) -> bool:
    if isinstance(block, Table):
        return block.visible
    return isinstance(block, Text) or (isinstance(block, Outcomes) and bool(block.lines))


def _is_heading(block: Block) -> bool:
    return isinstance(block, Text) and block.style == "heading"


def _stands_apart(block: Block) -> bool:
    return isinstance(block, Table | Outcomes)


def _draw_outcomes(block: Outcomes, console: rich.console.Console) -> None:
    """In three columns. A line about several checks has no third."""
    found = [len(line.check) + 1 for line in block.lines if line.outcome not in ("passed", "skipped")]
    name_width = max([_NAME_WIDTH, *found])
    for line in block.lines:
        text = printable(line.text).replace("\n", " ")
        name = f"{line.check}: " if text and len(line.check) >= name_width else line.check.ljust(name_width)
        indent = " " * (_TAG_WIDTH + name_width)
        width = max(console.width, 2 * len(indent)) if console.is_terminal else sys.maxsize
        whole = wrapped(f"{line.tag.ljust(_TAG_WIDTH)}{name}{text}", width, indent)
        styled = rich.text.Text(whole)
        styled.stylize(_TAG_STYLES[line.outcome], 0, len(line.tag))
        console.print(styled, soft_wrap=True)


def _draw_table(block: Table, console: rich.console.Console) -> None:
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading, numeric in zip(block.header, block.numeric, strict=True):
        table.add_column(
            rich.text.Text(printable(heading)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in block.rows[: block.shown]:
        table.add_row(*(rich.text.Text(printable(cell_text(cell))) for cell in row))
    console.print(rich.text.Text(printable(block.title), "bold"), soft_wrap=True)
    # A file or a pipe has no width to fit, and a folded number is hard to read or grep.
    (console if console.is_terminal else rich.console.Console(width=250)).print(table)
    if hidden := len(block.rows) - len(table.rows):
        console.print(f"… and {hidden:,} more, in --json", style="dim")
