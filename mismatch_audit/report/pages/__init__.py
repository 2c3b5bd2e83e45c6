"""A result as blocks. Each command has a module here, with a function `blocks(result)`."""

from importlib import import_module
from typing import Any

from mismatch_audit.audits.result import Result
from mismatch_audit.report.blocks import Block


def blocks_of(result: Result[Any, Any]) -> list[Block]:
    return import_module(f"{__name__}.{result.command}").blocks(result)
