"""A user's CSV with a line for each image: which image each line is about, and its numbers. Nothing is guessed."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mismatch_audit.data.ids import id_key
from mismatch_audit.data.names import class_key, path_parts, usual_name
from mismatch_audit.data.spreadsheet import NoHeader, Spreadsheet, column_key, read_spreadsheet
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.words import counted

_FILE_HEADINGS = (
    *("path", "filepath", "file_path", "image_path", "img_path", "filename", "file_name", "fname"),
    *("image", "img", "image_name", "name", "stem", "image_id", "imageid", "img_id", "id"),
)
_SYNONYMS = dict.fromkeys(_FILE_HEADINGS, "file") | dict.fromkeys(("index", "idx", "#_row"), "row")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class PerImage:
    path: Path
    sheet: Spreadsheet
    rows: np.ndarray  # of the dataset, for each of the sheet's
    names_files: bool  # or else it numbers the images

    @property
    def others(self) -> list[str]:
        """The columns that do not say which image a line is about."""
        return [key for key in self.sheet.columns if key not in ("file", "row", "split")]

    def column(self, heading: str) -> str:
        if (key := column_key(heading)) not in self.others:
            there = listing(self.sheet.headings[key] for key in self.others) or "none"
            raise AuditError(f"{self.path} has no column '{heading}'. Its columns of values are: {there}.")
        return key

    def numbers(self, key: str) -> np.ndarray:
        """With a decimal point or a decimal comma."""
        cells, heading = self.sheet.columns[key], self.sheet.headings[key]
        for line, cell in zip(self.sheet.lines, cells, strict=True):
            if not _NUMBER.fullmatch(cell):
                raise AuditError(f"{self.path}, line {line}: {heading} is '{cell}'. Give a plain number.")
        commas = [cell for cell in cells if "," in cell]
        if commas and (all(map(_THOUSANDS.fullmatch, commas)) or any("." in cell for cell in cells)):
            raise AuditError(
                f"In {self.path}, the comma in {heading} '{commas[0]}' may be decimal or part thousands. "
                "Write numbers with a decimal point alone."
            )
        values = np.array([cell.replace(",", ".") for cell in cells], float)
        if not np.isfinite(values).all():
            raise AuditError(f"In {self.path}, {heading} holds a number that is not finite.")
        return values


def read_per_image(path: Path, dataset: Dataset, splits: Sequence[str], encoding: str) -> PerImage:
    """A line names a file by its path, name or stem, or gives a row. A `split` column says where to look.

    Without one, rows count through `splits` in turn, and a name that several splits have means the one among those.
    """
    names = dataset.images.names()
    for key in ("file", "row") if all(names) else ("row",):
        try:
            sheet = read_spreadsheet(path, [key], _SYNONYMS, encoding)
        except NoHeader:
            continue
        stated = _stated_splits(path, sheet, dataset)
        if key == "file":
            found = _by_file(sheet, dataset, names, stated, splits)
        else:
            found = _by_row(sheet, dataset, stated, splits)
        return PerImage(path, sheet, _one_each(path, sheet, key, found, dataset), key == "file")
    wanted = "file or row" if all(names) else "row, since these images have no file names"
    raise AuditError(
        f"{path} has no header that says which image a line is about. It needs a column {wanted}."
    )


def _stated_splits(path: Path, sheet: Spreadsheet, dataset: Dataset) -> list[str | None]:
    if "split" not in sheet.columns:
        return [None] * len(sheet.lines)
    known = {class_key(name): name for name in dataset.split_names}
    found = {
        cell: known.get(class_key(cell)) or known.get(class_key(usual_name(cell)))
        for cell in set(sheet.columns["split"])
    }
    if unknown := sorted(cell for cell, split in found.items() if split is None):
        raise AuditError(
            f"{path} names the split '{unknown[0]}'. The dataset has {listing(dataset.split_names)}."
        )
    return [found[cell] for cell in sheet.columns["split"]]


def _by_row(
    sheet: Spreadsheet, dataset: Dataset, stated: Sequence[str | None], splits: Sequence[str]
) -> list[list[int]]:
    rows_of: dict[str | None, np.ndarray] = {
        None: dataset.rows_of(*splits),
        **{name: dataset.rows_of(name) for name in dataset.split_names},
    }
    found = []
    for cell, split in zip(sheet.columns["row"], stated, strict=True):
        index = id_key(cell)
        exists = re.fullmatch(r"\d{1,12}", index) and int(index) < len(rows_of[split])
        found.append([int(rows_of[split][int(index)])] if exists else [])
    return found


def _by_file(
    sheet: Spreadsheet,
    dataset: Dataset,
    names: Sequence[str],
    stated: Sequence[str | None],
    splits: Sequence[str],
) -> list[list[int]]:
    """For each line, the rows that it could mean: those whose path agrees with it as far as both go."""
    whole, endings = defaultdict(list), defaultdict(list)
    for row, name in enumerate(names):
        *folders, file = path_parts(class_key(name))
        stem = file.rpartition(".")[0]
        for last in {file, stem, _as_id(stem)}:
            parts = (*folders, last)
            whole[parts].append(row)
            for start in range(1, len(parts)):
                endings[parts[start:]].append(row)

    def named_by(parts: tuple[str, ...]) -> list[int]:
        longest = next((whole[parts[k:]] for k in range(len(parts)) if parts[k:] in whole), [])
        return longest or endings.get(parts, [])

    def among(rows: list[int], chosen: Sequence[str]) -> list[int]:
        return [row for row in rows if dataset.split_names[dataset.splits[row]] in chosen]

    found = []
    for cell, split in zip(sheet.columns["file"], stated, strict=True):
        parts, chosen = path_parts(class_key(cell)), [split] if split else splits
        spelled, as_id = named_by(parts), named_by((*parts[:-1], *map(_as_id, parts[-1:])))
        wanted = among(spelled, chosen) or among(as_id, chosen)
        found.append(wanted if split else wanted or spelled or as_id)
    return found


def _as_id(stem: str) -> str:
    """A key that `7`, `7.0` and `007` share, and that no file has for its name."""
    return f"/{id_key(stem)}"


def _one_each(
    path: Path, sheet: Spreadsheet, key: str, found: Sequence[list[int]], dataset: Dataset
) -> np.ndarray:
    def refuse(places: list[int], fault: str, remedy: str) -> None:
        if places:
            shown = listing(
                (f"'{sheet.columns[key][place]}' on line {sheet.lines[place]}" for place in places), 3
            )
            raise AuditError(f"In {path}, {counted(len(places), 'line')} {fault}: {shown}.\n{remedy}")

    refuse(
        [place for place, rows in enumerate(found) if not rows],
        f"matched no image of {dataset.title}",
        "Give each image's path as the dataset has it, its name or its stem; or its row, counted from 0.",
    )
    refuse(
        [place for place, rows in enumerate(found) if len(rows) > 1],
        "could mean several images",
        "Give more of each path, or add a column split.",
    )
    rows = np.array([each[0] for each in found])
    refuse(
        np.setdiff1d(np.arange(len(rows)), np.unique(rows, return_index=True)[1]).tolist(),
        "repeated the image of an earlier line",
        "Keep one line for each image. If rows count within each split, add a column split.",
    )
    return rows
