"""Text and tables in a terminal, or in a pipe."""

from collections.abc import Iterable

import rich.box
import rich.console
import rich.table
import rich.text

from mismatch_audit.core.blocks import Block, Table, Text, cell_text, printable

_STYLES = {
    "heading": "bold underline",
    "note": "dim",
    "warning": "yellow",
    "finding": "bold red",
    "clear": "bold green",
    "command": "cyan",
}


def draw(blocks: Iterable[Block], console: rich.console.Console) -> None:
    for block in blocks:
        if isinstance(block, Text):
            before = {"heading": "\n", "command": "  "}.get(block.style, "")
            line = rich.text.Text(before + printable(block.text), _STYLES.get(block.style, ""))
            console.print(line, soft_wrap=block.style == "command" or not console.is_terminal)
        elif isinstance(block, Table) and block.shown != 0:
            _draw_table(block, console)


def _draw_table(block: Table, console: rich.console.Console) -> None:
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading, numeric in zip(block.header, block.numeric, strict=True):
        table.add_column(
            rich.text.Text(printable(heading)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in block.rows[: block.shown]:
        table.add_row(*(rich.text.Text(printable(cell_text(cell))) for cell in row))
    console.print(rich.text.Text("\n" + printable(block.title), "bold"), soft_wrap=True)
    # A file or a pipe has no width to fit, and a folded number is hard to read or grep.
    (console if console.is_terminal else rich.console.Console(width=250)).print(table)
    hidden = len(block.rows) - len(table.rows)
    console.print(f"… and {hidden:,} more, in --json and -o\n" if hidden else "", style="dim")
