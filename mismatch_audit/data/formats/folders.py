"""Image files in a folder for each split: in class folders, or flat and unlabelled."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.base import Evidence, Format, Found, Parts, Place, evidence_of
from mismatch_audit.data.formats.files import copy_images
from mismatch_audit.data.formats.outgoing import Outgoing, stored_names, write_extra
from mismatch_audit.data.images.sets import FileImages, JoinedImages
from mismatch_audit.data.names import (
    UNSPLIT,
    class_key,
    name_splits,
    names_further_split,
    names_images,
    names_masks,
    path_parts,
    qualifier,
    rare_spelling,
    safe_name,
    split_word,
    unused_name,
)
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.data.spreadsheet import write_csv
from mismatch_audit.data.table.assemble import BY_FOLDER
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset, Part
from mismatch_audit.data.table.groups import GROUPS_FILE, with_groups_file
from mismatch_audit.data.tree import Folder
from mismatch_audit.data.write.records import FILES_FILE
from mismatch_audit.runtime.errors import AuditError, listing

FLAT = "folders of images"  # the layout, for the user


def detect(place: Place) -> list[Found]:
    if splits := split_folders(place):
        paths = [folder.path for folder in splits.values()]
        return [Found(FLAT, evidence_of(len(splits)), paths, partial(_read, splits, place))]
    if place.named and place.among_images:
        whole = {UNSPLIT: place.folder}
        return [Found(FLAT, Evidence.ANY_IMAGES, [place.folder.path], partial(_read, whole, place))]
    return []


def split_folders(place: Place) -> dict[str, Folder]:
    """The folder of each split. Empty if the folders here are not splits, but classes such as "bullet train"."""
    folders = {name: folder for name, folder in place.folders.items() if folder.holds_images}
    if place.options.split_by == BY_FOLDER and place.named and len(folders) > 1:
        return {split: folders[name] for name, split in name_splits(folders).items()}
    worded = [name for name, split in name_splits(folders).items() if split_word(split)]
    worded = [name for name in worded if not names_masks(name) or all(map(names_masks, worded))]
    chosen = worded if _are_splits(worded, folders) else []
    classes = {class_key(name) for split in chosen for name in folders[split].folders}
    for name, folder in folders.items():
        same_classes = 2 * len(classes & set(map(class_key, folder.folders))) > len(folder.folders)
        further = chosen and not names_masks(name) and (same_classes or names_further_split(name))
        if name not in chosen and (further or place.knows_split(name)):
            chosen = [*chosen, name]
    return {split: folders[name] for name, split in name_splits(chosen).items()}


def _are_splits(worded: Sequence[str], folders: Mapping[str, Folder]) -> bool:
    """Whether the folders with train, test or val in their names are splits, and not classes."""
    if any(split_word(a) != split_word(b) and qualifier(a) == qualifier(b) for a in worded for b in worded):
        return True  # train and test, or seg_train and seg_test
    if all(map(rare_spelling, worded)):
        return False  # fit and unfit
    if all(len(folders[name].folders) > 1 for name in worded):
        return True  # they hold classes themselves
    phrases = [name for name in worded if " " in name and qualifier(name)]
    return 2 * len(worded) > len(folders) and not phrases


def layout_of(parts: Parts) -> str:
    """Once it is known whether the folders are classes."""
    in_classes = any(part.labels is not None and "labels" not in part.columns for part in parts.values())
    return "class folders" if in_classes else FLAT


def _read(splits: Mapping[str, Folder], place: Place) -> Parts:
    groups, options = place.folder.path / GROUPS_FILE, place.options
    return {
        split: with_groups_file(part_of(folder, options), groups, options.encoding)
        for split, folder in splits.items()
    }


def _home(folder: Folder) -> Folder:
    """The folder itself, or the one in it that holds all its images and is no class: `train/images`, `train/train`."""
    inner = [each for each in folder.folders.values() if each.holds_images]
    if len(inner) == 1 and all("/" in path for path in folder.images()):
        name = inner[0].path.name
        if names_images(name) or class_key(name) == class_key(folder.path.name):
            return _home(inner[0])
    return folder


def part_of(folder: Folder, options: ReadOptions) -> Part:
    """Each image's label is its first folder below the split's home, until `folder_classes.py` has decided."""
    home = _home(folder)
    start = f"{home.path.relative_to(folder.path.parent).as_posix()}/"
    below = list(home.images())
    images = FileImages(folder.path.parent, [start + path for path in below])
    if not any("/" in path for path in below):
        return Part(images, "folders", (folder.path,), homes=(home.path,))
    labels = np.array([path.partition("/")[0] if "/" in path else "" for path in below])
    classes = list(filter(None, np.unique(labels).tolist()))
    others = [name for name in classes if name.casefold() != "images"]
    if options.masks is None and options.chosen_level() is None and 0 < len(others) < len(classes):
        raise AuditError(
            f"In {home.path}, the folder images lies beside {listing(others, 3)}, "
            "whose files could be images or masks.\n"
            f"Pass --masks {others[0]} if they are masks, "
            f"--masks none if the folders are classes, or --exclude {others[0]}"
        )
    return Part(images, "folders", (folder.path,), labels, homes=(home.path,), class_folders=True)


def is_plain(part: Part) -> bool:
    """Whether its folders alone say all: its split, and its classes if it has any."""
    return (
        part.format == "folders"
        and part.homes == part.files
        and part.class_folders == (part.labels is not None)
        and "labels" not in part.columns
    )


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    dataset, split_names = splits[0].dataset, stored_names(splits, "folders", "{}")
    rows = np.concatenate([split.rows for split in splits])
    wanted = [f"{split_names[split.name]}/{path}" for split in splits for path in _paths_in_split(split)]
    if dataset.domains:
        wanted = _partners_named_alike(wanted, dataset, rows)
    paths = copy_images(
        JoinedImages([split.view.images for split in splits]), wanted, folder, link=splits[0].link
    )

    columns = [split.other_columns() for split in splits]
    listed: dict[str, list[object]] = {name: [] for own in columns for name in own if own[name].ndim == 1}
    for split, own in zip(splits, columns, strict=True):
        for name, cells in listed.items():
            cells += own[name].tolist() if name in own else [""] * len(split.rows)
    if dataset.groups is not None:
        write_csv(folder / GROUPS_FILE, {"path": paths, "group": dataset.groups[rows].tolist()})
    # Folders are read by class and name, so this is what ties a file to the index arrays and its other columns.
    write_csv(folder / FILES_FILE, {"written_as": paths, **listed}, as_text=True)
    write_extra(splits, folder, [{name: own[name] for name in own if name not in listed} for own in columns])


def _partners_named_alike(paths: Sequence[str], dataset: Dataset, rows: np.ndarray) -> list[str]:
    """Where a name is taken in a split, an image and its partners in the other domains all get the same new one."""
    owners: dict[tuple[str | None, str], int] = {}  # by split and name, whatever the domain
    named = []
    for path, partner in zip(paths, dataset.partners[rows].tolist(), strict=True):
        folder, _, below = path.partition("/")
        stem, suffix = posixpath.splitext(below)
        name = re.sub(rf"(?i)[-_][{''.join(dataset.domains.values())}]$", "", stem)
        is_free = owners.setdefault((split_word(folder), class_key(name)), partner) == partner
        named.append(path if is_free else f"{folder}/{name}_{partner}{stem.removeprefix(name)}{suffix}")
    return named


def _paths_in_split(split: Outgoing) -> list[str]:
    view, classes = split.view, split.dataset.class_names
    names = [path_parts(name) for name in view.images.names()]
    if all(map(is_plain, split.dataset.origin.parts.values())):
        above = 1 if view.labels is None else 2  # the split's folder, and the class's
        below = ["/".join(parts[above:]) for parts in names]
    else:
        taken: set[str] = set()
        classes = tuple(unused_name(safe_name(name), "", taken) for name in classes)
        digits = len(str(len(view)))
        below = [safe_name(parts[-1]) if parts else f"{row:0{digits}d}" for row, parts in enumerate(names)]
    if view.labels is None:
        return below
    folders = [*classes, str(UNLABELLED)]  # the last is read back as no class
    return [f"{folders[label]}/{path}" for label, path in zip(view.labels, below, strict=True)]


FORMAT = Format("folders", detect, write)
