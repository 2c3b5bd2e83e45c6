"""What the cache holds."""

from mismatch_audit.audits.result import Result
from mismatch_audit.audits.results.housekeeping import CacheEntry, CacheSummary
from mismatch_audit.report.blocks import Block, Cell, Table, Text, number


def blocks(result: Result[CacheEntry, CacheSummary]) -> list[Block]:
    rows: list[list[Cell]] = [
        [
            r["part"],
            r["about"],
            *((0, "0.0") if r["cleared"] else (r["files"], number(r["bytes"] / 1e6, ",.1f"))),
        ]
        for r in result.results
    ]
    cleared = [r["bytes"] for r in result.results if r["cleared"]]
    ending = f"Cleared {sum(cleared) / 1e6:,.1f} MB." if cleared else "Clear it with: audit cache --clear"
    return [Table("cache", result.summary["folder"], ["part", "holds", "files", "MB"], rows), Text(ending)]
