"""The step that `fid`, `explain` and `report` share: draw subsets, measure their images, and judge."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from mismatch_audit.audits.result import data_hash, provenance
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.data.images import pixel_hash
from mismatch_audit.data.load import load_dataset
from mismatch_audit.features.extract import Extraction, FeatureSource
from mismatch_audit.features.properties import inspect_images
from mismatch_audit.runtime.errors import AuditError, check_range
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.progress import say
from mismatch_audit.stats.subsets import Subsets, draw_subsets, subset_size
from mismatch_audit.stats.verdict import Plan, Sample, Verdict, judge

USED_WHOLE_UNDER = 2_000  # images
_LOADING = ("train", "test", "data_dir", "groups", "skip_unreadable")


@dataclass(frozen=True)
class Protocol:
    plan: Plan
    splits: int = 1
    size: int | None = None

    def __post_init__(self) -> None:
        if not 0 < self.plan.alpha < 1:
            raise AuditError(f"--alpha must lie between 0 and 1, not {self.plan.alpha}.")
        check_range("--permutations", self.plan.permutations, 1, 100_000)
        check_range("--seed", self.plan.seed, 0, 2**32 - 1)
        check_range("--splits", self.splits, 1, 1_000)
        check_range("--size", self.size, 2)


@dataclass(frozen=True)
class Measured:
    dataset: Dataset
    subsets: list[Subsets]
    sample: Sample  # the verdict's rows
    verdict: Verdict
    features: np.ndarray
    position: np.ndarray  # in `features`, of each row of the pool that was drawn
    extracted: int
    hash: str  # of the drawn images, and all labels and groups

    def of(self, rows: np.ndarray) -> np.ndarray:
        return self.features[self.position[rows]]


def load_from(options: Mapping[str, Any], source: Any) -> Dataset:
    return load_dataset(source, **{name: options[name] for name in _LOADING if name in options})


def settings_from(options: Mapping[str, Any]) -> tuple[Protocol, FeatureSource]:
    """An audit's keyword options, checked and sorted by what uses them."""

    def given(kind: type) -> dict[str, Any]:
        return {field.name: options[field.name] for field in fields(kind) if field.name in options}

    extraction = Extraction(**given(Extraction), cluster=Cluster(**given(Cluster)))
    return Protocol(Plan(**given(Plan)), **given(Protocol)), FeatureSource(extraction)


def draw(dataset: Dataset, protocol: Protocol) -> list[Subsets]:
    dataset.require_train()
    sizes, groups = (len(dataset.train), len(dataset.test)), dataset.pool.groups
    size = subset_size(*sizes, groups, protocol.size)
    return [draw_subsets(*sizes, groups, size, protocol.plan.seed, split) for split in range(protocol.splits)]


def measure(dataset: Dataset, protocol: Protocol, source: FeatureSource) -> Measured:
    subsets, pool = draw(dataset, protocol), dataset.pool
    whole = protocol.size is None and len(pool) < USED_WHOLE_UNDER
    tested = np.arange(len(pool)) if whole else np.sort(subsets[0].rows)
    others = np.setdiff1d(np.concatenate([subset.rows for subset in subsets]), tested)
    rows = np.concatenate([tested, others])
    say(
        f"{dataset.name}: {len(dataset.train):,} train and {len(dataset.test):,} test images; {len(rows):,} are drawn."
    )

    source.load()
    # Every image is decoded once before the network runs, so that an unreadable one costs no extraction.
    tested_hashes, properties = inspect_images(pool.images.take(tested))
    hashes = tested_hashes + pool.images.take(others).apply(pixel_hash)
    before = source.extracted
    features = source.features(pool.images.take(rows), hashes)

    position = np.full(len(pool), len(rows))
    position[rows] = np.arange(len(rows))
    in_test = np.arange(len(pool)) >= len(dataset.train)
    sample = Sample(
        in_test, pool.labels, pool.groups, tested, tested_hashes, features[: len(tested)], properties
    )
    digest = data_hash([*hashes, pool.labels, pool.groups])
    say(f"Testing {len(tested):,} images with {protocol.plan.permutations:,} permutations.")
    verdict = judge(sample, protocol.plan, source.compute.statistics_device)
    return Measured(dataset, subsets, sample, verdict, features, position, source.extracted - before, digest)


def feature_provenance(
    options: Mapping[str, Any], source: FeatureSource, data: Mapping[str, str]
) -> dict[str, Any]:
    return provenance(
        options,
        source.compute,
        data=data,
        weights=source.extractor.weights_hash,
        official_weights=source.extractor.official,
        resolution=source.extractor.side,
        half_precision_error=source.probe_error,
    )


def verdict_keys(measured: Measured) -> dict[str, Any]:
    dataset, verdict, selection = measured.dataset, measured.verdict, measured.verdict.selection
    return {
        "mismatch": verdict.mismatch,
        "reasons": verdict.reasons,
        "p_value": verdict.p_value,
        "image_alpha": verdict.image_alpha,
        "smallest_p": verdict.smallest_p,
        "statistics": verdict.statistics,
        "n_tested": len(selection.positions),
        "label_shift": _label_keys(verdict, dataset),
        "grouped": dataset.train.groups is not None,
        "shared_groups": selection.shared_groups,
        "copies": selection.copies,
        "copies_across": selection.copies_across,
        "notes": dataset.notes,
    }


def _label_keys(verdict: Verdict, dataset: Dataset) -> dict[str, Any] | None:
    if dataset.train.labels is None or dataset.test.labels is None:
        return None
    names, shift = np.array(dataset.class_names, dtype=object), verdict.label_shift
    train, test = (np.bincount(y, minlength=len(names)) for y in (dataset.train.labels, dataset.test.labels))
    return {
        "p_value": shift and shift.p_value,
        "total_variation": shift and shift.total_variation,
        "lower_bound": shift and shift.lower_bound,
        "classes": names,
        "train_counts": train,
        "test_counts": test,
        "only_in_train": names[test == 0],
        "only_in_test": names[train == 0],
    }
