"""A dataset: two splits whose labels and groups are numbered alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mismatch_audit.data.images import ImageSet, JoinedImages, Rows
from mismatch_audit.runtime.errors import AuditError


@dataclass(frozen=True)
class RawSplit:
    """One split as its files hold it. Readers make these, and writers use them to keep the format."""

    images: ImageSet
    format: str
    files: tuple[Path, ...] = ()
    labels: np.ndarray | None = None  # integers, strings or one-hot rows
    label_names: tuple[str, ...] | None = None  # what integer labels index
    # Every array with one entry an image, read on demand. The keys `images`, `labels` and `groups` have
    # those meanings, and `keys` gives their names in the files.
    columns: Mapping[str, Callable[[], np.ndarray]] = field(default_factory=dict)
    keys: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, Callable[[], np.ndarray]] = field(default_factory=dict)  # the other arrays


@dataclass(frozen=True)
class Split:
    images: ImageSet
    labels: np.ndarray | None = None  # int64, indexing Dataset.class_names
    groups: np.ndarray | None = None  # int64; equal numbers in the two splits are one group

    def __len__(self) -> int:
        return len(self.images)

    def take(self, rows: Rows) -> "Split":
        rows = np.asarray(rows, dtype=np.int64)
        return Split(
            self.images.take(rows),
            None if self.labels is None else self.labels[rows],
            None if self.groups is None else self.groups[rows],
        )


@dataclass(frozen=True)
class Origin:
    """The files behind a dataset. Row i of its pool is row `rows[i]` of the splits laid end to end."""

    splits: tuple[RawSplit, ...]
    rows: np.ndarray
    paths: tuple[Path, ...] = ()  # the files and folders that were named
    unused_validation: bool = False  # there is a validation split beside test

    @property
    def format(self) -> str:
        formats = {split.format for split in self.splits}
        return formats.pop() if len(formats) == 1 else "mixed"


@dataclass(frozen=True)
class Dataset:
    """Both splits have labels or neither has, and so with groups. `train` is empty for a test-only set."""

    name: str
    train: Split
    test: Split
    class_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what loading found that every result should say
    origin: Origin | None = field(default=None, repr=False)

    @property
    def pool(self) -> Split:
        """Train followed by test."""

        def joined(a: np.ndarray | None, b: np.ndarray | None) -> np.ndarray | None:
            return None if a is None or b is None else np.concatenate([a, b])

        train, test = self.train, self.test
        return Split(
            JoinedImages([train.images, test.images]),
            joined(train.labels, test.labels),
            joined(train.groups, test.groups),
        )

    def resplit(self, train_rows: np.ndarray, test_rows: np.ndarray) -> "Dataset":
        """The dataset whose splits are these rows of the pool."""
        pool = self.pool
        origin = self.origin and replace(
            self.origin, rows=self.origin.rows[np.concatenate([train_rows, test_rows])]
        )
        return replace(self, train=pool.take(train_rows), test=pool.take(test_rows), origin=origin)

    def require_train(self) -> None:
        if not len(self.train):
            raise AuditError(
                f"{self.name} has a test split only. Pair it with one: --train D --test {self.name}"
            )
