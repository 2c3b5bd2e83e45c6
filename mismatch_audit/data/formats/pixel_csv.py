"""Grey, square images as rows of a CSV: a column for each pixel, as Kaggle's MNIST, or all in one cell, as FER2013."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.base import Evidence, Format, Found, Parts, Place, one_file_a_split
from mismatch_audit.data.formats.outgoing import Outgoing, stored_names
from mismatch_audit.data.images.sets import ArrayImages
from mismatch_audit.data.names import UNSPLIT, role_of
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.data.spreadsheet import (
    MAX_BYTES,
    SEPARATORS,
    SPLIT_HEADINGS,
    as_whole,
    asked_column,
    check_bytes,
    column_key,
    csv_rows,
    header_among,
    rows_below,
)
from mismatch_audit.data.table.columns import splits_of
from mismatch_audit.data.table.dataset import Column, Part
from mismatch_audit.runtime.errors import AuditError, reading

_FEWEST_PIXELS = 64
_SAMPLED_ROWS = 20
_PIXEL_HEADING = re.compile(r"(pixel|px|p)_?\d+(_\d+)?|\d+x\d+|\d+")
_LAYOUT = "pixels in CSV"


@dataclass(frozen=True)
class _Style:
    """How one file holds its images."""

    separator: str
    encoding: str
    header: list[str]  # empty if it has none
    width: int  # cells in a row
    first_line: int  # of the images
    pixels: list[int]  # their columns; one, if they share a cell

    @property
    def others(self) -> dict[str, int]:
        """The place of each column that holds no pixels, by its name."""
        pixels = set(self.pixels)
        names = [column_key(heading) for heading in self.header] or ["label"] * self.width
        return {
            name or f"column_{place + 1}": place for place, name in enumerate(names) if place not in pixels
        }


def _rows(file: Path, separator: str, encoding: str) -> Iterator[tuple[int, list[str]]]:
    with file.open(encoding=encoding, newline="") as stream:
        yield from csv_rows(stream, separator)


def _is_square(count: int) -> bool:
    return count >= _FEWEST_PIXELS and math.isqrt(count) ** 2 == count


def _is_whole_image(cell: str) -> bool:
    return re.fullmatch(r"[\d ]+", cell) is not None and _is_square(len(cell.split()))


def _pixel_columns(header: Sequence[str]) -> list[int]:
    """In the order of their numbers, since they may have been sorted as text: pixel0, pixel1, pixel10."""
    named = [place for place, cell in enumerate(header) if _PIXEL_HEADING.fullmatch(column_key(cell))]
    return sorted(named, key=lambda place: list(map(int, re.findall(r"\d+", header[place]))))


def _style(file: Path, encoding: str) -> _Style | None:
    for separator in SEPARATORS:
        with suppress(csv.Error, UnicodeError):  # another format says why it cannot be read
            rows = list(islice(_rows(file, separator, encoding), _SAMPLED_ROWS))
            for place, (line, cells) in enumerate(rows):
                named = _pixel_columns(cells)
                filled = [cell for cell in cells if cell.strip()]
                if all(cell.strip().isdecimal() for cell in filled) and _is_square(len(filled) - 1):
                    return _Style(separator, encoding, [], len(filled), line, list(range(1, len(filled))))
                if _is_square(len(named)) and place + 1 < len(rows):
                    return _Style(separator, encoding, cells, len(cells), rows[place + 1][0], named)
                packed = [column for column, cell in enumerate(cells) if _is_whole_image(cell)]
                if len(packed) == 1 and place and len(rows[place - 1][1]) == len(cells):
                    top = header_among([above for _, above in rows[:place]])
                    return _Style(separator, encoding, rows[top][1], len(cells), rows[top + 1][0], packed)
    return None


def holds_pixels(file: Path, options: ReadOptions) -> bool:
    return file.suffix.lower() in (".csv", ".tsv") and _style(file, options.encoding) is not None


def detect(place: Place) -> list[Found]:
    if place.among_images:
        return []
    styles = {
        file: style for file in place.files(".csv", ".tsv") if (style := _style(file, place.options.encoding))
    }
    joint = [file for file, style in styles.items() if style.others.keys() & set(SPLIT_HEADINGS)]
    found = [
        Found(_LAYOUT, Evidence.SPLITS_INSIDE, [file], partial(_read, file, styles[file], place.options))
        for file in joint
    ]
    single = [file for file in styles if file not in joint]
    return found + one_file_a_split(
        place, single, _LAYOUT, lambda file: _read(file, styles[file], place.options)[UNSPLIT]
    )


def _read(file: Path, style: _Style, options: ReadOptions) -> Parts:
    check_bytes(file, MAX_BYTES)
    others, images, cells = style.others, list[np.ndarray](), []
    with reading(file, "Save it in UTF-8, or pass --encoding, such as cp1252"):
        rows_read = (
            each for each in _rows(file, style.separator, style.encoding) if each[0] >= style.first_line
        )
        for line, row in rows_below(file, style.header or [""] * style.width, rows_read):
            images.append(_image(file, line, row, style, len(images[0]) if images else None))
            cells.append([row[place].strip() for place in others.values()])
    side = math.isqrt(len(images[0]))
    pixels = np.stack(images).reshape(-1, side, side)
    table = dict(zip(others, np.array(cells, str).T, strict=True))
    filled = [name for name in others if name in SPLIT_HEADINGS or (table[name] != "").any()]
    roles = _roles(file, filled, options.label_column)
    if "split" in roles and (blank := (table[roles["split"]] == "").sum()):
        raise AuditError(f"{file} has an empty '{roles['split']}' in {blank:,} rows. Fill those in.")
    numbers, splits = (
        splits_of(table[roles["split"]]) if "split" in roles else (np.zeros(len(pixels)), [UNSPLIT])
    )
    keys = {name: name for name in others if name not in roles.values()} | roles
    parts = {}
    for number, split in enumerate(splits):
        rows = np.flatnonzero(numbers == number)
        columns: dict[str, Column] = {role: partial(table[name].take, rows) for role, name in keys.items()}
        own = pixels[rows]
        labels = np.array(list(map(as_whole, columns["labels"]().tolist()))) if "labels" in columns else None
        columns["images"] = partial(np.asarray, own)
        parts[split] = Part(ArrayImages(own), "pixel-csv", (file,), labels, None, columns, keys, style=style)
    return parts


def _image(file: Path, line: int, row: Sequence[str], style: _Style, count: int | None) -> np.ndarray:
    with suppress(ValueError, IndexError):
        cells = (
            row[style.pixels[0]].split() if len(style.pixels) == 1 else [row[place] for place in style.pixels]
        )
        values = np.array(cells, np.float32)
        if (
            count in (None, len(values))
            and _is_square(len(values))
            and np.array_equal(values, values.clip(0, 255).round())
        ):
            return values.astype(np.uint8)
    raise AuditError(
        f"{file}, line {line}, does not have the cells of the other rows, with pixels from 0 to 255."
    )


def _roles(file: Path, names: Sequence[str], label_column: str | None) -> dict[str, str]:
    """The columns that are the split, the groups and the labels."""
    splits = [name for name in names if name in SPLIT_HEADINGS]
    groups = [name for name in names if role_of(name) == "groups"]
    free = [name for name in names if name not in (*splits, *groups, "id", "index", "column_1")]
    labels = [name for name in free if role_of(name) == "labels" or name == "emotion"]  # as FER2013 has it
    labels = labels or (free if len(free) == 1 else [])
    if label_column is not None:
        labels = asked_column("--label-column", label_column, names, file)
    found = {"split": splits, "groups": groups, "labels": labels}
    return {role: own[0] for role, own in found.items() if own}


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    joint = "split" in splits[0].original.columns
    names = stored_names(splits, "pixel-csv", "{}.csv")
    for split in splits:
        style = split.original.style
        file = folder / (split.original.files[0].name if joint else names[split.name])
        columns = split.other_columns()
        if "labels" in split.original.columns:
            columns["labels"] = split.column("labels")
        places = {
            style.others[split.original.keys[role]]: values
            for role, values in columns.items()
            if role in split.original.keys
        }
        needs_header = style.header and not file.exists()
        with file.open("a", encoding=style.encoding, newline="") as stream:
            writer = csv.writer(stream, delimiter=style.separator, lineterminator="\n")
            if needs_header:
                writer.writerow(style.header)
            for number, image in enumerate(split.column("images")):
                values = list(map(str, image.ravel().tolist()))
                if len(style.pixels) == 1:
                    values = [" ".join(values)]
                row = dict(zip(style.pixels, values, strict=True))
                row |= {place: cells[number] for place, cells in places.items()}
                writer.writerow(row[place] for place in range(style.width))


FORMAT = Format("pixel-csv", detect, write)
