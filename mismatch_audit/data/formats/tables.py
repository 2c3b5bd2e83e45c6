"""Reading parquet and Arrow files: encoded images in a column, streamed a few rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.sets import ImageSet, JoinedImages, Stored
from mismatch_audit.data.names import names_masks, role_of
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.data.spreadsheet import asked_column
from mismatch_audit.data.table.arrow_tables import (
    OBJECT_CLASSES,
    features_of,
    holds_files,
    label_names,
    object_classes,
)
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.data.table.labels import with_blanks
from mismatch_audit.runtime.errors import AuditError, listing


class TableFile(ABC):
    path: Path
    schema: pa.Schema
    count: int

    @abstractmethod
    def column(self, key: str) -> pa.ChunkedArray: ...

    @abstractmethod
    def paths(self, key: str) -> list[str | None]:
        """The paths in a column of images, read without the images' bytes."""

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
        _class_names(features.get(keys["labels"])),
        columns,
        {role: key for key, role in roles.items()},
        also_read=also_read,
        streamed=True,
        style=files,
    )


def _one_column(role: str, columns: list[str], of_its_type: list[str], file: Path, asked: str | None) -> str:
    """The column that has this role, or "": the one that was asked for, or else by name and type."""
    flag = "--file-column" if role == "images" else "--label-column"
    if asked is not None:
        return "".join(asked_column(flag, asked, columns, file))
    named = [name for name in columns if role_of(name) == role]
    if role == "labels" and len(named) == 1:
        return named[0]
    found = [name for name in named if name in of_its_type] or of_its_type or named
    if len(found) > 1:
        remedy = "Keep one." if role == "groups" else f"Choose one, as in {flag} {found[0]}"
        raise AuditError(f"In {file}, any of {listing(found)} could be the {role}.\n{remedy}")
    return found[0] if found else ""


def _objects(schema: pa.Schema, options: ReadOptions) -> str:
    """The hub's detection datasets keep their boxes and classes in one column."""
    if options.label_column is not None or "objects" not in schema.names:
        return ""
    kind = schema.field("objects").type
    kind = getattr(kind, "value_type", kind)  # a list of structs, or a struct of lists
    has_classes = pa.types.is_struct(kind) and any(kind.get_field_index(key) >= 0 for key in OBJECT_CLASSES)
    return "objects" if has_classes else ""


def _class_names(feature: Any) -> tuple[str, ...] | None:
    """From the feature of a column of labels, or of a column of objects."""
    feature = feature[0] if isinstance(feature, list) else feature
    inner = feature.get("feature", feature) if isinstance(feature, dict) else {}
    for candidate in (feature, *(inner.get(key) for key in OBJECT_CLASSES)):
        if names := label_names(candidate):
            return tuple(names)
    return None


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
    values = column.to_pylist()
    if any(isinstance(value, list | dict) for value in values):
        values = list(map(object_classes, values))
        # Rows of 0 and 1 that are all as long are one-hot or multi-hot. Any others, but floats, list classes.
        one_length = len(set(map(len, values))) == 1
        objects = key == "objects"
        hot = (
            not objects
            and one_length
            and len(values[0]) > 1
            and all(set(value) <= {0, 1} for value in values)
        )
        vectors = one_length and any(isinstance(each, float) for each in values[0])
        return np.array(values) if hot or vectors else np.fromiter(values, object)
    labels = with_blanks(values)
    return None if labels.dtype.kind == "i" and (labels == -1).all() else labels
