"""The copies in a dataset: between any two of its splits, within each, and in other datasets."""

from dataclasses import dataclass

import numpy as np
import torch

from mismatch_audit.copies.by_ssim import (
    Prints,
    check_count,
    copies_in,
    copies_within,
    copy_groups,
    take_prints,
)
from mismatch_audit.copies.ssim import Matches
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements


@dataclass(frozen=True)
class Copy:
    """An image and its best match, as rows of their datasets."""

    row: int
    other_row: int
    exact: bool
    ssim: float


def searched_splits(dataset: Dataset) -> tuple[str, ...]:
    return dataset.compared or dataset.split_names


def searched_rows(dataset: Dataset) -> np.ndarray:
    for split in searched_splits(dataset):
        check_count(dataset.split_sizes[split])
    return dataset.rows_of(*searched_splits(dataset))


class Search:
    def __init__(
        self, dataset: Dataset, measurements: Measurements, ssim: float, device: torch.device
    ) -> None:
        self.dataset, self.measurements, self.ssim, self.device = dataset, measurements, ssim, device
        measurements.facts(searched_rows(dataset))
        self._prints: dict[str, Prints] = {}

    def between(self, query: str, reference: str, other: "Search | None" = None) -> list[Copy]:
        """The images of `query` that have a copy in `reference`, which is a split of `other` if that is given."""
        other = other or self
        matches = copies_in(
            self._prints_of(query),
            other._prints_of(reference),
            self.ssim,
            self.device,
            f"{query} against {reference}",
        )
        return self._copies(matches, query, other, reference)

    def within(self, split: str) -> list[Copy]:
        """The images that are copies of an earlier one. Dropping them leaves one of each."""
        matches = copies_within(self._prints_of(split), self.ssim, self.device, f"Within {split}")
        return self._copies(matches, split, self, split)

    def groups(self) -> np.ndarray:
        """By searched row: the dataset's groups, joined wherever an image of one is a copy of an image of another."""
        rows, given = searched_rows(self.dataset), self.dataset.groups
        return copy_groups(
            take_prints(self.measurements, rows),
            None if given is None else given[rows],
            self.ssim,
            self.device,
        )

    def _prints_of(self, split: str) -> Prints:
        if split not in self._prints:
            self._prints[split] = take_prints(self.measurements, self.dataset.rows_of(split))
        return self._prints[split]

    def _copies(self, matches: Matches, query: str, other: "Search", reference: str) -> list[Copy]:
        rows, other_rows = (
            self.dataset.rows_of(query)[matches.query],
            other.dataset.rows_of(reference)[matches.corpus],
        )
        exact = self.measurements.facts(rows)["hash"] == other.measurements.facts(other_rows)["hash"]
        columns = (rows, other_rows, exact, matches.ssim.clip(max=1.0))
        return [Copy(*each) for each in zip(*(column.tolist() for column in columns), strict=True)]
