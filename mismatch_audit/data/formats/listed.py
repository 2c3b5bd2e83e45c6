"""A CSV that lists image files, with a split in each row, and perhaps a label, a group and other columns."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.columns import splits_of
from mismatch_audit.data.dataset import Part
from mismatch_audit.data.formats.base import Evidence, Format, Found, Parts, Place
from mismatch_audit.data.formats.files import copy_images, write_csv
from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.groups import GROUP_SYNONYMS, GROUPS_FILE, PATH_SYNONYMS, path_parts
from mismatch_audit.data.images import FileImages
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.data.spreadsheet import Spreadsheet, read_spreadsheet
from mismatch_audit.data.tree import Folder
from mismatch_audit.runtime.errors import AuditError, listing

_SYNONYMS = PATH_SYNONYMS | GROUP_SYNONYMS | {"labels": "label", "class": "label", "set": "split"}


def detect(place: Place) -> list[Found]:
    found = []
    for file in place.files(".csv", ".tsv"):
        with suppress(*(() if place.file else (AuditError,))):
            sheet = read_spreadsheet(file, ["path"], _SYNONYMS)
            evidence = Evidence.SPLITS_INSIDE if "split" in sheet.columns else Evidence.NO_SPLITS
            if "split" in sheet.columns or file.name != GROUPS_FILE:
                found.append(
                    Found("a list of images", evidence, [file], partial(_read, file, sheet, place.folder))
                )
    return found


def _read(file: Path, sheet: Spreadsheet, folder: Folder) -> Parts:
    cells = np.array(sheet.columns.get("split") or [UNSPLIT] * len(sheet.lines))
    if "" in cells:
        raise AuditError(f"{file}, line {sheet.lines[np.argmax(cells == '')]}, has no split.")
    numbers, splits = splits_of(cells)
    paths = _listed_paths(file, sheet, folder)
    keys = {{"label": "labels", "group": "groups"}.get(key, key): key for key in sheet.columns}
    parts = {}
    for number, split in enumerate(splits):
        rows = np.flatnonzero(numbers == number)
        columns = {role: partial(np.array(sheet.columns[key]).take, rows) for role, key in keys.items()}
        labels = columns["labels"]() if "labels" in columns else None
        if labels is not None and (labels == "").any():
            if (labels != "").any():
                raise AuditError(f"{file}, line {sheet.lines[rows[np.argmax(labels == '')]]}, has no label.")
            labels = None
        parts[split] = Part(
            FileImages(folder.path, [paths[row] for row in rows]),
            "csv",
            (file,),
            labels,
            columns=columns,
            keys={role: sheet.headings[key] for role, key in keys.items()},
        )
    return parts


def _listed_paths(file: Path, sheet: Spreadsheet, folder: Folder) -> list[str]:
    """Paths below the CSV's folder. A bare file name serves if only one image has it."""
    present = {path_parts(name): name for name in folder.images()}
    by_file_name: dict[str, list[str]] = {}
    for parts, name in present.items():
        by_file_name.setdefault(parts[-1].casefold(), []).append(name)
    root = path_parts(str(folder.path))
    names = []
    for line, cell in zip(sheet.lines, sheet.columns["path"], strict=True):
        parts = path_parts(cell)
        parts = parts[len(root) :] if parts[: len(root)] == root else parts
        found = [present[parts]] if parts in present else by_file_name.get("/".join(parts).casefold(), [])
        if len(found) != 1:
            problem = f"could be {listing(found, 3)}" if found else f"is not an image below {file.parent}"
            raise AuditError(f"{file}, line {line}: '{cell}' {problem}.")
        names.append(found[0])
    return names


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    """The files where they were, and the source's CSV with its split column changed."""
    home = splits[0].home
    images = splits[0].dataset.images.take(np.concatenate([split.rows for split in splits]))
    columns: dict[str, list[object]] = {name: [] for name in home.columns}
    for split in splits:
        own = split.other_columns() | ({"labels": split.column("labels")} if "labels" in columns else {})
        for name, values in own.items():
            columns.setdefault(name, []).extend(values.tolist())
    columns["path"] = [*copy_images(images, images.names(), folder)]
    write_csv(
        folder / home.files[0].name, {home.keys.get(name, name): cells for name, cells in columns.items()}
    )


FORMAT = Format("csv", detect, write)
