"""Image files: in class folders, in a flat unlabelled folder, or listed in a CSV."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.dataset import RawSplit
from mismatch_audit.data.decode import FORMATS
from mismatch_audit.data.groups import GROUP_SYNONYMS, PATH_SYNONYMS, path_parts
from mismatch_audit.data.images import FileImages
from mismatch_audit.data.readers.names import split_of, visible
from mismatch_audit.data.spreadsheet import Spreadsheet, read_spreadsheet
from mismatch_audit.runtime.errors import AuditError, listing

_SYNONYMS = PATH_SYNONYMS | GROUP_SYNONYMS | {"labels": "label", "class": "label", "set": "split"}
_IMAGE_SUFFIXES = tuple(FORMATS)
# Silently passing over these would audit a part of the dataset and call it the whole.
_UNSUPPORTED_SUFFIXES = (".heic", ".heif", ".dcm", ".jp2", ".jxl")


def image_files(folder: Path, prefix: str = "", above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """Paths of the images below a folder, by name. Links are followed unless they lead back up."""
    real = folder.resolve()
    if any(seen.is_relative_to(real) for seen in above):
        return
    for entry in visible(folder):
        if entry.name.lower().endswith(_IMAGE_SUFFIXES + _UNSUPPORTED_SUFFIXES) and not Path(entry).is_dir():
            yield prefix + entry.name
        elif Path(entry).is_dir():
            yield from image_files(Path(entry), f"{prefix}{entry.name}/", above | {real})


def read_folder(folder: Path) -> RawSplit:
    """An image's class is the first folder on its path below the split."""
    folder = folder.absolute()
    names = list(image_files(folder, f"{folder.name}/"))
    if not names:
        raise AuditError(f"{folder} holds no images. They are found by suffix: {', '.join(FORMATS)}.")
    images = FileImages(folder.parent, names)
    loose = [name for name in names if name.count("/") == 1]
    if len(loose) == len(names):
        return RawSplit(images, "folders", (folder,))
    if loose:
        raise AuditError(
            f"{folder} holds class folders, and also images outside them: {listing(loose, 3)}.\n"
            "Move those into their classes, or out of the split."
        )
    return RawSplit(images, "folders", (folder,), np.array([name.split("/")[1] for name in names]))


def read_image_list(file: Path) -> Spreadsheet:
    return read_spreadsheet(file, ["path", "split"], _SYNONYMS)


def read_listed(file: Path) -> dict[str, RawSplit]:
    """The splits of a CSV with a file and a split in each row, and perhaps a label and a group."""
    sheet = read_image_list(file)
    splits = np.array([split_of(cell) or "" for cell in sheet.columns["split"]])
    if "" in splits:
        row = int(np.argmax(splits == ""))
        raise AuditError(
            f"{file}, line {sheet.lines[row]}: the split '{sheet.columns['split'][row]}' is not train, test or val."
        )
    names = _listed_names(file, sheet)
    keys = {{"label": "labels", "group": "groups"}.get(key, key): key for key in sheet.columns}
    found = {}
    for split in np.unique(splits).tolist():
        rows = np.flatnonzero(splits == split)
        columns = {role: partial(np.array(sheet.columns[key]).take, rows) for role, key in keys.items()}
        labels = columns["labels"]() if "labels" in columns else None
        if labels is not None and (labels == "").any():
            if (labels != "").any():
                raise AuditError(f"{file}, line {sheet.lines[rows[np.argmax(labels == '')]]}, has no label.")
            labels = None
        found[split] = RawSplit(
            FileImages(file.parent.absolute(), [names[row] for row in rows]),
            "csv",
            (file,),
            labels,
            columns=columns,
            keys={role: sheet.headings[key] for role, key in keys.items()},
        )
    return found


def _listed_names(file: Path, sheet: Spreadsheet) -> list[str]:
    """Paths below the CSV's folder. A bare file name serves if only one image has it."""
    present = {path_parts(name): name for name in image_files(file.parent)}
    by_file_name: dict[str, list[str]] = {}
    for parts, name in present.items():
        by_file_name.setdefault(parts[-1].casefold(), []).append(name)
    root = path_parts(str(file.parent.absolute()))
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
