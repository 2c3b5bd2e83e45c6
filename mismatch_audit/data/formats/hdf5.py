"""HDF5: one file for all splits, one for each, or one for each array, as PatchCamelyon has. Images are not loaded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.decode import Encoded, channels_last, to_rgb, value_scale
from mismatch_audit.data.formats.arrays import Array, check_size, images_among, meaning_of, part_of
from mismatch_audit.data.formats.base import Evidence, Format, Found, Parts, Place, evidence_of
from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.images import ScaledImages, Stored
from mismatch_audit.data.names import UNSPLIT, name_splits, role_of, split_word, words
from mismatch_audit.runtime.errors import AuditError, reading
from mismatch_audit.runtime.progress import track

_BLOCK_BYTES = 2**25
_FILLERS = {"set", "split"}


@dataclass(frozen=True)
class _Entry:
    """One array of one file."""

    file: Path
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def name(self) -> str:
        return f"{self.file.name}:{self.key}"

    @property
    def block(self) -> int:
        """Rows that are read at once."""
        return max(1, _BLOCK_BYTES // max(4096, int(np.prod(self.shape[1:])) * self.dtype.itemsize))

    def load(self) -> np.ndarray:
        import h5py

        check_size(self.file, int(np.prod(self.shape)) * self.dtype.itemsize)
        with reading(self.name), h5py.File(self.file) as file:
            stored = file[self.key]
            return np.array(stored.asstr()[()], str) if h5py.check_string_dtype(self.dtype) else stored[()]

    def rows(self, rows: np.ndarray) -> Iterator[tuple[int, Any]]:
        """Each row's position in `rows` and its value, in stored order."""
        import h5py

        order = np.argsort(rows, kind="stable")
        with reading(self.name), h5py.File(self.file) as file:
            stored = file[self.key]
            for start in range(0, len(order), self.block):
                positions = order[start : start + self.block]
                distinct, places = np.unique(rows[positions], return_inverse=True)
                first, last = distinct[0], distinct[-1] + 1
                values = (
                    stored[first:last][distinct - first]
                    if last - first <= 4 * self.block
                    else stored[distinct]
                )
                yield from zip(positions.tolist(), values[places], strict=True)


class Hdf5Images(ScaledImages):
    """Pixels, or the bytes of image files."""

    def __init__(self, entry: _Entry) -> None:
        self.entry, self.dtype, self.scale = entry, entry.dtype, 1.0
        self.encoded = len(entry.shape) == 1 and entry.dtype.kind in "OSV"
        if not self.encoded:
            channels_last(np.broadcast_to(np.uint8(0), entry.shape), entry.name)
        if not self.encoded and entry.dtype != np.uint8:
            extremes = [(image.min(), image.max()) for _, image in entry.rows(np.arange(len(self)))]
            self.scale = value_scale(np.array(extremes, entry.dtype), entry.name)

    def __len__(self) -> int:
        return self.entry.shape[0]

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        for position, value in self.entry.rows(rows):
            if self.encoded:
                yield position, Encoded(f"row {rows[position]} of {self.entry.name}", bytes(value))
            else:
                yield position, to_rgb(channels_last(value[None], self.entry.name)[0], self.scale)


def _entries(path: Path) -> list[_Entry]:
    """Links and arrays whose data lies in another file are refused."""
    import h5py

    entries: list[_Entry] = []

    def visit(key: str, link: Any) -> None:
        stored: Any = None if isinstance(link, h5py.ExternalLink | h5py.SoftLink) else file[key]
        is_array = isinstance(stored, h5py.Dataset)
        if isinstance(link, h5py.ExternalLink) or (is_array and (stored.external or stored.is_virtual)):
            outside.append(key)
        elif is_array:
            entries.append(_Entry(path, key, stored.shape or (), stored.dtype))

    outside: list[str] = []
    with reading(path), h5py.File(path) as file:
        file.visititems_links(visit)
    if outside:
        raise AuditError(
            f"In {path}, '{outside[0]}' points to another file, which is not followed. Copy its data in."
        )
    return entries


def detect(place: Place) -> list[Found]:
    files = place.files(".h5", ".hdf5", ".hdf")
    if not files or (place.file is None and place.folder.holds_images):
        return []
    if place.file is not None:
        beside = place.folder.with_suffix(place.file.suffix.lower())
        files = [file for file in beside if _without_role(file.stem) == _without_role(place.file.stem)]
    named = {_without_role(file.stem) for file in files if split_word(file.stem)}
    if named:
        own = [file for file in files if split_word(file.stem)]
        return [Found("HDF5", evidence_of(len(named)), own, partial(_read, own))]
    groups = {
        _without_role(file.stem): [
            each for each in files if _without_role(each.stem) == _without_role(file.stem)
        ]
        for file in files
    }
    found = []
    for own in groups.values():
        entries = [entry for file in own for entry in _entries(file)]
        if any(
            len(entry.shape) >= 3 or role_of(entry.key.rpartition("/")[2]) == "images" for entry in entries
        ):
            inside = any(split_word(entry.key) for entry in entries)
            found.append(
                Found(
                    "HDF5", Evidence.SPLITS_INSIDE if inside else Evidence.NO_SPLITS, own, partial(_read, own)
                )
            )
    return found


def _without_role(name: str) -> str:
    return "_".join(word for word in words(name) if split_word(word) or not role_of(word))


def _read(files: Sequence[Path]) -> Parts:
    entries = [entry for file in files for entry in _entries(file)]
    homes = {entry: _home(entry) for entry in entries}
    # patches_train_mask.h5 is an array of patches_train, and patches_test_ood.h5 is a split with images of its own.
    with_images = {homes[entry] for entry in entries if _meaning(entry, alone=True) == "images"}
    for entry, home in homes.items():
        homes[entry] = max(
            (each for each in with_images if f"{home}_".startswith(f"{each}_")), key=len, default=home
        )
    splits = name_splits({home for home in homes.values() if home}) or {"": UNSPLIT}
    shared = [entry for entry in entries if not homes[entry] and "" not in splits]
    parts = {}
    for home, split in sorted(splits.items()):
        own = [entry for entry in entries if homes[entry] == home]
        meanings = {
            entry.name: _meaning(entry, alone=sum(each.file == entry.file for each in entries) == 1)
            for entry in own
        }
        meanings = images_among(meanings, {entry.name: entry.shape for entry in own})
        arrays = [Array(entry.name, meanings[entry.name], entry.shape, entry.load) for entry in own]
        arrays += [
            Array(
                entry.name,
                "label_names" if _meaning(entry, False) == "label_names" else entry.name,
                (),
                entry.load,
            )
            for entry in shared
        ]
        images = next((Hdf5Images(entry) for entry in own if meanings[entry.name] == "images"), None)
        own_files = tuple(dict.fromkeys(entry.file for entry in [*own, *shared]))
        part = part_of(arrays, "hdf5", own_files, images)
        by_name = {entry.name: entry for entry in own}
        parts[split] = replace(part, style={role: by_name[part.keys[role]] for role in part.columns})
    return parts


def _home(entry: _Entry) -> str:
    """The name of its split: in the file's name, in a group's, or in its own, as in `x_train`."""
    if split_word(entry.file.stem):
        return _without_role(entry.file.stem)
    *groups, name = entry.key.split("/")
    return next(filter(split_word, groups), None) or split_word(name) or ""


def _meaning(entry: _Entry, alone: bool) -> str:
    name = "_".join(
        word for word in words(entry.key.rpartition("/")[2]) if not split_word(word) and word not in _FILLERS
    )
    roles = [role for word in words(entry.file.stem) if not split_word(word) and (role := role_of(word))]
    if alone and roles and role_of(name) in (None, "images"):
        return roles[-1]
    return "label_names" if name == "list_classes" else meaning_of(name)


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    """The source's files, with the same keys, types, attributes and compression."""
    import h5py

    own: dict[tuple[Path, str], tuple[Outgoing, str]] = {
        (entry.file, entry.key): (split, role) for split in splits for role, entry in split.home.style.items()
    }
    files = list(dict.fromkeys(file for split in splits for file in split.home.files))
    names = _file_names(splits, files)
    for split in splits:
        split.other_columns()  # which refuses if only one split has some column
    if {split.name for split in splits} != set(splits[0].dataset.origin.parts):
        _write_new_splits(splits, folder)
        return
    for path in files:
        with h5py.File(path) as source, h5py.File(folder / names[path], "w") as target:
            target.attrs.update(source.attrs)

            def copy(
                key: str, link: Any, path: Path = path, source: Any = source, target: Any = target
            ) -> None:
                if isinstance(link, h5py.SoftLink):
                    target[key] = link
                elif isinstance(source[key], h5py.Group):
                    target.require_group(key).attrs.update(source[key].attrs)
                elif (path, key) in own:
                    _write_rows(*own[path, key], source[key], target, key)
                else:
                    source.copy(key, target, key)

            source.visititems_links(copy)


def _write_new_splits(splits: Sequence[Outgoing], folder: Path) -> None:
    """A file for each split, since the source's names are those of other splits."""
    import h5py

    for split in splits:
        with h5py.File(folder / f"{split.file_name}.h5", "w") as target:
            for role, entry in split.home.style.items():
                with h5py.File(entry.file) as source:
                    target.attrs.update(source.attrs)
                    name = entry.key.rpartition("/")[2]
                    _write_rows(
                        split,
                        role,
                        source[entry.key],
                        target,
                        role if split_word(name) or name in target or meaning_of(name) != role else name,
                    )
            for key, load in split.home.constants.items():
                values = load()
                target[key.partition(":")[2]] = values.astype(object) if values.dtype.kind == "U" else values


def _file_names(splits: Sequence[Outgoing], files: Sequence[Path]) -> dict[Path, str]:
    """Their own, unless the splits were given apart under names that do not say which is which."""
    if len(splits) == 1 or all(
        split_word(entry.name) for split in splits for entry in split.home.style.values()
    ):
        return {file: file.name for file in files}
    return {
        file: f"{split.file_name}_{file.name}" if len(split.home.files) > 1 else f"{split.file_name}.h5"
        for split in splits
        for file in split.home.files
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
        written[...] = (
            np.char.encode(values, "utf-8") if (values := split.column(role)).dtype.kind == "U" else values
        )
        return
    parts, within = split.dataset.locate(split.rows)
    with track("Writing arrays", len(split.rows)) as advance:
        for number, entry in zip(split.sources, entries, strict=True):
            places = np.flatnonzero(parts == number)
            for position, value in entry.rows(within[places]):
                written[places[position]] = value
                advance(1)


FORMAT = Format("hdf5", detect, write)
