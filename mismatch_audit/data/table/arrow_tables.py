"""What the schema of a parquet or Arrow file says about its images and classes."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

OBJECT_CLASSES = ("category", "categories", "label", "labels")  # where a column `objects` has them


def features_of(schema: pa.Schema) -> dict[str, Any]:
    """The column descriptions that Hugging Face's writer leaves in the schema."""
    return json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})


def label_names(feature: Any) -> list[str] | None:
    """The class names of a ClassLabel feature, or of a list of them."""
    if isinstance(feature, list):
        return label_names(feature[0])
    if not isinstance(feature, dict):
        return None
    return feature["names"] if isinstance(feature.get("names"), list) else label_names(feature.get("feature"))


def object_classes(cell: Any) -> list[Any]:
    """The classes in a list of them, or in a cell of `objects`: a struct of lists, or a list of structs."""
    if isinstance(cell, dict):
        return object_classes(next((cell[key] for key in OBJECT_CLASSES if key in cell), None))
    if isinstance(cell, list):
        return [name for each in cell for name in object_classes(each)]
    return [] if cell is None else [cell]


def holds_files(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def holds_encoded_images(file: Path) -> bool:
    """Whether a parquet file has the images in it, and not their paths."""
    with pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as table:
        columns = [field.name for field in table.schema_arrow if holds_files(field.type)]
        if not columns:
            return False
        first = next(table.iter_batches(1, columns=columns, use_threads=False), None)
    cells = [] if first is None else first.to_pylist()[0].values()
    return not any(isinstance(cell, dict) and cell["bytes"] is None and cell.get("path") for cell in cells)
