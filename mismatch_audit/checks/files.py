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
from mismatch_audit.core.shown import image_in_split, path_below, place_of
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted, joined, spoken

_ROWS_SHOWN = 20


class FilesEntry(TypedDict):
    unreadable: list[FileFault]
    blank: list[PlacedImage]
    mostly_blank: list[str]  # splits
    in_no_split: list[str]  # paths


def run(audit: Audit) -> FilesEntry:
    dataset, stock = audit.dataset, audit.dataset.origin.inventory
    return {
        "unreadable": list(audit.unreadable),
        "blank": [place_of(dataset, row) for row in np.flatnonzero(audit.blank).tolist()],
        "mostly_blank": [
            split for split in dataset.split_sizes if audit.blank[dataset.rows_of(split)].mean() > 0.5
        ],
        "in_no_split": [path_below(stock, path) for path in stock.others if stock.is_plain_image(path)]
        if stock
        else [],
    }


def findings(entry: FilesEntry, options: Given) -> Iterator[Finding]:
    if entry["unreadable"]:
        yield _unreadable(entry["unreadable"], accepted=options["skip_unreadable"])
    if entry["blank"]:
        yield _blank(entry["blank"], entry["mostly_blank"])
    if paths := entry["in_no_split"]:
        subject = counted(len(paths), "image lies in no split, and was", "images lie in no split, and were")
        rows = [Row({"split": "", "index": None, "path": path}, detail="in no split") for path in paths]
        yield Finding("files", "warn", f"{subject} not checked: {listing(paths, 1)}.", len(paths), [], rows)


def _unreadable(faults: Sequence[FileFault], *, accepted: bool) -> Finding:
    """Whoever passes --skip-unreadable has `accepted` them."""
    example = f"{image_in_split(faults[0])}: {faults[0]['cause']}"
    if len(faults) == 1:
        message = f"1 image cannot be read, and was not checked. {example}."
    else:
        message = f"{len(faults):,} images cannot be read, and were not checked. The first is {example}."
    rows = [Row(fault, detail=f"unreadable: {fault['cause']}") for fault in faults]
    remedy = "Replace or delete the unreadable images, or pass --skip-unreadable to accept them."
    severity: Severity = "warn" if accepted else "fail"
    return Finding("files", severity, message, len(rows), _splits(faults), rows, why_no_cure=remedy)


def _blank(images: Sequence[PlacedImage], mostly_blank: Sequence[str]) -> Finding:
    counts = Counter(image["split"] for image in images)
    if len(counts) > 1:
        which = joined([f"{count:,} in {spoken(split)}" for split, count in counts.items()])
    else:
        which = listing(map(image_in_split, images), 1)
    message = f"{counted(len(images), 'image is', 'images are')} blank: {which}."
    by_hand = (
        "Replace or remove the blank images first. A new split would only spread them."
        if mostly_blank
        else None
    )
    rows = [Row(image, detail="blank") for image in images]
    return Finding("files", "warn", message, len(rows), _splits(images), rows, by_hand=by_hand)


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
