"""Image files in a folder for each split: in class folders, or flat and unlabelled."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.dataset import Part
from mismatch_audit.data.formats.base import Evidence, Format, Found, Parts, Place, evidence_of
from mismatch_audit.data.formats.files import copy_images, write_csv
from mismatch_audit.data.formats.outgoing import Outgoing, safe_name, stored_names, unused_name, write_extra
from mismatch_audit.data.groups import GROUPS_FILE, path_parts, with_groups_file
from mismatch_audit.data.images import FileImages, JoinedImages
from mismatch_audit.data.labels import class_key
from mismatch_audit.data.names import (
    UNSPLIT,
    name_splits,
    names_further_split,
    names_masks,
    qualifier,
    split_word,
)
from mismatch_audit.data.records import FILES_FILE
from mismatch_audit.data.table import BY_FOLDER
from mismatch_audit.data.tree import Folder
from mismatch_audit.runtime.errors import AuditError, listing


def detect(place: Place) -> list[Found]:
    if splits := split_folders(place):
        paths = [folder.path for folder in splits.values()]
        return [Found(_layout(splits), evidence_of(len(splits)), paths, partial(_read, splits, place.folder))]
    if place.named and place.file is None and place.folder.holds_images:
        whole = {UNSPLIT: place.folder}
        return [
            Found(
                _layout(whole), Evidence.ANY_IMAGES, [place.folder.path], partial(_read, whole, place.folder)
            )
        ]
    return []


def split_folders(place: Place) -> dict[str, Folder]:
    """By split. Empty if the folders here are not splits, but classes such as "bullet train"."""
    folders = {name: folder for name, folder in place.folders.items() if folder.holds_images}
    if place.options.split_by == BY_FOLDER and place.named and len(folders) > 1:
        return {split: folders[name] for name, split in name_splits(folders).items()}
    worded = [name for name in folders if split_word(name)]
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
    if any(a != b and qualifier(a) == qualifier(b) for a in worded for b in worded):
        return True  # train and test, or seg_train and seg_test
    if worded and all(len(folders[name].folders) > 1 for name in worded):
        return True  # they hold classes themselves
    phrases = [name for name in worded if " " in name and qualifier(name)]
    return 2 * len(worded) > len(folders) and not phrases


def _layout(splits: Mapping[str, Folder]) -> str:
    nested = any(inner.holds_images for folder in splits.values() for inner in folder.folders.values())
    return "class folders" if nested else "folders of images"


def _read(splits: Mapping[str, Folder], root: Folder) -> Parts:
    return {
        split: with_groups_file(_part(folder), root.path / GROUPS_FILE) for split, folder in splits.items()
    }


def _part(folder: Folder) -> Part:
    """An image's class is the first folder on its path below the split."""
    paths = list(folder.images(f"{folder.path.name}/"))
    images = FileImages(folder.path.parent, paths)
    loose = [path for path in paths if path.count("/") == 1]
    if len(loose) == len(paths):
        return Part(images, "folders", (folder.path,))
    if loose:
        raise AuditError(
            f"{folder.path} holds class folders, and also images outside them: {listing(loose, 3)}.\n"
            "Move those into their classes, or out of the split."
        )
    return Part(images, "folders", (folder.path,), np.array([path.split("/")[1] for path in paths]))


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    dataset, split_names = splits[0].dataset, stored_names(splits, "folders", "{}")
    rows = np.concatenate([split.rows for split in splits])
    wanted = [f"{split_names[split.name]}/{path}" for split in splits for path in _paths_in_split(split)]
    paths = copy_images(JoinedImages([split.view.images for split in splits]), wanted, folder)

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


def _paths_in_split(split: Outgoing) -> list[str]:
    view, classes = split.view, split.dataset.class_names
    names = [path_parts(name) for name in view.images.names()]
    if split.dataset.origin.format == "folders":
        below = ["/".join(parts[1 if view.labels is None else 2 :]) for parts in names]
    else:
        taken: set[str] = set()
        classes = tuple(unused_name(safe_name(name), "", taken) for name in classes)
        digits = len(str(len(view)))
        below = [safe_name(parts[-1]) if parts else f"{row:0{digits}d}" for row, parts in enumerate(names)]
    if view.labels is None:
        return below
    return [f"{classes[label]}/{path}" for label, path in zip(view.labels, below, strict=True)]


FORMAT = Format("folders", detect, write)
