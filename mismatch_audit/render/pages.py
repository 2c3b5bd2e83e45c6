"""A result as blocks, by the page of its command."""

from importlib import import_module
from typing import Any

from mismatch_audit.core.blocks import Block
from mismatch_audit.core.result import Result

# By command: the module that has its function `blocks(result)`.
PAGES = {
    "fid": "papers.fid.page",
    "explain": "checks.mismatch.evidence",
    "leaks": "checks.copies.evidence",
    "report": "checks.commands.report_page",
    "score": "evaluate.score.page",
    "samples": "evaluate.samples.page",
    "split": "repair.split.page",
    "remix": "repair.remix.page",
    "bpd": "papers.bpd.page",
    "classifier": "papers.classifier.page",
    "gaps": "papers.gaps.page",
    "simulate": "papers.simulate.page",
    "datasets": "core.datasets_page",
    "cache": "core.cache_page",
}


def blocks_of(result: Result[Any, Any]) -> list[Block]:
    return import_module(f"mismatch_audit.{PAGES[result.command]}").blocks(result)
