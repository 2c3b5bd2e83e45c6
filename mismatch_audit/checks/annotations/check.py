"""The findings and the evidence of `annotations`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mismatch_audit.checks.annotations.entry import run
from mismatch_audit.checks.annotations.keys import KINDS, AnnotationsEntry, FaultKeys, UnlabelledKeys
from mismatch_audit.core.blocks import Block, Cell, Gallery, Table, Tile
from mismatch_audit.core.check import Check, Given, Skipped
from mismatch_audit.core.finding import Finding, Row, Severity
from mismatch_audit.core.keys import PlacedImage
from mismatch_audit.core.naming import image_name, image_path
from mismatch_audit.core.shown import named_tiles
from mismatch_audit.data.names import split_word
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted, spoken

_NAMES_WIDTH = 110  # characters of file names that a finding may have
_ROWS_SHOWN = 30


def findings(entry: AnnotationsEntry, options: Given) -> Iterator[Finding | Skipped]:
    severities: tuple[Severity, ...] = ("fail", "warn")
    for severity in severities:
        if faults := [fault for fault in entry["faults"] if KINDS[fault["kind"]].severity == severity]:
            yield _faulty(faults, severity)
    if paths := entry["orphans"]:
        subject = counted(len(paths), "label file or mask belongs", "label files or masks belong")
        rows = [Row(_file(path), detail="of no image") for path in paths]
        yield Finding(
            "annotations", "warn", f"{subject} to no image: {listing(paths, 1)}.", len(paths), [], rows
        )
    yield from map(_unlabelled, entry["unlabelled"])
    if entry["unread_list"]:
        yield Skipped(f"the masks' values were not held to their list. {entry['unread_list'].rstrip('.')}")
    if entry["n_masks_read"] < entry["n_masks"]:
        message = (
            f"{entry['n_masks_read']:,} of the {entry['n_masks']:,} masks were checked, drawn at random."
        )
        yield Finding("annotations", "note", message, entry["n_masks_read"])


def _file(path: str) -> PlacedImage:
    return {"split": "", "index": None, "path": path}


def _named(fault: FaultKeys) -> str:
    """The file to open, unless that holds many images' annotations."""
    return fault["file"] if fault["file"] and not fault["is_shared"] else image_path(fault["image"])


def _faulty(faults: Sequence[FaultKeys], severity: Severity) -> Finding:
    """It names each file where a line has room for that, and otherwise the first."""
    by_kind = defaultdict(list)
    for fault in faults:
        by_kind[KINDS[fault["kind"]].words].append(_named(fault))
    count = len({(fault["image"]["split"], fault["image"]["index"]) for fault in faults})
    subject = counted(count, "image has", "images have")
    names_all = len(faults) == 1 or sum(len(_named(fault)) for fault in faults) <= _NAMES_WIDTH
    if len(by_kind) == 1:
        [(words, names)] = by_kind.items()
        message = f"{subject} {words}: {listing(names, len(names) if names_all else 1)}."
    elif names_all:
        each = (f"{words} ({', '.join(names)})" for words, names in by_kind.items())
        message = f"{subject} faults: {'; '.join(each)}."
    else:
        each = (f"{words} ({len(names):,})" for words, names in by_kind.items())
        message = f"{subject} faults: {'; '.join(each)}. The first is {_named(faults[0])}."
    rows = [
        Row(fault["image"], _file(fault["file"]) if fault["file"] else None, _described(fault))
        for fault in faults
    ]
    splits = list(dict.fromkeys(fault["image"]["split"] for fault in faults))
    remedy = "Correct those annotations: a trainer would stop at them, or drop their images."
    return Finding("annotations", severity, message, count, splits, rows, why_no_cure=remedy)


def _described(fault: FaultKeys) -> str:
    return f"{KINDS[fault['kind']].words}: {fault['detail']}"


def _unlabelled(each: UnlabelledKeys) -> Finding:
    """Train often has images of background on purpose."""
    split, count = each["split"], len(each["images"])
    message = (
        f"{count:,} of {each['n_images']:,} {spoken(split)} images ({count / each['n_images']:.0%}) have no "
        f"annotation, against {each['share_in_others']:.0%} in the other splits."
    )
    by_hand = f"First see whether {spoken(split)} has lost labels. A new split would only spread its unlabelled images."
    rows = [Row(image, detail="no annotation") for image in each["images"]]
    is_train = split_word(split) == "train"
    return Finding(
        "annotations", "warn", message, count, [split], rows, by_hand=None if is_train else by_hand
    )


def evidence(entry: AnnotationsEntry) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [_named(fault), fault["image"]["split"], _described(fault)] for fault in entry["faults"]
    ]
    rows += [[path, None, "of no image"] for path in entry["orphans"]]
    if rows:
        yield Table("faulty_annotations", "Faulty annotations", ["file", "split", "fault"], rows, _ROWS_SHOWN)
    tiles = [
        Tile([fault["picture"]], f"{image_name(fault['image'])}\n{fault['kind']}")
        for fault in entry["faults"]
        if fault["picture"]
    ]
    if tiles:
        caption = (
            "The first images with each fault. A faulty box is orange, or a dot if it is too small to see."
        )
        yield Gallery("faulty_annotations_images", caption, tiles, large=True)
    for place, each in enumerate(entry["unlabelled"], 1):
        caption = f"Images of {spoken(each['split'])} with no annotation."
        yield Gallery(f"unlabelled_{place}", caption, named_tiles(each["pictures"], each["images"]))
    if tiles := [Tile([each["picture"]], image_name(each["image"])) for each in entry["examples"]]:
        yield Gallery(
            "annotated", "Images at random, with their annotations as they were read.", tiles, large=True
        )


CHECK = Check("annotations", "Are the annotations sound?", run, findings, evidence)
