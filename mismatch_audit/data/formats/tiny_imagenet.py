"""Tiny ImageNet: train has class folders with a list of boxes in each. Val is flat, with one list."""

import posixpath
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.base import Beside, Format, Parts
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.spreadsheet import read_utf8
from mismatch_audit.data.write.image_files import new_file
from mismatch_audit.data.write.moves import Moves
from mismatch_audit.runtime.errors import AuditError

_VAL_LIST = "val_annotations.txt"


def _claim(stock: Inventory) -> list[str]:
    lists = [path for path in stock.others if posixpath.basename(path) == _VAL_LIST]
    flat = [split for split, part in stock.parts.items() if part.labels is None and part.homes]
    if len(lists) != 1 or not flat or not any(part.class_folders for part in stock.parts.values()):
        return []
    boxes = [
        path
        for path in stock.others
        if path.endswith(f"/{posixpath.basename(posixpath.dirname(path))}_boxes.txt")
    ]
    return [*lists, *boxes]


def _rows(stock: Inventory, path: str) -> dict[int, list[str]]:
    """By image: the cells after its name."""
    rows = {}
    for number, line in enumerate(read_utf8(stock.file(path)).splitlines(), 1):
        if line.strip():
            name, *cells = line.split()
            if len(found := stock.finder.named(name, path)) != 1 or not cells:
                raise AuditError(
                    f"{stock.file(path)}, line {number}, is not the name of one image and its cells, between tabs."
                )
            rows[found[0]] = cells
    return rows


def _annotate(stock: Inventory, parts: Parts) -> Parts | None:
    if "tiny-imagenet" not in stock.claimed:
        return None
    path = stock.claimed["tiny-imagenet"][0]
    rows, labelled = _rows(stock, path), dict(parts)
    for split in {stock.splits[image] for image in rows}:
        if unlisted := [image for image in stock.numbers[split] if image not in rows]:
            raise AuditError(
                f"{stock.file(path)} has no row for {stock.images[unlisted[0]]}. Add it, or remove the image."
            )
        labelled[split] = replace(
            parts[split], labels=np.array([rows[image][0] for image in stock.numbers[split]])
        )
    return labelled


def _rewrite(moves: Moves, folder: Path) -> None:
    stock = moves.stock
    val_list, *box_lists = stock.claimed["tiny-imagenet"]
    in_val = _rows(stock, val_list)
    boxes = {image: cells[1:] for image, cells in in_val.items()}
    for path in box_lists:
        boxes |= _rows(stock, path)
    val, lines = stock.splits[next(iter(in_val))], defaultdict(list)
    for move in moves.each:
        name, box = posixpath.basename(move.path), boxes.get(move.image, [])
        home = moves.homes[move.stored_in]
        if move.stored_in == val:
            lines[val_list].append([name, str(moves.dataset.class_of(move.row)), *box])
        elif box and home.class_folders:
            label = move.path.removeprefix(home.folders[0]).partition("/")[0]
            lines[f"{home.folders[0]}{label}/{label}_boxes.txt"].append([name, *box])
    for path, rows in lines.items():
        new_file(folder, path).write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")


# It has no `detect`: its splits are folders, which `folders.py` finds.
FORMAT = Format("tiny-imagenet", beside=Beside("Tiny ImageNet's lists", _annotate, _claim, _rewrite))
