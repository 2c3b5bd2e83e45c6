"""Lists from releases up to 0.2.0, which took some masks for images, and `eval`, `fit` and shards for further splits.

Rows count train, then test, then the other splits, so a list of row numbers counts the same images in another order.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.names import main_pair, rare_spelling, split_word
from mismatch_audit.data.spreadsheet import read_spreadsheet
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.write.records import ASSIGNMENT_FILE


def files_unread_then(source: Dataset, stored: Mapping[str, Any]) -> list[str]:
    """The names of files such as dev.h5, which were passed over."""
    known = {path.rpartition("/")[2] for path in stored["source"]["sha256"]["files"]}
    files = (file for part in source.origin.parts.values() if not part.homes for file in part.files)
    return [file.name for file in files if rare_spelling(file.stem) and file.name not in known]


def images_then(source: Dataset, folder: Path) -> frozenset[str]:
    """The files that the list in this folder names, and that are now taken for masks, as 7_predict.png is."""
    stock = source.origin.inventory
    if stock is None or not stock.masks or not stock.images:
        return frozenset()
    return stock.masks.intersection(read_spreadsheet(folder / ASSIGNMENT_FILE, ["file"]).columns["file"])


def stored_rows_then(source: Dataset, sizes_then: Mapping[str, int]) -> np.ndarray | None:
    """By the list's number for an image: its stored row today. None unless the splits have changed in that way."""
    pieces: dict[str, list[str]] = {split: [] for split in source.split_names}
    for name in sorted(sizes_then, key=lambda name: (len(name), name)):  # shards by their numbers
        pieces.setdefault(name if name in pieces else split_word(name) or "train", []).append(name)
    sizes = {split: sum(sizes_then[name] for name in names) for split, names in pieces.items()}
    if sizes != source.split_sizes or sizes_then.keys() == sizes.keys():
        return None
    rows: dict[str, np.ndarray] = {}
    for split, names in pieces.items():
        ends = np.cumsum([sizes_then[name] for name in names])
        rows |= dict(zip(names, np.split(source.stored_rows[source.rows_of(split)], ends[:-1]), strict=True))
    # A rare spelling had no role, just as a number has none.
    spelled = {str(place) if rare_spelling(name) else name: name for place, name in enumerate(sizes_then)}
    sides = [spelled[side] for side in main_pair(list(spelled)) if side]
    return np.concatenate([rows[name] for name in dict.fromkeys([*sides, *sizes_then])])
