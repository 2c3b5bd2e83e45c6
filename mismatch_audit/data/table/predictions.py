"""A model's predictions as people save them, turned into a class or a figure for each row of the dataset."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.names import class_key
from mismatch_audit.data.spreadsheet import as_whole, column_key
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.table.labels import as_text
from mismatch_audit.data.table.per_image import PerImage, read_per_image
from mismatch_audit.runtime.errors import AuditError, listing, reading

_PREDICTED = re.compile(
    r"(y_?)?(pred|predicted|predictions?|hat)(_?(label|class|category|name|id|idx|index))?"
)
_PREFIX = re.compile(r"(p|prob|proba|probability|score|logit|class|c)(_|(?=\d))")
_TRUTH = re.compile(r"(y_?)?(true|truth|actual|gt|ground_truth)(_?(label|class))?")


@dataclass(frozen=True)
class Predictions:
    name: str
    rows: np.ndarray  # of the dataset
    values: np.ndarray  # class numbers, or the figure that `--value` names
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reading:
    dataset: Dataset
    split: str  # the one that an array is about, and a line that names no split
    value: str | None  # the column of a figure, which is then read in place of a class
    column: str | None  # of the predicted class
    encoding: str


def read_predictions(given: Any, name: str, how: Reading) -> Predictions:
    is_path = isinstance(given, str | os.PathLike)
    if is_path and Path(given).suffix.lower() != ".npy":
        listed = read_per_image(Path(given).expanduser(), how.dataset, [how.split], how.encoding)
        if how.value is not None:
            return Predictions(name, listed.rows, listed.numbers(listed.column(how.value)))
        return Predictions(name, listed.rows, *_listed_classes(listed, how))

    rows = how.dataset.rows_of(how.split)
    where = str(given) if is_path else name
    with reading(where, "Save a plain array of labels or probabilities"):
        array = np.load(Path(given).expanduser(), allow_pickle=False) if is_path else np.asarray(given)
        array = array[:, 0] if array.shape[1:] == (1,) else array
    classes = len(how.dataset.class_names)
    if array.shape not in ([(len(rows),)] if how.value else [(len(rows),), (len(rows), classes)]):
        more = "" if how.value else f", or {classes} probabilities,"
        raise AuditError(
            f"{where} has shape {array.shape}. It needs one value{more} for each of the {len(rows):,} {how.split} "
            "images, in the dataset's order.\nFor another split, pass --compare train SPLIT."
        )
    if (how.value or array.ndim == 2) and array.dtype.kind not in "biuf":
        raise AuditError(f"{where} holds text, where numbers are needed.")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise AuditError(f"{where} holds NaN or infinite values.")
    if how.value is not None:
        return Predictions(name, rows, array.astype(float))
    if array.ndim == 2:
        return Predictions(name, rows, array.argmax(axis=1))
    cells = as_text(array.astype(int) if array.dtype == bool else array).tolist()
    return Predictions(
        name, rows, *_classes(cells, [f"row {k}" for k in range(len(rows))], where, how.dataset)
    )


def _listed_classes(listed: PerImage, how: Reading) -> tuple[np.ndarray, tuple[str, ...]]:
    named = [key for key in listed.others if _PREDICTED.fullmatch(key)]
    rest = [key for key in listed.others if not _TRUTH.fullmatch(key)]
    if how.column is not None:
        key = listed.column(how.column)
    elif len(named) == 1:
        [key] = named
    elif by_class := _probability_columns(listed, how.dataset):
        return np.stack([listed.numbers(key) for key in by_class], axis=1).argmax(axis=1), ()
    elif len(rest) == 1:
        [key] = rest
    else:
        there = listing(listed.sheet.headings[key] for key in listed.others) or "none"
        raise AuditError(
            f"Which column of {listed.path} holds the predicted class? It has: {there}.\n"
            "Pass --prediction-column, or --value for a figure such as IoU; or give a probability for every class."
        )
    places = [f"line {line}" for line in listed.sheet.lines]
    return _classes(listed.sheet.columns[key], places, str(listed.path), how.dataset)


def _probability_columns(listed: PerImage, dataset: Dataset) -> list[str]:
    """One for each class, in the dataset's order, headed by its name or number with or without a prefix."""
    plain = {key: key for key in listed.others}
    bare = {key[match.end() :]: key for key in listed.others if (match := _PREFIX.match(key))}
    names = [column_key(class_key(name)) for name in dataset.class_names]
    for wanted in (names, list(map(str, range(len(names))))):
        for keys in (plain, bare):
            if len(set(wanted)) > 1 and len(set(wanted)) == len(wanted) and set(wanted) <= keys.keys():
                return [keys[each] for each in wanted]
    return []


def _classes(
    cells: list[str], places: list[str], where: str, dataset: Dataset
) -> tuple[np.ndarray, tuple[str, ...]]:
    """From names; or else from numbers in the dataset's order; or for two classes, from the second's probability."""
    names = dataset.class_names
    by_name = {class_key(name): k for k, name in enumerate(names)} | {name: k for k, name in enumerate(names)}
    by_name |= {str(int(name)): k for k, name in enumerate(names) if name.isdecimal()}
    cells = [cell if cell in by_name else as_whole(cell) for cell in cells]
    named = [by_name.get(cell, by_name.get(class_key(cell))) for cell in cells]
    if None not in named:
        return np.array(named), ()
    numbered = [int(cell) if cell.isdecimal() and int(cell) < len(names) else None for cell in cells]
    if None not in numbered:
        order = listing((f"{k} {name}" for k, name in enumerate(names)), 3)
        return np.array(numbered), (f"Class numbers were read in the dataset's order: {order}.",)
    if len(names) == 2 and all(re.fullmatch(r"[01]|0?[.,]\d+|\d([.,]\d+)?[eE]-\d+", cell) for cell in cells):
        chances = np.array([cell.replace(",", ".") for cell in cells], float)
        return (chances > 0.5).astype(np.int64), (f"The numbers were read as the probability of {names[1]}.",)
    better = min(named, numbered, key=lambda found: found.count(None))
    unknown = [
        f"'{cell}' on {place}" for cell, place, k in zip(cells, places, better, strict=True) if k is None
    ]
    raise AuditError(
        f"In {where}, these are no class of {dataset.title}: {listing(unknown, 3)}.\n"
        f"Give names ({listing(names, 3)}) or numbers from 0 to {len(names) - 1}, or pass --value for a figure."
    )
