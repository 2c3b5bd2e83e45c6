"""Write a dataset so that nothing can be lost: it is built beside its destination, and appears by one rename."""

import json
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from mismatch_audit.data.dataset import Dataset
from mismatch_audit.data.images import FileImages
from mismatch_audit.data.writers import arrays, folders, parquet
from mismatch_audit.data.writers.columns import origin_of
from mismatch_audit.runtime.errors import AuditError, check_choice
from mismatch_audit.runtime.files import cache_dir, file_hash

MANIFEST_FILE = "manifest.json"
MANIFEST_FORMAT = 1
FORMATS = ("folders", "npz", "parquet", "mat")  # for --format; the other writers only keep a source's format
_WRITERS: dict[str, Callable[[Dataset, Path], None]] = {
    "folders": folders.write_folders,
    "npz": arrays.write_npz,
    "parquet": parquet.write_parquet,
    "mat": arrays.write_mat,
    "npy": arrays.write_npy,
    "joint-npz": arrays.write_joint_npz,
    "csv": folders.write_listed,
}


@dataclass(frozen=True)
class Destination:
    folder: Path
    format: str
    force: bool
    notes: tuple[str, ...]  # on what the copy will lack


def plan_destination(
    dataset: Dataset, output: str | Path, format: str | None, force: bool, also_read: Iterable[Path] = ()
) -> Destination:
    """Every refusal that can be known before the work."""
    origin, folder = origin_of(dataset), Path(output).expanduser().resolve()
    if format is not None:
        check_choice("--format", format, FORMATS)
    if len({raw.labels is None for raw in origin.splits}) > 1:
        raise AuditError(
            f"Only one split of {dataset.name} has labels, which a copy would lose. Label the other."
        )

    sources = [*origin.paths, *also_read, *(file for raw in origin.splits for file in raw.files)]
    sources += [raw.files[0].parent for raw in origin.splits if raw.format == "csv"]
    if folder.exists():  # linked images may lie anywhere
        sets = [raw.images for raw in origin.splits if isinstance(raw.images, FileImages)]
        sources += [images.root / name for images in sets for name in images.names]
    for source in sources:
        if _within(source, folder) or _within(folder, source):
            raise AuditError(f"{output} overlaps the source {source}. Choose a folder outside it.")
    if any(_within(place, folder) for place in (Path.cwd(), Path.home(), cache_dir())):
        raise AuditError(f"{output} is or holds the working, home or cache folder. Name a new folder.")
    _check_free(folder, force)

    if format is None:
        encoded = any(raw.format in ("folders", "parquet", "csv") for raw in origin.splits)
        format = origin.format if origin.format in _WRITERS else "parquet" if encoded else "npz"
    lacking = origin.unused_validation and format != "joint-npz"
    notes = ("The validation split is not a part of the copy. Go on using the source's.",) * lacking
    return Destination(folder, format, force, notes)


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
    source: Dataset,
    rows: tuple[np.ndarray, np.ndarray],
    destination: Destination,
    manifest: Mapping[str, Any],
) -> None:
    """Write these train and test rows of the source's pool, with their index files and the manifest."""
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
            _WRITERS[destination.format](source.resplit(*rows), new)
            for side, index in zip(("train", "test"), rows, strict=True):
                np.save(new / f"{side}_index.npy", index.astype(np.int64))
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


def source_file_hashes(dataset: Dataset) -> dict[str, str]:
    files = dict.fromkeys(file for raw in origin_of(dataset).splits for file in raw.files if file.is_file())
    return {f"{file.parent.name}/{file.name}": file_hash(file) for file in files}
