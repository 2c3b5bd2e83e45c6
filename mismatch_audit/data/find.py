"""Find the dataset in whatever lies at a path, and account for every file there."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mismatch_audit.data import archives
from mismatch_audit.data.dataset import Origin, Part, PassedOver
from mismatch_audit.data.decode import is_image_name
from mismatch_audit.data.formats import FORMATS
from mismatch_audit.data.formats.base import Evidence, Found, Place
from mismatch_audit.data.images import FileImages
from mismatch_audit.data.names import split_word
from mismatch_audit.data.options import SplitOptions
from mismatch_audit.data.records import record_files
from mismatch_audit.data.tree import Folder, is_document
from mismatch_audit.runtime.errors import AuditError, listing

_DEPTH = 3  # of wrapping folders, such as an archive adds


def read_path(path: Path, options: SplitOptions) -> Origin:
    place = _place(path, options)
    found = _best(place, _DEPTH)
    if not found:
        raise AuditError(
            f"Found no images in {path}.\nExpected image files, arrays (.npz, .npy, .mat), parquet, "
            "or an archive of them."
        )
    if len(found) > 1:
        raise AuditError(
            f"{path} holds more than one dataset: {listing((listing(each.paths, 2) for each in found), 4)}.\n"
            "Give the one you mean, or pass --train PATH --test PATH."
        )
    parts = found[0].read()
    # A file of arrays is all there is. A list of images also answers for the folder that they lie in.
    if place.file is not None and not any(isinstance(part.images, FileImages) for part in parts.values()):
        return Origin(parts, found[0].layout, (path,))
    passed_over = _passed_over(_unread(place.folder, parts, options))
    return Origin(parts, found[0].layout, (path, *place.folder.linked_folders()), passed_over)


def _place(path: Path, options: SplitOptions) -> Place:
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its name)
    if path.is_dir():
        return Place(Folder(path), options)
    if not path.name.lower().endswith(archives.SUFFIXES):
        return Place(Folder(path.parent), options, path)
    folder = Folder(archives.unpacked(path))
    if len(folder.folders) == 1 and not folder.files:
        [folder] = folder.folders.values()
    return Place(folder, options)


def _best(place: Place, depth: int) -> list[Found]:
    """What the formats see with the strongest evidence, here or else in a folder below."""
    found = [each for format in FORMATS.values() for each in format.detect(place)]
    if depth and place.file is None and not any(each.evidence >= Evidence.SPLITS_INSIDE for each in found):
        inner = [folder for name, folder in place.folder.folders.items() if not split_word(name)]
        wrapped = [
            each for folder in inner for each in _best(replace(place, folder=folder, named=False), depth - 1)
        ]
        found = [each for each in wrapped if each.evidence > Evidence.ONE_SPLIT or not found] or found
    strongest = max((each.evidence for each in found), default=None)
    return [each for each in found if each.evidence == strongest]


def _unread(folder: Folder, parts: Mapping[str, Part], options: SplitOptions) -> list[str]:
    read = {str(file) for part in parts.values() for file in (*part.files, *part.also_read)}
    for images in (part.images for part in parts.values()):
        if isinstance(images, FileImages):
            read.update(os.path.normpath(f"{images.root}/{path}") for path in images.paths)
    if options.groups is not None:
        read.add(os.path.abspath(options.groups))  # noqa: PTH100
    unread = [path for path in folder.walk() if os.path.normpath(f"{folder.path}/{path}") not in read]
    ours = record_files(folder.path, unread)
    return [path for path in unread if path not in ours and not is_document(path.rpartition("/")[2])]


def _passed_over(paths: Iterable[str]) -> tuple[PassedOver, ...]:
    """One entry for the files of one kind below one top folder, images first."""
    alike = defaultdict(list)
    for path in paths:
        image = is_image_name(path)
        top = path.partition("/")[0] if "/" in path else ""
        alike[not image, top, "" if image else PurePosixPath(path).suffix.lower()].append(path)
    entries: list[PassedOver] = []
    for (other, _, suffix), members in sorted(alike.items()):
        shared = os.path.commonpath(members).replace(os.sep, "/") or "."
        entries.append(
            {
                "path": shared if len(members) == 1 else f"{shared}/*{suffix}".removeprefix("./"),
                "count": len(members),
                "reason": "not part of this layout" if other else "images in no split",
            }
        )
    return tuple(entries)
