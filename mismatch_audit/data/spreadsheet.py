"""CSV files as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mismatch_audit.runtime.errors import AuditError, listing, reading

MAX_BYTES = 2**30
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines
_NUMERIC = re.compile(r"[-+]?\d[\d.,]*(%| ± [\d.]+| \[[-+\d., ]+\])?")


@dataclass(frozen=True)
class Spreadsheet:
    """Cells as stripped text, under column names in lower case with underscores."""

    columns: dict[str, list[str]]
    lines: list[int]  # each row's line in the file, for messages
    headings: dict[str, str] = field(default_factory=dict)  # each column's name as the file spells it


def column_key(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().casefold())


def read_spreadsheet(
    path: Path, required_columns: Sequence[str], synonyms: Mapping[str, str] | None = None
) -> Spreadsheet:
    """Read from the first line that names the required columns; what stands above it is a title."""
    with reading(path, "Save it as CSV in UTF-8"):
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES // 2**30} GiB")
        text = path.read_text(encoding="utf-8-sig")
        for separator in _SEPARATORS:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for cells in reader:
                keys = _column_keys(cells, synonyms or {})
                if set(required_columns) <= set(keys):
                    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
                    return _table(path, keys, [cell.strip() for cell in cells], rows)
                if reader.line_num >= _HEADER_WITHIN:
                    break
    raise AuditError(f"{path} has no header row with the columns {listing(required_columns)}.")


def _column_keys(cells: list[str], synonyms: Mapping[str, str]) -> list[str]:
    """A synonym stands for a column only if the column is not there under its own name."""
    keys = [column_key(cell) for cell in cells]
    for synonym, key in synonyms.items():
        if key not in keys and synonym in keys:
            keys[keys.index(synonym)] = key
    return keys


def _table(path: Path, keys: list[str], header: list[str], rows: list[tuple[int, list[str]]]) -> Spreadsheet:
    repeated = {key for key in keys if key and keys.count(key) > 1}
    if repeated:
        raise AuditError(f"{path} has more than one column named {listing(repeated)}. Keep one.")
    rows = [(line, row) for line, row in rows if any(row) and row != header]
    if not rows:
        raise AuditError(f"{path} has a header but no rows.")
    for line, row in rows:
        if any(row[len(keys) :]):
            raise AuditError(
                f"{path}, line {line}, has more cells than the header. Quote cells that hold a separator."
            )
    return Spreadsheet(
        {key: [row[i] if i < len(row) else "" for _, row in rows] for i, key in enumerate(keys) if key},
        [line for line, _ in rows],
        {key: heading for key, heading in zip(keys, header, strict=True) if key},
    )


def inert(cell: object) -> object:
    """A cell for a CSV that we write: text that a spreadsheet would run as a formula gets an apostrophe."""
    formula = (
        isinstance(cell, str)
        and cell.lstrip().startswith(("=", "+", "-", "@"))
        and not _NUMERIC.fullmatch(cell)
    )
    return f"'{cell}" if formula else cell
