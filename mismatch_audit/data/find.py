"""Find the dataset in whatever lies at a path."""

import os
from dataclasses import replace
from pathlib import Path

from mismatch_audit.data import archives
from mismatch_audit.data.formats import FORMATS, webdataset
from mismatch_audit.data.formats.base import Evidence, Found, Place
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.names import split_word
from mismatch_audit.data.options import SplitOptions
from mismatch_audit.data.side_files import with_side_files
from mismatch_audit.data.table.dataset import Origin
from mismatch_audit.data.tree import Folder
from mismatch_audit.data.write.records import ASSIGNMENT_FILE, read_manifest
from mismatch_audit.runtime.errors import AuditError, listing

_DEPTH = 3  # of wrapping folders, such as an archive adds


def read_path(path: Path, options: SplitOptions) -> Origin:
    place = _place(path, options)
    found = _best(place, _DEPTH)
    if not found:
        raise AuditError(
            f"Found no images in {path}.\nExpected image files, a list of them, arrays (.npz, .npy, .mat, .h5), "
            "parquet, Arrow, tar shards, or an archive of those."
        )
    if len(found) > 1:
        raise AuditError(
            f"{path} holds more than one dataset: {listing((listing(each.paths, 2) for each in found), 4)}.\n"
            "Give the one you mean, or pass --train PATH --test PATH."
        )
    parts, layout = found[0].read(), found[0].layout
    # A file of arrays is all there is. A list of images also answers for the folder that they lie in.
    if place.file is not None and not any(isinstance(part.images, FileImages) for part in parts.values()):
        return Origin(parts, layout, (path,))
    parts, titles, stock = with_side_files(parts, place.source)
    if titles := [title for title in titles if not title.startswith(layout)]:
        layout += f", with {' and '.join(titles)}"
    return Origin(parts, layout, (path, *place.folder.linked_folders()), stock.passed_over(), stock)


def _place(path: Path, options: SplitOptions) -> Place:
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its name)
    if path.name == ASSIGNMENT_FILE and read_manifest(path.parent):  # beside the dataset that it describes
        path = path.parent
    if path.is_dir():
        folder = Folder(path)
    elif path.name.lower().endswith(archives.SUFFIXES) and not webdataset.is_shard(path):
        folder = Folder(archives.unpacked(path))
        if len(folder.folders) == 1 and not folder.files:
            [folder] = folder.folders.values()
    else:
        # COCO's files lie in a folder of their own, beside the images.
        in_annotations = path.suffix.lower() == ".json" and path.parent.name.lower() == "annotations"
        folder = Folder(path.parents[1] if in_annotations else path.parent)
        return Place(Source(folder, options), folder, options, path)
    source = Source(folder, options)
    folder.masks.update(f"{folder.path}/{mask}" for mask in source.masks)
    return Place(source, folder, options)


def _best(place: Place, depth: int) -> list[Found]:
    """What the formats see with the strongest evidence, here or else in a folder below."""
    found = [each for format in FORMATS.values() for each in format.detect(place)]
    if depth and place.file is None and not any(each.evidence >= Evidence.SPLITS_INSIDE for each in found):
        inner = [folder for name, folder in place.folder.folders.items() if not split_word(name)]
        wrapped = [
            each for folder in inner for each in _best(replace(place, folder=folder, named=False), depth - 1)
        ]
        # `images/train` alone is a split. `cats/train` beside `dogs/` is not.
        folders_with_images = sum(each.holds_images for each in place.folder.folders.values())
        nothing_here = all(each.evidence == Evidence.ANY_IMAGES for each in found)
        only_wraps = len(wrapped) == 1 and folders_with_images == 1 and nothing_here
        least = Evidence.ONE_SPLIT if only_wraps else Evidence.SPLITS_INSIDE
        found = [each for each in wrapped if each.evidence >= least or not found] or found
    strongest = max((each.evidence for each in found), default=None)
    return [each for each in found if each.evidence == strongest]
