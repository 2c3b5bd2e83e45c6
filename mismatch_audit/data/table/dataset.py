"""A dataset is a table with one row an image, and a split is a column of it.

Rows are numbered once: the split that plays train, then the one that plays test, then the others.
"""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from mismatch_audit.data.images.deep import PixelRule
from mismatch_audit.data.images.sets import ImageSet, Rows
from mismatch_audit.data.names import domains_of, in_reading_order, main_pair, split_word
from mismatch_audit.data.table.annotations import Annotations
from mismatch_audit.runtime.words import short_name

if TYPE_CHECKING:
    from mismatch_audit.data.layout.inventory import Inventory

UNLABELLED = -1  # the label of an image that has none
Column = Callable[[], np.ndarray]  # read on demand


class PassedOver(TypedDict):
    path: str
    count: int
    reason: str


@dataclass(frozen=True)
class Part:
    """One split as its files hold it. A format reads these, and writes from them to keep the layout."""

    images: ImageSet
    format: str
    files: tuple[Path, ...] = ()
    labels: np.ndarray | None = None  # integers, strings or one-hot rows
    label_names: tuple[str, ...] | None = None  # what integer labels index
    # Every array with one entry an image. The keys `images`, `labels` and `groups` have those meanings, and `keys`
    # gives their names in the files.
    columns: Mapping[str, Column] = field(default_factory=dict)
    keys: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, Column] = field(default_factory=dict)  # the other arrays
    also_read: tuple[Path, ...] = ()  # files that describe it, such as groups.csv
    annotations: Annotations | None = None
    targets: Mapping[str, np.ndarray] = field(default_factory=dict)  # continuous labels by name; NaN if blank
    masks: np.ndarray | None = None  # (images, height, width), where they are stored as its labels
    homes: tuple[Path, ...] = ()  # the folders that make it this split, unless a list does
    class_folders: bool = False  # whether the labels are the folders in its home
    zero_as_ten: bool = False  # whether labels from 1 to 10 are digits, as in SVHN's files
    streamed: bool = False  # whether single rows are slow to read, as those of a table are
    notes: tuple[str, ...] = ()
    style: Any = None  # whatever else its format needs to write it back the same way

    def with_notes(self, *notes: str) -> "Part":
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True)
class Origin:
    """The files behind a dataset."""

    parts: Mapping[str, Part]  # by the split that each is stored as
    layout: str = "objects in memory"
    paths: tuple[Path, ...] = ()  # the files and folders that were named, and those that they link to
    passed_over: tuple[PassedOver, ...] = ()
    inventory: "Inventory | None" = None  # what else lies in its folder
    alterations: tuple[str, ...] = ()  # warnings, if we wrote it and its files have changed since

    @property
    def format(self) -> str:
        formats = {part.format for part in self.parts.values()}
        return formats.pop() if len(formats) == 1 else "mixed"

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each part begins, and the last one ends, when they are laid end to end."""
        return np.cumsum([0, *(len(part.images) for part in self.parts.values())])


@dataclass(frozen=True)
class Groups:
    """Images of one patient, video or photo. Equal numbers in two splits are one group."""

    numbers: np.ndarray  # by row
    names: np.ndarray  # by number; empty for an image that is a group of its own
    source: str  # the column, file or pattern


@dataclass(frozen=True)
class Split:
    """Some rows of a dataset."""

    images: ImageSet
    labels: np.ndarray | None = None  # int64, indexing Dataset.class_names, or UNLABELLED
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.images)

    def take(self, rows: Rows) -> "Split":
        rows = np.asarray(rows, dtype=np.int64)
        return Split(
            self.images.take(rows),
            None if self.labels is None else self.labels[rows],
            None if self.groups is None else self.groups[rows],
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    name: str  # as the user gave it
    images: ImageSet = field(repr=False)
    splits: np.ndarray = field(repr=False)  # by row, indexing `split_names`
    split_names: tuple[str, ...]
    labels: np.ndarray | None = field(repr=False)  # by row, indexing `class_names`, or UNLABELLED
    class_names: tuple[str, ...]
    grouping: Groups | None = field(repr=False)
    origin: Origin = field(repr=False)
    stored_rows: np.ndarray = field(repr=False)  # by row, its place in the origin's parts laid end to end
    annotations: Annotations | None = field(default=None, repr=False)  # by `stored_rows`
    rule: PixelRule | None = None  # once its deep images, if any, have been given one scale
    reduced: bool = False  # whether its files hold more bits or bands than `images` gives
    split_by: str | None = None  # the column that gave the splits, if the files did not
    listed: bool = False  # whether an assignment.csv gave them
    compared: tuple[str, str] | None = None  # the one pair of splits that was asked for
    read_with: Mapping[str, Any] = field(default_factory=dict)  # the options that its layout took
    notes: tuple[str, ...] = ()  # what loading found that every result should say

    def __len__(self) -> int:
        return len(self.images)

    @property
    def title(self) -> str:
        return short_name(self.name)

    @property
    def groups(self) -> np.ndarray | None:
        return None if self.grouping is None else self.grouping.numbers

    @property
    def is_annotated(self) -> bool:
        """Whether its images have boxes, masks or several labels."""
        stock = self.origin.inventory
        return self.annotations is not None or bool(stock and stock.annotated_as)

    @property
    def sides(self) -> tuple[str | None, str | None]:
        """The splits that play train and test. A dataset with no splits plays test."""
        return self.compared or main_pair(self.split_names)

    @property
    def split_sizes(self) -> dict[str, int]:
        return {name: len(self.rows_of(name)) for name in in_reading_order(self.split_names)}

    @cached_property
    def domains(self) -> dict[str, str]:
        """By split: its domain, such as A for trainA. Empty for most datasets."""
        return domains_of(self.split_names)

    def whole_split(self, split: str) -> str:
        """`train` for the domains trainA and trainB, and otherwise the split itself."""
        return (split in self.domains and split_word(split)) or split

    @cached_property
    def partners(self) -> np.ndarray:
        """By row: the first row of its name among the domains of its split, which may be itself.

        trainA/1.png and trainB/1.png are partners, and so are 1_A.png and 1_B.png.
        """
        partners, first = np.arange(len(self)), dict[tuple[str, str], int]()
        for split, domain in self.domains.items():
            for row in self.rows_of(split).tolist():
                if path := self.images.name(row):
                    below = posixpath.splitext(path.rpartition(f"{split}/")[2])[0]
                    name = re.sub(rf"(?i)[-_]{domain}$|^{domain}[-_]", "", below)
                    partners[row] = first.setdefault((self.whole_split(split), name), row)
        return partners

    def has_classes(self, split: str) -> bool:
        """Whether any of its images has a class."""
        return self.labels is not None and bool((self.labels[self.rows_of(split)] != UNLABELLED).any())

    def is_labelled(self, split: str) -> bool:
        """With classes, annotations, continuous targets or masks."""
        rows, stock = self.rows_of(split), self.origin.inventory
        if self.has_classes(split) or self.annotations_of(rows) is not None:
            return True
        parts = [list(self.origin.parts)[number] for number in np.unique(self.locate(rows)[0])]
        if any(
            self.origin.parts[part].targets or self.origin.parts[part].masks is not None for part in parts
        ):
            return True
        return stock is not None and any(map(stock.has_masks, parts))

    def rows_of(self, *splits: str | None) -> np.ndarray:
        """The rows of these splits, one split after another."""
        found = [np.flatnonzero(self.splits == self.split_names.index(name)) for name in splits if name]
        return np.concatenate([np.empty(0, np.int64), *found])

    @cached_property
    def index_in_split(self) -> np.ndarray:
        """By row: the number that results give it, which counts within its split."""
        index = np.empty(len(self), np.int64)
        for rows in map(self.rows_of, self.split_names):
            index[rows] = np.arange(len(rows))
        return index

    def class_of(self, row: int) -> str | None:
        if self.labels is None or self.labels[row] == UNLABELLED:
            return None
        return self.class_names[self.labels[row]]

    def annotations_of(self, rows: np.ndarray) -> Annotations | None:
        """With the images numbered by their place in `rows`. None unless all of those are annotated."""
        parts = list(self.origin.parts.values())
        holding = np.unique(self.locate(rows)[0])
        if self.annotations is None or any(parts[number].annotations is None for number in holding):
            return None
        return self.annotations.take(self.stored_rows[rows])

    def view(self, rows: np.ndarray) -> Split:
        """It has labels only if every split of these rows has. Single images may still be UNLABELLED."""
        splits = (self.split_names[number] for number in np.unique(self.splits[rows]))
        labels = self.labels if all(map(self.has_classes, splits)) else None
        return Split(self.images, labels, self.groups).take(rows)

    @cached_property
    def train(self) -> Split:
        return self.view(self.rows_of(self.sides[0]))

    @cached_property
    def test(self) -> Split:
        return self.view(self.rows_of(self.sides[1]))

    @cached_property
    def pool(self) -> Split:
        """Train followed by test."""
        return self.view(self.rows_of(*self.sides))

    def take(self, rows: np.ndarray) -> "Dataset":
        return replace(
            self,
            images=self.images.take(rows),
            splits=self.splits[rows],
            labels=None if self.labels is None else self.labels[rows],
            grouping=self.grouping and replace(self.grouping, numbers=self.grouping.numbers[rows]),
            stored_rows=self.stored_rows[rows],
        )

    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the origin's parts holds each row, and which row of that part it is."""
        stored = self.stored_rows[rows]
        parts = np.searchsorted(self.origin.starts, stored, side="right") - 1
        return parts, stored - self.origin.starts[parts]

    def as_stored(self) -> "Dataset":
        """With the splits that the files have, whatever `--split-by` said."""
        stored = self.locate(np.arange(len(self)))[0]
        names = tuple(self.origin.parts)
        return replace(self, splits=stored, split_names=names, split_by=None, compared=None)

    def with_note(self, note: str) -> "Dataset":
        return replace(self, notes=(*self.notes, note))

    def with_passed_over(self, entry: PassedOver) -> "Dataset":
        return replace(self, origin=replace(self.origin, passed_over=(*self.origin.passed_over, entry)))
