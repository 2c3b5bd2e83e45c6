"""Write image files. Those that were files already are copied byte for byte."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from mismatch_audit.data.dataset import Dataset
from mismatch_audit.data.decode import FORMATS, Encoded, encode_png
from mismatch_audit.data.groups import path_parts
from mismatch_audit.data.images import ImageSet, Stored
from mismatch_audit.data.labels import class_key
from mismatch_audit.data.layouts import GROUPS_FILE
from mismatch_audit.data.spreadsheet import inert
from mismatch_audit.data.writers.columns import origin_of, other_columns, sides, source_names, write_extra
from mismatch_audit.runtime.progress import track

INDEX_FILE = "files.csv"
_NAME_BYTES = 200


def file_content(item: Stored) -> tuple[bytes, str]:
    """The bytes to store, and the suffix of their format."""
    if not isinstance(item, Encoded):
        return encode_png(item), ".png"
    format = item.format()
    return item.read(), next(suffix for suffix, name in FORMATS.items() if name == format)


def write_folders(dataset: Dataset, folder: Path) -> None:
    from_folders = origin_of(dataset).format == "folders"
    split_names = source_names(dataset, {"train": "train", "test": "test"}, "folders")
    taken: set[str] = set()
    classes = (
        dataset.class_names if from_folders else [_unused(_safe(n), "", taken) for n in dataset.class_names]
    )
    columns = other_columns(dataset)
    pool, paths = dataset.pool, []
    for side, split, _ in sides(dataset):
        for row in range(len(split)):
            parts = path_parts(split.images.name(row) or "")
            if from_folders:
                below = parts[1 if split.labels is None else 2 :]
            else:
                below = (_safe(parts[-1]) if parts else f"{row:0{len(str(len(split)))}d}",)
            label = () if split.labels is None else (classes[split.labels[row]],)
            paths.append("/".join([split_names[side], *label, *below]))
    _copy(pool.images, paths, folder)

    listed = {name: values for name, values in columns.items() if values.ndim == 1}
    if pool.groups is not None:
        _write_csv(folder / GROUPS_FILE, {"path": paths, "group": pool.groups.tolist()})
    # Folders are read by class and name, so this is what ties a file to the index arrays and its other columns.
    _write_csv(
        folder / INDEX_FILE, {"written_as": paths} | {n: v.tolist() for n, v in listed.items()}, as_text=True
    )
    write_extra(dataset, folder, {name: values for name, values in columns.items() if name not in listed})


def write_listed(dataset: Dataset, folder: Path) -> None:
    """The files where they were, and the source's CSV with its split column changed."""
    origin, pool = origin_of(dataset), dataset.pool
    paths = [pool.images.name(row) or "" for row in range(len(pool))]
    _copy(pool.images, paths, folder)
    raw = origin.splits[0]
    columns = {name: values.tolist() for name, values in other_columns(dataset).items()} | {"path": paths}
    spellings = [source.columns["split"]()[0] for source in origin.splits]
    columns["split"] = [
        s for s, (_, split, _) in zip(spellings, sides(dataset), strict=False) for _ in range(len(split))
    ]
    if pool.labels is not None:
        columns["labels"] = [dataset.class_names[label] for label in pool.labels]
    order = [name for name in dict.fromkeys([*raw.keys, *columns]) if name in columns]
    _write_csv(folder / raw.files[0].name, {raw.keys.get(name, name): columns[name] for name in order})


def _copy(images: ImageSet, paths: list[str], folder: Path) -> None:
    """`paths` is updated where a name was taken, or lacked its suffix."""
    taken: set[str] = set()
    with track("Writing images", len(images)) as advance:
        for chunk in images.scan(file_content, chunk=8):
            for row, (content, suffix) in chunk:
                own = PurePosixPath(paths[row]).suffix
                stem, suffix = (
                    (paths[row].removesuffix(own), own) if own.lower() in FORMATS else (paths[row], suffix)
                )
                paths[row] = _unused(stem, suffix, taken)
                file = folder / paths[row]
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
            advance(len(chunk))


def _unused(stem: str, suffix: str, taken: set[str]) -> str:
    """Unique without regard to case, as Windows and macOS need."""
    name = stem + suffix
    while class_key(name) in taken:
        name = f"{stem}_{len(taken)}{suffix}"
        stem += "_"
    taken.add(class_key(name))
    return name


def _safe(name: str) -> str:
    """One visible path component that any system accepts."""
    name = re.sub(r'^\.|[<>:"/\\|?*\x00-\x1f]|[. ]$', "_", name)
    name = name.encode(errors="replace")[-_NAME_BYTES:].decode(errors="ignore")
    return f"_{name}" if re.fullmatch(r"(?i)(|con|prn|aux|nul|com\d|lpt\d|__macosx)(\..*)?", name) else name


def _write_csv(file: Path, columns: Mapping[str, Sequence[object]], as_text: bool = False) -> None:
    with file.open("w", encoding="utf-8", errors="surrogateescape", newline="") as stream:
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        csv.writer(stream).writerows(map(inert, row) if as_text else row for row in rows)
