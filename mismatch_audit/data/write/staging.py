"""Write a dataset so that nothing can be lost: it is built beside its destination, and appears by one rename."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import filelock
import numpy as np

from mismatch_audit.data.formats import FORMATS
from mismatch_audit.data.formats.outgoing import outgoing
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.spreadsheet import write_csv
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.dataset import Dataset, Origin
from mismatch_audit.data.write.assignment_list import write_list
from mismatch_audit.data.write.checksums import checksums_of
from mismatch_audit.data.write.conversion import choose_format
from mismatch_audit.data.write.image_files import copy_unchanged, write_moved
from mismatch_audit.data.write.leftovers import files_to_copy
from mismatch_audit.data.write.loading_guide import loading_guide
from mismatch_audit.data.write.moves import plan_moves
from mismatch_audit.data.write.records import (
    FILES_FILE,
    INDEX_FOLDER,
    LOADING_FILE,
    MANIFEST_FILE,
    index_file,
)
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.files import cache_dir

LIST = "list"  # in the place of a format, where no images are written
_HUB_SPLIT = re.compile(
    r"(^|[-._ 0-9])(train|training|validation|valid|dev|val|test|testing|eval|evaluation)([-._ 0-9]|$)"
)


@dataclass(frozen=True)
class Destination:
    folder: Path
    format: str
    force: bool
    keeps_layout: bool  # of a dataset of image files, with all that lies beside them
    copied: Sequence[str]  # unchanged, from the inventory
    link: bool = False
    list_column: str | None = None  # of assignment.csv, which only `split` writes


def plan_destination(
    dataset: Dataset,
    output: str | Path,
    format: str | None,
    force: bool,
    also_read: Iterable[Path] = (),
    *,
    list_only: bool = False,
    link: bool = False,
) -> Destination:
    """Every refusal that can be known before the work."""
    folder = Path(output).expanduser().resolve()
    for source in (*also_read, *_sources(dataset.origin, with_images=folder.exists())):
        if _within(source, folder) or _within(folder, source):
            raise AuditError(f"{output} overlaps the source {source}. Choose a folder outside it.")
    if any(_within(place, folder) for place in (Path.cwd(), Path.home(), cache_dir())):
        raise AuditError(f"{output} is or holds the working, home or cache folder. Name a new folder.")
    _check_free(folder, force)
    if list_only:
        return Destination(folder, LIST, force, False, ())
    format, keeps_layout = choose_format(dataset, format)
    if link:
        _check_linkable(dataset.origin, keeps_layout or format == "folders")
    stock = dataset.origin.inventory
    if stock is None:
        return Destination(folder, format, force, False, ())
    small = files_to_copy(stock)  # in any format, since it refuses if a file would be lost
    copied = [*stock.documents, *(small if keeps_layout else ())]
    return Destination(folder, format, force, keeps_layout, copied, link)


def _check_linkable(origin: Origin, writes_files: bool) -> None:
    roots = [part.images.root for part in origin.parts.values() if isinstance(part.images, FileImages)]
    if not writes_files or len(roots) < len(origin.parts):
        raise AuditError(
            "--link needs image files, in the source and in the result. Leave it out, or use --list-only."
        )
    if any(_within(root, cache_dir()) for root in roots):
        raise AuditError("Links into an archive would break when the cache is cleared. Unpack it first.")


def _sources(origin: Origin, *, with_images: bool) -> Iterator[Path]:
    yield from origin.paths
    for part in origin.parts.values():
        yield from (*part.files, *part.also_read)
        if isinstance(part.images, FileImages) and part.format != "folders":
            yield part.images.root
        if with_images and isinstance(part.images, FileImages):  # a linked image may lie anywhere
            yield from filter(Path.is_symlink, (part.images.root / path for path in part.images.paths))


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
    """Write the assigned rows, with their index files, a guide to loading them, and the manifest."""
    folder = destination.folder
    guide = loading_guide(
        destination.format, _read_with(dataset, destination), annotated=dataset.is_annotated
    )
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
            (new / LOADING_FILE).write_text(guide, encoding="utf-8")
            if destination.format != LIST:
                _write_files(dataset, assignment, destination, new)
            if destination.list_column is not None:
                write_list(dataset, assignment, destination.list_column, new)
            record = json.dumps({**manifest, "written": checksums_of(new)}, indent=1, allow_nan=False)
            (new / MANIFEST_FILE).write_text(record, encoding="utf-8")
            _check_free(folder, destination.force)
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(staging, ignore_errors=True)


def _read_with(dataset: Dataset, destination: Destination) -> dict[str, object]:
    """The options that opening the written dataset takes."""
    options = dict(dataset.read_with)
    if destination.keeps_layout:
        if dataset.split_by:  # the files stay where they are, and only that column gives the new splits
            options["split_by"] = dataset.split_by
        return options
    if destination.format != dataset.origin.format:  # a TIFF keeps its bands in any format
        return {name: value for name, value in options.items() if name == "bands"}
    if destination.format == "folders":  # class folders have taken the place of any lists
        return {name: value for name, value in options.items() if name not in ("label_column", "file_column")}
    return options


def _write_files(dataset: Dataset, assignment: Assignment, destination: Destination, folder: Path) -> None:
    splits = outgoing(dataset, assignment, by_role=destination.list_column is None, link=destination.link)
    stock, written = dataset.origin.inventory, None
    if stock is not None and destination.keeps_layout:
        moves = plan_moves(dataset, assignment, stock)
        write_moved(moves, folder, link=destination.link)
        for beside in (FORMATS[name].beside for name in stock.claimed):
            if beside and beside.rewrite:
                beside.rewrite(moves, folder)
        written = [move.path for move in moves.each]
    elif write := FORMATS[destination.format].write:
        write(splits, folder)
    if stock is not None:
        copy_unchanged(stock, destination.copied, folder)

    names = [FILES_FILE] if written else []
    names += [index_file(split.file_name) for split in splits]
    taken = any((folder / name).exists() for name in names)
    records = folder / INDEX_FOLDER if taken or _hub_would_read_indices(destination, folder) else folder
    records.mkdir(exist_ok=True)
    if written:
        write_csv(records / FILES_FILE, {"written_as": written}, as_text=True)
    for split in splits:
        np.save(records / index_file(split.file_name), split.rows.astype(np.int64))


def _hub_would_read_indices(destination: Destination, folder: Path) -> bool:
    """With no folder that it knows as a split, `imagefolder` takes train_index.npy for the train split."""
    for_the_hub = destination.format in ("folders", "masks") or any(folder.glob("metadata.*"))
    inner = (path for top in folder.iterdir() if top.is_dir() for path in (top, *islice(top.iterdir(), 20)))
    return for_the_hub and not any(path.is_dir() and _HUB_SPLIT.search(path.name) for path in inner)
