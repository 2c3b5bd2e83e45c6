"""`audit fid`: the SVHN paper's Table 1, and a verdict."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.audits.measure import (
    Measured,
    Protocol,
    draw,
    feature_provenance,
    load_from,
    measure,
    settings_from,
    verdict_keys,
)
from mismatch_audit.audits.result import Result
from mismatch_audit.audits.scores import choose_model, scores
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.features.extract import FeatureSource
from mismatch_audit.runtime.progress import track
from mismatch_audit.stats.frechet import fit_gaussian, frechet_terms


def audit_fid(
    dataset: Any = None,
    *,
    train: Any = None,
    test: Any = None,
    data_dir: str | Path | None = None,
    groups: str | Path | None = None,
    skip_unreadable: bool = False,
    splits: int = 5,
    size: int | None = None,
    is_model: str = "probe",
    alpha: float = 0.01,
    permutations: int = 1999,
    seed: int = 0,
    extractor: str = "inception",
    weights: str | Path | None = None,
    resolution: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Result:
    """Do train and test come from one distribution?

    `dataset` is anything that `load_dataset` takes, or a list of names, paths and loaded datasets for one result
    each. The options are the flags of `audit fid`.
    """
    options = dict(locals())
    protocol, source = settings_from(options)
    several = isinstance(dataset, list) and all(isinstance(d, str | os.PathLike | Dataset) for d in dataset)
    datasets = [load_from(options, each) for each in (dataset if several and dataset else [dataset])]
    models = [choose_model(is_model, each, extractor) for each in datasets]
    for each in datasets:
        draw(each, protocol)  # a fault in the last dataset should not wait for the first

    results, hashes, indices = [], {}, {}
    for number, (each, model) in enumerate(zip(datasets, models, strict=True)):
        measured = measure(each, protocol, source)
        results.append(fid_result(measured, protocol, source, model))
        hashes[each.name] = measured.hash
        indices[f"splits_{number + 1}" if number else "splits"] = split_indices(measured)
        del measured
    return Result("fid", feature_provenance(options, source, hashes), results, {}, indices)


def split_indices(measured: Measured) -> dict[str, np.ndarray]:
    """(splits, size) rows, each within its own split of the dataset."""
    return {
        "train": np.stack([subsets.train for subsets in measured.subsets]),
        "reference": np.stack([subsets.reference for subsets in measured.subsets]),
        "test": np.stack([subsets.test for subsets in measured.subsets]) - len(measured.dataset.train),
    }


def fid_result(
    measured: Measured, protocol: Protocol, source: FeatureSource, is_model: str
) -> dict[str, Any]:
    dataset, device = measured.dataset, source.compute.statistics_device
    within, across = [], []
    with track("Distances", len(measured.subsets)) as advance:
        for subsets in measured.subsets:
            reference = fit_gaussian(measured.of(subsets.reference), device)
            within.append(sum(frechet_terms(reference, fit_gaussian(measured.of(subsets.train), device))))
            across.append(sum(frechet_terms(reference, fit_gaussian(measured.of(subsets.test), device))))
            advance(1)
    found = scores(is_model, measured, source, protocol.plan.seed)
    name = source.options.extractor
    return {
        "dataset": dataset.name,
        "n_train": len(dataset.train),
        "n_test": len(dataset.test),
        "size": len(measured.subsets[0].test),
        "metric": "FID" if name == "inception" else f"FD-{name.removeprefix('timm:')}",
        "fid_within": within,
        "fid_across": across,
        "ratio": np.mean(across) / np.mean(within) if np.mean(within) > 1e-9 else None,
        **found,
        **verdict_keys(measured),
        "extracted": measured.extracted,
    }
