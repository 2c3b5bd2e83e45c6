"""Two sets of rows to be compared. Statistics stay two-sample, and more splits are more comparisons."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from mismatch_audit.data.names import UNSPLIT, in_reading_order, split_word
from mismatch_audit.data.table.annotations import Annotations
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset
from mismatch_audit.runtime.errors import AuditError

MAX_COMPARISONS = 100


@dataclass(frozen=True)
class Comparison:
    dataset: Dataset
    reference: str  # the split in the place of train
    query: str  # the split in the place of test
    labelled_only: bool = False  # whether it leaves out the unlabelled images, where both splits have classes
    reference_among: np.ndarray | None = field(default=None, compare=False)  # if only these rows of it count

    def _rows_of(self, split: str) -> np.ndarray:
        dataset, rows = self.dataset, self.dataset.rows_of(split)
        if self.labelled_only and self.has_classes and dataset.labels is not None:
            return rows[dataset.labels[rows] != UNLABELLED]
        return rows

    @cached_property
    def has_classes(self) -> bool:
        return self.dataset.has_classes(self.reference) and self.dataset.has_classes(self.query)

    @cached_property
    def reference_rows(self) -> np.ndarray:
        rows = self._rows_of(self.reference)
        return rows if self.reference_among is None else rows[np.isin(rows, self.reference_among)]

    @cached_property
    def query_rows(self) -> np.ndarray:
        return self._rows_of(self.query)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.concatenate([self.reference_rows, self.query_rows])

    @cached_property
    def _classes(self) -> np.ndarray:
        """The classes in these two splits; none unless every image has one."""
        labels = self.dataset.labels
        if labels is None or UNLABELLED in labels[self.rows]:
            return np.empty(0, np.int64)
        return np.unique(labels[self.rows])

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(self.dataset.class_names[label] for label in self._classes)

    @cached_property
    def labels(self) -> np.ndarray | None:
        """By row of the dataset, indexing this pair's `class_names`, so that no third split moves its figures."""
        if self.dataset.labels is None or not len(self._classes):
            return None
        return np.searchsorted(self._classes, self.dataset.labels)

    @cached_property
    def annotations(self) -> Annotations | None:
        """By place in `rows`; none unless both splits have them."""
        return self.dataset.annotations_of(self.rows)

    @property
    def shared_groups(self) -> np.ndarray:
        groups = self.dataset.groups
        if groups is None:
            return np.empty(0, np.int64)
        return np.intersect1d(groups[self.reference_rows], groups[self.query_rows])


def main_comparison(dataset: Dataset) -> Comparison:
    """Train against test, or the splits that play them."""
    reference, query = dataset.sides
    if reference and query:
        return Comparison(dataset, reference, query)
    if pairs := every_pair(dataset):
        return pairs[0]
    if query == UNSPLIT:
        raise AuditError(
            f"Found no train and test splits in {dataset.name}.\nExpected folders or files named train and test, or "
            "a CSV of file and split. Or pass --train PATH --test PATH, or --split-by COLUMN."
        )
    if reference:
        raise AuditError(
            f"{dataset.name} has no test or validation split. Add one, or pass --train PATH --test PATH."
        )
    raise AuditError(
        f"{dataset.name} has a {query} split only. Pair it with one: --train D --test {dataset.name}"
    )


def every_pair(dataset: Dataset) -> list[Comparison]:
    """The main pair first, if there is one. Splits of different domains are no pair."""
    if dataset.compared:
        return [Comparison(dataset, *dataset.compared)]
    pairs = sorted(
        combinations(in_reading_order(dataset.split_names), 2), key=lambda pair: pair != dataset.sides
    )
    return [
        Comparison(dataset, *pair)
        for pair in pairs
        if len({dataset.domains[split] for split in pair if split in dataset.domains}) < 2
    ]


def against_train(dataset: Dataset) -> list[Comparison]:
    """Train against each other split, the main pair first. Where no split is train, as among sites, every pair.

    They are for tests within classes, so they leave out the images that lack a label where others have one.
    """
    main, pairs = main_comparison(dataset), every_pair(dataset)
    if split_word(main.reference) == "train":
        pairs = [
            pair
            for pair in pairs
            if dataset.whole_split(pair.reference) == dataset.whole_split(main.reference)
        ]
    if len(pairs) > MAX_COMPARISONS:
        raise AuditError(
            f"{dataset.name} has {len(pairs):,} pairs of splits to compare, over the limit of {MAX_COMPARISONS}.\n"
            "Choose one with --compare A B."
        )
    return [replace(pair, labelled_only=True) for pair in pairs]
