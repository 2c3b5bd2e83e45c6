"""Find the splits in whatever lies at a path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mismatch_audit.data.dataset import RawSplit
from mismatch_audit.data.groups import groups_from_csv
from mismatch_audit.data.images import JoinedImages
from mismatch_audit.data.readers import archives, arrays, batches, folders
from mismatch_audit.data.readers.names import role_of, split_of, visible, without_split, words
from mismatch_audit.data.readers.parquet import read_parquet
from mismatch_audit.runtime.errors import AuditError, listing

GROUPS_FILE = "groups.csv"
_DEPTH = 3  # of wrapping folders, such as an archive adds
_FILE_KINDS = (".parquet", ".npz", ".mat", ".npy")


class NoSplitsError(AuditError):
    """The path exists, but nothing there is named as a split."""


@dataclass(frozen=True)
class _Layout:
    description: str
    read: Callable[[], dict[str, RawSplit]]


def read_splits(path: Path) -> dict[str, RawSplit]:
    """The splits of the dataset at a path, under `train`, `test` and `val`."""
    path = _opened(path)
    found = _layouts(path, _DEPTH) if path.is_dir() else _file_layouts(path)
    if not found:
        raise NoSplitsError(
            f"Found no train and test splits in {path}.\nExpected train/ and test/ folders, train and test files "
            "(.npz, .npy, .mat, .parquet), or a CSV of file and split. Or pass --train PATH --test PATH."
        )
    if len(found) > 1:
        raise AuditError(
            f"{path} holds more than one dataset: {listing((layout.description for layout in found), 4)}.\n"
            "Give the one you mean, or pass --train PATH --test PATH."
        )
    return found[0].read()


def read_split(path: Path) -> RawSplit:
    """The one split that a file or folder is."""
    archive = path.name.lower().endswith(archives.SUFFIXES)
    path = _opened(path)
    if archive and len(entries := visible(path)) == 1:
        path = Path(entries[0])
    if path.suffix.lower() == ".npy":
        return arrays.read_npy(_companions(path))
    return _read([path])


def _opened(path: Path) -> Path:
    if not path.exists():
        raise AuditError(f"{path} does not exist.")
    return (
        archives.unpacked(path) if path.is_file() and path.name.lower().endswith(archives.SUFFIXES) else path
    )


def _companions(file: Path) -> list[Path]:
    """An .npy file of images, with the labels and groups that lie beside it under the same name."""

    def stem(path: Path) -> list[str]:
        return [word for word in words(path.stem) if split_of(word) or not role_of(word)]

    beside = [path for path in _files(file.parent, ".npy") if path != file and stem(path) == stem(file)]
    return [file, *(p for p in beside if {role_of(word) for word in words(p.stem)} & {"labels", "groups"})]


def _files(folder: Path, kind: str) -> list[Path]:
    return [Path(entry) for entry in visible(folder) if entry.name.lower().endswith(kind) and entry.is_file()]


def _read(paths: Sequence[Path]) -> RawSplit:
    first, kind = paths[0], paths[0].suffix.lower()
    if kind == ".parquet" and first.is_file():
        return read_parquet(paths)
    if kind == ".npy":
        return arrays.read_npy(paths)
    if len(paths) > 1:
        raise AuditError(f"Any of {listing(paths, 4)} could be the split. Pass --train PATH --test PATH.")
    if first.is_dir():
        shards = _files(first, ".parquet")
        return read_parquet(shards) if shards else folders.read_folder(first)
    if kind == ".npz":
        return arrays.read_npz(first)
    if kind == ".mat":
        return arrays.read_mat(first)
    raise AuditError(
        f"{first} is not a folder, an archive, or a file of a known kind ({', '.join(_FILE_KINDS)})."
    )


def _file_layouts(file: Path) -> list[_Layout]:
    kind = file.suffix.lower()
    if kind == ".npz" and arrays.is_joint_npz(file):
        return [_Layout(str(file), partial(arrays.read_joint_npz, file))]
    return [_Layout(str(file), partial(folders.read_listed, file))] if kind in (".csv", ".tsv") else []


def _layouts(root: Path, depth: int) -> list[_Layout]:
    entries = [Path(entry) for entry in visible(root)]
    subfolders = [path for path in entries if path.is_dir()]
    if any(batches.batch_split(path.name) and path.is_file() for path in entries):
        return [_Layout(str(root), partial(batches.read_cifar_folder, root))]

    found = []
    for candidates in (subfolders, *(_files(root, kind) for kind in _FILE_KINDS)):
        splits = _by_split(candidates)
        if splits:
            names = " and ".join(str(paths[0]) for paths in splits.values())
            found.append((len(splits), _Layout(names, partial(_read_named, root, splits))))
    if any(count > 1 for count, _ in found):
        return [layout for count, layout in found if count > 1]

    single = [layout for file in _files(root, ".npz") for layout in _file_layouts(file)]
    single += [layout for file in _image_lists(root) for layout in _file_layouts(file)]
    if single or not depth:
        return single
    wrapped = [
        layout for folder in subfolders if not split_of(folder.name) for layout in _layouts(folder, depth - 1)
    ]
    return wrapped or [layout for _, layout in found]


def _image_lists(root: Path) -> list[Path]:
    """The CSV files that list images. If there is only one CSV, reading it will say what is wrong with it."""
    files = _files(root, ".csv") + _files(root, ".tsv")
    usable = []
    for file in files:
        try:
            folders.read_image_list(file)
            usable.append(file)
        except AuditError:
            continue
    beside_images = len(files) == 1 and not any(
        split_of(entry.name) for entry in visible(root) if entry.is_dir()
    )
    return usable or (
        files if beside_images and next(folders.image_files(root), None) and not _wraps(root) else []
    )


def _wraps(root: Path) -> bool:
    return any(
        split_of(inner.name) for entry in visible(root) if entry.is_dir() for inner in visible(Path(entry))
    )


def _by_split(paths: list[Path]) -> dict[str, list[Path]]:
    splits: dict[str, list[Path]] = {}
    for path in paths:
        stem = path.name if path.is_dir() else path.stem
        if (split := split_of(stem)) and "index" not in words(stem):  # a remix keeps train_index.npy
            splits.setdefault(split, []).append(path)
    for split, found in splits.items():
        plain = [path for path in found if path.is_dir() and not without_split(path.name)]
        splits[split] = plain or found  # train/ wins over train_masks/
    return splits


def _read_named(root: Path, splits: dict[str, list[Path]]) -> dict[str, RawSplit]:
    shared = [
        file
        for file in _files(root, ".npy")
        if role_of(file.stem) == "label_names" and not split_of(file.stem)
    ]
    found = {
        split: _read(paths + shared if paths[0].suffix.lower() == ".npy" else paths)
        if split != "val" or "test" not in splits
        else RawSplit(JoinedImages([]), "unread")
        for split, paths in sorted(splits.items(), key=lambda item: item[0] != "train")
    }
    if (root / GROUPS_FILE).is_file():
        for split, raw in found.items():
            if raw.format == "folders":
                names = [raw.images.name(row) or "" for row in range(len(raw.images))]
                column = partial(groups_from_csv, root / GROUPS_FILE, names)
                found[split] = replace(raw, columns={"groups": column})
    return found
