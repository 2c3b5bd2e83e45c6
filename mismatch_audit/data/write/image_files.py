"""Write a dataset of image files in the layout that it came in."""

import posixpath
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from mismatch_audit.data.images.decode import is_image_name
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.spreadsheet import write_csv
from mismatch_audit.data.table.groups import GROUPS_FILE
from mismatch_audit.data.write.mentions import SideMove
from mismatch_audit.data.write.moves import Move, Moves
from mismatch_audit.data.write.records import MANIFEST_FILE
from mismatch_audit.data.write.rewrite_lists import rewritten_lists
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.progress import track

_HUB_CARD = re.compile(rb"(?s)---\s.*?^(configs|dataset_info):", re.MULTILINE)


def new_file(folder: Path, path: str) -> Path:
    file = folder / path
    if file.exists():
        raise AuditError(f"Two files of the dataset would both be written as {path}. Rename one.")
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def write_moved(moves: Moves, folder: Path, *, link: bool = False) -> None:
    """The images, their side files and the lists. Files are copied byte for byte."""
    _check_moves(moves)
    for path, (sheet, rows) in rewritten_lists(moves).items():
        sheet.write(new_file(folder, path), rows)
    written = set()
    with track("Writing images", len(moves.each)) as advance:
        for move in moves.each:
            for old, new in move.files.items():
                if new not in written:
                    _copy(moves.stock, move, old, new_file(folder, new), link)
                    written.add(new)
            advance(1)
    _write_groups(moves, folder)


def _write_groups(moves: Moves, folder: Path) -> None:
    """groups.csv, unless the lists carry the groups already."""
    groups, stock = moves.dataset.groups, moves.stock
    has_column = all(part.keys.get("groups", GROUPS_FILE) != GROUPS_FILE for part in stock.parts.values())
    if groups is None or has_column or (folder / GROUPS_FILE).exists():
        return
    columns: dict[str, list[object]] = {
        "path": [move.path for move in moves.each],
        "group": [int(groups[move.row]) for move in moves.each],
    }
    write_csv(folder / GROUPS_FILE, columns, encoding=next(iter(stock.sources.values())).options.encoding)


def _copy(stock: Inventory, move: Move, path: str, file: Path, link: bool) -> None:
    source, side = stock.file(path), SideMove(path, stock.images[move.image], move.files[path], move.path)
    if side.may_change() and (new := side.rewritten(old := source.read_bytes())) != old:
        file.write_bytes(new)
    elif link:
        file.symlink_to(source.resolve())
    else:
        shutil.copyfile(source, file)


def _check_moves(moves: Moves) -> None:
    stock = moves.stock
    folders = [folder for home in moves.homes.values() for folder in home.folders]
    if len(set(folders)) < len(folders):
        raise AuditError(
            "Two splits of the dataset are the same folder, so each of its images would be written twice.\n"
            "Name that folder for train alone, and `audit split` will draw the other splits from it."
        )
    with_masks = set(filter(stock.has_masks, stock.parts))
    for old, new in {(stock.splits[move.image], move.stored_in) for move in moves.each}:
        if new in with_masks and old not in with_masks:
            raise AuditError(
                f"The {new} images have masks and the {old} images have none, so they cannot be mixed.\n"
                "Choose two splits that have them, with --compare A B."
            )


def copy_unchanged(stock: Inventory, paths: Mapping[str, str], folder: Path, *, link: bool) -> dict[str, str]:
    """`paths` holds each file's new path. Returns those that they got, which differ where a name was taken."""
    copied = {}
    for path, name in paths.items():
        file = stock.file(path)
        # A Hugging Face card states the source's files and sizes, and `load_dataset` would hold the copy to them.
        is_card = name == "README.md" and _HUB_CARD.match(file.read_bytes())
        if is_card or name == MANIFEST_FILE or (folder / name).exists():
            stem, suffix = posixpath.splitext(name)
            name = f"{stem}.source{suffix}"
        if link and is_image_name(path):
            new_file(folder, name).symlink_to(file.resolve())
        else:
            shutil.copyfile(file, new_file(folder, name))
        copied[path] = name
    return copied
