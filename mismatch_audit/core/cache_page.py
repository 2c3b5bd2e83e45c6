"""What the cache holds."""

from mismatch_audit.core.blocks import Block, Cell, Table, Text, number
from mismatch_audit.core.housekeeping import CacheEntry, CacheSummary
from mismatch_audit.core.result import Result


def blocks(result: Result[CacheEntry, CacheSummary]) -> list[Block]:
    rows = [_row(entry) for entry in result.results]
    cleared = [entry["bytes"] for entry in result.results if entry["cleared"]]
    ending = f"Cleared {sum(cleared) / 1e6:,.1f} MB." if cleared else "Clear it with: audit cache --clear"
    return [Table("cache", result.summary["folder"], ["part", "holds", "files", "MB"], rows), Text(ending)]


def _row(entry: CacheEntry) -> list[Cell]:
    if entry["cleared"]:
        return [entry["part"], entry["about"], 0, "0.0"]
    return [entry["part"], entry["about"], entry["files"], number(entry["bytes"] / 1e6, ",.1f")]
