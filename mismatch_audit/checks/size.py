"""The `size` check: whether each held-out split has enough independent images for a sure accuracy."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from mismatch_audit.core.audit import Audit
from mismatch_audit.core.blocks import Block, Cell, Table, Text, number
from mismatch_audit.core.check import Check, Given, Skipped
from mismatch_audit.core.description import FOLDS_LAYOUT
from mismatch_audit.core.finding import Cure, Finding
from mismatch_audit.data.names import UNSPLIT, split_word
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.runtime.words import counted, joined, spoken

TOO_UNCERTAIN = 5.0  # percentage points, which 385 independent images stay under
_FOLDS = 5
_WORTH_FOLDS = 0.8  # they must leave at most this share of the uncertainty
_ALL_FOLDS = "all folds"


class SplitSize(TypedDict):
    split: str
    images: int
    independent: int  # with copies and groups counted once
    effective: float  # less than that, where groups differ in size
    uncertainty: float  # in percentage points: the largest half-width of an accuracy's 95% interval


class SizeEntry(TypedDict):
    held_out: list[SplitSize]
    whole: SplitSize  # which folds would score
    folds: int  # the most, up to five, that no group is too large for


def run(audit: Audit) -> SizeEntry:
    if not (held_out := _held_out(audit.dataset)):
        raise Skipped(
            "it has no splits" if UNSPLIT in audit.dataset.split_names else "no split can be scored"
        )
    return {
        "held_out": [_size(split, audit.independent_units[rows]) for split, rows in held_out.items()],
        "whole": _size(_ALL_FOLDS, audit.independent_units),
        "folds": min(_FOLDS, len(audit.independent_units) // int(np.bincount(audit.independent_units).max())),
    }


def _held_out(dataset: Dataset) -> dict[str, np.ndarray]:
    """The rows that each score is measured on."""
    if dataset.origin.layout == FOLDS_LAYOUT:
        return {_ALL_FOLDS: np.arange(len(dataset))}
    names = dataset.compared[1:] if dataset.compared else dataset.split_sizes
    trained_on = dataset.sides[0] if dataset.split_by is None else None
    any_labelled = any(map(dataset.is_labelled, dataset.split_names))
    return {
        name: dataset.rows_of(name)
        for name in names
        if name not in (UNSPLIT, trained_on) and (dataset.compared or split_word(name) != "train")
        if dataset.is_labelled(name) or not any_labelled
    }


def _size(split: str, units: np.ndarray) -> SplitSize:
    sizes = np.unique(units, return_counts=True)[1]
    # At worst the accuracy is a half, and a group's images are all right or all wrong (Kish's effective size).
    effective = sizes.sum() ** 2 / np.square(sizes).sum()
    uncertainty = min(50.0, 100 * 1.96 * 0.5 / float(effective) ** 0.5)
    return {
        "split": split,
        "images": len(units),
        "independent": len(sizes),
        "effective": float(effective),
        "uncertainty": uncertainty,
    }


def findings(entry: SizeEntry, options: Given) -> Iterator[Finding]:
    small = [each for each in entry["held_out"] if each["uncertainty"] > TOO_UNCERTAIN]
    if not small:
        return
    fewest = min(each["independent"] for each in small)
    spans = [
        f"{each['uncertainty']:.0f} points on {spoken(each['split'])} ({_images(each)})" for each in small
    ]
    message = f"An accuracy is uncertain by up to {joined(spans, 'over 5 on {} more splits')}."
    folds, splits = entry["folds"], [each["split"] for each in small]
    if folds < 2 or entry["whole"]["uncertainty"] > _WORTH_FOLDS * max(each["uncertainty"] for each in small):
        yield Finding("size", "warn", f"{message} Only more data helps.", fewest, splits)
    else:
        flags = ["--folds", str(folds)]
        yield Finding("size", "warn", message, fewest, splits, cure=Cure.FOLDS, flags=flags)


def _images(size: SplitSize) -> str:
    images, effective = counted(size["images"], "image"), round(size["effective"])
    return images if effective == size["images"] else f"{images}, worth {effective:,} unrelated"


def evidence(entry: SizeEntry) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [
            each["split"],
            each["images"],
            each["independent"],
            number(each["effective"], ",.1f"),
            number(each["uncertainty"], ".1f"),
        ]
        for each in entry["held_out"]
    ]
    yield Table("size", "Held-out images", ["split", "images", "independent", "worth", "± points"], rows)
    yield Text(
        "Copies and groups count once, and are worth less where a few are large. "
        "The points are half of a 95% interval at its widest, where the accuracy is "
        "50% and related images are right or wrong together. At 90% it is 0.6 times as wide.",
        "note",
    )


CHECK = Check("size", "How sure can a score be?", run, findings, evidence)
