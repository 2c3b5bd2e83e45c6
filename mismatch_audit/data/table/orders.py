"""The usual orders of a split's images, in which predictions without file names may have been saved."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.table.groups import GROUPS_FILE
from mismatch_audit.runtime.errors import AuditError, listing

ROWS, IMAGE_FOLDER = "rows", "imagefolder"


@dataclass(frozen=True)
class Order:
    rows: np.ndarray  # of the dataset
    words: str  # completes "in ..."


def orders_of(dataset: Dataset, split: str) -> dict[str, Order]:
    """By its value of `--order`, each order that the split has. ROWS is the dataset's own."""
    rows, orders = dataset.rows_of(split), {}
    paths = dataset.images.take(rows).names()

    def by(key: Callable[[str], Any]) -> np.ndarray:
        return rows[sorted(range(len(rows)), key=lambda place: key(paths[place]))]

    if listed := _list_order(dataset, rows):
        orders["list"] = listed
    if all(paths):
        home = posixpath.commonprefix(paths).rfind("/") + 1
        orders["sorted"] = Order(by(str), "the order of the paths sorted as text")
        orders["natural"] = Order(by(_natural_key), "the order of the numbers in the paths")
        orders[IMAGE_FOLDER] = Order(by(lambda path: _walk_key(path[home:])), "ImageFolder's order")
    same = (order.words for order in orders.values() if np.array_equal(order.rows, rows))
    return {ROWS: Order(rows, next(same, f"the order in which {split} is stored")), **orders}


def order_named(name: str, dataset: Dataset, split: str) -> Order:
    orders = orders_of(dataset, split)
    if name not in orders:
        lacks = "no list names all of its images" if name == "list" else "its images have no file names"
        raise AuditError(f"--order {name} does not fit {split}: {lacks}.\nChoose from: {listing(orders)}.")
    return orders[name]


def class_order(class_names: Sequence[str], order: str | None) -> np.ndarray:
    """The class that each of a model's indices stands for. ImageFolder sorts the names as text: 0, 1, 10, 2."""
    return np.argsort(class_names) if order == IMAGE_FOLDER else np.arange(len(class_names))


def _natural_key(path: str) -> list[str | int]:
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d+)", path))]


def _walk_key(path: str) -> tuple[str, str, str]:
    """ImageFolder takes the classes in turn, in each its folders, and in each of those its files."""
    folder, _, name = path.rpartition("/")
    return folder.partition("/")[0], folder, name


def _list_order(dataset: Dataset, rows: np.ndarray) -> Order | None:
    """That of the first list that names all of these images. The lists that gave splits or labels come first."""
    stock, parts = dataset.origin.inventory, dataset.origin.parts
    if stock is None:
        return None
    numbers = [stock.numbers.get(split, ()) for split in parts]
    if any(len(own) != len(part.images) for own, part in zip(numbers, parts.values(), strict=True)):
        return None
    images = np.concatenate(numbers)[dataset.stored_rows[rows]].tolist()
    used = {file for part in parts.values() for file in (*part.files, *part.also_read)}
    for found in sorted(stock.lists, key=lambda found: found.sheet.file not in used):
        if found.sheet.file.name != GROUPS_FILE and all(image in found.rows_of for image in images):
            lines = [found.rows_of[image][0] for image in images]
            return Order(rows[np.argsort(lines, kind="stable")], f"the order of {found.path}")
    return None
