"""assignment.csv: each source image's new split or fold, and its group. With its manifest, it opens as a dataset."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.images.sets import pixel_hash
from mismatch_audit.data.names import class_key
from mismatch_audit.data.spreadsheet import inert, read_spreadsheet, write_csv
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.table.groups import numbered_groups
from mismatch_audit.data.write.checksums import image_checksum
from mismatch_audit.data.write.moves import image_numbers
from mismatch_audit.data.write.records import ASSIGNMENT_FILE, LEFT_OUT_FORMAT, read_manifest
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.files import file_hash
from mismatch_audit.runtime.words import counted

# How the source was read, which a list must repeat.
LISTED_OPTIONS = (
    *("train", "test", "data_dir", "layout", "exclude", "class_level"),
    *("label_column", "file_column", "encoding", "masks", "bands"),
)


def _files(dataset: Dataset) -> list[str] | None:
    """By row: its path in the source's folder, if all images are files."""
    stock = dataset.origin.inventory
    if stock is None or len(stock.images) != dataset.origin.starts[-1]:
        return None
    return [stock.images[number] for number in image_numbers(dataset, stock)]


def write_list(dataset: Dataset, assignment: Assignment, column: str, folder: Path) -> None:
    """In the source's order. `row` counts its train, then its test, then its other splits.

    An image that is left out has an empty split. Where only --one-per-group left any out they have no row, as released.
    """
    if (folder / ASSIGNMENT_FILE).exists():
        raise AuditError(
            f"The source has an {ASSIGNMENT_FILE} of its own, which ours would replace. Rename it."
        )
    splits = {row: name for name, rows in assignment.rows.items() for row in rows.tolist()}
    rows, files = list(range(len(dataset))) if assignment.why_left_out else sorted(splits), _files(dataset)
    groups = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
    columns: dict[str, Sequence[object]] = {}
    if files:
        columns["file"] = [files[row] for row in rows]
    else:
        columns["row"] = dataset.stored_rows[rows].tolist()
    columns[column] = [splits.get(row, "") for row in rows]
    columns["group"] = groups[rows].tolist()
    write_csv(folder / ASSIGNMENT_FILE, columns, as_text=True)


def list_manifest(path: Path) -> Mapping[str, Any] | None:
    """The manifest, if the path is one of our lists or its folder."""
    folder = path.parent if path.name == ASSIGNMENT_FILE else path
    stored = read_manifest(folder) if folder.is_dir() else None
    return stored if stored and stored.get("list_only") else None


def with_listed_splits(source: Dataset, path: Path, stored: Mapping[str, Any]) -> Dataset:
    file = path if path.is_file() else path / ASSIGNMENT_FILE
    warnings = _check_source(source, file, stored)
    assignment, groups = _read_list(source, file, stored)
    grouping = numbered_groups(groups, file.name)
    dataset = assignment.applied(
        replace(source, grouping=grouping if len(grouping.names) < len(source) else None)
    )
    notes = [*warnings, f"Its images are those of {source.name}.", *source.notes]
    if unlisted := len(source) - len(dataset):
        notes.append(f"The list leaves out {counted(unlisted, 'image')} of those.")
    origin = replace(
        source.origin,
        layout=f"a list of {'folds' if stored['folds'] else 'splits'}",
        paths=(*source.origin.paths, file),
        alterations=(*warnings, *source.origin.alterations),
    )
    return replace(dataset, name=str(path), origin=origin, listed=True, notes=tuple(notes))


def list_difference(
    source: Dataset, assignment: Assignment, folder: Path, stored: Mapping[str, Any]
) -> str | None:
    """The read-back of a list: how it differs from the assignment, as the end of a sentence."""
    found = _read_list(source, folder / ASSIGNMENT_FILE, stored)[0].rows
    for split, rows in assignment.rows.items():
        if len(missing := np.setdiff1d(rows, found.get(str(inert(split)), []))):
            return f"{source.images.name_or_row(missing[0])} would not be in {split}"
    listed, planned = (np.concatenate(list(each.values())) for each in (found, assignment.rows))
    if len(surplus := np.setdiff1d(listed, planned)):
        return f"{source.images.name_or_row(surplus[0])} would not be left out"
    return None


def _check_source(source: Dataset, file: Path, stored: Mapping[str, Any]) -> list[str]:
    """Refuses a source whose rows may have moved. Image files go by their paths, so a change in those is a warning."""
    if _files(source):
        known = stored.get("source_images")  # releases up to 0.2.0 kept none
        if known is None or known == image_checksum(source, known["covers_bytes"]):
            return []
        return [
            f"The image files of {source.title} have changed since {file.name} was made, "
            "so copies and groups may lie in two of its splits. Split it again."
        ]
    hashes = stored["source"]["sha256"]
    known = set(hashes["files"].values())
    changed = {
        split: each
        for split, part in source.origin.parts.items()
        for each in part.files
        if each.is_file() and file_hash(each) not in known
    }
    sizes = stored["before"]["split_sizes"]
    # The hash of the pixels covers train and test. If it holds, only labels were mended or the file was saved again.
    if changed and not (changed.keys() <= set(source.sides) and _pixels_hash(source) == hashes["pixels"]):
        raise AuditError(
            f"{next(iter(changed.values()))} has changed since {file} was made, so the list's row numbers "
            "may mean other images.\nRestore that file, or split it again."
        )
    unreadable = sum(entry["count"] for entry in stored["passed_over"] if entry["reason"] == "unreadable")
    if len(source) != sum(sizes.values()) + unreadable:
        raise AuditError(
            f"{source.name} no longer has the number of images that {file} was made for. Split it again."
        )
    return []


def _pixels_hash(source: Dataset) -> str:
    return hashlib.sha256(b"".join(source.pool.images.apply(pixel_hash))).hexdigest()


def _read_list(source: Dataset, file: Path, stored: Mapping[str, Any]) -> tuple[Assignment, np.ndarray]:
    """The list's splits, and by row of the source its group."""
    column = "fold" if stored["folds"] else "split"
    files = _files(source)
    key = "file" if files else "row"
    sheet = read_spreadsheet(file, [key, column, "group"])
    rows_of = defaultdict(list)
    for row, name in enumerate(files or map(str, source.stored_rows.tolist())):
        rows_of[str(inert(name)).strip()].append(row)
    written_names = [str(inert(name)) for name in stored["split_sizes"]]
    spellings = {class_key(name): name for name in written_names}
    assigned = defaultdict(list)
    groups = np.full(len(source), "", object)
    for line, name, split, group in zip(
        sheet.lines, *(sheet.columns[each] for each in (key, column, "group")), strict=True
    ):
        if not rows_of[name] or not (split or stored["format"] >= LEFT_OUT_FORMAT):
            raise AuditError(
                f"{file}, line {line}: '{name}' is no image of {source.name}, is listed twice, or has no {column}."
            )
        row = rows_of[name].pop(0)
        if split:
            assigned[spellings.setdefault(class_key(split), split)].append(row)
        groups[row] = group
    if not assigned:
        raise AuditError(f"{file} gives no image a {column}.")
    order = dict.fromkeys([*(name for name in written_names if name in assigned), *assigned])
    return Assignment({name: np.array(assigned[name]) for name in order}), groups.astype(str)
