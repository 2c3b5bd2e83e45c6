"""Whether the folders within a split are its classes. That is a guess, which annotations and lists overrule."""

import posixpath
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from mismatch_audit.data.layout.finder import stem_of
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.list_labels import SURE_HEADINGS
from mismatch_audit.data.names import class_key
from mismatch_audit.data.options import ALL_LEVELS, NONE
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.data.table.labels import are_placeholders
from mismatch_audit.data.write.records import read_manifest
from mismatch_audit.runtime.errors import AuditError, listing

SUBFOLDER = "subfolder"  # the column that keeps folders which are no classes
Folders = Mapping[str, list[str]]  # by split: each image's folder below the split's own


def with_folder_classes(stock: Inventory, parts: Mapping[str, Part]) -> dict[str, Part]:
    """The parts come with their first folders as labels. These are confirmed, replaced, or taken away."""
    options = stock.sources[""].options
    guessed = [split for split, part in parts.items() if part.class_folders]
    if not guessed:
        return dict(parts)
    folders = {split: _folders(stock, split) for split in guessed}
    level, note = options.chosen_level(), None
    if level is None:
        level, note = _guess(stock, parts, folders)
    if level == NONE:
        settled = {split: _without_classes(part, folders.get(split)) for split, part in parts.items()}
    else:
        settled = {**parts, **{split: _at_level(parts[split], folders[split], level) for split in guessed}}
        if _name_objects(parts, folders):
            settled = _with_classes_of_objects(settled)
    if note and (level == NONE or options.label_column in (None, NONE)):  # a column overrules the folders
        settled[guessed[0]] = settled[guessed[0]].with_notes(note)
    return settled


def with_classes_of_listed(stock: Inventory, parts: Mapping[str, Part]) -> dict[str, Part]:
    """Where lists give the splits and no labels, as Food-101's do, folders are classes only if the user says so."""
    level = stock.sources[""].options.chosen_level()
    if level == NONE or any(
        part.homes or part.labels is not None or part.annotations for part in parts.values()
    ):
        return dict(parts)
    above = posixpath.commonprefix(stock.images).rfind("/") + 1
    folders = {
        split: [posixpath.dirname(stock.images[image][above:]) for image in images]
        for split, images in stock.numbers.items()
    }
    if level is not None:
        return {
            split: replace(_at_level(parts[split], own, level), class_folders=False)
            for split, own in folders.items()
        }
    if len(shared := set.intersection(*map(_first, folders.values()))) < 2:
        return dict(parts)
    note = f"Folders such as {min(shared)} were not taken as classes. If they are, pass --class-level 1."
    return {split: part.with_notes(note) for split, part in parts.items()}


def _folders(stock: Inventory, split: str) -> list[str]:
    home = f"{stock.sources[''].relative(stock.parts[split].homes[0])}/".removeprefix("./")
    return [posixpath.dirname(stock.images[image].removeprefix(home)) for image in stock.numbers[split]]


def _first(folders: list[str]) -> set[str]:
    return {class_key(folder.partition("/")[0]) for folder in set(folders)} - {""}


def _guess(stock: Inventory, parts: Mapping[str, Part], folders: Folders) -> tuple[str, str | None]:
    """The level of the classes, and a note if there is a doubt."""
    example = next(filter(None, next(iter(folders.values()))))
    classes = [own for each in folders.values() if not are_placeholders(own := _first(each))]
    unshared = len(classes) > 1 and sum(map(len, classes)) == len(set[str]().union(*classes))
    if cause := _why_no_classes(stock, parts, folders, unshared=unshared):
        return (
            NONE,
            f"Folders such as {example} were not taken as classes, since {cause}. "
            f"Pass --class-level 1 if they are, or --groups {SUBFOLDER} if they are groups.",
        )
    distinct = {folder for each in folders.values() for folder in each}
    depth = min(folder.count("/") for folder in distinct) + 1
    if depth > 1 and len(distinct) > len({folder.partition("/")[0] for folder in distinct}):
        return (
            "1",
            f"In paths such as {example}, the first folder was taken as the class. "
            f"For another, pass --class-level {depth} or {ALL_LEVELS}.",
        )
    if unshared:
        return (
            "1",
            f"Folders such as {example} were taken as classes, though no two splits share one. "
            f"If they are not, pass --class-level {NONE}.",
        )
    return "1", None


def _why_no_classes(
    stock: Inventory, parts: Mapping[str, Part], folders: Folders, *, unshared: bool
) -> str | None:
    if any(part.annotations and part.annotations.names for part in parts.values()):
        return None if _name_objects(parts, folders) else "the annotations name others"
    if path := _list_of_other_classes(stock, folders):
        return f"{path} gives others"
    if any(map(stock.has_masks, folders)):
        # A new split may share the cities that its source kept apart, so its manifest remembers.
        written = read_manifest(stock.sources[""].folder.path)
        return "the images have masks" if (not written.get("classes") if written else unshared) else None
    tables = {stem_of(path) for path in stock.sources[""].paths if path.endswith(".parquet")}
    if all(folder in tables and folder.isdecimal() for each in folders.values() for folder in set(each)):
        return "they are shards"
    return None


def _name_objects(parts: Mapping[str, Part], folders: Folders) -> bool:
    """Whether most of the folders are named as the annotations' classes are."""
    named = {
        class_key(name) for part in parts.values() if part.annotations for name in part.annotations.names
    }
    own = set[str]().union(*map(_first, folders.values()))
    return 2 * len(own & named) > len(own)


def _list_of_other_classes(stock: Inventory, folders: Folders) -> str | None:
    """A list, if lists label all of these images, and divide them otherwise than the folders do."""
    labels: dict[int, tuple[str, str]] = {}
    for found in stock.lists:
        if key := next((key for key in SURE_HEADINGS if key in found.sheet.keys), None):
            cells = found.sheet.text(found.sheet.keys.index(key))
            labels = {image: (cells[rows[0]], found.path) for image, rows in found.rows_of.items()} | labels
    if not all(image in labels for split in folders for image in stock.numbers[split]):
        return None
    for split, own in folders.items():
        images = stock.numbers[split]
        listed, firsts = [labels[image][0] for image in images], [folder.partition("/")[0] for folder in own]
        one_to_one = len(set(zip(listed, firsts, strict=True))) == len(set(listed)) == len(set(firsts))
        if not one_to_one and not are_placeholders(set(listed)):
            return labels[images[0]][1]
    return None


def _without_classes(part: Part, folders: list[str] | None) -> Part:
    column = partial(np.array, folders or [""] * len(part.images))
    part = replace(part, columns={SUBFOLDER: column, **part.columns})
    return replace(part, labels=None, class_folders=False) if folders else part


def _at_level(part: Part, folders: list[str], level: str) -> Part:
    labels = folders
    if level != ALL_LEVELS:
        labels = ["".join(folder.split("/")[int(level) - 1 : int(level)]) for folder in folders]
    if loose := [part.images.name_or_row(row) for row, label in enumerate(labels) if not label]:
        raise AuditError(
            f"{part.files[0]} holds class folders, and also images outside them: {listing(loose, 3)}.\n"
            f"Move those into their classes, or pass --exclude GLOB or --class-level {NONE}."
        )
    return replace(part, labels=np.array(labels), class_folders=level == "1")


def _with_classes_of_objects(parts: Mapping[str, Part]) -> dict[str, Part]:
    """As in ILSVRC: a flat split has its classes from its boxes, which some images in class folders lack."""
    settled, partial_boxes = dict(parts), False
    for split, part in parts.items():
        if objects := part.annotations:
            classes = objects.only_class(len(part.images))
            if part.labels is None and classes is not None:
                settled[split] = replace(part, labels=np.array(objects.names)[classes])
            partial_boxes |= part.labels is not None and len(np.unique(objects.images)) < len(part.images)
    if not partial_boxes:
        return settled
    note = "Some images in class folders have no boxes, so classes are compared, and boxes are not."
    return {split: replace(part, annotations=None).with_notes(note) for split, part in settled.items()}
