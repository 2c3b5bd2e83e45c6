"""LabelMe: a JSON file of labelled shapes for each image."""

import math
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from mismatch_audit.data.formats.base import Beside, Format, Parts
from mismatch_audit.data.formats.objects import Object, box_around, ellipse_corners, outline_key, with_objects
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.spreadsheet import read_json
from mismatch_audit.data.table.annotations import Shape
from mismatch_audit.runtime.errors import AuditError, reading

MAX_JSON_BYTES = 2**28  # it may hold its image
_LOOKED_AT = 5  # files, since the first may be damaged
_SHAPES = {"rectangle": Shape.BOX} | dict.fromkeys(("point", "points", "line", "linestrip"), Shape.LINE)


def _annotate(stock: Inventory, parts: Parts) -> Parts | None:
    """Where they have been converted to another format, that one is read."""
    paths = stock.side_files_with(".json")
    files = {image: stock.file(path) for image, path in paths.items()}
    is_converted = any(part.annotations for part in parts.values())
    if is_converted or not any(map(_is_labelme, islice(files.values(), _LOOKED_AT))):
        return None
    shapes = with_objects(stock, parts, paths, lambda image: _objects(files[image]))
    if any(part.annotations and part.annotations.names for part in shapes.values()):
        return shapes
    return with_objects(stock, parts, paths, lambda image: _flags(files[image]))


def _is_labelme(file: Path) -> bool:
    with suppress(AuditError):
        return isinstance(stored := read_json(file, MAX_JSON_BYTES), dict) and stored.keys() >= {
            "shapes",
            "imagePath",
        }
    return False


def _objects(file: Path) -> list[Object]:
    stored = read_json(file, MAX_JSON_BYTES)
    with reading(file, "It must have `shapes`, each with a label and points"):
        size = float(stored.get("imageWidth") or 0), float(stored.get("imageHeight") or 0)
        return [
            Object(
                str(shape["label"]).strip(),
                box_around(_outline(shape)),
                size,
                _SHAPES.get(shape.get("shape_type"), Shape.OUTLINE),
                outline=outline_key(shape["points"]),
            )
            for shape in stored["shapes"]
        ]


def _flags(file: Path) -> list[Object]:
    """Where no image has a shape, the flags that are set are its classes."""
    with reading(file):
        flags = read_json(file, MAX_JSON_BYTES).get("flags") or {}
        return [Object(name.strip()) for name, is_set in flags.items() if is_set]


def _outline(shape: dict[str, Any]) -> list[list[float]]:
    """A circle is stored as its centre and a point on its rim."""
    if shape.get("shape_type") != "circle":
        return shape["points"]
    radius = math.dist(*shape["points"])
    return ellipse_corners(shape["points"][0], radius, radius)


FORMAT = Format("labelme", beside=Beside("LabelMe annotations", _annotate))
