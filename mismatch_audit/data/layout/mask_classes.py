"""The values that a dataset declares for its masks, in a list of classes."""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from mismatch_audit.data.formats.yolo_files import MAX_YAML_BYTES, NAME_FILES
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.spreadsheet import NoHeader, as_whole, read_json, read_spreadsheet, read_utf8
from mismatch_audit.runtime.errors import AuditError, reading

_LISTS = {*NAME_FILES, "labels.txt", "class_names.txt", "codes.txt", "labelmap.txt"}
_TABLE = re.compile(r"_?(class|label)(es|s)?(_?(dict|map|list|names|colou?rs))?(_seg)?\.csv")
_SYNONYMS = {"red": "r", "green": "g", "blue": "b"} | dict.fromkeys(
    ("pixel_value", "id", "class_id", "index"), "value"
)
_COLOUR = re.compile(r"[^:]*:(\d+),(\d+),(\d+):.*")  # a line of CVAT's labelmap.txt


@dataclass(frozen=True)
class MaskClasses:
    path: str
    numbers: frozenset[int]  # grey levels, or a palette's indices
    colours: frozenset[int]  # as 0xRRGGBB
    is_numbered: bool  # if not, the numbers are the places in a list, which may leave out the background


def class_list_paths(stock: Inventory) -> list[str]:
    names = {path: posixpath.basename(path).lower() for path in stock.others}
    return [
        path for path, name in names.items() if name in (*_LISTS, "id2label.json") or _TABLE.fullmatch(name)
    ]


def read_mask_classes(stock: Inventory, path: str) -> MaskClasses:
    file = stock.file(path)
    if file.suffix.lower() == ".json":
        with reading(file, "It must give a name for each number"):
            return MaskClasses(path, frozenset(map(int, read_json(file, MAX_YAML_BYTES))), frozenset(), True)
    if file.suffix.lower() == ".csv":
        return _from_table(file, path, stock.source_of(path).options.encoding)
    lines = [line.strip() for line in read_utf8(file, MAX_YAML_BYTES).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#") and line != "__ignore__"]
    numbers = [line.split()[0].rstrip(":,") for line in lines]
    if all(map(str.isdecimal, numbers)):
        return MaskClasses(path, frozenset(map(int, numbers)), frozenset(), True)
    colours = (_packed(*map(int, found.groups())) for found in map(_COLOUR.fullmatch, lines) if found)
    return MaskClasses(path, frozenset(range(len(lines))), frozenset(colours), False)


def _from_table(file: Path, path: str, encoding: str) -> MaskClasses:
    try:
        sheet = read_spreadsheet(file, ["r", "g", "b"], _SYNONYMS, encoding)
    except NoHeader:
        sheet = read_spreadsheet(file, ["value"], _SYNONYMS, encoding)

    def whole_numbers(key: str) -> list[int]:
        cells = list(map(as_whole, sheet.columns.get(key, [])))
        for line, cell in zip(sheet.lines, cells, strict=False):
            if not cell.removeprefix("-").isdecimal():
                raise AuditError(
                    f"{file}, line {line}: '{cell}' under {sheet.headings[key]} is no whole number."
                )
        return list(map(int, cells))

    numbers, colours = whole_numbers("value"), frozenset(map(_packed, *map(whole_numbers, "rgb")))
    return MaskClasses(path, frozenset(numbers or range(len(sheet.lines))), colours, bool(numbers))


def _packed(red: int, green: int, blue: int) -> int:
    return 65536 * red + 256 * green + blue
