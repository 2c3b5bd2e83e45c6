"""The files of a written dataset: its images and annotations, what is carried beside them, and the index files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats import FORMATS, voc_write
from mismatch_audit.data.formats.outgoing import Outgoing, outgoing
from mismatch_audit.data.spreadsheet import write_csv
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.write.image_files import copy_unchanged, write_moved
from mismatch_audit.data.write.moves import Moves, plan_moves
from mismatch_audit.data.write.outside import plan_outside
from mismatch_audit.data.write.records import FILES_FILE, INDEX_FOLDER, LEFT_OUT_FILE, index_file

_HUB_SPLIT = re.compile(
    r"(^|[-._ 0-9])(train|training|validation|valid|dev|val|test|testing|eval|evaluation)([-._ 0-9]|$)"
)


@dataclass(frozen=True)
class Destination:
    folder: Path
    format: str
    force: bool
    keeps_layout: bool  # of a dataset of image files, with all that lies beside them
    link: bool = False
    list_column: str | None = None  # of assignment.csv, which only `split` writes


@dataclass
class WrittenFiles:
    folder: Path
    splits: Sequence[Outgoing]
    keeps_layout: bool
    files_list: Path | None = None  # files.csv, if the images are files
    carried: dict[str, str] = field(
        default_factory=dict
    )  # the new path of each file that was copied unchanged
    left_out: dict[str, object] | None = None  # the path of left_out.csv, and its number of rows
    notes: list[str] = field(default_factory=list)

    def manifest_keys(self) -> dict[str, object]:
        keys = {"left_out": self.left_out, "writing_notes": self.notes}
        return {key: value for key, value in keys.items() if value}


def write_files(
    dataset: Dataset, assignment: Assignment, destination: Destination, folder: Path
) -> WrittenFiles:
    splits = outgoing(dataset, assignment, by_role=destination.list_column is None, link=destination.link)
    files, stock, paths = (
        WrittenFiles(folder, splits, destination.keeps_layout),
        dataset.origin.inventory,
        None,
    )
    in_place = destination.keeps_layout or destination.format == dataset.origin.format
    outside = plan_outside(dataset, assignment, in_place=in_place)
    if stock is not None and destination.keeps_layout:
        moves = plan_moves(dataset, assignment, stock, outside.carried.values())
        write_moved(moves, folder, link=destination.link)
        _write_annotations(moves, folder)
        files.notes += moves.notes
        paths = [move.path for move in moves.each]
    elif write := FORMATS[destination.format].write:
        write(splits, folder)
        files.files_list = folder / FILES_FILE if destination.format == "folders" else None
    if stock is not None:
        files.carried = copy_unchanged(stock, outside.carried, folder, link=destination.link)

    names = [
        *([FILES_FILE] if paths else []),
        LEFT_OUT_FILE,
        *(index_file(split.file_name) for split in splits),
    ]
    taken = any((folder / name).exists() for name in names)
    records = folder / INDEX_FOLDER if taken or _hub_would_read_indices(destination, folder) else folder
    records.mkdir(exist_ok=True)
    if paths:
        files.files_list = records / FILES_FILE
        write_csv(files.files_list, {"written_as": paths}, as_text=True)
    for split in splits:
        np.save(records / index_file(split.file_name), split.rows.astype(np.int64))
    if outside.reasons:
        name = (records / LEFT_OUT_FILE).relative_to(folder).as_posix()
        write_csv(folder / name, outside.columns(files.carried), as_text=True)
        files.left_out = {"file": name, "count": len(outside.reasons)}
        files.notes += outside.notes(name)
    return files


def _write_annotations(moves: Moves, folder: Path) -> None:
    """The files that are about many images. YOLO's and VOC's may be needed where the source had none."""
    for name in dict.fromkeys([*moves.stock.claimed, moves.stock.annotated_as]):
        beside = FORMATS[name].beside if name else None
        if beside and beside.rewrite:
            beside.rewrite(moves, folder)
    voc_write.write_image_sets(moves, folder)


def _hub_would_read_indices(destination: Destination, folder: Path) -> bool:
    """With no folder that it knows as a split, `imagefolder` takes train_index.npy for the train split."""
    for_the_hub = destination.format in ("folders", "masks") or any(folder.glob("metadata.*"))
    tops = [top for top in folder.iterdir() if top.is_dir() and not top.name.startswith("__")]
    inner = (path for top in tops for path in (top, *islice(top.iterdir(), 20)))
    return for_the_hub and not any(path.is_dir() and _HUB_SPLIT.search(path.name) for path in inner)
