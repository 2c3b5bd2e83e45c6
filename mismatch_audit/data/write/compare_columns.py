"""The read-back of the columns of arrays and tables, and of a dataset that is converted."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.formats.webdataset import ShardImages
from mismatch_audit.data.spreadsheet import inert
from mismatch_audit.data.table.dataset import Dataset, Part
from mismatch_audit.data.write.pairing import Pairing
from mismatch_audit.data.write.records import EXTRA_FILE

_SAMPLE_FILES = "files of its sample"  # of a WebDataset, compared as one more column
_ABSENT = b""


def column_differences(
    pairing: Pairing, splits: Sequence[Outgoing], listed: Mapping[str, Sequence[str]]
) -> Iterator[str]:
    """`listed` holds the columns of files.csv, where class folders keep theirs."""
    source, written = pairing.source, pairing.written
    names = [name for part in source.origin.parts.values() for name in part.columns]
    if source.origin.format == written.origin.format == "webdataset":
        names.append(_SAMPLE_FILES)
    # Images and classes have been compared, and the column of the split changes with it.
    skipped = {"images", "labels", *(split.split_column for split in splits)}
    for name in (name for name in dict.fromkeys(names) if name not in skipped):
        before = _column(source, name, as_cells=name in listed)[pairing.rows]
        if name in listed:
            after = _digests(listed[name])
        elif written.origin.format == "folders":
            after = _extra_column(pairing, splits, name)
        else:
            after = _column(written, _written_name(source, written, name))[pairing.written_rows]
        for place in np.flatnonzero((before != after) & (before != _ABSENT)):
            yield f"the '{name}' of {pairing.name(place)} would {'be lost' if after[place] == _ABSENT else 'change'}"


def _written_name(source: Dataset, written: Dataset, name: str) -> str:
    """Another format may give a column another role, but keeps its heading."""
    parts = list(written.origin.parts.values())
    if any(name in part.columns for part in parts):
        return name
    headings = {name, *(part.keys.get(name) for part in source.origin.parts.values())}
    return next((role for part in parts for role, key in part.keys.items() if key in headings), name)


def _column(dataset: Dataset, name: str, *, as_cells: bool = False) -> np.ndarray:
    """By row: a digest of its value, or with `as_cells` of the cell that a CSV of ours would hold for it."""
    digests = []
    for part in dataset.origin.parts.values():
        values = _values(part, name)
        if values is not None and as_cells:
            values = ("" if value is None else str(inert(value)) for value in part.columns[name]().tolist())
        digests.append(np.full(len(part.images), _ABSENT, "S16") if values is None else _digests(values))
    return np.concatenate(digests)[dataset.stored_rows]


def _values(part: Part, name: str) -> Iterable[Any] | None:
    """A column of masks may not fit in memory, so those of the formats that can be streamed are."""
    if name == _SAMPLE_FILES and isinstance(part.images, ShardImages):
        return ({field: sample.read(field) for field in sample.fields} for sample in part.images.samples)
    if name not in part.columns:
        return None
    if part.format == "hdf5" and name in part.style and part.style[name].dtype.kind not in "OS":
        return (value for _, value in part.style[name].rows(np.arange(len(part.images))))
    if part.format in ("parquet", "arrow"):
        key = part.keys.get(name, name)
        return (
            value for file in part.style for _, batch in file.batches([key]) for value in batch[0].to_pylist()
        )
    return part.columns[name]()


def _extra_column(pairing: Pairing, splits: Sequence[Outgoing], name: str) -> np.ndarray:
    """Beside class folders, a column that no CSV can hold is an array: one for train and test, one for each other."""
    file, digests = pairing.folder / EXTRA_FILE, []
    arrays = dict(np.load(file)) if file.exists() else {}
    for split in splits:
        key = name if split.file_name in ("train", "test") else f"{split.file_name}_{name}"
        own, arrays[key] = np.split(arrays.get(key, np.empty(0)), [len(split.rows)])
        digests.append(
            _digests(own) if len(own) == len(split.rows) else np.full(len(split.rows), _ABSENT, "S16")
        )
    return np.concatenate(digests)


def _digests(values: Iterable[Any]) -> np.ndarray:
    return np.array([hashlib.sha256(_plain(value)).digest()[:16] for value in values], "S16")


def _plain(value: Any) -> bytes:
    """Equal for a value however a format holds it: 3 and 3.0, a list and an array, None and NaN."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(value, dict):
        return b"\0".join(_plain(each) for key in sorted(value) for each in (key, value[key]))
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype.kind not in "biuf"):
        return b"".join(map(_plain, value))
    if value is None or isinstance(value, int | float | np.ndarray | np.bool_ | np.number):
        return np.asarray(value, np.float64).tobytes()
    return _plain(str(value.item() if isinstance(value, np.generic) else value))
