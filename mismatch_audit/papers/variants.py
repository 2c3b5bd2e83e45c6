"""What `bpd` and `classifier` share: a dataset in memory, as it is and remixed, and a run of trainings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from mismatch_audit.core.audit import Audit
from mismatch_audit.core.description import contents, pair_keys
from mismatch_audit.core.opening import open_dataset
from mismatch_audit.core.options.papers import VariantOptions
from mismatch_audit.core.options.shared import CopyOptions
from mismatch_audit.core.result import data_hash
from mismatch_audit.data.images.pixels import Pixels, in_memory, streamed
from mismatch_audit.data.table.assign import Assignment, draw_remix
from mismatch_audit.data.table.comparison import Comparison, main_comparison
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.papers.training.loop import Run
from mismatch_audit.papers.variant_keys import VariantKeys, VariantSummary
from mismatch_audit.repair.crossings import checks_of_a_remix, crossings
from mismatch_audit.repair.remix.keys import Crossings
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.progress import track

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Variant:
    """The train and test rows of the dataset, as they are or remixed."""

    name: str
    train: np.ndarray
    test: np.ndarray

    def scored(self, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `size` rows of each split, in random order: files are often sorted by class."""
        rng = np.random.default_rng(seed)
        return rng.permutation(self.train)[:size], rng.permutation(self.test)[:size]


@dataclass(frozen=True)
class Variants:
    """Two splits as they are and remixed."""

    pair: Comparison
    each: list[Variant]
    crossings: tuple[Crossings, Crossings] | None  # of the original and the remix
    pixels: Pixels  # of the pair's rows in ascending order

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Where rows of the dataset lie in `pixels`."""
        return np.searchsorted(np.sort(self.pair.rows), rows)

    def images(self, rows: np.ndarray) -> np.ndarray:
        return self.pixels.stacked(self.places(rows))

    @property
    def data_hashes(self) -> dict[str, str]:
        pair = self.pair
        columns = [
            None if column is None else column[pair.rows] for column in (pair.labels, pair.dataset.groups)
        ]
        return {pair.dataset.name: data_hash([self.pixels.content, *columns])}

    def keys(self, model: str, variant: Variant) -> VariantKeys:
        return {"model": model, "variant": variant.name, **contents(self.pair.dataset)}

    def summary(self) -> VariantSummary:
        dataset, used = self.pair.dataset, (self.pair.reference, self.pair.query)
        keys = pair_keys(dataset, *used)
        if unused := [split for split in dataset.split_sizes if split not in used]:
            keys["notes"].append(
                f"This compares {used[1]} with {used[0]}, and leaves out {listing(unused)}: see --compare."
            )
        summary: VariantSummary = {
            **keys,
            "shape": self.pixels.shape,
            "grouped": dataset.groups is not None,
        }
        if self.crossings:
            summary["crossings_before"], summary["crossings"] = self.crossings
        return summary

    def __str__(self) -> str:
        height, width, channels = self.pixels.shape
        sides = f"{width} x {height} x {channels}" if height and width else "mixed sizes"
        return f"{len(self.pair.rows):,} images of {sides}"


def open_pair(options: VariantOptions) -> Comparison:
    return main_comparison(open_dataset(options.dataset, options)[0])


def pixels_of(
    pair: Comparison, options: VariantOptions, largest_side: int, *, may_stream: bool = False
) -> Pixels:
    """In memory if they are small and of one size, or are resized."""
    images = pair.dataset.images.take(np.sort(pair.rows))
    try:
        return in_memory(images, options.resolution, largest_side)
    except AuditError:
        if not may_stream:
            raise
    return streamed(images, options.resolution)


def variants_of(pair: Comparison, options: VariantOptions, pixels: Pixels, *, remix: bool) -> Variants:
    original = Variant("original", pair.reference_rows, pair.query_rows)
    if not remix:
        return Variants(pair, [original], None, pixels)
    drawn = draw_remix(pair, options.seed).rows
    remixed = Variant("remix", drawn[pair.reference], drawn[pair.query])
    return Variants(pair, [original, remixed], _pair_crossings(pair, remixed, options.device), pixels)


def _pair_crossings(pair: Comparison, remixed: Variant, device: str) -> tuple[Crossings, Crossings]:
    """Between these two splits alone, since no other is trained or scored on."""
    original = Assignment({"train": pair.reference_rows, "test": pair.query_rows})
    two_splits = original.applied(replace(pair.dataset, compared=None))
    places = np.empty(len(pair.dataset), np.int64)
    places[pair.rows] = np.arange(len(two_splits))
    redrawn = Assignment({"train": places[remixed.train], "test": places[remixed.test]})
    audit = Audit(two_splits, Measurements(two_splits.images), CopyOptions(device=device))
    audit.checks = checks_of_a_remix(audit)
    return crossings(audit, redrawn)


def model_names(model: str | Sequence[str]) -> list[str]:
    names = list(dict.fromkeys([model] if isinstance(model, str) else model))
    if not names:
        raise AuditError("Give at least one --model.")
    return names


def run_of(options: VariantOptions, faster_when_quick: str) -> Run:
    # Absolute, because a cluster's workers have working directories of their own.
    folder = None if options.output is None else Path(options.output).absolute()
    faster = faster_when_quick if options.preset == "quick" else "--preset quick"
    return Run(
        resolve_compute(options.device, options.precision, training=True),
        options.seed,
        folder,
        options.compile,
        faster,
    )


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
