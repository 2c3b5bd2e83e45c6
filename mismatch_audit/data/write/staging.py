"""Write a dataset so that nothing can be lost: it is built beside its destination, and appears by one rename."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import filelock

from mismatch_audit.data.formats.folders import is_plain
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.data.options import FOLDERS
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.dataset import Dataset, Origin
from mismatch_audit.data.write.assignment_list import list_difference, write_list
from mismatch_audit.data.write.checksums import Checksums, checksums_of, image_checksum
from mismatch_audit.data.write.contents import Destination, write_files
from mismatch_audit.data.write.conversion import choose_format
from mismatch_audit.data.write.leftovers import sort_leftovers
from mismatch_audit.data.write.loading_guide import loading_guide, numbering_warnings
from mismatch_audit.data.write.read_back import read_back
from mismatch_audit.data.write.records import LOADING_FILE, MANIFEST_FILE
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.files import cache_dir
from mismatch_audit.runtime.progress import say

__all__ = ["Destination", "plan_destination", "write_dataset"]

LIST = "list"  # in the place of a format, where no images are written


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
        return Destination(folder, LIST, force, False)
    format, keeps_layout = choose_format(dataset, format)
    if link:
        _check_linkable(dataset.origin, keeps_layout or format == "folders")
    if dataset.origin.inventory is not None:
        sort_leftovers(dataset.origin.inventory)  # for its refusals
    return Destination(folder, format, force, keeps_layout, link)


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
    """Write the assigned rows with their records, and read them back. If anything differs, nothing is left behind."""
    folder = destination.folder
    staging = folder.with_name(f".{folder.name}.partial")
    staging.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(staging / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise AuditError(f"Another run is writing {folder}. Wait for it, or name another folder.") from None
    # It is read back under the name that it will have, since names can say what a folder is.
    new, old = staging / ".incomplete" / folder.name, staging / ".replaced"
    try:
        with lock:
            for leftover in (new.parent, old):
                shutil.rmtree(leftover, ignore_errors=True)
            new.mkdir(parents=True)
            notes = _build(dataset, assignment, destination, manifest, new)
            _check_free(folder, destination.force)
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(staging, ignore_errors=True)
    for note in notes:
        say(note)


def _build(
    dataset: Dataset,
    assignment: Assignment,
    destination: Destination,
    manifest: Mapping[str, object],
    folder: Path,
) -> list[str]:
    """Returns what the user should know about how it was written."""
    read_with, files, record = _read_with(dataset, destination), None, dict(manifest)
    (folder / LOADING_FILE).touch()  # so that a file of the source's cannot take the name
    if destination.format != LIST:
        files = write_files(dataset, assignment, destination, folder)
        record |= files.manifest_keys()
    if destination.list_column is not None:
        write_list(dataset, assignment, destination.list_column, folder)
    # The reader needs the manifest, for the names of the splits, but need not check it.
    _write_manifest(record, {"covers_bytes": False, "sha256": {}}, folder)
    if files is None:
        written, difference = None, list_difference(dataset, assignment, folder, record)
        record["source_images"] = image_checksum(dataset)
    else:
        written, difference = read_back(files, read_with)
        if destination.list_column is not None:
            difference = difference or list_difference(dataset, assignment, folder, record)
    if difference is not None:
        raise AuditError(
            f"Nothing was written, since the copy differed from {dataset.title} when it was read back: {difference}.\n"
            + _remedy(destination)
        )
    if files and written:
        files.notes += [f"{warning} See {LOADING_FILE}." for warning in numbering_warnings(written)]
        record |= files.manifest_keys()
    (folder / LOADING_FILE).write_text(loading_guide(written, folder, read_with), encoding="utf-8")
    _write_manifest(record, checksums_of(folder), folder)
    return files.notes if files else []


def _write_manifest(record: Mapping[str, object], checksums: Checksums, folder: Path) -> None:
    text = json.dumps({**record, "written": checksums}, indent=1, allow_nan=False)
    (folder / MANIFEST_FILE).write_text(text, encoding="utf-8")


def _remedy(destination: Destination) -> str:
    if destination.format == LIST:
        return "Give the images distinct names, or write them out in place of a list."
    return "Make the splits' files alike, or run `audit split --list-only`, which copies nothing."


def _read_with(dataset: Dataset, destination: Destination) -> dict[str, object]:
    """The options that opening the written dataset takes."""
    options = {name: value for name, value in dataset.read_with.items() if name != "exclude"}
    parts = dataset.origin.parts
    if destination.format == LIST:  # it remembers them
        return {}
    if destination.keeps_layout:
        if dataset.split_by:  # the files stay where they are, and only that column gives the new splits
            options["split_by"] = dataset.split_by
        if UNSPLIT in parts and options.get("layout") != FOLDERS:  # new splits may be told by other files
            options.pop("layout", None)
        return options
    if destination.format != dataset.origin.format:  # a TIFF keeps its bands in any format
        return {name: value for name, value in options.items() if name == "bands"}
    if (
        destination.format == FOLDERS
    ):  # class folders have taken the place of any lists, and of deeper classes
        deeper = () if all(map(is_plain, parts.values())) else ("class_level",)
        return {
            name: value
            for name, value in options.items()
            if name not in ("label_column", "file_column", *deeper)
        }
    return options
