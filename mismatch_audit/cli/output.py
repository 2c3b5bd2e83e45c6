"""Run an audit, and put its result on stdout and in `-o`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import rich.console
import typer

from mismatch_audit.cli.program import program_name
from mismatch_audit.core.blocks import Block, Text
from mismatch_audit.core.result import Entry, Result, Summary, read_result
from mismatch_audit.render import terminal
from mismatch_audit.render.pages import blocks_of
from mismatch_audit.runtime.errors import reading
from mismatch_audit.runtime.ownership import PAGE_FILE, RESULT_FILE
from mismatch_audit.runtime.progress import say

FINDING = 3  # the exit status


def run(
    audit: Callable[[], Result[Entry, Summary]], json: bool, output: str | Path | None = None
) -> Result[Entry, Summary]:
    folder = None if output is None else Path(output)
    if folder is not None:
        from mismatch_audit.render.files import check_writable, write_result

        check_writable(folder)
    result = audit()
    # Either may fail, on a full disk or a closed pipe, and should not cost the user the other.
    try:
        if folder is not None:
            write_result(result, folder)
            say(f"Wrote {folder / PAGE_FILE}")
    finally:
        if json:
            print(result.to_json())
        else:
            terminal.draw(map(_as_typed, blocks_of(result)), rich.console.Console(highlight=False))
    return result


def _as_typed(block: Block) -> Block:
    """A suggested command, under the name that the user called us by."""
    if isinstance(block, Text) and block.style == "command" and block.text.startswith("audit "):
        return replace(block, text=program_name() + block.text.removeprefix("audit"))
    return block


def redraw(saved: Path, json: bool, output: Path | None) -> None:
    """`saved` is a result.json or its folder, which is also where the page goes by default."""
    file = saved / RESULT_FILE if saved.is_dir() else saved
    result = read_result(file)
    with reading(file, "It is not a whole result of this tool"):
        blocks_of(result)
    run(lambda: result, json, output or file.parent)


def fail_if(found: bool) -> None:
    if found:
        raise typer.Exit(FINDING)
