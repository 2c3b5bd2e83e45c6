"""Which images are related (one patient, video or photo), from a column, a CSV or a pattern."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.ids import NO_ID, has_lost_digits, in_one_spelling
from mismatch_audit.data.names import main_pair, path_parts, split_word
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.data.spreadsheet import read_spreadsheet
from mismatch_audit.data.table.columns import column_listing, column_named, text_column
from mismatch_audit.data.table.dataset import Groups, Part
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.words import counted

PATH_SYNONYMS = dict.fromkeys(["file", "filename", "file_name", "filepath", "file_path", "image"], "path")
GROUP_SYNONYMS = {"groups": "group", "group_id": "group"}
GROUPS_FILE = "groups.csv"


def find_groups(parts: Mapping[str, Part], options: ReadOptions) -> tuple[Groups | None, list[str]]:
    """The groups of the parts laid end to end, and notes. An image with an empty group is a group of its own.

    Train and test must both have groups. A further split that has none is noted.
    """
    option = options.groups
    main = {name: parts[name] for name in main_pair(list(parts)) if name}
    if option is None and not any("groups" in part.columns for part in main.values()):
        return None, []
    source = "groups" if option is None else str(option)
    values = dict(zip(main, _group_values(main, source, options.encoding), strict=True))
    for name in (name for name in parts if name not in main):
        try:
            values[name] = _group_values({**main, name: parts[name]}, source, options.encoding)[-1]
        except AuditError:
            values[name] = np.full(len(parts[name].images), "")
    notes = [
        f"No groups were found for {name}, so each of its images counts as a group of its own."
        for name in parts
        if (values[name] == "").all()
    ]
    named = next((part.keys[source] for part in main.values() if source in part.keys), source)
    ids = np.concatenate([values[name] for name in parts])
    if _is_column(main, source) or _is_csv(source):  # no spreadsheet has touched what a pattern captures
        ids, respelled = _as_ids(ids, named)
        notes += respelled
    return numbered_groups(ids, named), notes


def _as_ids(cells: np.ndarray, source: str) -> tuple[np.ndarray, list[str]]:
    """The cells with each id in one spelling, and notes on what that changed."""
    if rounded := next(filter(has_lost_digits, np.unique(cells).tolist()), None):
        raise AuditError(
            f"In {source}, a spreadsheet has rounded long ids, such as {rounded}, so different ones look alike.\n"
            "Export them again from the original, with the column formatted as text."
        )
    notes = []
    if (missing := np.isin(cells, NO_ID)).any():
        images = counted(int(missing.sum()), "image has", "images have")
        notes.append(f"In {source}, '{cells[missing][0]}' is no id, so {images} no group.")
        cells = np.where(missing, "", cells)
    ids = in_one_spelling(cells)
    if len(changed := np.flatnonzero((ids != cells) & (ids != ""))):
        count, one, other = len(np.unique(ids[changed])), str(ids[changed[0]]), str(cells[changed[0]])
        notes.append(
            f"In {source}, {counted(count, 'id is', 'ids are')} spelled in several ways, such as {one!r} and "
            f"{other!r}. Each was read as one id."
        )
    return ids, notes


def _is_column(parts: Mapping[str, Part], option: str) -> bool:
    return any(column_named(part, option) for part in parts.values())


def _is_csv(option: str) -> bool:
    return option.lower().endswith((".csv", ".tsv", ".txt"))


def numbered_groups(values: np.ndarray, source: str) -> Groups:
    """Numbered by first appearance, so that how the groups are spelled moves no figure."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    first_rows, numbers = np.unique(
        np.where(values == "", np.arange(len(values)), first[codes]), return_inverse=True
    )
    return Groups(numbers, values[first_rows], source)


def with_groups_file(part: Part, file: Path, encoding: str) -> Part:
    """The part with the groups of a groups.csv, if there is one that lists its images."""
    if "groups" in part.columns or not file.is_file():
        return part
    column = partial(groups_from_csv, file, part.images.names(), encoding, may_list_none=True)
    return replace(
        part,
        columns={**part.columns, "groups": column},
        keys={**part.keys, "groups": file.name},
        also_read=(*part.also_read, file),
    )


def _group_values(parts: Mapping[str, Part], option: str, encoding: str) -> list[np.ndarray]:
    if _is_column(parts, option):
        return [text_column(part, option, split) for split, part in parts.items()]
    paths = [part.images.names() for part in parts.values()]
    if not all(map(all, paths)):
        raise AuditError(
            f"--groups '{option}' is not a column (there are: {column_listing(parts)}), "
            "and these images have no paths to match."
        )
    if _is_csv(option):
        pooled = groups_from_csv(
            Path(option).expanduser(), [path for part in paths for path in part], encoding
        )
        return np.split(pooled, np.cumsum([len(part) for part in paths])[:-1])
    values = [_from_pattern(option, part) for part in paths]
    _refuse_a_captured_split(option, dict(zip(parts, paths, strict=True)), values)
    return values


def _refuse_a_captured_split(
    option: str, paths: Mapping[str, Sequence[str]], values: Sequence[np.ndarray]
) -> None:
    """`(.+)_\\d+` captures `train/slide3` and `test/slide3`, so that no group could ever lie in two splits."""
    folders = [_split_folder(split, own) for split, own in paths.items()]
    if len(set(folders)) < max(2, len(folders)) or not all(
        folder and all(folder in value.split("/") for value in own.tolist())
        for folder, own in zip(folders, values, strict=True)
    ):
        return
    groups, files = (
        [[text.partition(f"{folder}/")[2] for text in own] for folder, own in zip(folders, each, strict=True)]
        for each in (values, paths.values())
    )
    # The folder does no harm if no group would be shared without it, and is needed if each split counts from the start.
    if not _shared(groups) or _shared(files) > min(map(len, files)) / 10:
        return
    below = [group for own in groups for group in own]
    remedy = "Capture only what names the patient, video or scene, or list the groups in a CSV file."
    within_a_name = re.sub(r"(?<!\\)\.(?=[+*])", "[^/]", option.removeprefix("^"))
    after_the_folder = f"(?:{'|'.join(map(re.escape, filter(None, folders)))})/{option.removeprefix('^')}"
    for corrected in (within_a_name, after_the_folder):
        with suppress(AuditError):
            captured = _from_pattern(corrected, [path for own in paths.values() for path in own]).tolist()
            if all(new and f"/{old}".endswith(f"/{new}") for old, new in zip(below, captured, strict=True)):
                remedy = f"Pass --groups '{corrected}'"
                break
    raise AuditError(
        f"--groups '{option}' captures the split's folder too, as in {values[0][0]}, "
        f"so no group could lie in two splits.\n{remedy}"
    )


def _shared(splits: Sequence[Sequence[str]]) -> int:
    """How many names come again in a later split."""
    distinct = [set(names) - {""} for names in splits]
    return sum(map(len, distinct)) - len(set().union(*distinct))


def _split_folder(split: str, paths: Sequence[str]) -> str | None:
    """The name of the folder that is called after this split, and holds all its images."""
    shared = set(paths[0].split("/")[:-1]) if paths else set()
    for folder in {path.rpartition("/")[0] for path in paths}:
        shared &= set(folder.split("/"))
    return min((name for name in shared if name == split or split_word(name) == split), default=None)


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


def groups_from_csv(
    file: Path, paths: Sequence[str], encoding: str, *, may_list_none: bool = False
) -> np.ndarray:
    """A row belongs to an image if either one's path ends with the other's."""
    sheet = read_spreadsheet(file, ["path", "group"], PATH_SYNONYMS | GROUP_SYNONYMS, encoding)
    whole: dict[tuple[str, ...], set[str]] = defaultdict(set)
    ending: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for path, group in zip(sheet.columns["path"], sheet.columns["group"], strict=True):
        parts = path_parts(path)
        whole[parts].add(group)
        for start in range(len(parts)):
            ending[parts[start:]].add(group)
    rows = [
        next((parts[i:] for i in range(len(parts)) if parts[i:] in whole), parts)
        for parts in map(path_parts, paths)
    ]
    if may_list_none and not any(row in ending for row in rows):
        return np.full(len(paths), "")
    values = []
    claimed: dict[tuple[str, ...], str] = {}
    for path, row in zip(paths, rows, strict=True):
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
