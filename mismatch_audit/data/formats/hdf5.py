"""HDF5: one file for all splits, one for each, or one for each array, as PatchCamelyon has. Images are not loaded."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.formats.arrays import (
    Array,
    check_size,
    images_among,
    meaning_of,
    part_of,
    without_role,
)
from mismatch_audit.data.formats.base import Evidence, Format, Found, Parts, Place, evidence_of
from mismatch_audit.data.formats.hdf5_write import write
from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.formats.row_tables import with_row_table, write_row_tables
from mismatch_audit.data.formats.shards import are_named_apart, are_shards, shard_note
from mismatch_audit.data.images.decode import Encoded, channels_last, to_rgb, value_scale
from mismatch_audit.data.images.sets import ScaledImages, Stored
from mismatch_audit.data.names import (
    UNSPLIT,
    name_splits,
    role_of,
    shards_by_name,
    split_word,
    without_shard,
    words,
)
from mismatch_audit.runtime.errors import AuditError, reading

_BLOCK_BYTES = 2**25
_FILLERS = {"set", "split"}


@dataclass(frozen=True)
class _Entry:
    """One array of one file, or of several shards, of which it names the first."""

    file: Path
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype
    shards: tuple["_Entry", ...] = ()

    @property
    def name(self) -> str:
        return f"{self.file.name}:{self.key}"

    @property
    def own_name(self) -> str:
        """Its key without the groups above it."""
        return self.key.rpartition("/")[2]

    @property
    def block(self) -> int:
        """Rows that are read at once."""
        return max(1, _BLOCK_BYTES // max(4096, int(np.prod(self.shape[1:])) * self.dtype.itemsize))

    def load(self) -> np.ndarray:
        import h5py

        check_size(self.file, int(np.prod(self.shape)) * self.dtype.itemsize)
        if self.shards:
            return np.concatenate([shard.load() for shard in self.shards])
        with reading(self.name), h5py.File(self.file) as file:
            stored = file[self.key]
            return np.array(stored.asstr()[()], str) if h5py.check_string_dtype(self.dtype) else stored[()]

    def rows(self, rows: np.ndarray) -> Iterator[tuple[int, Any]]:
        """Each row's position in `rows` and its value, in stored order."""
        start = 0
        for shard in self.shards or [self]:
            own = np.flatnonzero((rows >= start) & (rows < start + shard.shape[0]))
            yield from ((int(own[place]), value) for place, value in shard._own_rows(rows[own] - start))
            start += shard.shape[0]

    def _own_rows(self, rows: np.ndarray) -> Iterator[tuple[int, Any]]:
        import h5py

        order = np.argsort(rows, kind="stable")
        with reading(self.name), h5py.File(self.file) as file:
            stored = file[self.key]
            for start in range(0, len(order), self.block):
                positions = order[start : start + self.block]
                distinct, places = np.unique(rows[positions], return_inverse=True)
                first, last = distinct[0], distinct[-1] + 1
                close_together = last - first <= 4 * self.block  # then one slice is the faster read
                values = stored[first:last][distinct - first] if close_together else stored[distinct]
                yield from zip(positions.tolist(), values[places], strict=True)


class Hdf5Images(ScaledImages):
    """Pixels, or the bytes of image files."""

    def __init__(self, entry: _Entry) -> None:
        self.entry, self.dtype, self.scale = entry, entry.dtype, 1.0
        self.encoded = len(entry.shape) == 1 and entry.dtype.kind in "OSV"
        if self.encoded:
            return
        channels_last(np.broadcast_to(np.uint8(0), entry.shape), entry.name)  # refuses a doubtful shape now
        if entry.dtype != np.uint8:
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
    outside: list[str] = []

    def visit(key: str, link: Any) -> None:
        stored: Any = None if isinstance(link, h5py.ExternalLink | h5py.SoftLink) else file[key]
        is_array = isinstance(stored, h5py.Dataset)
        if isinstance(link, h5py.ExternalLink) or (is_array and (stored.external or stored.is_virtual)):
            outside.append(key)
        elif is_array:
            entries.append(_Entry(path, key, stored.shape or (), stored.dtype))

    with reading(path), h5py.File(path) as file:
        file.visititems_links(visit)
    if outside:
        raise AuditError(
            f"In {path}, '{outside[0]}' points to another file, which is not followed. Copy its data in."
        )
    return entries


def _joined_entries(files: Sequence[Path], place: Place) -> list[_Entry]:
    """The arrays of train_0.h5 and train_1.h5 are joined, if they have the same keys and types."""
    by_stem, entries = {file.stem: file for file in files}, []
    for stems in shards_by_name(by_stem).values():
        stems.sort(key=lambda stem: (len(stem), stem))
        shards = [_entries(by_stem[stem]) for stem in stems]
        kinds = {tuple((each.key, each.shape[1:], each.dtype.kind) for each in shard) for shard in shards}
        if len(kinds) > 1 or not are_shards(stems) or are_named_apart(list(map(without_role, stems)), place):
            entries += [entry for shard in shards for entry in shard]
            continue
        for own in zip(*shards, strict=True):
            is_constant = not own[0].shape or _meaning(own[0], alone=False) == "label_names"
            shape = () if is_constant else (sum(each.shape[0] for each in own), *own[0].shape[1:])
            dtype = max((each.dtype for each in own), key=lambda dtype: dtype.itemsize)
            entries.append(own[0] if is_constant else replace(own[0], shape=shape, dtype=dtype, shards=own))
    return entries


def detect(place: Place) -> list[Found]:
    files = place.files(".h5", ".hdf5", ".hdf")
    if not files or place.among_images:
        return []
    if place.file is not None:
        beside = place.folder.with_suffix(place.file.suffix.lower())
        files = [file for file in beside if without_role(file.stem) == without_role(place.file.stem)]
    named = {without_role(file.stem) for file in files if split_word(file.stem)}
    if named:
        own = [file for file in files if split_word(file.stem)]
        return [Found("HDF5", evidence_of(len(named)), own, partial(_read, own, place))]
    groups = defaultdict(list)
    for file in files:
        groups[without_role(without_shard(file.stem))].append(file)
    found = []
    for own in groups.values():
        entries = [entry for file in own for entry in _entries(file)]
        if any(len(entry.shape) >= 3 or role_of(entry.own_name) == "images" for entry in entries):
            inside = any(split_word(entry.key) for entry in entries)
            evidence = Evidence.SPLITS_INSIDE if inside else Evidence.NO_SPLITS
            found.append(Found("HDF5", evidence, own, partial(_read, own, place)))
    return found


def _read(files: Sequence[Path], place: Place) -> Parts:
    entries = _joined_entries(files, place)
    split_of = _split_names(entries)
    splits = name_splits({name for name in split_of.values() if name}) or {"": UNSPLIT}
    shared = [entry for entry in entries if not split_of[entry] and "" not in splits]
    arrays_in = Counter(entry.file for entry in entries)
    parts = {}
    for name, split in sorted(splits.items()):
        own = [entry for entry in entries if split_of[entry] == name]
        meanings = {entry.name: _meaning(entry, alone=arrays_in[entry.file] == 1) for entry in own}
        meanings = images_among(meanings, {entry.name: entry.shape for entry in own})
        arrays = [Array(entry.name, meanings[entry.name], entry.shape, entry.load) for entry in own]
        for entry in shared:
            meaning = "label_names" if _meaning(entry, alone=False) == "label_names" else entry.name
            arrays.append(Array(entry.name, meaning, (), entry.load))
        images = next((Hdf5Images(entry) for entry in own if meanings[entry.name] == "images"), None)
        own_files = tuple(dict.fromkeys(entry.file for entry in [*own, *shared]))
        part = part_of(arrays, "hdf5", own_files, images)
        by_name = {entry.name: entry for entry in own}
        style = {role: by_name[part.keys[role]] for role in part.columns}
        later = tuple(dict.fromkeys(shard.file for entry in own for shard in entry.shards[1:]))
        part = replace(
            part, style=style, also_read=later, notes=(shard_note(own_files[0], later[0]),) if later else ()
        )
        parts[split] = with_row_table(part, name, place.folder.with_suffix(".csv"), place.options.encoding)
    return parts


def _split_names(entries: Sequence[_Entry]) -> dict[_Entry, str]:
    """Each array's split as the files name it, or "".

    patches_train_mask.h5 is an array of patches_train, and patches_test_ood.h5 is a split with images of its own.
    """
    stated = {entry: _stated_split(entry) for entry in entries}
    with_images = {stated[entry] for entry in entries if _meaning(entry, alone=True) == "images"}
    return {
        entry: max((each for each in with_images if f"{name}_".startswith(f"{each}_")), key=len, default=name)
        for entry, name in stated.items()
    }


def _stated_split(entry: _Entry) -> str:
    """The name of its split: in the file's name, in a group's, or in its own, as in `x_train`."""
    if split_word(entry.file.stem):
        return without_role(entry.file.stem)
    *groups, name = entry.key.split("/")
    return next(filter(split_word, groups), None) or split_word(name) or ""


def _meaning(entry: _Entry, *, alone: bool) -> str:
    """By its name. An array that is `alone` in its file may take it from the file's name, as in train_y.h5."""
    name = "_".join(word for word in words(entry.own_name) if not split_word(word) and word not in _FILLERS)
    roles = [role for word in words(entry.file.stem) if not split_word(word) and (role := role_of(word))]
    if alone and roles and role_of(name) in (None, "images"):
        return roles[-1]
    return "label_names" if name == "list_classes" else meaning_of(name)


def _write(splits: Sequence[Outgoing], folder: Path) -> None:
    write(splits, folder)
    write_row_tables(splits, folder)


FORMAT = Format("hdf5", detect, _write)
