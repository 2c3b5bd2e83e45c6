"""Hugging Face parquet: encoded images in a column, streamed a few rows at a time."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mismatch_audit.data.dataset import Part
from mismatch_audit.data.decode import Encoded
from mismatch_audit.data.formats.base import Format, Found, Place, shards_a_split
from mismatch_audit.data.formats.files import file_content
from mismatch_audit.data.formats.outgoing import Outgoing, write_extra
from mismatch_audit.data.images import ImageSet, JoinedImages, Stored
from mismatch_audit.data.names import role_of
from mismatch_audit.runtime.errors import AuditError, listing, reading
from mismatch_audit.runtime.progress import track

_BATCH_BYTES = 8 * 2**20
_GROUP_ROWS, _GROUP_BYTES = 1000, 64 * 2**20
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
Rows = Iterator[tuple[int, pa.RecordBatch]]  # single rows, each with its place in the new split


def record_batches(
    file: Path, columns: list[str] | None = None, wanted: np.ndarray | None = None
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Small batches with their first row's number, passing over row groups with no `wanted` row."""
    with reading(file), pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as table:
        end = 0
        for index in range(table.num_row_groups):
            group = table.metadata.row_group(index)
            start, end = end, end + group.num_rows
            if wanted is not None and np.searchsorted(wanted, start) == np.searchsorted(wanted, end):
                continue
            rows = int(np.clip(_BATCH_BYTES * group.num_rows // max(1, group.total_byte_size), 1, 1024))
            for batch in table.iter_batches(rows, [index], columns, use_threads=False):
                yield start, batch
                start += len(batch)


class ParquetImages(ImageSet):
    def __init__(self, file: Path, column: str, count: int, has_paths: bool) -> None:
        self.file, self.column, self.count, self.has_paths = file, column, count, has_paths

    def __len__(self) -> int:
        return self.count

    @cached_property
    def _paths(self) -> list[str | None]:
        with pq.ParquetFile(self.file) as table:
            return [cell and cell["path"] for cell in table.read([f"{self.column}.path"])[0].to_pylist()]

    def name(self, row: int) -> str | None:
        return self._paths[row] if self.has_paths else None

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        order = np.argsort(rows, kind="stable")
        wanted = rows[order]
        for start, batch in record_batches(self.file, [self.column], wanted):
            first, last = np.searchsorted(wanted, [start, start + len(batch)])
            cells = batch[0].take(wanted[first:last] - start).to_pylist()
            for position, cell in zip(order[first:last].tolist(), cells, strict=True):
                content = cell["bytes"] if isinstance(cell, dict) else cell
                yield position, Encoded(f"row {rows[position]} of {self.file}", content or b"")
            if last == len(wanted):
                return


def features_of(schema: pa.Schema) -> dict[str, Any]:
    """The column descriptions that Hugging Face's writer leaves in the schema."""
    return json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})


def detect(place: Place) -> list[Found]:
    return shards_a_split(place, ".parquet", "parquet", read)


def read(files: Sequence[Path]) -> Part:
    schemas, counts = [], []
    for file in files:
        with reading(file), pq.ParquetFile(file) as table:
            schemas.append(table.schema_arrow)
            counts.append(table.metadata.num_rows)
            features = features_of(schemas[-1])
        if schemas[-1] != schemas[0] or features != features_of(schemas[0]):
            raise AuditError(f"{file} and {files[0]} are shards of one split, but their columns differ.")
    schema = schemas[0]
    encoded = [field.name for field in schema if _holds_files(field.type)]
    classes = [name for name, kind in features.items() if isinstance(kind, dict) and "names" in kind]
    keys = {
        "images": _one_column("images", schema.names, encoded, files[0]),
        "labels": _one_column("labels", schema.names, classes, files[0]),
        "groups": _one_column("groups", schema.names, [], files[0]),
    }
    if keys["images"] not in encoded:
        raise AuditError(f"{files[0]} has no column of encoded images; there are: {listing(schema.names)}.")
    roles = {key: role for role, key in keys.items() if key}
    columns = {
        roles.get(key, key): partial(_column, files, key) for key in schema.names if key != keys["images"]
    }
    image_type = schema.field(keys["images"]).type
    has_paths = pa.types.is_struct(image_type) and image_type.get_field_index("path") >= 0
    images = JoinedImages(
        [ParquetImages(f, keys["images"], n, has_paths) for f, n in zip(files, counts, strict=True)]
    )
    names = tuple(features[keys["labels"]]["names"]) if keys["labels"] in classes else None
    labels = _labels(files, keys["labels"]) if keys["labels"] else None
    return Part(images, "parquet", tuple(files), labels, names, columns, {r: k for k, r in roles.items()})


def _holds_files(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _one_column(role: str, columns: list[str], of_its_type: list[str], file: Path) -> str:
    named = [name for name in columns if role_of(name) == role]
    found = [name for name in named if name in of_its_type] or of_its_type or named
    found = named if role == "labels" and len(named) == 1 else found
    if len(found) > 1:
        raise AuditError(
            f"In {file}, any of {listing(found)} could be the {role}. Name one of them '{role[:-1]}'."
        )
    return found[0] if found else ""


def _read_column(files: Sequence[Path], key: str) -> pa.ChunkedArray:
    with reading(listing(files, 2)):
        return pa.concat_tables(pq.ParquetFile(file).read([key]) for file in files)[0]


def _column(files: Sequence[Path], key: str) -> np.ndarray:
    return _read_column(files, key).to_numpy()


def _labels(files: Sequence[Path], key: str) -> np.ndarray | None:
    """None for a split whose labels are withheld, which the hub marks with -1 or null."""
    column = _read_column(files, key)
    if column.null_count == len(column):
        return None
    if column.null_count:
        raise AuditError(f"{column.null_count:,} rows of {files[0]} have no '{key}'. Label or remove them.")
    with reading(f"'{key}' in {files[0]}", "Give each image one class"):
        labels = np.array(column.to_pylist())
    return None if labels.dtype.kind == "i" and (labels == -1).all() else labels


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    for split in splits:
        schema, rows = _as_stored(split) if _one_schema(split) else _converted(split)
        _write_in_order(schema, rows, len(split.rows), folder / f"{split.file_name}-00000-of-00001.parquet")
    write_extra(splits, folder, [{} for _ in splits])


def _write_in_order(schema: pa.Schema, rows: Rows, count: int, file: Path) -> None:
    """Rows are read in stored order and written in another, so they pass through a file with random access."""
    with (
        tempfile.TemporaryDirectory(dir=file.parent) as scratch,
        track("Writing images", 2 * count) as advance,
    ):
        spool, place = str(Path(scratch, "rows.arrow")), np.empty(count, np.int64)
        with pa.OSFile(spool, "wb") as sink, pa.ipc.new_file(sink, schema) as spooler:
            for number, (row, batch) in enumerate(rows):
                spooler.write_batch(batch)
                place[row] = number
                advance(1)
        with pa.OSFile(spool) as source, pq.ParquetWriter(file, schema) as writer:
            for group in _row_groups(map(pa.ipc.open_file(source).get_batch, place.tolist())):
                writer.write_table(pa.Table.from_batches(group, schema).combine_chunks())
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


def _one_schema(split: Outgoing) -> bool:
    if split.dataset.origin.format != "parquet":
        return False
    first, *others = (pq.read_schema(part.files[0]) for part in split.sources.values())
    return all(other == first and features_of(other) == features_of(first) for other in others)


def _as_stored(split: Outgoing) -> tuple[pa.Schema, Rows]:
    stored = pq.read_schema(split.home.files[0])
    # A spool has one dictionary a column, and each row group of the source has its own.
    fields = [f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f for f in stored]
    plain = pa.schema(
        fields, {key: value for key, value in (stored.metadata or {}).items() if key != b"pandas"}
    )
    schema, changed = plain, {}
    if (groups := split.view.groups) is not None and "groups" not in split.home.columns:
        schema, changed["groups"] = plain.append(pa.field("groups", pa.int64())), pa.array(groups)
    if name := split.split_column:
        key = split.home.keys.get(name, name)
        changed[key] = pa.array(split.column(name), plain.field(key).type)
    place = np.full(sum(len(part.images) for part in split.sources.values()), -1)
    place[split.positions(split.rows)] = np.arange(len(split.rows))

    def rows() -> Rows:
        start = 0
        for file in (file for part in split.sources.values() for file in part.files):
            for _, batch in record_batches(file):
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
                yield (
                    row,
                    pa.record_batch([image, *(values.slice(row, 1) for values in columns.values())], schema),
                )

    return schema, rows()


FORMAT = Format("parquet", detect, write)
