"""The rows of a new split as Arrow tables, for the writers of parquet and Arrow files."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mismatch_audit.data.formats.files import file_content
from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.table.arrow_tables import features_of
from mismatch_audit.runtime.progress import track

_GROUP_ROWS, _GROUP_BYTES = 1000, 64 * 2**20
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
Rows = Iterator[tuple[int, pa.RecordBatch]]  # single rows, each with its place in the new split


def rows_of(split: Outgoing, format: str) -> tuple[pa.Schema, Rows]:
    return _as_stored(split) if _one_schema(split, format) else _converted(split)


def in_order(schema: pa.Schema, rows: Rows, count: int, folder: Path) -> Iterator[pa.Table]:
    """Rows are read in stored order and written in another, so they pass through a file with random access."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch, track("Writing images", 2 * count) as advance:
        spool, place = str(Path(scratch, "rows.arrow")), np.empty(count, np.int64)
        with pa.OSFile(spool, "wb") as sink, pa.ipc.new_file(sink, schema) as spooler:
            for number, (row, batch) in enumerate(rows):
                spooler.write_batch(batch)
                place[row] = number
                advance(1)
        with pa.OSFile(spool) as source:
            for group in _row_groups(map(pa.ipc.open_file(source).get_batch, place.tolist())):
                yield pa.Table.from_batches(group, schema).combine_chunks()
                advance(len(group))


def _row_groups(rows: Iterator[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += row.get_total_buffer_size()
        if len(group) == _GROUP_ROWS or size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _one_schema(split: Outgoing, format: str) -> bool:
    if split.dataset.origin.format != format:
        return False
    first, *others = (part.style[0].schema for part in split.sources.values())
    return all(other == first and features_of(other) == features_of(first) for other in others)


def _as_stored(split: Outgoing) -> tuple[pa.Schema, Rows]:
    stored = split.original.style[0].schema
    # A spool has one dictionary a column, and each row group of the source has its own.
    fields = [f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f for f in stored]
    plain = pa.schema(
        fields, {key: value for key, value in (stored.metadata or {}).items() if key != b"pandas"}
    )
    schema, changed = plain, {}
    if (groups := split.view.groups) is not None and "groups" not in split.original.columns:
        schema, changed["groups"] = plain.append(pa.field("groups", pa.int64())), pa.array(groups)
    if name := split.split_column:
        key = split.original.keys.get(name, name)
        changed[key] = pa.array(split.column(name), plain.field(key).type)
    place = np.full(sum(len(part.images) for part in split.sources.values()), -1)
    place[split.positions(split.rows)] = np.arange(len(split.rows))

    def rows() -> Rows:
        start = 0
        for file in (file for part in split.sources.values() for file in part.style):
            for _, batch in file.batches():
                places, batch = place[start : start + len(batch)], batch.cast(plain)
                start += len(batch)
                cells = [
                    changed[key].take(places.clip(0)) if key in changed else batch[key]
                    for key in schema.names
                ]
                batch = pa.record_batch(cells, schema)
                yield from ((int(places[i]), batch.slice(i, 1)) for i in np.flatnonzero(places >= 0))

    return schema, rows()


def _converted(split: Outgoing) -> tuple[pa.Schema, Rows]:
    view = split.view
    features: dict[str, Any] = {"image": {"_type": "Image"}}
    columns = {}
    if view.labels is not None:
        features["label"] = {"names": split.dataset.class_names, "_type": "ClassLabel"}
        columns["label"] = pa.array(view.labels)
    for name, values in split.other_columns().items():
        columns[name] = pa.array(values if values.ndim == 1 else values.tolist())
    fields = [("image", _IMAGE), *((name, values.type) for name, values in columns.items())]
    schema = pa.schema(fields, {"huggingface": json.dumps({"info": {"features": features}})})

    def rows() -> Rows:
        for chunk in view.images.scan(file_content, chunk=8):
            for row, (content, _) in chunk:
                image = pa.array([{"bytes": content, "path": view.images.name(row)}], _IMAGE)
                cells = [values.slice(row, 1) for values in columns.values()]
                yield row, pa.record_batch([image, *cells], schema)

    return schema, rows()
