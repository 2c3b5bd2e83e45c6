"""Splits given in Python: arrays, tuples and dicts of them, and torch or Hugging Face datasets."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from mismatch_audit.data.formats.arrays import Array, part_of
from mismatch_audit.data.images.decode import channels_last, from_pillow, to_rgb, value_scale
from mismatch_audit.data.images.sets import ArrayImages, ImageSet, Stored, to_array
from mismatch_audit.data.names import role_of
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.runtime.errors import AuditError

_SAMPLE = 32  # images that decide the range of float pixels


def _as_array(values: Any) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def _by_role(item: Any) -> dict[str, Any]:
    """What an item holds: from a dict, from (image, label, ...), or from an image alone."""
    if isinstance(item, Mapping):
        return {role: value for key, value in item.items() if (role := role_of(str(key)))}
    if isinstance(item, tuple | list):
        return dict(zip(("images", "labels"), item, strict=False))
    return {"images": item}


class ItemImages(ImageSet):
    """The images of anything with a length and an index."""

    def __init__(self, items: Any) -> None:
        self.items = items
        rows = np.unique(np.linspace(0, len(items) - 1, min(len(items), _SAMPLE), dtype=int))
        sample = [self._values(row) for row in rows]
        for row, image in zip(rows, sample, strict=True):
            if not np.array_equal(image, self._values(row), equal_nan=True):
                raise AuditError(
                    "The dataset returns another image each time it is read. Remove its random transforms."
                )
        extremes = np.array([[image.min(), image.max()] for image in sample])
        self.scale = value_scale(extremes, "the dataset's images")

    def __len__(self) -> int:
        return len(self.items)

    def _values(self, row: int) -> np.ndarray:
        given = _by_role(self.items[int(row)])
        if "images" not in given:
            raise AuditError(
                "The dataset's items must be images, (image, label) pairs, or dicts with 'image'."
            )
        if isinstance(given["images"], Image.Image):
            return from_pillow(given["images"])
        return channels_last(_as_array(given["images"])[None], f"image {row}")[0]

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        for position, row in enumerate(rows):
            values = self._values(row)
            if not (values.min() * self.scale > -0.5 and values.max() * self.scale < 255.5):
                raise AuditError(
                    f"Image {row} holds NaN, or values outside the range of the others. Give uint8."
                )
            yield position, to_rgb(values, self.scale)


def image_set(images: Any) -> ImageSet:
    if isinstance(images, ImageSet):
        return images
    if hasattr(images, "ndim"):
        return ArrayImages(_as_array(images))
    if hasattr(images, "__len__") and hasattr(images, "__getitem__") and not isinstance(images, str):
        return ItemImages(images)
    raise AuditError(
        f"Cannot read images from a {type(images).__name__}. Give an array, a list or a torch Dataset."
    )


def read_object(split: Any) -> Part:
    if (
        isinstance(split, tuple)
        and len(split) > 2
        and all(isinstance(each, tuple | Mapping) for each in split)
    ):
        raise AuditError('Give more than two splits by name, as {"train": ..., "val": ..., "test": ...}.')
    if isinstance(split, Mapping | tuple):
        given = _by_role(split)
        if "images" not in given:
            raise AuditError("A split given as a dict needs the key 'images'.")
        images = given.pop("images")
        if isinstance(split, Mapping) and hasattr(images, "__len__"):
            given |= _other_columns(split, len(images))
    else:
        images = split
        given = {} if hasattr(split, "ndim") else _item_columns(split)
    arrays = {role: _as_array(values) for role, values in given.items() if values is not None}
    images = image_set(images)
    stored = [Array(key, key, array.shape, partial(np.asarray, array)) for key, array in arrays.items()]
    part = part_of([*stored, Array("images", "images", (), partial(to_array, images))], "memory", (), images)
    columns = {key: load for key, load in part.columns.items() if key != "images"}
    return Part(images, "memory", (), part.labels, part.label_names, columns)


def _other_columns(split: Mapping[Any, Any], count: int) -> dict[str, Any]:
    """Those of a dict's other entries that hold one plain value an image, such as a site."""
    return {
        str(key): values
        for key, values in split.items()
        if role_of(str(key)) is None
        and (isinstance(values, list | tuple) or getattr(values, "ndim", 0) == 1)
        and len(values) == count
        and all(np.ndim(value) == 0 for value in values)
    }


def _item_columns(items: Any) -> dict[str, Any]:
    if not len(image_set(items)):
        return {}
    base = items
    while hasattr(base, "dataset"):  # torch's Subset
        base = base.dataset
    columns: dict[str, Any] = {}
    roles = [role for role in ("labels", "groups") if role in _by_role(items[0])]
    # A target transform makes `targets` and `classes` describe other labels than the items hold.
    plain = getattr(base, "target_transform", None) is None
    if roles == ["labels"] and plain and hasattr(items, "targets"):
        columns["labels"] = items.targets
    elif roles:
        rows = (_by_role(items[row]) for row in range(len(items)))
        values = [[_as_array(given[role]) for role in roles] for given in rows]
        columns = dict(zip(roles, map(np.stack, zip(*values, strict=True)), strict=True))
    described = _by_role(getattr(items, "features", None) or {}).get("labels")
    if "labels" in columns and plain:
        columns["label_names"] = getattr(base, "classes", None) or getattr(described, "names", None)
    return columns
