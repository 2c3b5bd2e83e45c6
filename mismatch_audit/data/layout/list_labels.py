"""Which column of a list is the label, and whether it holds one class an image, several, or a number."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from mismatch_audit.data.images.decode import is_image_name
from mismatch_audit.data.layout.lists import ListedRows
from mismatch_audit.data.layout.sheets import Sheet
from mismatch_audit.data.names import names_groups, words
from mismatch_audit.data.options import NONE
from mismatch_audit.data.spreadsheet import as_whole, column_key
from mismatch_audit.data.table.annotations import from_label_lists, from_matrix
from mismatch_audit.data.table.arrow_tables import object_classes
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.data.table.labels import are_placeholders
from mismatch_audit.data.table.targets import NUMBER, as_numbers
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.words import counted

SURE_HEADINGS = ("label", "labels", "class")
_LABEL_HEADINGS = (  # the surest first
    SURE_HEADINGS,
    ("target", "y", "class_name", "classname", "category", "label_name", "tags", "finding_labels"),
    ("class_id", "classid", "category_id", "label_id", "objects"),
)
_NO_LABELS = {
    "caption",
    "text",
    "description",
    "prompt",
    "site",
    "source",
    "fold",
    "year",
    "url",
    "rle",
    "mask",
}
_FLAGS = {"0", "1", "-1", "0.0", "1.0"}
_NO_NUMBER = {"na", "none", "-"}  # beside the placeholders of labels


def asked_keys(asked: str, known: set[str]) -> set[str]:
    return {column_key(asked)} if column_key(asked) in known else set(map(column_key, asked.split(",")))


def label_columns(rows: ListedRows, free: Sequence[int], asked: str | None) -> list[int]:
    """One column, or several, or none. `free` holds those that have no other role."""
    sheet = rows.sheet
    if asked is not None:
        keys = asked_keys(asked, set(sheet.keys))
        return (
            [place for place, key in enumerate(sheet.keys) if key in keys] if keys <= set(sheet.keys) else []
        )
    for headings in _LABEL_HEADINGS:
        named = sorted(
            (p for p in free if sheet.keys[p] in headings), key=lambda p: headings.index(sheet.keys[p])
        )
        if named and (headings is SURE_HEADINGS or _agree(rows, named)):
            return named[:1]
        if named:
            names = [sheet.headings[place] for place in named]
            raise AuditError(
                f"In {sheet.file}, any of {listing(names)} could be the label.\n"
                f"Choose one, as in --label-column {names[0]}"
            )
    free = [
        place for place in free if sheet.headings[place] or (not sheet.has_header and any(rows.column(place)))
    ]
    if len(free) > 1 and sheet.has_header and all(set(sheet.text(place)) <= _FLAGS for place in free):
        return list(free)  # a column for each label
    alone = len(free) == 1 and rows.first.split_column is None
    if free and (alone or not sheet.has_header) and _could_be_classes(rows, free[0]):
        return [free[0]]
    return []


def _agree(rows: ListedRows, columns: Sequence[int]) -> bool:
    """Whether these columns are one label in several spellings."""
    cells = [rows.column(column).tolist() for column in columns]
    return len(set(zip(*cells, strict=True))) == min(len(set(each)) for each in cells)


def _could_be_classes(rows: ListedRows, column: int) -> bool:
    heading, cells = rows.sheet.headings[column], rows.sheet.text(column)
    if names_groups(heading) or _NO_LABELS & set(words(heading)) or any(map(is_image_name, cells[:20])):
        return False
    return (
        any(cells)
        and cells != [str(row + 1) for row in range(len(cells))]  # as ILSVRC's lists count their rows
        and len(set(cells)) <= max(len(cells) // 2, 10)
        and max(map(len, cells)) < 100
        and not _continuous(cells)
    )


def label_advice(rows: ListedRows, free: Sequence[int], chosen: Sequence[int]) -> list[str]:
    """Where no column was chosen by its heading, and others could be the label."""
    sheet = rows.sheet
    if (sheet.has_header and chosen) or not (sheet.has_header or chosen):
        return []
    others = [
        sheet.headings[place] or sheet.keys[place]
        for place in free
        if place not in chosen
        and (_could_be_classes(rows, place) or (not chosen and _continuous(sheet.text(place))))
    ]
    if others and chosen:
        return [
            f"In {rows.first.path}, {sheet.keys[chosen[0]]} was taken as the label. Or pass --label-column {others[0]}."
        ]
    if others:
        return [
            f"No column was taken as the label. If one is, name it with --label-column: {listing(others)}."
        ]
    return []


def _continuous(cells: Sequence[str]) -> bool:
    """Whether they are numbers, not all whole. Some may be missing."""
    distinct = set(cells)
    text = {cell.casefold() for cell in distinct if not NUMBER.fullmatch(cell)}
    return are_placeholders(text - _NO_NUMBER) and bool((as_numbers(list(distinct)) % 1 > 0).any())


def with_labels(part: Part, rows: ListedRows, columns: Sequence[int], split: str) -> Part:
    sheet = rows.sheet
    part = replace(part, labels=None, annotations=None)
    each = [
        [name for found, row in places for name in _names(found.sheet, columns[0], row)]
        for places in rows.places
    ]
    if not any(each):
        return part  # withheld, as a test set's are
    several = any(len(names) > 1 for names in each) or any(
        isinstance(row[columns[0]], list | dict) for row in sheet.rows
    )
    unlisted = [path for path, places in zip(rows.paths, rows.places, strict=True) if not places]
    if unlisted and not several:
        raise AuditError(
            f"{sheet.file} has no row for {counted(len(unlisted), f'{split} image')}: {listing(unlisted, 3)}.\n"
            f"Add them, remove the images, or pass --label-column {NONE}."
        )
    cells = {sheet.headings[column] or "target": rows.column(column).tolist() for column in columns}
    numbers = {column_key(name): as_numbers(own) for name, own in cells.items()}
    no_flags = len(columns) > 1 and any((np.abs(own) > 1).any() for own in numbers.values())
    if not several and (no_flags or any(map(_continuous, cells.values()))):
        return replace(part, targets=numbers)
    if len(columns) > 1:
        matrix = np.stack(
            [np.isin(rows.column(column), ("1", "1.0", "True", "true", "TRUE")) for column in columns], axis=1
        )
        return replace(part, annotations=from_matrix(matrix, [sheet.headings[column] for column in columns]))
    if several:
        return replace(part, annotations=from_label_lists(each))
    return replace(part, labels=np.array([names[0] if names else "" for names in each]), label_names=None)


def _names(sheet: Sheet, column: int, row: int) -> list[str]:
    """The labels in one cell: `cat`, `cat|dog`, `3 17`, a JSON list, or Hugging Face's `objects`."""
    if isinstance(value := sheet.rows[row][column], list | dict):
        names = sheet.class_names.get(column)
        return [names[each] if names else str(each) for each in object_classes(value)]
    return list(_names_in_text(sheet.cell(row, column), sheet.keys[column] == "tags"))


@lru_cache(maxsize=2**12)
def _names_in_text(cell: str, are_tags: bool) -> tuple[str, ...]:
    pieces = cell.split() if are_tags or re.fullmatch(r"\d+( +\d+)+", cell) else cell.split("|")
    return tuple(as_whole(piece.strip()) for piece in pieces if piece.strip())
