"""CSV files as spreadsheets save them."""

import csv
import io
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mismatch_audit.data.options import NONE
from mismatch_audit.runtime.errors import AuditError, listing, reading

MAX_BYTES = 2**30
SEPARATORS = ",;\t|"
BOM = "\ufeff"
SPLIT_HEADINGS = ("split", "set", "subset", "usage", "partition", "phase", "data_set")
_USUAL_HEADINGS = {
    *SPLIT_HEADINGS,
    "file",
    "file_name",
    "filename",
    "path",
    "image",
    "pixels",
    "label",
    "class",
}
_HEADER_WITHIN = 50  # lines
_NUMERIC = re.compile(r"[-+]?\d[\d.,]*(%| ± [\d.]+| \[[-+\d., ]+\])?")

csv.field_size_limit(MAX_BYTES)  # a cell may hold a mask or all of an image's pixels

Row = tuple[int, list[str]]  # its line in the file, and its cells


class NoRows(AuditError):
    pass


class NoHeader(AuditError):
    pass


@dataclass(frozen=True)
class Spreadsheet:
    """Cells as stripped text, under column names in lower case with underscores."""

    columns: dict[str, list[str]]
    lines: list[int]  # each row's line in the file, for messages
    headings: dict[str, str] = field(default_factory=dict)  # each column's name as the file spells it


def column_key(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().casefold())


def asked_column(flag: str, asked: str, headings: Sequence[str], file: Path) -> list[str]:
    """The heading that a flag names, or none if it says so."""
    found = [heading for heading in headings if column_key(heading) == column_key(asked)]
    if not found and asked != NONE:
        raise AuditError(f"{flag} '{asked}' is not a column of {file}. There are: {listing(headings, 20)}.")
    return found[:1]


def as_whole(cell: str) -> str:
    """`3` for `3.0`, and for the `3.000e+00` of numpy's savetxt. Any other cell stays as it is."""
    if (
        re.fullmatch(r"-?\d([.,]\d+)?[eE][-+]\d\d", cell)
        and (value := float(cell.replace(",", "."))).is_integer()
    ):
        return str(int(value))
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell)


def check_bytes(path: Path, limit: int) -> None:
    _check_size(path, path.stat().st_size, limit)


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise AuditError(f"{path} is over the limit of {limit // 2**20:,} MiB for such a file.")


def read_text(path: Path, encoding: str, limit: int = MAX_BYTES) -> str:
    """With its line endings and byte-order mark as they are."""
    with reading(path, "Save it in UTF-8, or pass --encoding, such as cp1252"):
        check_bytes(path, limit)
        return path.read_bytes().decode(encoding)


def read_utf8(path: Path, limit: int = MAX_BYTES) -> str:
    """For the formats that are always UTF-8, to which --encoding does not apply."""
    # Unbuffered, since a dataset has one small label file an image, and a text stream takes twice as long for each.
    with reading(path, "Save it in UTF-8"), io.FileIO(path) as stream:
        _check_size(path, os.fstat(stream.fileno()).st_size, limit)
        return stream.readall().decode().removeprefix(BOM).replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, limit: int, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    with reading(path):
        return json.loads(read_utf8(path, limit), object_hook=object_hook)


def csv_rows(lines: Iterable[str], separator: str, *, skip_spaces: bool = True) -> Iterator[Row]:
    """The rows that are not empty. Every CSV that we read passes through here."""
    unmarked = (line if number else line.removeprefix(BOM) for number, line in enumerate(lines))
    reader = csv.reader(unmarked, delimiter=separator, skipinitialspace=skip_spaces)
    return ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))


def header_among(rows: Sequence[Sequence[str]]) -> int:
    """Of the rows above the data: the last, unless another has more usual headings, as one above a row of units has."""
    usual = [len(_USUAL_HEADINGS.intersection(map(column_key, cells))) for cells in rows]
    return max(range(len(rows)), key=lambda place: (usual[place], place))


def rows_below(path: Path, header: Sequence[str], rows: Iterable[Row]) -> Iterator[Row]:
    """Each with a cell for every heading. The header may be repeated, as where files were joined."""
    if repeated := [key for key, count in Counter(map(column_key, header)).items() if key and count > 1]:
        raise AuditError(f"{path} has more than one column named {listing(repeated)}. Keep one.")
    for line, cells in rows:
        if any(map(str.strip, cells[len(header) :])):
            raise AuditError(
                f"{path}, line {line}, has more cells than the header. Quote cells that hold a separator."
            )
        if cells != header:
            yield line, (cells + [""] * (len(header) - len(cells)))[: len(header)]


def read_spreadsheet(
    path: Path,
    required_columns: Sequence[str],
    synonyms: Mapping[str, str] | None = None,
    encoding: str = "utf-8",
) -> Spreadsheet:
    """Read from the first line that names the required columns, or any two; what stands above it is a title."""
    text = read_text(path, encoding)
    with reading(path):
        for separator in SEPARATORS:
            rows = csv_rows(io.StringIO(text, newline=None), separator)
            for line, header in rows:
                keys = _column_keys(header, synonyms or {})
                if set(required_columns) <= set(keys) and (required_columns or len(set(keys) - {""}) > 1):
                    return _table(path, keys, header, list(rows_below(path, header, rows)))
                if line >= _HEADER_WITHIN:
                    break
    wanted = f" with the columns {listing(required_columns)}" if required_columns else ""
    raise NoHeader(f"{path} has no header row{wanted}.")


def _column_keys(cells: list[str], synonyms: Mapping[str, str]) -> list[str]:
    """A synonym stands for a column only if the column is not there under its own name."""
    keys = [column_key(cell) for cell in cells]
    for synonym, key in synonyms.items():
        if key not in keys and synonym in keys:
            keys[keys.index(synonym)] = key
    return keys


def _table(path: Path, keys: list[str], header: list[str], rows: list[Row]) -> Spreadsheet:
    if not rows:
        raise NoRows(f"{path} has a header but no rows.")
    return Spreadsheet(
        {key: [cells[place].strip() for _, cells in rows] for place, key in enumerate(keys) if key},
        [line for line, _ in rows],
        {key: heading.strip() for key, heading in zip(keys, header, strict=True) if key},
    )


def write_csv(
    file: Path, columns: Mapping[str, Sequence[object]], *, as_text: bool = False, encoding: str = "utf-8"
) -> None:
    with file.open("w", encoding=encoding, errors="surrogateescape", newline="") as stream:
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        csv.writer(stream).writerows(map(inert, row) if as_text else row for row in rows)


def inert(cell: object) -> object:
    """A cell for a CSV that we write: text that a spreadsheet would run as a formula gets an apostrophe."""
    formula = (
        isinstance(cell, str)
        and cell.lstrip().startswith(("=", "+", "-", "@"))
        and not _NUMERIC.fullmatch(cell)
    )
    return f"'{cell}" if formula else cell
