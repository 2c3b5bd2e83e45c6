"""The copies in a dataset: between any two of its splits, within each, and in other datasets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch

from mismatch_audit.copies.aligning.transform import Transform
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import AuditError

MAX_IMAGES = 2_000_000  # in a split
UNCHANGED = Transform()


@dataclass(frozen=True)
class Copy:
    """An image and its best match, as rows of their datasets."""

    row: int
    other_row: int
    exact: bool
    ssim: float  # of the two as they are
    similarity: float  # what the search went by
    transform: Transform = UNCHANGED  # from the match to the image


def searched_splits(dataset: Dataset) -> tuple[str, ...]:
    return dataset.compared or dataset.split_names


def searched_rows(dataset: Dataset) -> np.ndarray:
    if (largest := max(dataset.split_sizes.values())) > MAX_IMAGES:
        raise AuditError(
            f"{largest:,} images are over the limit of {MAX_IMAGES:,} a split for finding copies."
        )
    return dataset.rows_of(*searched_splits(dataset))


class Search(ABC):
    method: str
    thumbnail: str  # the kind that shows a pair

    def __init__(
        self, dataset: Dataset, measurements: Measurements, ssim: float, device: torch.device
    ) -> None:
        self.dataset, self.measurements, self.ssim, self.device = dataset, measurements, ssim, device
        measurements.facts(searched_rows(dataset))  # check the size, and measure all splits in one pass

    @abstractmethod
    def between(self, query: str, reference: str, other: "Search | None" = None) -> list[Copy]:
        """The images of `query` that have a copy in `reference`, which is a split of `other` if that is given."""

    @abstractmethod
    def within(self, split: str) -> list[Copy]:
        """The images that are copies of an earlier one. Dropping them leaves one of each."""

    @property
    @abstractmethod
    def clusters(self) -> np.ndarray:
        """By row: a number that it shares with its copies, with theirs, and so on."""

    @abstractmethod
    def of(self, dataset: Dataset, measurements: Measurements, rows: np.ndarray) -> "Search":
        """This search for `dataset`, which holds these rows of ours in other splits or groups."""
