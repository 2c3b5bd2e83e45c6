"""Run an audit, and put its result on stdout and in `-o`."""

from collections.abc import Callable, Iterable
from pathlib import Path

import rich.box
import rich.console
import rich.table
import rich.text

from mismatch_audit.audits.result import RESULT_FILE, Result, read_result
from mismatch_audit.report.blocks import Block, Table, Text, blocks_of, cell_text, printable
from mismatch_audit.runtime.errors import reading
from mismatch_audit.runtime.progress import say

FINDING = 3  # the exit status
_STYLES = {
    "heading": "bold underline",
    "note": "dim",
    "warning": "yellow",
    "finding": "bold red",
    "clear": "bold green",
    "command": "cyan",
}


def run(audit: Callable[[], Result], *, json: bool, output: Path | None) -> Result:
    if output is not None:
        from mismatch_audit.report.write import check_writable, write_result

        check_writable(output)
    result = audit()
    # Either may fail, on a full disk or a closed pipe, and should not cost the user the other.
    try:
        if output is not None:
            write_result(result, output)
            say(f"Wrote {output / 'report.html'}")
    finally:
        if json:
            print(result.to_json())
        else:
            show(blocks_of(result))
    return result


def redraw(saved: Path, *, json: bool, output: Path | None) -> None:
    """`saved` is a result.json or its folder, which is also where the page goes by default."""
    file = saved / RESULT_FILE if saved.is_dir() else saved
    result = read_result(file)
    with reading(file, "It is not a whole result of this tool"):
        blocks_of(result)
    run(lambda: result, json=json, output=output or file.parent)


def show(blocks: Iterable[Block]) -> None:
    console = rich.console.Console(highlight=False)
    for block in blocks:
        if isinstance(block, Text):
            before = {"heading": "\n", "command": "  "}.get(block.style, "")
            line = rich.text.Text(before + printable(block.text), _STYLES.get(block.style, ""))
            console.print(line, soft_wrap=block.style == "command" or not console.is_terminal)
        elif isinstance(block, Table) and block.shown != 0:
            _show_table(console, block)


def _show_table(console: rich.console.Console, block: Table) -> None:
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
