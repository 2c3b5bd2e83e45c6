"""The lists of a dataset that is written: each row goes with its image, and its paths and split follow."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from mismatch_audit.data.images.decode import is_image_name
from mismatch_audit.data.layout.families import plan_members
from mismatch_audit.data.layout.finder import stem_of
from mismatch_audit.data.layout.lists import ImageList, heading_names_files
from mismatch_audit.data.layout.sheets import ABSENT, PROBED_ROWS, Row, Sheet, cell_text
from mismatch_audit.data.layout.spelling import PathStyle, style_of
from mismatch_audit.data.names import class_key, path_parts, usual_name
from mismatch_audit.data.write.moves import Move, Moves
from mismatch_audit.runtime.errors import AuditError


def rewritten_lists(moves: Moves) -> dict[str, tuple[Sheet, list[Row]]]:
    """By its new path: the sheet that writes each list, and its rows."""
    lists = {found.path: _List(found, moves) for found in moves.stock.lists}
    written = {}
    for member in plan_members(moves, {path: each.found.rows_of.keys() for path, each in lists.items()}):
        model = lists[member.model]
        split_cells = _split_cells([lists[path] for path in (member.model, *member.family)])
        rows = [row for move, path in member.moves for row in _rows(move, lists[path], model, split_cells)]
        if member.path == member.model:  # rows about no image that was read stay where they were
            rows += _rows_of_no_image(model.found, rows)
        written[member.path] = model.sheet, rows
    return written


def _rows_of_no_image(found: ImageList, written: Sequence[Row]) -> list[Row]:
    """Not those of excluded images, nor those that would now describe an image that has come in."""
    names = {cell_text(row[found.column]) for row in written}
    return [
        row
        for row, cell, images in zip(found.sheet.rows, found.cells, found.candidates, strict=True)
        if not images and cell not in names and not found.finder.is_excluded(cell, found.path)
    ]


class _List:
    def __init__(self, found: ImageList, moves: Moves) -> None:
        self.found, self.sheet, self.moves = found, found.sheet, moves
        for row, images in enumerate(found.candidates):
            if images and (fault := found.fault(row)):
                raise AuditError(f"{fault}.\nGive whole paths, so that each row can go with its image.")

    def files_of(self, image: int) -> list[str]:
        return [self.moves.stock.images[image], *self.moves.stock.side_files.get(image, ())]

    @cached_property
    def path_columns(self) -> dict[str, PathStyle]:
        """By key: the columns that name a row's image or one of its side files, with the style of each."""
        sample = [(image, rows[0]) for image, rows in self.found.rows_of.items()][:PROBED_ROWS]
        columns = {}
        for column, key in enumerate(self.sheet.keys):
            cells = [
                (cell, image) for image, row in sample if (cell := cell_text(self.sheet.rows[row][column]))
            ]
            meant = [(cell, path) for cell, image in cells if (path := _meant(cell, self.files_of(image)))]
            named = column == self.found.column or heading_names_files(self.sheet.headings[column])
            if meant and 2 * len(meant) > len(cells) and (named or not meant[0][0].isdecimal()):
                columns[key] = self.style(*meant[0])
            elif (
                cells
                and column != self.found.column
                and all(
                    is_image_name(cell) and self.found.finder.named(cell, self.found.path)
                    for cell, _ in cells
                )
            ):
                raise AuditError(
                    f"Each row of {self.sheet.file} names two images, which could not stay together.\n"
                    "If one is the other's mask or target, pass --masks; otherwise move the list out of the dataset."
                )
        return columns

    def style(self, cell: str, path: str) -> PathStyle:
        return style_of(cell, path, self.found.path, self.moves.stock)

    @cached_property
    def split_columns(self) -> dict[str, dict[str, Any]]:
        """By key: the columns that say which split a row is in, with each split's value."""
        before = self.moves.split_before
        rows = [
            (before[image], self.sheet.rows[rows[0]])
            for image, rows in self.found.rows_of.items()
            if image in before
        ]
        return {
            key: {split: row[column] for split, row in reversed(rows)}
            for column, key in enumerate(self.sheet.keys)
            if rows
            and all(class_key(usual_name(cell_text(row[column]))) == class_key(split) for split, row in rows)
        }


def _meant(cell: str, files: Sequence[str]) -> str | None:
    """Which of an image's files a cell names: by name, and then by as many folders as it gives."""
    parts = path_parts(class_key(cell))
    if not parts:
        return None
    named = [
        path for path in files if parts[-1] in (class_key(posixpath.basename(path)), class_key(stem_of(path)))
    ]
    if not named and parts[-1].isdecimal() and stem_of(files[0]).lstrip("0") == parts[-1].lstrip("0"):
        return files[0]
    return max(named, key=lambda path: len(set(parts) & set(class_key(path).split("/")[:-1])), default=None)


def _split_cells(family: Sequence[_List]) -> dict[str, dict[str, Any]]:
    cells: dict[str, dict[str, Any]] = defaultdict(dict)
    for each in reversed(family):
        for key, values in each.split_columns.items():
            cells[key] |= values
    return cells


def _split_cell(cells: Mapping[str, Any], split: str) -> Any:
    """A new split is capitalised if the others are."""
    if split in cells:
        return cells[split]
    return split.title() if all(cell_text(cell).istitle() for cell in cells.values()) else split


def _rows(move: Move, old: _List, new: _List, split_cells: Mapping[str, Mapping[str, Any]]) -> list[Row]:
    """An image's rows of the list `old`, as `new` wants them."""
    keys, rows = new.sheet.keys, []
    for number in old.found.rows_of[move.image]:
        record = dict(zip(old.sheet.keys, old.sheet.rows[number], strict=True))
        for key in old.path_columns:
            cell = cell_text(record[key])
            if (path := _meant(cell, list(move.files))) is not None:
                style = (new.path_columns.get(key) if new is not old else None) or old.style(cell, path)
                record[key] = _respelled(record[key], path, move.files[path], style, old.moves.deeper)
        if move.split != old.moves.split_before[move.image]:
            record |= {key: _split_cell(split_cells[key], move.split) for key in old.split_columns}
        filler = ABSENT if new.sheet.file.suffix.lower() == ".jsonl" else ""
        row = [record.pop(key, filler) for key in keys]
        if not new.sheet.has_header:  # it can take the cells that it has no column for
            row += record.values()
        rows.append(row)
    return rows


def _respelled(value: Any, old: str, new: str, style: PathStyle, deeper: int) -> Any:
    cell = style.cell(new, deeper)
    if cell_text(value).isdecimal() and cell.isdecimal() and stem_of(old) == stem_of(new):
        return value  # with as many leading zeros as it had
    if isinstance(value, dict):
        return {**value, "path": cell}
    return int(cell) if isinstance(value, int) else cell
