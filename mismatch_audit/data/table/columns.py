"""A dataset's other columns, found by the name that a user types and read as text."""

from collections.abc import Mapping

import numpy as np

from mismatch_audit.data.ids import in_one_spelling
from mismatch_audit.data.names import class_key, usual_name
from mismatch_audit.data.spreadsheet import column_key
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.data.table.labels import as_text
from mismatch_audit.runtime.errors import AuditError, listing


def column_named(part: Part, name: str) -> str | None:
    """The key in `part.columns`, whatever the case and spacing of `name`."""
    wanted = column_key(name)
    return next(
        (key for key in part.columns if wanted in map(column_key, (key, part.keys.get(key, key)))), None
    )


def column_listing(parts: Mapping[str, Part]) -> str:
    names = {key for part in parts.values() for key in part.columns} - {"images", "labels"}
    return listing(sorted(names)) or "none"


def text_column(part: Part, name: str, split: str) -> np.ndarray:
    """One string an image, which is empty where the value is missing."""
    key = column_named(part, name)
    if key is None:
        raise AuditError(f"The {split} split has no '{name}', but another one has. Give it to both splits.")
    values = part.columns[key]()
    if values.size != len(part.images):
        raise AuditError(
            f"The {split} split has {len(part.images):,} images but '{name}' of shape {values.shape}."
        )
    values = values.ravel()
    missing = (values != values) | np.equal(values.astype(object), np.array(None))  # NaN or None
    text = as_text(values[~missing])
    filled = np.zeros(len(values), text.dtype)
    filled[~missing] = text
    return filled


def whole_column(parts: Mapping[str, Part], name: str) -> np.ndarray:
    """The `text_column` of every part, laid end to end, with each value in one spelling."""
    return in_one_spelling(np.concatenate([text_column(part, name, split) for split, part in parts.items()]))


def splits_of(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """A column's values as splits: each row's number, and their names. Case and the usual spellings are merged."""
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    cells = distinct.tolist()
    spelled = [usual_name(cell, among=cells) for cell in cells]
    names: dict[str, str] = {}
    for place in np.argsort(first):
        names.setdefault(class_key(spelled[place]), spelled[place])
    numbers = {key: number for number, key in enumerate(names)}
    return np.array([numbers[class_key(name)] for name in spelled])[codes], list(names.values())
