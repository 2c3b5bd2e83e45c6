"""Every file in a dataset's folder, by what it is to the images."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mismatch_audit.data.ids import id_key
from mismatch_audit.data.images.decode import is_image_name
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout import sheets
from mismatch_audit.data.layout.finder import (
    Finder,
    folder_of,
    label_folders,
    label_path,
    stem_of,
    without_suffix,
)
from mismatch_audit.data.layout.lists import ImageList, as_image_list, is_main_list, is_submission
from mismatch_audit.data.layout.masks import is_output
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.names import class_key, names_masks, split_word
from mismatch_audit.data.table.dataset import Part, PassedOver
from mismatch_audit.data.tree import NO_SPLIT_FOLDER, Folder, is_document, is_image
from mismatch_audit.data.write.records import record_files
from mismatch_audit.runtime.errors import AuditError

EXCLUDED = "left out by --exclude"  # as a reason for passing over
Claim = Callable[["Inventory"], list[str]]


@dataclass
class Inventory:
    """Paths are as they would be written. Images are numbered through the parts, in the order that those were read."""

    sources: Mapping[str, Source]  # by the start of their paths: "", or "train/" and "test/" if given apart
    parts: Mapping[str, Part]
    images: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)  # by image
    side_files: dict[int, list[str]] = field(default_factory=dict)  # by image: its masks, labels and captions
    claimed: dict[str, list[str]] = field(default_factory=dict)  # by format: its own files, such as data.yaml
    lists: list[ImageList] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # passed over
    consulted: set[str] = field(default_factory=set)  # others that were read, such as classes.txt
    excluded: list[str] = field(default_factory=list)  # by --exclude
    annotated_as: str | None = None  # the format of the annotations beside the images
    label_files: dict[int, str] = field(default_factory=dict)  # by image: where its objects were read from
    faults: dict[str, AuditError] = field(default_factory=dict)  # of the others that might be lists

    @cached_property
    def finder(self) -> Finder:
        excluded = [
            prefix + path for prefix, source in self.sources.items() for path in source.excluded_images
        ]
        return Finder(self.images, self.splits, excluded)

    @cached_property
    def numbers(self) -> dict[str, range]:
        """By split: its images."""
        sizes, starts = Counter(self.splits), {split: self.splits.index(split) for split in set(self.splits)}
        return {split: range(starts[split], starts[split] + size) for split, size in sizes.items()}

    @cached_property
    def masks(self) -> frozenset[str]:
        return frozenset(prefix + path for prefix, source in self.sources.items() for path in source.masks)

    def has_masks(self, split: str) -> bool:
        own = (self.side_files.get(image, ()) for image in self.numbers.get(split, ()))
        return any(path in self.masks and not is_output(path) for paths in own for path in paths)

    def is_plain_image(self, path: str) -> bool:
        """Whether it is an image file and no mask."""
        return self._is_image(path) and path not in self.masks

    def _is_image(self, path: str) -> bool:
        prefix = self.prefix_of(path)
        return is_image(self.sources[prefix].folder.path, path.removeprefix(prefix))

    def prefix_of(self, path: str) -> str:
        """For a path, or for the name of a split and a slash."""
        if "" in self.sources:
            return ""
        return next(prefix for prefix in self.sources if path.startswith(prefix))

    def source_of(self, path: str) -> Source:
        return self.sources[self.prefix_of(path)]

    def file(self, path: str) -> Path:
        prefix = self.prefix_of(path)
        return self.sources[prefix].folder.path / path.removeprefix(prefix)

    def side_files_with(self, suffix: str) -> dict[int, str]:
        """By image: its first side file of this kind."""
        every = self.side_files.items()
        return {
            image: path for image, paths in every for path in reversed(paths) if path.lower().endswith(suffix)
        }

    def passed_over(self) -> tuple[PassedOver, ...]:
        """One entry for the files of one kind below one top folder, images first."""
        alike = defaultdict(list)
        reasons = {
            path: self._reason(path) for path in self.others if path not in self.consulted
        } | dict.fromkeys(self.excluded, EXCLUDED)
        for path, reason in reasons.items():
            suffix = "" if self._is_image(path) else posixpath.splitext(path)[1].lower()
            top_folder = path.partition("/")[0] if "/" in path else ""
            alike[not self._is_image(path), top_folder, suffix, reason].append(path)
        entries: list[PassedOver] = []
        for (_, _, suffix, reason), members in sorted(alike.items()):
            shared = posixpath.commonpath(members) or "."
            path = shared if len(members) == 1 else f"{shared}/*{suffix}".removeprefix("./")
            entries.append({"path": path, "count": len(members), "reason": reason})
        return tuple(entries)

    def _reason(self, path: str) -> str:
        if path in self.faults:
            return " ".join(str(self.faults[path]).replace(str(self.file(path)), "it").split()).rstrip(".")
        if self._is_image(path):
            return "masks of no image" if path in self.masks else "images in no split"
        return "not part of this layout"


def take_stock(
    sources: Mapping[str, Source], parts: Mapping[str, Part], claims: Mapping[str, Claim]
) -> Inventory:
    """`claims` gives, for each format, those of the inventory's other files that are its own."""
    stock = Inventory(sources, parts)
    for split, part in parts.items():
        if isinstance(part.images, FileImages):
            stock.images += _image_paths(stock, split, part.images)
            stock.splits += [split] * len(part.images)
    stock.others = _unread(stock)
    stock.excluded = [prefix + path for prefix, source in sources.items() for path in source.excluded]
    if stock.images:
        _take_side_files(stock)
        for format, claim in claims.items():
            if own := claim(stock):
                stock.claimed[format] = own
                _remove(stock, own)
        _take_lists(stock)
        _take_files_of_excluded(stock)
    _take_groups_file(stock)
    stock.documents = [path for path in stock.others if is_document(posixpath.basename(path))]
    _remove(stock, stock.documents)
    for prefix, source in sources.items():
        if (aside := source.folder.path / NO_SPLIT_FOLDER).is_dir():
            stock.others += Folder(aside).walk(f"{prefix}{NO_SPLIT_FOLDER}/")
    return stock


def _image_paths(stock: Inventory, split: str, images: FileImages) -> list[str]:
    prefix = stock.prefix_of(f"{split}/")
    folder = stock.sources[prefix].folder.path
    if images.root.is_relative_to(folder):
        between = "".join(f"{name}/" for name in images.root.relative_to(folder).parts)
        return [prefix + between + path for path in images.paths]
    return [prefix + path.removeprefix(f"{folder.name}/") for path in images.paths]


def _unread(stock: Inventory) -> list[str]:
    """Lists of images stay among them, even if they gave the splits."""
    read, found = set(stock.images), []
    arrays = [
        file
        for part in stock.parts.values()
        if not isinstance(part.images, FileImages)
        for file in (*part.files, *part.also_read)
    ]
    for prefix, source in stock.sources.items():
        own = set(map(source.relative, arrays))
        unread = [path for path in source.paths if prefix + path not in read and path not in own]
        ours = record_files(source.folder.path, unread)
        found += [prefix + path for path in unread if path not in ours]
    return found


def _remove(stock: Inventory, paths: Sequence[str]) -> None:
    gone = set(paths)
    stock.others = [path for path in stock.others if path not in gone]


def _take_side_files(stock: Inventory) -> None:
    def at_the_top(path: str) -> bool:
        return path.count("/") == stock.prefix_of(path).count("/")

    loose_images = any(map(at_the_top, stock.images))
    # Where a file's place says whose it is, an image of a like name in another folder cannot claim it.
    strays = [path for path in (*stock.others, *stock.excluded) if stock.is_plain_image(path)]
    stray_stems = set(map(without_suffix, strays))
    stray_stems.difference_update(map(without_suffix, stock.images if strays else ()))
    mirroring = label_folders([*stock.images, *strays])
    mirrored, taken = defaultdict(list), []
    for image, path in enumerate(stock.images if mirroring else ()):
        mirrored[label_path(path)].append(image)
    for path in stock.others:
        if stock.is_plain_image(path) or (at_the_top(path) and not loose_images):
            continue
        if (key := class_key(path)).endswith(".txt") and folder_of(key) in mirroring:
            named = key.removesuffix(".txt")  # which may be 1.jpg
            owners = mirrored.get(label_path(named) if is_image_name(named) else key, [])
        else:
            owners = [] if without_suffix(path) in stray_stems else stock.finder.owners(path)
        if owners and stock.finder.is_one(owners):
            for image in owners:
                stock.side_files.setdefault(image, []).append(path)
            taken.append(path)
    _remove(stock, taken)


def _take_files_of_excluded(stock: Inventory) -> None:
    """An image's labels and masks are left out with it."""
    if images := [path for path in stock.excluded if stock.is_plain_image(path) and not names_masks(path)]:
        finder = Finder(images)
        own = [path for path in stock.others if not stock.is_plain_image(path) and finder.owners(path)]
        stock.excluded += own
        _remove(stock, own)


def _take_groups_file(stock: Inventory) -> None:
    """The file that --groups names is read, so it is not passed over."""
    options = (source.options.groups for source in stock.sources.values())
    if files := {os.path.abspath(option) for option in options if option}:  # noqa: PTH100
        _remove(stock, [path for path in stock.others if str(stock.file(path)) in files])


def _take_lists(stock: Inventory) -> None:
    # The labels of images that are gone, or in no split, are no lists.
    every_stem = {stem_of(path) for path in stock.others if is_image_name(path)}
    of_labels = set(map(folder_of, stock.side_files_with(".txt").values()))
    one_each = {folder_of(path): path for path in stock.images}.values()
    of_labels.update(folder_of(label_path(path)) for path in one_each if "images/" in path)
    for path in stock.others:
        name = posixpath.basename(path)
        if not name.lower().endswith(sheets.SUFFIXES) or is_document(name) or stem_of(path) in every_stem:
            continue
        source = stock.source_of(path)
        try:
            sheet = None if is_submission(path) else source.sheet(stock.file(path))
        except AuditError as error:
            stock.faults[path] = error
            continue
        found = sheet and as_image_list(path, sheet, stock.finder, source.options.file_column)
        is_label = path.endswith(".txt") and posixpath.dirname(path) in of_labels and not is_main_list(path)
        if found and not (is_label and found.cells[0].isdecimal()) and _is_about_the_images(stock, found):
            stock.lists.append(found)
    _remove(stock, [found.path for found in stock.lists])
    for found in stock.lists:
        _take_linked_files(stock, found)


def _is_about_the_images(stock: Inventory, found: ImageList) -> bool:
    """A table of classes, numbered from 0, also finds 0.png and 1.png."""
    if not any(found.candidates):
        return False
    if not all(id_key(cell).isdecimal() for cell in found.cells[: sheets.PROBED_ROWS]):
        return True
    covered = Counter(stock.splits[image] for images in found.candidates for image in images)
    named = any(map(split_word, found.path.split("/"))) and "class" not in stem_of(found.path).lower()
    return named or any(2 * count > len(stock.numbers[split]) for split, count in covered.items())


def _take_linked_files(stock: Inventory, found: ImageList) -> None:
    """A column of other files, such as `mask_path`, makes them side files whatever their names."""
    finder, taken = Finder(stock.others), []
    for column in range(len(found.sheet.headings)):
        first = [sheets.cell_text(row[column]) for row in found.sheet.rows[:20]]
        if column == found.column or not any(
            os.extsep in cell and finder.named(cell, found.path) for cell in first
        ):
            continue
        cells = found.sheet.text(column)
        for image, rows in found.rows_of.items():
            files = (finder.named(cells[row], found.path) for row in rows)
            paths = list(dict.fromkeys(finder.paths[each[0]] for each in files if len(each) == 1))
            stock.side_files.setdefault(image, []).extend(paths)
            taken += paths
    _remove(stock, taken)
