"""Run an audit, and put its result on stdout and in `-o`."""

import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import rich.console
import typer

from mismatch_audit.cli.options import JsonOption, OutputOptions, ShownOptions
from mismatch_audit.cli.program import program_name
from mismatch_audit.core.blocks import Block, Text, above_the_fold
from mismatch_audit.core.result import Entry, Result, Summary, read_result
from mismatch_audit.render import terminal
from mismatch_audit.render.pages import blocks_of
from mismatch_audit.runtime.errors import reading
from mismatch_audit.runtime.ownership import PAGE_FILE, RESULT_FILE
from mismatch_audit.runtime.progress import finish, say, was_said

FINDING = 3  # the exit status


def run(
    audit: Callable[[], Result[Entry, Summary]], shown: JsonOption, output: str | Path | None = None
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
    finally:
        if shown.json:
            print(result.to_json())
        else:
            _print(blocks_of(result), verbose=isinstance(shown, ShownOptions) and shown.verbose)
    if folder is not None:
        say(f"Wrote {folder / PAGE_FILE}")
    elif isinstance(shown, OutputOptions) and not (shown.json or shown.verbose) and _found_something(result):
        say("For the evidence, add --verbose, or -o DIR for a page with the images.")
    finish()
    return result


def _found_something(result: Result[Any, Any]) -> bool:
    return any(entry.get("findings") for entry in result.results)


def _print(blocks: Sequence[Block], *, verbose: bool) -> None:
    """Without the lines that the command opened with."""

    def is_new(block: Block) -> bool:
        return not isinstance(block, Text) or (block.style != "read" and not was_said(block.text))

    shown = filter(is_new, blocks if verbose else above_the_fold(blocks))
    terminal.draw(map(_as_typed, shown), rich.console.Console(highlight=False))
    sys.stdout.flush()  # before what follows on stderr


def _as_typed(block: Block) -> Block:
    """A suggested command, under the name that the user called us by."""
    if isinstance(block, Text) and block.style == "command" and block.text.startswith("audit "):
        return replace(block, text=program_name() + block.text.removeprefix("audit"))
    return block


def redraw(saved: Path, shown: OutputOptions) -> None:
    """`saved` is a result.json or its folder, which is also where the page goes by default."""
    file = saved / RESULT_FILE if saved.is_dir() else saved
    result = read_result(file)
    with reading(file, "It is not a whole result of this tool"):
        blocks = blocks_of(result)
    for block in blocks:
        if isinstance(block, Text) and block.style == "read":
            say(block.text)
    run(lambda: result, shown, shown.output or file.parent)


def gate(result: Result[Any, Any], checks: Collection[str] | None = None) -> None:
    """Exit with 3 if one of these checks, or any, has failed."""
    findings = (finding for entry in result.results for finding in entry["findings"])
    if any(each["severity"] == "fail" and (checks is None or each["check"] in checks) for each in findings):
        raise typer.Exit(FINDING)
