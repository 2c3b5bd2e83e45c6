"""What Hugging Face's `save_to_disk` writes: a folder for each split, with Arrow files and two of JSON."""

import json
import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from mismatch_audit.data.formats import tables, tables_write
from mismatch_audit.data.formats.base import Evidence, Format, Found, Parts, Place
from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.names import UNSPLIT, name_splits
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.data.spreadsheet import read_json
from mismatch_audit.data.table.arrow_tables import features_of
from mismatch_audit.data.tree import Folder
from mismatch_audit.runtime.errors import AuditError, reading

_STATE, _INFO, _SPLITS = "state.json", "dataset_info.json", "dataset_dict.json"
_DATA = "data-00000-of-00001.arrow"
_MAX_JSON_BYTES = 64 * 2**20


class ArrowFile(tables.TableFile):
    def __init__(self, path: Path) -> None:
        with reading(path):
            self._table = pa.ipc.open_stream(pa.memory_map(str(path))).read_all()  # mapped, not loaded
        self.path, self.schema, self.count = path, self._table.schema, self._table.num_rows

    def column(self, key: str) -> pa.ChunkedArray:
        return self._table[key]

    def paths(self, key: str) -> list[str | None]:
        return [path for chunk in self._table[key].chunks for path in chunk.field("path").to_pylist()]

    def batches(
        self, columns: list[str] | None = None, wanted: np.ndarray | None = None
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        start = 0
        for batch in self._table.select(columns or self.schema.names).to_batches(64):
            yield start, batch
            start += len(batch)


def _is_split(folder: Folder) -> bool:
    return _STATE in folder.files and bool(folder.with_suffix(".arrow"))


def detect(place: Place) -> list[Found]:
    folders = {name: folder for name, folder in place.folders.items() if _is_split(folder)}
    if folders:
        splits = {split: folders[name] for name, split in name_splits(folders).items()}
    elif place.file is None and _is_split(place.folder):
        splits = {UNSPLIT: place.folder}
    else:
        return []
    evidence = Evidence.OWN_FILES if folders else Evidence.NO_SPLITS
    read = partial(_read, splits, place.options)
    return [Found("Arrow, from save_to_disk", evidence, [place.folder.path], read)]


def _read(splits: dict[str, Folder], options: ReadOptions) -> Parts:
    parts = {}
    for split, folder in splits.items():
        with reading(folder.path / _STATE):
            names = [
                each["filename"] for each in read_json(folder.path / _STATE, _MAX_JSON_BYTES)["_data_files"]
            ]
        if outside := [name for name in names if name not in folder.files]:
            raise AuditError(f"{folder.path / _STATE} names '{outside[0]}', which is not a file beside it.")
        described = (folder.path / _STATE, folder.path / _INFO, folder.path.parent / _SPLITS)
        parts[split] = tables.read(
            [ArrowFile(folder.path / name) for name in names], "arrow", options, described
        )
    return parts


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    own = [split.original.files[0].parent.name for split in splits]
    keep = list(name_splits(own).values()) == [split.name for split in splits]
    names = own if keep else [split.file_name for split in splits]
    for split, name in zip(splits, names, strict=True):
        source, target = split.original.files[0].parent, folder / name
        target.mkdir()
        schema, rows = tables_write.rows_of(split, "arrow")
        with pa.OSFile(str(target / _DATA), "wb") as sink, pa.ipc.new_stream(sink, schema) as writer:
            for table in tables_write.in_order(schema, rows, len(split.rows), folder):
                writer.write_table(table)
        # With the source's fingerprint, `map` would find the source's results in its cache.
        state = read_json(source / _STATE, _MAX_JSON_BYTES) | {
            "_data_files": [{"filename": _DATA}],
            "_fingerprint": uuid.uuid4().hex[:16],
        }
        info = read_json(source / _INFO, _MAX_JSON_BYTES) if (source / _INFO).exists() else {}
        info = {key: value for key, value in info.items() if key != "splits" and "size" not in key}
        info["features"] = features_of(schema) | {
            field.name: {"dtype": str(field.type), "_type": "Value"}
            for field in schema
            if field.name not in features_of(schema)
        }
        (target / _STATE).write_text(json.dumps(state, indent=2), "utf-8")
        (target / _INFO).write_text(json.dumps(info, indent=2), "utf-8")
    (folder / _SPLITS).write_text(json.dumps({"splits": names}), "utf-8")


FORMAT = Format("arrow", detect, write)
