"""The files below a folder, listed once. Clutter and our own reports are not among them."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from mismatch_audit.data.images.decode import is_image_name
from mismatch_audit.data.images.deep import HEAD_BYTES, is_dicom
from mismatch_audit.data.names import class_key, path_parts
from mismatch_audit.runtime.ownership import RECORD_FILE, RESULT_FILE, OurFiles

# In a dataset that we wrote: the files that its source had in no split. No format sees them.
NO_SPLIT_FOLDER = "__no_split__"
_CLUTTER = {NO_SPLIT_FOLDER, "__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}
_NO_DICOM = re.compile(r"(?i)(\.(?!ima$)\d*[a-z][^./]*|dicomdir)$")
_DOCUMENT = re.compile(r"(?i)(readme|licen[cs]e|copying|citation|notice)([._ -].*)?")


def is_image(folder: Path, path: str) -> bool:
    """By its name. Scanners name DICOM files IM0001 or 1.2.840.5, so a file with no suffix is opened to see."""
    if is_image_name(path):
        return True
    if not _NO_DICOM.search(path) and (folder / path).is_file():
        with suppress(OSError), (folder / path).open("rb") as stream:
            return is_dicom(stream.read(HEAD_BYTES))
    return False


def matches(path: str, globs: Sequence[str]) -> bool:
    """Whether a glob fits any stretch of the path's names, in any letter case."""
    patterns = ("/".join(path_parts(class_key(glob))) for glob in globs)
    spelled = f"/{class_key(path)}/"
    return any(f"/{each}/" in spelled or fnmatchcase(spelled, f"*/{each}/*") for each in patterns)


def is_document(name: str) -> bool:
    """A readme or licence, which belongs to the dataset as a whole."""
    return _DOCUMENT.fullmatch(name) is not None and not is_image_name(name)


@dataclass(frozen=True)
class Folder:
    path: Path  # absolute
    above: tuple[Path, ...] = ()  # the real paths of the folders that led here
    # Absolute paths. The folders below share this one set.
    masks: set[str] = field(default_factory=set, compare=False)
    excluded: frozenset[str] = field(default=frozenset(), compare=False)  # absolute too, and not listed

    @cached_property
    def _entries(self) -> dict[str, "Folder | None"]:
        """By name: a folder, or None for a file. Links are followed unless they lead back up."""
        with os.scandir(self.path) as scan:
            is_folder = {entry.name: _is_folder(entry) for entry in scan}
        ours = OurFiles(self.path) if RESULT_FILE in is_folder or RECORD_FILE in is_folder else ()
        above = (*self.above, self.path.resolve())
        entries: dict[str, Folder | None] = {}
        for name in sorted(is_folder):
            if (
                name.startswith(".")
                or name.casefold() in _CLUTTER
                or name in ours
                or f"{self.path}/{name}" in self.excluded
            ):
                continue
            if not is_folder[name]:
                entries[name] = None
            elif not any(seen.is_relative_to((self.path / name).resolve()) for seen in above):
                entries[name] = Folder(self.path / name, above, self.masks, self.excluded)
        return entries

    @cached_property
    def files(self) -> list[str]:
        return [name for name, entry in self._entries.items() if entry is None]

    @cached_property
    def folders(self) -> dict[str, "Folder"]:
        return {name: entry for name, entry in self._entries.items() if entry is not None}

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [self.path / name for name in self.files if name.lower().endswith(suffixes)]

    def walk(self, prefix: str = "") -> Iterator[str]:
        """The path of every file below, by name."""
        for name, entry in self._entries.items():
            if entry is None:
                yield prefix + name
            else:
                yield from entry.walk(f"{prefix}{name}/")

    def images(self, prefix: str = "") -> Iterator[str]:
        """Without the masks, once those are known."""
        for name, entry in self._entries.items():
            if entry is not None:
                yield from entry.images(f"{prefix}{name}/")
            elif name in self._image_names and f"{self.path}/{name}" not in self.masks:
                yield prefix + name

    @cached_property
    def _image_names(self) -> set[str]:
        return {name for name in self.files if is_image(self.path, name)}

    @cached_property
    def holds_images(self) -> bool:
        return next(self.images(), None) is not None

    def linked_folders(self) -> Iterator[Path]:
        """Where the links to folders below lead."""
        for folder in self.folders.values():
            if folder.path.is_symlink():
                yield folder.path.resolve()
            yield from folder.linked_folders()


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()  # a link may lead to itself
