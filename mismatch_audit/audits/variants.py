"""What `bpd` and `classifier` share: a dataset in memory, as it is and remixed, and a run of trainings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mismatch_audit.audits.result import data_hash
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.data.images import to_array
from mismatch_audit.data.remix import remix_rows
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.progress import track

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Variant:
    """Rows of the pool, train followed by test."""

    name: str
    train: np.ndarray
    test: np.ndarray

    def scored(self, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `size` rows of each split, in random order: files are often sorted by class."""
        rng = np.random.default_rng(seed)
        return rng.permutation(self.train)[:size], rng.permutation(self.test)[:size]


@dataclass(frozen=True)
class Study:
    images: np.ndarray  # the pool as uint8 NHWC, with one channel only if both splits are grey
    labels: np.ndarray | None
    groups: np.ndarray | None
    variants: list[Variant]
    summary: dict[str, Any]

    @property
    def data_hash(self) -> str:
        return data_hash([self.images, self.labels, self.groups])

    def __str__(self) -> str:
        height, width, channels = self.images.shape[1:]
        counts = f"{self.summary['n_train']:,} train and {self.summary['n_test']:,} test images"
        return f"{counts} of {width} x {height} x {channels}"


def study_of(dataset: Dataset, *, remix: bool, seed: int, resolution: int | None, largest: int) -> Study:
    dataset.require_train()
    pool, n_train = dataset.pool, len(dataset.train)
    variants = [Variant("original", np.arange(n_train), np.arange(n_train, len(pool)))]
    if remix:
        variants.append(Variant("remix", *remix_rows(dataset, seed)))
    images = to_array(pool.images, resolution, largest=largest)
    summary = {
        "dataset": dataset.name,
        "n_train": n_train,
        "n_test": len(dataset.test),
        "shape": images.shape[1:],
        "notes": list(dataset.notes),
    }
    return Study(images, pool.labels, pool.groups, variants, summary)


def model_names(model: str | Sequence[str]) -> list[str]:
    names = list(dict.fromkeys([model] if isinstance(model, str) else model))
    if not names:
        raise AuditError("Give at least one --model.")
    return names


def checkpoint_folder(output: str | Path | None) -> Path | None:
    """Absolute, because a cluster's workers have working directories of their own."""
    return None if output is None else Path(output).absolute()


def train_all(
    function: Callable[[Job], Outcome], jobs: Sequence[Job], cluster: Cluster, faster: str | None
) -> list[Outcome]:
    outcomes = {}
    with track("All trainings", len(jobs), faster=faster) as advance:
        advance(0)  # starts the clock, so that the first job to end gives an estimate
        for position, outcome in cluster.completed(function, jobs):
            outcomes[position] = outcome
            advance(1)
    return [outcomes[position] for position in range(len(jobs))]
