"""`audit cache`: what the cache holds, and clearing it."""

import shutil
from collections.abc import Sequence
from typing import TypedDict

from mismatch_audit.core.blocks import Block, Cell, Table, Text, number
from mismatch_audit.core.result import Result, provenance
from mismatch_audit.runtime.errors import AuditError, check_choice
from mismatch_audit.runtime.files import cache_dir
from mismatch_audit.runtime.options import Options

# Only these are ever deleted: MISMATCH_AUDIT_CACHE may name a folder that holds other things.
PARTS = {
    "downloads": "named datasets and Inception's weights",
    "archives": "unpacked zip and tar files",
    "features": "extracted features",
    "trainings": "checkpoints and predictions",
    "measurements": "hashes, thumbnails and properties of images",
}


class CacheEntry(TypedDict):
    part: str
    about: str
    files: int
    bytes: int
    cleared: bool


class CacheSummary(TypedDict):
    folder: str


def inspect_cache(clear: bool, only: Sequence[str]) -> Result[CacheEntry, CacheSummary]:
    for part in only:
        check_choice("--only", part, PARTS)
    if only and not clear:
        raise AuditError("--only goes with --clear.")
    results: list[CacheEntry] = []
    for part, about in PARTS.items():
        folder = cache_dir() / part
        sizes = [file.stat().st_size for file in folder.rglob("*") if file.is_file()]
        cleared = clear and part in (only or PARTS)
        if cleared and folder.exists():
            shutil.rmtree(folder)
        results.append(
            {"part": part, "about": about, "files": len(sizes), "bytes": sum(sizes), "cleared": cleared}
        )
    return Result(
        "cache", provenance(Options(), clear=clear, only=only), results, {"folder": str(cache_dir())}
    )


def blocks(result: Result[CacheEntry, CacheSummary]) -> list[Block]:
    rows = [_row(entry) for entry in result.results]
    cleared = [entry["bytes"] for entry in result.results if entry["cleared"]]
    ending = f"Cleared {sum(cleared) / 1e6:,.1f} MB." if cleared else "Clear it with: audit cache --clear"
    return [Table("cache", result.summary["folder"], ["part", "holds", "files", "MB"], rows), Text(ending)]


def _row(entry: CacheEntry) -> list[Cell]:
    if entry["cleared"]:
        return [entry["part"], entry["about"], 0, "0.0"]
    return [entry["part"], entry["about"], entry["files"], number(entry["bytes"] / 1e6, ",.1f")]
