"""Find the dataset in whatever lies at a path."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from mismatch_audit.data import archives
from mismatch_audit.data.formats import FORMATS, folders
from mismatch_audit.data.formats.base import Evidence, Format, Found, Place
from mismatch_audit.data.formats.shards import with_shards_joined
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout.finder import Finder
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.names import names_union, rare_spelling, split_word, without_shard
from mismatch_audit.data.options import SplitOptions
from mismatch_audit.data.side_files import with_side_files
from mismatch_audit.data.table.dataset import Origin, Part
from mismatch_audit.data.tree import Folder
from mismatch_audit.data.write.records import ASSIGNMENT_FILE, read_manifest
from mismatch_audit.runtime.errors import AuditError, check_choice, listing

_DEPTH = 3  # of wrapping folders, such as an archive adds


def read_path(path: Path, options: SplitOptions, images: Collection[str] = ()) -> Origin:
    """These `images` are no masks, whatever their names."""
    place = _place(path, options, images)
    found = _one_dataset(path, place)
    layout = found.layout
    parts = {
        split: _with_spelling(split, part) for split, part in with_shards_joined(found.read(), place).items()
    }
    if place.source.excluded:
        parts = {split: part for split, part in parts.items() if len(part.images)}
        if not parts:
            raise AuditError(f"Found no images in {path} that --exclude leaves.")
    # A file of arrays is all there is. A list of images also answers for the folder that they lie in.
    if place.file is not None and not any(isinstance(part.images, FileImages) for part in parts.values()):
        return Origin(parts, layout, (path,))
    parts, titles, stock = with_side_files(parts, place.source)
    if layout == folders.FLAT:
        if options.layout not in (None, folders.FORMAT.name, stock.annotated_as):
            raise _not_of_layout(path, options)
        layout = folders.layout_of(parts)
    if titles := [title for title in titles if not title.startswith(layout)]:
        layout += f", with {' and '.join(titles)}"
    return Origin(parts, layout, (path, *place.folder.linked_folders()), stock.passed_over(), stock)


def _one_dataset(path: Path, place: Place) -> Found:
    layout = place.options.layout
    if layout is not None:
        check_choice("--layout", layout, tuple(FORMATS))
    found = _best(place, [FORMATS[layout]] if layout else list(FORMATS.values()), _DEPTH)
    if layout and FORMATS[layout].beside and not found:  # its annotations lie beside folders of images
        found = _best(place, [folders.FORMAT], _DEPTH)
    if layout and not found:
        raise _not_of_layout(path, place.options)
    if not found:
        raise AuditError(
            f"Found no images in {path}{' that --exclude leaves' if place.source.excluded else ''}.\n"
            "Expected image files, a list of them, arrays (.npz, .npy, .mat, .h5), parquet, Arrow, tar shards, "
            "or an archive of those."
        )
    if len(found) > 1:
        raise AuditError(
            f"{path} holds more than one dataset: {listing((listing(each.paths, 2) for each in found), 4)}.\n"
            "Give the one you mean, or pass --layout NAME, --exclude GLOB, or --train PATH --test PATH."
        )
    return found[0]


def _not_of_layout(path: Path, options: SplitOptions) -> AuditError:
    return AuditError(
        f"Found no dataset of the layout {options.layout} in {path}. Name another, or leave out --layout."
    )


def _with_spelling(split: str, part: Part) -> Part:
    """A split that was known by a rare word is a guess."""
    name = without_shard(part.files[0].stem)
    meant = "train" if names_union(name) else rare_spelling(name) and split_word(name)
    note = f"{name} was taken as {split}. For other roles, pass --compare A B."
    return part.with_notes(note) if meant == split else part


def _place(path: Path, options: SplitOptions, images: Collection[str]) -> Place:
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its name)
    if path.name == ASSIGNMENT_FILE and read_manifest(path.parent):  # beside the dataset that it describes
        path = path.parent
    home = (
        None if path.is_dir() else next(filter(None, (each.root_of(path) for each in FORMATS.values())), None)
    )
    if path.is_dir():
        root = path
    elif home is None and path.name.lower().endswith(archives.SUFFIXES):
        folder = Folder(archives.unpacked(path))
        if len(folder.folders) == 1 and not folder.files:
            [folder] = folder.folders.values()
        root = folder.path
    else:
        source = _source(home, options) if home and home != path.parent else Source(path.parent, options)
        return Place(source, source.folder, options, path)
    source = _source(root, options, images)
    folder = source.folder
    folder.masks.update(f"{folder.path}/{mask}" for mask in source.masks)
    return Place(source, folder, options)


def _source(root: Path, options: SplitOptions, images: Collection[str] = ()) -> Source:
    """A file that the dataset lists among its images is one, though it is named like a mask."""
    source = Source(root, options, images)
    if options.masks is not None or not source.masks:
        return source
    masks = Finder(sorted(source.masks))
    cells = (each for format in FORMATS.values() for each in format.unfound(source))
    declared = {
        masks.paths[mask]
        for cell, path in cells
        if len(found := masks.named(cell, path)) == 1
        for mask in found
    }
    return Source(root, options, {*images, *declared}) if declared else source


def _best(place: Place, formats: Sequence[Format], depth: int) -> list[Found]:
    """What the formats see with the strongest evidence, here or else in a folder below."""
    found = [each for format in formats for each in format.detect(place)]
    if depth and place.file is None and not any(each.evidence >= Evidence.SPLITS_INSIDE for each in found):
        inner = [folder for name, folder in place.folder.folders.items() if not split_word(name)]
        wrapped = [
            each
            for folder in inner
            for each in _best(replace(place, folder=folder, named=False), formats, depth - 1)
        ]
        # `images/train` alone is a split. `cats/train` beside `dogs/` is not.
        folders_with_images = sum(each.holds_images for each in place.folder.folders.values())
        nothing_here = all(each.evidence <= Evidence.ANY_IMAGES for each in found)
        only_wraps = len(wrapped) == 1 and folders_with_images == 1 and nothing_here
        least = Evidence.ONE_SPLIT if only_wraps else Evidence.SPLITS_INSIDE
        found = [each for each in wrapped if each.evidence >= least or not found] or found
    strongest = max((each.evidence for each in found), default=None)
    return [each for each in found if each.evidence == strongest]
