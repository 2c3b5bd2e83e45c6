"""Write a dataset so that nothing can be lost: it is built beside its destination, and appears by one rename."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import filelock
import numpy as np

from mismatch_audit.data.assign import Assignment
from mismatch_audit.data.dataset import Dataset, Origin
from mismatch_audit.data.formats import FORMATS
from mismatch_audit.data.formats.outgoing import outgoing
from mismatch_audit.data.images import FileImages
from mismatch_audit.data.records import MANIFEST_FILE, index_file
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.files import cache_dir


@dataclass(frozen=True)
class Destination:
    folder: Path
    format: str
    force: bool


def plan_destination(
    dataset: Dataset, output: str | Path, format: str | None, force: bool, also_read: Iterable[Path] = ()
) -> Destination:
    """Every refusal that can be known before the work."""
    folder = Path(output).expanduser().resolve()
    for source in (*also_read, *_sources(dataset.origin, with_images=folder.exists())):
        if _within(source, folder) or _within(folder, source):
            raise AuditError(f"{output} overlaps the source {source}. Choose a folder outside it.")
    if any(_within(place, folder) for place in (Path.cwd(), Path.home(), cache_dir())):
        raise AuditError(f"{output} is or holds the working, home or cache folder. Name a new folder.")
    _check_free(folder, force)
    return Destination(folder, format or _own_format(dataset.origin), force)


def _sources(origin: Origin, *, with_images: bool) -> Iterator[Path]:
    yield from origin.paths
    for part in origin.parts.values():
        yield from (*part.files, *part.also_read)
        if part.format == "csv":
            yield part.files[0].parent
        if with_images and isinstance(part.images, FileImages):  # a linked image may lie anywhere
            yield from filter(Path.is_symlink, (part.images.root / path for path in part.images.paths))


def _own_format(origin: Origin) -> str:
    """The source's, or else the nearest that can be written."""
    if origin.format in FORMATS and FORMATS[origin.format].write:
        return origin.format
    encoded = any(part.format in ("folders", "parquet", "csv") for part in origin.parts.values())
    return "parquet" if encoded else "npz"


def _within(path: Path, folder: Path) -> bool:
    """By identity where both exist, since spelling does not settle it on a disk that ignores case."""
    path = path.resolve()
    if not folder.exists():
        return path.is_relative_to(folder.resolve())
    return any(place.exists() and place.samefile(folder) for place in (path, *path.parents))


def _check_free(folder: Path, force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise AuditError(f"{folder} is a file. Name a folder.")
    if not force and folder.exists() and any(folder.iterdir()):
        raise AuditError(
            f"{folder} is not empty. Name a new folder, or pass --force to replace all that it holds."
        )


def write_dataset(
    dataset: Dataset, assignment: Assignment, destination: Destination, manifest: Mapping[str, object]
) -> None:
    """Write the assigned rows, with their index files and the manifest."""
    folder = destination.folder
    staging = folder.with_name(f".{folder.name}.partial")
    staging.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(staging / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise AuditError(f"Another run is writing {folder}. Wait for it, or name another folder.") from None
    new, old = staging / ".incomplete", staging / ".replaced"
    try:
        with lock:
            for leftover in (new, old):
                shutil.rmtree(leftover, ignore_errors=True)
            new.mkdir()
            _write_files(dataset, assignment, destination.format, new)
            (new / MANIFEST_FILE).write_text(
                json.dumps(manifest, indent=1, allow_nan=False), encoding="utf-8"
            )
            _check_free(folder, destination.force)
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(staging, ignore_errors=True)


def _write_files(dataset: Dataset, assignment: Assignment, format: str, folder: Path) -> None:
    splits, write = outgoing(dataset, assignment), FORMATS[format].write
    assert write is not None
    write(splits, folder)
    for split in splits:
        np.save(folder / index_file(split.file_name), split.rows.astype(np.int64))
