"""HDF5 files for new splits. Each part's `style` says, by role, which array of which file it was read from."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.formats.arrays import meaning_of
from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.names import split_word
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.progress import track


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    """The source's files, with the same keys, types, attributes and compression."""
    import h5py

    own: dict[tuple[Path, str], tuple[Outgoing, str]] = {
        (entry.file, entry.key): (split, role)
        for split in splits
        for role, entry in split.original.style.items()
    }
    files = list(dict.fromkeys(file for split in splits for file in split.original.files))
    names = _file_names(splits, files)
    for split in splits:
        split.other_columns()  # which refuses if only one split has some column
    if {split.name for split in splits} != set(splits[0].dataset.origin.parts):
        _write_new_splits(splits, folder)
        return
    for path in files:
        with h5py.File(path) as source, h5py.File(folder / names[path], "w") as target:
            _copy_file(source, target, {key: each for (file, key), each in own.items() if file == path})


def _copy_file(source: Any, target: Any, per_image: Mapping[str, tuple[Outgoing, str]]) -> None:
    """`per_image` gives, by key, the split and role of each array that gets new rows. The rest is copied as it is."""
    import h5py

    def copy(key: str, link: Any) -> None:
        if isinstance(link, h5py.SoftLink):
            target[key] = link
        elif isinstance(source[key], h5py.Group):
            target.require_group(key).attrs.update(source[key].attrs)
        elif key in per_image:
            _write_rows(*per_image[key], source[key], target, key)
        else:
            source.copy(key, target, key)

    target.attrs.update(source.attrs)
    source.visititems_links(copy)


def _write_new_splits(splits: Sequence[Outgoing], folder: Path) -> None:
    """A file for each split, since the source's names are those of other splits."""
    import h5py

    for split in splits:
        with h5py.File(folder / f"{split.file_name}.h5", "w") as target:
            for role, entry in split.original.style.items():
                with h5py.File(entry.file) as source:
                    target.attrs.update(source.attrs)
                    name = entry.own_name
                    if split_word(name) or name in target or meaning_of(name) != role:
                        name = role
                    _write_rows(split, role, source[entry.key], target, name)
            for key, load in split.original.constants.items():
                values = load()
                target[key.partition(":")[2]] = values.astype(object) if values.dtype.kind == "U" else values


def _file_names(splits: Sequence[Outgoing], files: Sequence[Path]) -> dict[Path, str]:
    """The files keep their names, unless the splits were given apart under names that do not say which is which."""
    if len(splits) == 1 or all(
        split_word(entry.name) for split in splits for entry in split.original.style.values()
    ):
        return {file: file.name for file in files}
    return {
        file: f"{split.file_name}_{file.name}" if len(split.original.files) > 1 else f"{split.file_name}.h5"
        for split in splits
        for file in split.original.files
    }


def _write_rows(split: Outgoing, role: str, like: Any, target: Any, key: str) -> None:
    entries = [part.style[role] for part in split.sources.values()]
    if len({(entry.shape[1:], entry.dtype if entry.dtype.kind != "S" else None) for entry in entries}) > 1:
        raise AuditError(
            f"'{role}' has another shape or type in one split than in another. Pass --format parquet."
        )
    if role == "labels" and len({part.label_names for part in split.sources.values()}) > 1:
        raise AuditError("The splits number their classes differently. Pass --format npz or parquet.")
    shape = (len(split.rows), *like.shape[1:])
    chunks = (1, *like.shape[1:]) if like.chunks and len(shape) > 2 else None  # rows are written in any order
    dtype = max((entry.dtype for entry in entries), key=lambda dtype: dtype.itemsize)
    written = target.create_dataset(
        key,
        shape,
        dtype,
        chunks=chunks,
        compression=like.compression,
        compression_opts=like.compression_opts,
    )
    written.attrs.update(like.attrs)
    if role != "images" and len(shape) <= 2 and dtype.kind != "O":
        values = split.column(role)
        written[...] = np.char.encode(values, "utf-8") if values.dtype.kind == "U" else values
        return
    parts, within = split.dataset.locate(split.rows)
    with track("Writing arrays", len(split.rows)) as advance:
        for number, entry in zip(split.sources, entries, strict=True):
            places = np.flatnonzero(parts == number)
            for position, value in entry.rows(within[places]):
                written[places[position]] = value
                advance(1)
