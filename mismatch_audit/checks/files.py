"""The `files` check: images that cannot be read, that are blank, or that lie in no split."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np

from mismatch_audit.core.audit import Audit
from mismatch_audit.core.blocks import Block, Cell, Table
from mismatch_audit.core.check import Check, Given
from mismatch_audit.core.finding import Finding, Row, Severity
from mismatch_audit.core.keys import FileFault, PlacedImage
from mismatch_audit.core.naming import image_path
from mismatch_audit.core.shown import place_of
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted, joined

_ROWS_SHOWN = 20


class FilesEntry(TypedDict):
    unreadable: list[FileFault]
    blank: list[PlacedImage]
    in_no_split: list[str]  # paths


def run(audit: Audit) -> FilesEntry:
    stock = audit.dataset.origin.inventory
    return {
        "unreadable": list(audit.unreadable),
        "blank": [place_of(audit.dataset, row) for row in np.flatnonzero(audit.blank).tolist()],
        "in_no_split": [path for path in stock.others if stock.is_plain_image(path)] if stock else [],
    }


def findings(entry: FilesEntry, options: Given) -> Iterator[Finding]:
    if unreadable := entry["unreadable"]:
        first, others = unreadable[0], "For one, " if len(unreadable) > 1 else ""
        message = f"{counted(len(unreadable), 'image')} cannot be read, and no other check saw "
        message += "them. " if others else "it. "
        message += f"{others}{image_path(first)}: {first['cause']}."
        # Whoever passes --skip-unreadable knows of them.
        severity: Severity = "warn" if options["skip_unreadable"] else "fail"
        rows = [Row(fault, detail=f"unreadable: {fault['cause']}") for fault in unreadable]
        flags = [] if options["skip_unreadable"] else ["--skip-unreadable"]
        remedy = "Replace or delete the unreadable images, or pass --skip-unreadable to accept them."
        yield Finding(
            "files", severity, message, len(rows), _splits(unreadable), rows, flags=flags, why_no_cure=remedy
        )
    if blank := entry["blank"]:
        counts = Counter(image["split"] for image in blank)
        where = (
            joined([f"{count:,} in {split}" for split, count in counts.items()]) if len(counts) > 1 else ""
        )
        message = f"{counted(len(blank), 'image is', 'images are')} blank"
        message += f", {where}." if where else f": {listing((image_path(image) for image in blank), 1)}."
        yield Finding(
            "files", "warn", message, len(blank), _splits(blank), [Row(x, detail="blank") for x in blank]
        )
    if paths := entry["in_no_split"]:
        subject = counted(len(paths), "image lies in no split, and was", "images lie in no split, and were")
        rows = [Row({"split": "", "index": None, "path": path}, detail="in no split") for path in paths]
        yield Finding("files", "warn", f"{subject} not checked: {listing(paths, 1)}.", len(paths), [], rows)


def _splits(images: Sequence[PlacedImage]) -> list[str]:
    return list(dict.fromkeys(image["split"] for image in images))


def evidence(entry: FilesEntry) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [image_path(each), each["split"], each["cause"]] for each in entry["unreadable"]
    ]
    rows += [[image_path(image), image["split"], "blank"] for image in entry["blank"]]
    rows += [[path, None, "in no split"] for path in entry["in_no_split"]]
    if rows:
        yield Table("faulty_files", "Faulty images", ["image", "split", "fault"], rows, _ROWS_SHOWN)


CHECK = Check("files", "Can every image be used?", run, findings, evidence)
