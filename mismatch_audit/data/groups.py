"""Which images are related (one patient, video or photo), from a column, a CSV or a pattern."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mismatch_audit.data.dataset import Dataset, RawSplit
from mismatch_audit.data.labels import as_text
from mismatch_audit.data.spreadsheet import column_key, read_spreadsheet
from mismatch_audit.runtime.errors import AuditError, listing

PATH_SYNONYMS = dict.fromkeys(["file", "filename", "file_name", "filepath", "file_path", "image"], "path")
GROUP_SYNONYMS = {"groups": "group", "group_id": "group"}


def find_groups(splits: dict[str, RawSplit], option: str | Path | None) -> list[np.ndarray] | None:
    """Each split's group numbers. An image with an empty group is a group of its own."""
    if option is None and not any("groups" in raw.columns for raw in splits.values()):
        return None
    values = _group_values(splits, "groups" if option is None else str(option))
    pooled = np.concatenate(values)
    # Numbered by first appearance, so that how the groups are spelled moves no figure.
    _, first, codes = np.unique(pooled, return_index=True, return_inverse=True)
    starts = np.where(pooled == "", np.arange(len(pooled)), first[codes])
    numbers = np.unique(starts, return_inverse=True)[1]
    return np.split(numbers, np.cumsum([len(part) for part in values])[:-1])


def is_column(dataset: Dataset, option: str | Path | None) -> bool:
    return bool(option and dataset.origin and _column_name(dataset.origin.splits[0], str(option)))


def _group_values(splits: dict[str, RawSplit], option: str) -> list[np.ndarray]:
    if any(_column_name(raw, option) for raw in splits.values()):
        return [_from_column(raw, option, split) for split, raw in splits.items()]
    paths = [[raw.images.name(row) or "" for row in range(len(raw.images))] for raw in splits.values()]
    if not all(map(all, paths)):
        columns = {key for raw in splits.values() for key in raw.columns} - {"images", "labels"}
        raise AuditError(
            f"--groups '{option}' is not a column (there are: {listing(sorted(columns)) or 'none'}), "
            "and these images have no paths to match."
        )
    if option.lower().endswith((".csv", ".tsv", ".txt")):
        pooled = groups_from_csv(Path(option).expanduser(), [path for part in paths for path in part])
        return np.split(pooled, np.cumsum([len(part) for part in paths])[:-1])
    return [_from_pattern(option, part) for part in paths]


def _column_name(raw: RawSplit, option: str) -> str | None:
    wanted = column_key(option)
    return next(
        (key for key in raw.columns if wanted in (column_key(key), column_key(raw.keys.get(key, key)))), None
    )


def _from_column(raw: RawSplit, option: str, split: str) -> np.ndarray:
    key = _column_name(raw, option)
    if key is None:
        raise AuditError(
            f"The {split} split has no '{option}', but the other one has. Give both splits groups."
        )
    values = raw.columns[key]()
    if values.size != len(raw.images):
        raise AuditError(
            f"The {split} split has {len(raw.images):,} images but '{option}' of shape {values.shape}."
        )
    values = values.ravel()
    missing = (values != values) | np.equal(values.astype(object), np.array(None))
    text = as_text(values[~missing])
    filled = np.zeros(len(values), text.dtype)
    filled[~missing] = text
    return filled


def _from_pattern(option: str, paths: Sequence[str]) -> np.ndarray:
    try:
        pattern = re.compile(option)
    except re.error as error:
        raise AuditError(
            f"--groups '{option}' is not a column, a CSV file or a regular expression: {error}."
        ) from None
    values = []
    for path in paths:
        match = pattern.search(path)
        if match is None:
            raise AuditError(
                f"--groups '{option}' is not a column, and as a pattern it does not match {path}."
            )
        values.append("/".join(part or "" for part in match.groups()) if pattern.groups else match.group())
    return np.array(values, dtype=str)


def path_parts(path: str) -> tuple[str, ...]:
    text = unicodedata.normalize("NFC", path).replace("\\", "/")
    return tuple(part for part in text.split("/") if part not in ("", "."))


def groups_from_csv(file: Path, paths: Sequence[str]) -> np.ndarray:
    """A row belongs to an image if either one's path ends with the other's."""
    sheet = read_spreadsheet(file, ["path", "group"], PATH_SYNONYMS | GROUP_SYNONYMS)
    whole: dict[tuple[str, ...], set[str]] = defaultdict(set)
    ending: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for path, group in zip(sheet.columns["path"], sheet.columns["group"], strict=True):
        parts = path_parts(path)
        whole[parts].add(group)
        for start in range(len(parts)):
            ending[parts[start:]].add(group)
    values = []
    claimed: dict[tuple[str, ...], str] = {}
    for path in paths:
        parts = path_parts(path)
        row = next((parts[i:] for i in range(len(parts)) if parts[i:] in whole), parts)
        found = whole.get(row) or ending.get(row, set())
        if len(found) != 1:
            problem = f"several groups ({listing(sorted(found))})" if found else "no row"
            raise AuditError(
                f"{file} has {problem} for {path}. List each image once, by its path in the dataset."
            )
        if claimed.setdefault(row, path) != path:
            raise AuditError(
                f"In {file}, '{'/'.join(row)}' could be {claimed[row]} or {path}. Give whole paths."
            )
        values.append(next(iter(found)))
    return np.array(values, dtype=str)
