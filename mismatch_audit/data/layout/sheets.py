"""Files with a row for an image: CSV, text lists, JSON Lines and parquet. Each is written back as it was read."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

from mismatch_audit.data.images.decode import FORMATS, is_image_name
from mismatch_audit.data.spreadsheet import (
    BOM,
    MAX_BYTES,
    SEPARATORS,
    check_bytes,
    column_key,
    csv_rows,
    header_among,
    read_text,
    read_utf8,
    rows_below,
)
from mismatch_audit.data.table.arrow_tables import features_of, holds_encoded_images, label_names
from mismatch_audit.runtime.errors import reading

SUFFIXES = (".csv", ".tsv", ".txt", ".lst", ".list", ".jsonl", ".parquet")
ABSENT = object()  # a key that a line of JSON does not have
PROBED_ROWS = 200
_PROBED_CHARACTERS = 2**20
# Two more separators, for text lists. The second allows spaces in a first cell that ends in an image's suffix.
_SPACES, _SPACES_AFTER_NAME = " ", "name "
_NAME_FIRST = re.compile(rf"(?i)(.*?(?:{'|'.join(map(re.escape, FORMATS))}))(\s.*)?")
Row = list[Any]
IsImage = Callable[[str], bool]


@dataclass(frozen=True)
class Sheet:
    file: Path
    headings: list[str]  # empty strings, if there is no header
    rows: list[Row]  # values as stored, one for each heading
    lines: list[int]  # each row's line in the file, for messages
    write: Callable[[Path, Sequence[Row]], None]
    class_names: Mapping[int, Sequence[str]] = field(default_factory=dict)  # what a column's integers index

    @cached_property
    def keys(self) -> list[str]:
        return [column_key(heading) or f"column_{place + 1}" for place, heading in enumerate(self.headings)]

    @property
    def has_header(self) -> bool:
        return any(self.headings)

    def cell(self, row: int, column: int) -> str:
        value, names = self.rows[row][column], self.class_names.get(column)
        if names and type(value) is int:
            return names[value] if value >= 0 else ""  # Hugging Face stores no label as -1
        return cell_text(value)

    def text(self, column: int) -> list[str]:
        if column not in self.class_names:
            return [cell_text(row[column]) for row in self.rows]
        return [self.cell(row, column) for row in range(len(self.rows))]

    def at(self, row: int) -> str:
        return f"{self.file}, line {self.lines[row]}"


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, dict) and "path" in value:  # Hugging Face's image type
        return value["path"] or ""
    if value is None or value is ABSENT:
        return ""
    return json.dumps(value, default=str) if isinstance(value, list | dict) else str(value)


def read_sheet(file: Path, is_image: IsImage, encoding: str) -> Sheet | None:
    """None if its first rows name no image."""
    if file.suffix.lower() == ".parquet":
        return _parquet(file)
    if file.suffix.lower() == ".jsonl":
        return _json_lines(file, is_image)
    return _delimited(file, is_image, encoding)


def _delimited(file: Path, is_image: IsImage, encoding: str) -> Sheet | None:
    stored = read_text(file, encoding)
    text = stored.removeprefix(BOM)
    separators = list(SEPARATORS)
    if file.suffix.lower() not in (".csv", ".tsv"):
        separators += [_SPACES, _SPACES_AFTER_NAME]
    probes = {separator: _probe(text, separator, is_image) for separator in separators}
    separator = max(separators, key=lambda each: probes[each][0])
    (_, matches), column = probes[separator]
    if not matches:
        return None
    with reading(file):
        numbered = list(_cells(text, separator))
    first = _first_data_row([cells for _, cells in numbered[: 2 * PROBED_ROWS]], column, is_image)
    if first and separator in SEPARATORS:
        first = header_among([cells for _, cells in numbered[:first]]) + 1
    above = [cells for _, cells in numbered[:first]]
    header = above[-1] if above and _is_header(above[-1], numbered[first][1], separator) else []
    header = header or [""] * max(len(cells) for _, cells in numbered[first:])
    data = list(rows_below(file, header, numbered[first:]))
    newline = "\r\n" if "\r\n" in text[:_PROBED_CHARACTERS] else "\n"
    style = _Style(separator, newline, encoding, marked=stored != text)
    headings, rows = [heading.strip() for heading in header], [cells for _, cells in data]
    return Sheet(file, headings, rows, [line for line, _ in data], partial(style.write, above))


def _cells(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line."""
    stream = io.StringIO(text, newline="")
    if separator in SEPARATORS:
        return csv_rows(stream, separator, skip_spaces=f'{separator} "' in text)
    rows = enumerate((_split_at_spaces(line.strip(), separator) for line in stream), 1)
    return ((line, cells) for line, cells in rows if cells)


def _split_at_spaces(line: str, separator: str) -> list[str]:
    if separator == _SPACES_AFTER_NAME and (match := _NAME_FIRST.fullmatch(line)):
        return [match[1], *(match[2] or "").split()]
    return line.split()


def _probe(text: str, separator: str, is_image: IsImage) -> tuple[tuple[int, int], int]:
    """How well the first rows name images when split this way, and the column that does."""
    names: dict[int, set[str]] = {}
    with suppress(csv.Error):
        for _, cells in islice(_cells(text[:_PROBED_CHARACTERS], separator), PROBED_ROWS):
            for column, cell in enumerate(cells[:50]):
                if is_image(cell):
                    names.setdefault(column, set()).add(cell.strip())
    # With spaces in them, the ends of long names may be found too, but the whole ones are longer.
    scores = {
        column: (sum(len(name) for name in own if is_image_name(name)), len(own))
        for column, own in names.items()
    }
    best = max(scores, key=scores.__getitem__, default=0)
    return scores.get(best, (0, 0)), best


def _first_data_row(rows: Sequence[list[str]], column: int, is_image: IsImage) -> int:
    """Above it stand the header and any title. Its own image may be missing."""
    cells = [row[column].strip() if column < len(row) else "" for row in rows]
    found = [place for place, cell in enumerate(cells) if is_image(cell)]
    suffixed = [place for place in found if is_image_name(cells[place])]
    first = (suffixed or found)[0]

    def is_data(cell: str) -> bool:
        if suffixed:
            return is_image_name(cell)
        return any(map(str.isdigit, cell)) and " " not in cell

    while first and is_data(cells[first - 1]):
        first -= 1
    return first


def _is_header(row: list[str], data: list[str], separator: str) -> bool:
    if separator not in SEPARATORS:
        return len(row) == len(data)
    filled, filled_data = (sum(bool(cell.strip()) for cell in cells) for cells in (row, data))
    return filled > 1 or filled_data == 1 or (len(row) == len(data) and not row[0].strip())


@dataclass(frozen=True)
class _Style:
    separator: str
    newline: str
    encoding: str
    marked: bool  # by a byte-order mark, without which Excel misreads UTF-8

    def write(self, above: Sequence[Row], file: Path, rows: Sequence[Row]) -> None:
        with file.open("w", encoding=self.encoding, newline="") as stream:
            stream.write(BOM if self.marked else "")
            if self.separator in SEPARATORS:
                csv.writer(stream, delimiter=self.separator, lineterminator=self.newline).writerows(
                    [*above, *rows]
                )
            else:
                stream.writelines(" ".join(row).rstrip() + self.newline for row in [*above, *rows])


def _json_lines(file: Path, is_image: IsImage) -> Sheet | None:
    records = {}
    for line, text in enumerate(read_utf8(file).split("\n"), 1):
        if text.strip():
            with reading(f"{file}, line {line}", "Each line must be one JSON object"):
                records[line] = dict(json.loads(text))
        if line == PROBED_ROWS and not _name_images(records.values(), is_image):
            return None
    headings = list(dict.fromkeys(key for record in records.values() for key in record))

    def write(new: Path, rows: Sequence[Row]) -> None:
        objects = (
            {key: value for key, value in zip(headings, row, strict=True) if value is not ABSENT}
            for row in rows
        )
        new.write_text("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in objects), "utf-8")

    rows = [[record.get(key, ABSENT) for key in headings] for record in records.values()]
    return Sheet(file, headings, rows, list(records), write) if rows else None


def _name_images(records: Iterable[Mapping[str, Any]], is_image: IsImage) -> bool:
    return any(is_image(cell_text(value)) for record in records for value in record.values())


def _parquet(file: Path) -> Sheet | None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with reading(file):
        if holds_encoded_images(file):
            return None
        check_bytes(file, MAX_BYTES)
        table = pq.ParquetFile(file).read()
    schema = table.schema.with_metadata(
        {k: v for k, v in (table.schema.metadata or {}).items() if k != b"pandas"}
    )
    features = features_of(schema)
    names = {place: own for place, key in enumerate(schema.names) if (own := label_names(features.get(key)))}

    def write(new: Path, rows: Sequence[Row]) -> None:
        pq.write_table(
            pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema), new
        )

    rows = [list(record.values()) for record in table.to_pylist()]
    return Sheet(file, schema.names, rows, list(range(1, len(rows) + 1)), write, names) if rows else None
