"""A result as blocks, by the page of its command."""

from importlib import import_module
from typing import Any

from mismatch_audit.core.blocks import Block
from mismatch_audit.core.result import Result

# By command: the module that has its function `blocks(result)`.
PAGES = {
    "check": "checks.commands.check",
    "fid": "papers.fid.run",
    "explain": "checks.commands.explain",
    "leaks": "checks.commands.leaks",
    "report": "checks.commands.report",
    "score": "evaluate.score.page",
    "samples": "evaluate.samples.page",
    "split": "repair.split.page",
    "remix": "repair.remix.page",
    "bpd": "papers.bpd.page",
    "classifier": "papers.classifier.page",
    "gaps": "papers.gaps.page",
    "simulate": "papers.simulate.page",
    "datasets": "core.datasets",
    "cache": "core.cache",
}


def blocks_of(result: Result[Any, Any]) -> list[Block]:
    return import_module(f"mismatch_audit.{PAGES[result.command]}").blocks(result)
