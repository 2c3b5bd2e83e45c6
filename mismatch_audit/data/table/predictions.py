"""A model's predictions as people save them, turned into a class or a figure for each row of the dataset."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.names import class_key
from mismatch_audit.data.spreadsheet import as_whole, column_key
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.table.labels import as_text
from mismatch_audit.data.table.orders import IMAGE_FOLDER, class_order, order_named
from mismatch_audit.data.table.per_image import PerImage, read_per_image
from mismatch_audit.runtime.errors import AuditError, listing, reading

_PREDICTED = re.compile(
    r"(y_?)?(pred|predicted|predictions?|hat)(_?(label|class|category|name|id|idx|index))?"
)
_PREFIX = re.compile(r"(p|prob|proba|probability|score|logit|class|c)(_|(?=\d))")
_CHANCE = r"(p|pr|probs?|proba|probability|score|conf|confidence|logit|is)"
_TRUTH = re.compile(r"(y_?)?(true|truth|actual|gt|ground_truth)(_?(label|class))?")


@dataclass(frozen=True)
class Predictions:
    name: str
    rows: np.ndarray  # of the dataset
    values: np.ndarray  # class numbers, or the figure that `--value` names
    notes: tuple[str, ...] = ()
    names_files: bool = False  # or else its order says which image each value is about


@dataclass(frozen=True)
class Reading:
    dataset: Dataset
    split: str  # the one that an array is about, and a line that names no split
    value: str | None  # the column of a figure, which is then read in place of a class
    column: str | None  # of the predicted class
    encoding: str
    order: str | None = None  # `--order`

    @property
    def indices(self) -> np.ndarray:
        """The class that each of the model's indices stands for."""
        return class_order(self.dataset.class_names, self.order)


def read_predictions(given: Any, name: str, how: Reading) -> Predictions:
    is_sheet = isinstance(given, str | os.PathLike) and Path(given).suffix.lower() != ".npy"
    read = _from_sheet(Path(given), name, how) if is_sheet else _from_array(given, name, how)
    if read.names_files or how.order is None:
        return read
    dataset, meant = how.dataset, np.arange(len(how.dataset))
    for number in np.unique(dataset.splits[read.rows]):
        split = dataset.split_names[number]
        meant[dataset.rows_of(split)] = order_named(how.order, dataset, split).rows
    return replace(read, rows=meant[read.rows])


def _from_sheet(path: Path, name: str, how: Reading) -> Predictions:
    listed = read_per_image(path.expanduser(), how.dataset, [how.split], how.encoding)
    values, notes = (
        (listed.numbers(listed.column(how.value)), ()) if how.value else _listed_classes(listed, how)
    )
    return Predictions(name, listed.rows, values, notes, listed.names_files)


def _from_array(given: Any, name: str, how: Reading) -> Predictions:
    is_path = isinstance(given, str | os.PathLike)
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
        notes = (_indices_note(how),) if _image_folder_hint(how) else ()
        return Predictions(name, rows, how.indices[array.argmax(axis=1)], notes)
    cells = as_text(array.astype(int) if array.dtype == bool else array).tolist()
    return Predictions(name, rows, *_classes(cells, [f"row {k}" for k in range(len(rows))], where, how))


def _listed_classes(listed: PerImage, how: Reading) -> tuple[np.ndarray, tuple[str, ...]]:
    named = [key for key in listed.others if _PREDICTED.fullmatch(key)]
    rest = [key for key in listed.others if not _TRUTH.fullmatch(key)]
    headings = _headings_of_classes(how)
    of_one_class = {key: k for key in listed.others if (k := _class_in_heading(key, headings)) is not None}
    if how.column is not None:
        key = listed.column(how.column)
    elif len(named) == 1:
        [key] = named
    elif by_class := _probability_columns(listed, headings):
        return np.stack([listed.numbers(key) for key in by_class], axis=1).argmax(axis=1), ()
    elif len(rest) == 1:
        [key] = rest
    elif len(of_one_class) == 1 and len(how.dataset.class_names) == 2:
        [key] = of_one_class
    else:
        there = listing(listed.sheet.headings[key] for key in listed.others) or "none"
        raise AuditError(
            f"Which column of {listed.path} holds the predicted class? It has: {there}.\n"
            "Pass --prediction-column, or --value for a figure such as IoU; or give a probability for every class."
        )
    if key in of_one_class:
        return _from_one_probability(listed, key, of_one_class[key], how.dataset.class_names)
    places = [f"line {line}" for line in listed.sheet.lines]
    return _classes(listed.sheet.columns[key], places, str(listed.path), how)


def _headings_of_classes(how: Reading) -> list[list[str]]:
    """Two ways to head a column for each class, in the dataset's order: names and indices, the likelier first."""
    names = [column_key(class_key(name)) for name in how.dataset.class_names]
    indices = list(map(str, np.argsort(how.indices)))
    return [indices, names] if how.order == IMAGE_FOLDER else [names, indices]


def _probability_columns(listed: PerImage, headings: list[list[str]]) -> list[str]:
    """One for each class, in the dataset's order, headed by its name or number with or without a prefix."""
    plain = {key: key for key in listed.others}
    bare = {key[match.end() :]: key for key in listed.others if (match := _PREFIX.match(key))}
    worded = {_without_chance(key): key for key in listed.others}
    for wanted in headings:
        for keys in (plain, bare, worded):
            if len(set(wanted)) > 1 and len(set(wanted)) == len(wanted) and set(wanted) <= keys.keys():
                return [keys[each] for each in wanted]
    return []


def _without_chance(key: str) -> str:
    """`cat` for `prob_cat`, `cat_prob` and `p(cat)`."""
    match = re.fullmatch(rf"{_CHANCE}(?:_?\(|_of_|_|(?=\d))(?P<a>.+?)\)?|(?P<b>.+)_{_CHANCE}", key)
    return (match["a"] or match["b"]) if match else key


def _class_in_heading(key: str, headings: list[list[str]]) -> int | None:
    """The class whose probability a column is. A bare number is no such heading: pandas heads any column so."""
    if key.isdecimal():
        return None
    forms = (key, _without_chance(key))
    return next((each.index(form) for each in headings for form in forms if form in each), None)


def _from_one_probability(
    listed: PerImage, key: str, own: int, names: tuple[str, ...]
) -> tuple[np.ndarray, tuple[str, ...]]:
    heading = listed.sheet.headings[key]
    if len(names) != 2:
        raise AuditError(
            f"In {listed.path}, {heading} is about one of {len(names)} classes, and so gives no prediction.\n"
            f"Give a probability for every class or the predicted class, or pass --value {heading}."
        )
    values, is_logit = listed.numbers(key), "logit" in key.split("_")
    if not is_logit and len(outside := np.flatnonzero((values < 0) | (values > 1))):
        raise AuditError(
            f"{listed.path}, line {listed.sheet.lines[outside[0]]}: {heading} is {values[outside[0]]:g}.\n"
            f"Give a probability from 0 to 1, or head the column logit_{names[own]}."
        )
    note = f"{heading} was read as the {'logit' if is_logit else 'probability'} of {names[own]}."
    return np.where(values > (0 if is_logit else 0.5), own, 1 - own), (note,)


def _indices_note(how: Reading) -> str:
    names = how.dataset.class_names
    shown = listing((f"{index} is {names[k]}" for index, k in enumerate(how.indices)), 3)
    if how.order == IMAGE_FOLDER:
        return f"Class numbers were read as ImageFolder's indices: {shown}."
    return f"Class numbers were read in the dataset's order: {shown}.{_image_folder_hint(how)}"


def _image_folder_hint(how: Reading) -> str:
    names, parts = how.dataset.class_names, how.dataset.origin.parts.values()
    applies = list(names) != sorted(names) and any(part.class_folders for part in parts)
    return " For ImageFolder's indices, which differ, pass --order imagefolder." if applies else ""


def _classes(
    cells: list[str], places: list[str], where: str, how: Reading
) -> tuple[np.ndarray, tuple[str, ...]]:
    """From names; or else from the model's indices; or for two classes, from the second's probability."""
    names, indices = how.dataset.class_names, how.indices.tolist()
    by_name = {class_key(name): k for k, name in enumerate(names)} | {name: k for k, name in enumerate(names)}
    by_name |= {str(int(name)): k for k, name in enumerate(names) if name.isdecimal()}
    cells = [cell if cell in by_name else as_whole(cell) for cell in cells]
    named = [by_name.get(cell, by_name.get(class_key(cell))) for cell in cells]
    numbered = [indices[int(cell)] if cell.isdecimal() and int(cell) < len(names) else None for cell in cells]
    if None not in numbered and (None in named or how.order == IMAGE_FOLDER):
        return np.array(numbered), (_indices_note(how),)
    if None not in named:
        hint = _image_folder_hint(how) if None not in numbered else ""
        return np.array(named), (f"The numbers were read as the class folders' names.{hint}",) if hint else ()
    if len(names) == 2 and all(re.fullmatch(r"[01]|0?[.,]\d+|\d([.,]\d+)?[eE]-\d+", cell) for cell in cells):
        chances = np.array([cell.replace(",", ".") for cell in cells], float)
        note = f"The numbers were read as the probability of {names[indices[1]]}."
        return how.indices[(chances > 0.5).astype(int)], (note,)
    better = min(named, numbered, key=lambda found: found.count(None))
    unknown = [
        f"'{cell}' on {place}" for cell, place, k in zip(cells, places, better, strict=True) if k is None
    ]
    raise AuditError(
        f"In {where}, these are no class of {how.dataset.title}: {listing(unknown, 3)}.\n"
        f"Give names ({listing(names, 3)}) or numbers from 0 to {len(names) - 1}, or pass --value for a figure."
    )
