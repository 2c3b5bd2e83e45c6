"""Whether a dataset that we wrote is still as we wrote it.

The manifest holds one checksum for each file and folder at the top. It covers names and sizes, and in a dataset small
enough to be read at every opening, the bytes too.
"""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.table.dataset import Dataset, Origin
from mismatch_audit.data.tree import Folder, is_document
from mismatch_audit.data.write.records import LOADING_FILE, MANIFEST_FILE, read_manifest
from mismatch_audit.runtime.errors import listing, reading
from mismatch_audit.runtime.files import file_hash

MOST_BYTES, MOST_FILES = 2**30, 20_000  # of a dataset whose bytes are hashed
_LOADERS_CACHE = re.compile(r".*\.cache|(.*/)?cache-\w+\.arrow")  # Ultralytics' and Hugging Face's


class Checksums(TypedDict):
    covers_bytes: bool
    sha256: dict[str, str]  # by file or folder


def checksums_of(folder: Path) -> Checksums:
    entries = _entries(folder)
    small = _is_small([folder / path for each in entries.values() for path in each])
    return {
        "covers_bytes": small,
        "sha256": {name: _checksum(folder, each, small) for name, each in entries.items()},
    }


def image_checksum(dataset: Dataset, covers_bytes: bool | None = None) -> Checksums:
    """Of the image files of a list's source, by split."""
    files = {
        split: part.images
        for split, part in dataset.origin.parts.items()
        if isinstance(part.images, FileImages)
    }
    if covers_bytes is None:
        covers_bytes = _is_small([images.root / path for images in files.values() for path in images.paths])
    return {
        "covers_bytes": covers_bytes,
        "sha256": {
            split: _checksum(images.root, images.paths, covers_bytes) for split, images in files.items()
        },
    }


def _is_small(files: Sequence[Path]) -> bool:
    return (
        len(files) <= MOST_FILES and sum(file.stat().st_size for file in files if file.exists()) <= MOST_BYTES
    )


def _entries(folder: Path) -> dict[str, list[str]]:
    """The files of each entry at the top. Documents are the user's to edit."""
    entries: dict[str, list[str]] = {}
    for path in Folder(folder).walk():
        is_text_about_it = path in (MANIFEST_FILE, LOADING_FILE) or is_document(path.rpartition("/")[2])
        if not is_text_about_it and not _LOADERS_CACHE.fullmatch(path):
            entries.setdefault(path.partition("/")[0], []).append(path)
    return entries


def _checksum(folder: Path, paths: Iterable[str], with_bytes: bool) -> str:
    digest = hashlib.sha256()
    for name, path in sorted((_composed(path), path) for path in paths):
        file = folder / path
        if not file.exists():  # a link whose image has gone
            continue
        line = f"{name}\0{file.stat().st_size}\0{file_hash(file) if with_bytes else ''}\n"
        digest.update(line.encode(errors="surrogateescape"))
    return digest.hexdigest()


def _composed(path: str) -> str:
    """One spelling of a path, since macOS may store accents apart from their letters."""
    return unicodedata.normalize("NFC", path)


def alterations(origin: Origin, opened: Path | None) -> tuple[str, ...]:
    """A warning for each folder of ours that these files lie in, if it no longer matches its manifest.

    `opened` is the path of the whole dataset, or None if its splits were given apart.
    """
    whole = None if opened is None else _absolute(opened)
    roots = [source.folder.path for source in origin.inventory.sources.values()] if origin.inventory else []
    named = [_absolute(path) for path in (*origin.paths, *roots)]
    warnings = []
    for folder in dict.fromkeys(place for path in named for place in (path, path.parent)):
        if not folder.is_dir() or (stored := read_manifest(folder)) is None:
            continue
        with reading(folder / MANIFEST_FILE):
            if "written" in stored:
                changed = _changed(folder, stored["written"])
            else:
                changed = _changed_0_1(folder, stored, origin, opened_whole=folder == whole)
        if changed:
            warnings.append(
                f"{folder.name} no longer matches its {MANIFEST_FILE}, so it may not be the split that was written. "
                f"Changed or missing: {listing(changed)}.{_likely_cause(changed)}"
            )
    return tuple(warnings)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (without `..`, and a link keeps its name)


def _changed(folder: Path, written: Checksums) -> list[str]:
    if not written["sha256"]:  # while it is read back
        return []
    entries = {_composed(name): paths for name, paths in _entries(folder).items()}
    return [
        name
        for name, checksum in written["sha256"].items()
        if _checksum(folder, entries.get(_composed(name), []), written["covers_bytes"]) != checksum
    ]


def _changed_0_1(folder: Path, stored: Mapping[str, Any], origin: Origin, *, opened_whole: bool) -> list[str]:
    """Release 0.1.0 kept no checksums of what it wrote. Its counts, and those of the source's files, tell a little."""
    changed = []
    if "seed" in stored:  # a remix, none of whose files can equal the source's
        for source, checksum in stored["source"]["sha256"]["files"].items():
            file = folder / source.rpartition("/")[2]
            if file.suffix == ".mat" and file.is_file() and file_hash(file) == checksum:
                changed.append(file.name)
    sizes = sorted(len(part.images) for part in origin.parts.values())
    if opened_whole and sizes != sorted([stored["n_train"], stored["n_test"]]):
        changed.append("the number of images")
    return changed


def _likely_cause(changed: Iterable[str]) -> str:
    if any(name.endswith("_32x32.mat") for name in changed):
        return " torchvision's SVHN(download=True) overwrites a remix with the official files. Write the remix again."
    return ""
