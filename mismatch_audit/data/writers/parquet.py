"""Write Hugging Face parquet, holding only a few rows in memory at a time."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mismatch_audit.data.dataset import Dataset, Origin
from mismatch_audit.data.readers.parquet import features_of, record_batches
from mismatch_audit.data.writers.columns import origin_of, other_columns, sides, write_extra
from mismatch_audit.data.writers.folders import file_content
from mismatch_audit.runtime.progress import track

_GROUP_ROWS, _GROUP_BYTES = 1000, 64 * 2**20
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
Rows = Iterator[tuple[int, pa.RecordBatch]]  # single rows, each with its place in the new pool


def write_parquet(dataset: Dataset, folder: Path) -> None:
    """Rows are read in stored order and written in another, so they pass through a file with random access."""
    schema, rows = _as_stored(dataset) if _one_schema(origin_of(dataset)) else _converted(dataset)
    total = len(dataset.pool)
    with tempfile.TemporaryDirectory(dir=folder) as scratch, track("Writing images", 2 * total) as advance:
        spool, place = str(Path(scratch, "rows.arrow")), np.empty(total, np.int64)
        with pa.OSFile(spool, "wb") as sink, pa.ipc.new_file(sink, schema) as spooler:
            for number, (row, batch) in enumerate(rows):
                spooler.write_batch(batch)
                place[row] = number
                advance(1)
        with pa.OSFile(spool) as file:
            reader = pa.ipc.open_file(file)
            for side, _, wanted in sides(dataset):
                with pq.ParquetWriter(folder / f"{side}-00000-of-00001.parquet", schema) as writer:
                    for group in _row_groups(map(reader.get_batch, place[wanted].tolist())):
                        writer.write_table(pa.Table.from_batches(group, schema).combine_chunks())
                        advance(len(group))
    write_extra(dataset, folder, {})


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


def _one_schema(origin: Origin) -> bool:
    if origin.format != "parquet":
        return False
    first, last = (pq.read_schema(raw.files[0]) for raw in (origin.splits[0], origin.splits[-1]))
    return first == last and features_of(first) == features_of(last)


def _as_stored(dataset: Dataset) -> tuple[pa.Schema, Rows]:
    origin = origin_of(dataset)
    stored = pq.read_schema(origin.splits[0].files[0])
    # A spool has one dictionary a column, and each row group of the source has its own.
    fields = [f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f for f in stored]
    plain = pa.schema(
        fields, {key: value for key, value in (stored.metadata or {}).items() if key != b"pandas"}
    )
    groups = None if "groups" in origin.splits[0].columns else dataset.pool.groups
    place = np.full(sum(len(raw.images) for raw in origin.splits), -1)
    place[origin.rows] = np.arange(len(origin.rows))

    def rows() -> Rows:
        start = 0
        for batch in (
            batch for raw in origin.splits for file in raw.files for _, batch in record_batches(file)
        ):
            places, batch = place[start : start + len(batch)], batch.cast(plain)
            batch = batch if groups is None else batch.append_column("groups", pa.array(groups[places]))
            yield from ((int(places[i]), batch.slice(i, 1)) for i in np.flatnonzero(places >= 0))
            start += len(batch)

    return plain if groups is None else plain.append(pa.field("groups", pa.int64())), rows()


def _converted(dataset: Dataset) -> tuple[pa.Schema, Rows]:
    pool = dataset.pool
    features: dict[str, Any] = {"image": {"_type": "Image"}}
    columns = {}
    if pool.labels is not None:
        features["label"] = {"names": dataset.class_names, "_type": "ClassLabel"}
        columns["label"] = pa.array(pool.labels)
    for name, values in other_columns(dataset).items():
        columns[name] = pa.array(values if values.ndim == 1 else values.tolist())
    fields = [("image", _IMAGE), *((name, values.type) for name, values in columns.items())]
    schema = pa.schema(fields, {"huggingface": json.dumps({"info": {"features": features}})})

    def rows() -> Rows:
        for chunk in pool.images.scan(file_content, chunk=8):
            for row, (content, _) in chunk:
                image = pa.array([{"bytes": content, "path": pool.images.name(row)}], _IMAGE)
                yield (
                    row,
                    pa.record_batch([image, *(values.slice(row, 1) for values in columns.values())], schema),
                )

    return schema, rows()
