"""What parquet and Arrow files share: encoded images in a column, streamed a few rows at a time."""

import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mismatch_audit.data.arrow_tables import OBJECT_CLASSES, features_of, holds_files, label_names
from mismatch_audit.data.dataset import Part
from mismatch_audit.data.decode import Encoded
from mismatch_audit.data.formats.files import file_content
from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.images import ImageSet, JoinedImages, Stored
from mismatch_audit.data.names import names_masks, role_of
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.data.spreadsheet import column_key
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.progress import track

_GROUP_ROWS, _GROUP_BYTES = 1000, 64 * 2**20
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
Rows = Iterator[tuple[int, pa.RecordBatch]]  # single rows, each with its place in the new split


class TableFile(ABC):
    path: Path
    schema: pa.Schema
    count: int

    @abstractmethod
    def column(self, key: str) -> pa.ChunkedArray: ...

    @abstractmethod
    def paths(self, key: str) -> list[str | None]:
        """Those of a column of images, without their bytes."""

    @abstractmethod
    def batches(
        self, columns: list[str] | None = None, wanted: np.ndarray | None = None
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Small batches with their first row's number. Those with no `wanted` row may be left out."""


class TableImages(ImageSet):
    def __init__(self, file: TableFile, column: str) -> None:
        self.file, self.column = file, column
        kind = file.schema.field(column).type
        self.has_paths = pa.types.is_struct(kind) and kind.get_field_index("path") >= 0

    def __len__(self) -> int:
        return self.file.count

    @cached_property
    def _paths(self) -> list[str | None]:
        return self.file.paths(self.column)

    def name(self, row: int) -> str | None:
        return self._paths[row] if self.has_paths else None

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        order = np.argsort(rows, kind="stable")
        wanted = rows[order]
        for start, batch in self.file.batches([self.column], wanted):
            first, last = np.searchsorted(wanted, [start, start + len(batch)])
            cells = batch[0].take(wanted[first:last] - start).to_pylist()
            for position, cell in zip(order[first:last].tolist(), cells, strict=True):
                content = cell["bytes"] if isinstance(cell, dict) else cell
                name = f"row {rows[position]} of {self.file.path}"
                if content is None and isinstance(cell, dict) and cell.get("path"):
                    raise AuditError(
                        f"The image in {name} is only a path, '{cell['path']}', which is not followed.\n"
                        "Save the dataset with the bytes of all its images, or as parquet with none."
                    )
                yield position, Encoded(name, content or b"")
            if last == len(wanted):
                return


def read(
    files: Sequence[TableFile], format: str, options: ReadOptions, also_read: tuple[Path, ...] = ()
) -> Part:
    schema, features = files[0].schema, features_of(files[0].schema)
    for file in files:
        if file.schema != schema or features_of(file.schema) != features:
            raise AuditError(
                f"{file.path} and {files[0].path} are shards of one split, but their columns differ."
            )
    encoded = [field.name for field in schema if holds_files(field.type)]
    classes = [name for name, feature in features.items() if label_names(feature)]
    plain = [name for name in schema.names if name not in encoded]
    pictures = [name for name in encoded if not names_masks(name)] or encoded
    keys = {
        "images": _one_column("images", schema.names, pictures, files[0].path, options.file_column),
        "labels": _one_column("labels", plain, classes, files[0].path, options.label_column)
        or _objects(schema, options),
        "groups": _one_column("groups", plain, [], files[0].path, None),
    }
    if keys["images"] not in encoded:
        raise AuditError(
            f"{files[0].path} has no column of encoded images, or of paths to images below its dataset's "
            f"folder; there are: {listing(schema.names)}."
        )
    roles = {key: role for role, key in keys.items() if key}
    columns = {
        roles.get(key, key): partial(_column, files, key) for key in schema.names if key != keys["images"]
    }
    return Part(
        JoinedImages([TableImages(file, keys["images"]) for file in files]),
        format,
        tuple(file.path for file in files),
        _labels(files, keys["labels"]) if keys["labels"] else None,
        tuple(_class_names(features.get(keys["labels"])) or ()) or None,
        columns,
        {role: key for key, role in roles.items()},
        also_read=also_read,
        style=files,
    )


def _one_column(role: str, columns: list[str], of_its_type: list[str], file: Path, asked: str | None) -> str:
    flag = "--file-column" if role == "images" else "--label-column"
    if asked is not None:
        found = [name for name in columns if column_key(name) == column_key(asked)]
        if not found and asked != "none":
            raise AuditError(
                f"{flag} '{asked}' is not a column of {file}. There are: {listing(columns, 20)}."
            )
        return found[0] if found else ""
    named = [name for name in columns if role_of(name) == role]
    found = [name for name in named if name in of_its_type] or of_its_type or named
    found = named if role == "labels" and len(named) == 1 else found
    if len(found) > 1:
        remedy = "Keep one." if role == "groups" else f"Choose one, as in {flag} {found[0]}"
        raise AuditError(f"In {file}, any of {listing(found)} could be the {role}.\n{remedy}")
    return found[0] if found else ""


def _objects(schema: pa.Schema, options: ReadOptions) -> str:
    """The hub's detection datasets keep their boxes and classes in one column."""
    usable = (
        options.label_column is None
        and "objects" in schema.names
        and pa.types.is_struct(schema.field("objects").type)
    )
    return (
        "objects"
        if usable and any(schema.field("objects").type.get_field_index(key) >= 0 for key in OBJECT_CLASSES)
        else ""
    )


def _class_names(feature: Any) -> list[str] | None:
    inner = feature.get("feature", feature) if isinstance(feature, dict) else {}
    return label_names(feature) or next(
        filter(None, (label_names(inner.get(key)) for key in OBJECT_CLASSES)), None
    )


def _read_column(files: Sequence[TableFile], key: str) -> pa.ChunkedArray:
    return pa.chunked_array(
        [chunk for file in files for chunk in file.column(key).chunks], files[0].schema.field(key).type
    )


def _column(files: Sequence[TableFile], key: str) -> np.ndarray:
    return _read_column(files, key).to_numpy()


def _labels(files: Sequence[TableFile], key: str) -> np.ndarray | None:
    """None for a split whose labels are withheld, which the hub marks with -1 or null."""
    column = _read_column(files, key)
    if column.null_count == len(column):
        return None
    if column.null_count:
        raise AuditError(
            f"{column.null_count:,} rows of {files[0].path} have no '{key}'. Label or remove them."
        )
    values = column.to_pylist()
    if isinstance(values[0], dict):
        values = [next((value[key] for key in OBJECT_CLASSES if key in value), []) for value in values]
    if isinstance(values[0], list):
        # Rows of 0 and 1 that are all as long are one-hot or multi-hot. Any others list their classes.
        hot = (
            len(set(map(len, values))) == 1
            and len(values[0]) > 1
            and all(set(value) <= {0, 1} for value in values)
        )
        vectors = any(isinstance(each, float) for each in values[0]) and len(set(map(len, values))) == 1
        return np.array(values) if hot or vectors else np.fromiter(values, object)
    labels = np.array(values)
    return None if labels.dtype.kind == "i" and (labels == -1).all() else labels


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
    stored = split.home.style[0].schema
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
                yield (
                    row,
                    pa.record_batch([image, *(values.slice(row, 1) for values in columns.values())], schema),
                )

    return schema, rows()
