"""The Inception score of each split's D'train and D'test, by the classifier that `--is-model` names."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mismatch_audit.audits.measure import Measured
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.data.images import to_array
from mismatch_audit.features.extract import FeatureSource
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.runtime.errors import AuditError, check_choice
from mismatch_audit.stats.inception_score import fit_probe, inception_score
from mismatch_audit.training.classify import Labelled, svhn_paper_logits
from mismatch_audit.training.loop import Run

_TRAINED = ("resnet18", "densenet121")
_TRAINED_SIDE = 32
Logits = tuple[np.ndarray, np.ndarray]  # of D'train and D'test


def choose_model(asked: str, dataset: Dataset, extractor: str) -> str:
    check_choice("--is-model", asked, ["probe", "inception", *_TRAINED, "none"])
    labelled = len(dataset.class_names) > 1
    if asked == "inception" and extractor != "inception":
        raise AuditError("--is-model inception needs --extractor inception. Use --is-model probe or none.")
    if asked in _TRAINED and not labelled:
        raise AuditError(
            f"--is-model {asked} needs two classes or more, which {dataset.name} lacks. Use none."
        )
    if asked == "probe" and not labelled:
        return "inception" if extractor == "inception" else "none"
    return asked


def scores(model: str, measured: Measured, source: FeatureSource, seed: int) -> dict[str, Any]:
    found: dict[str, Any] = dict.fromkeys(["is_train", "is_test", "is_accuracy_train", "is_accuracy_test"])
    if model == "none":
        return {"is_model": model, **found}
    if model in _TRAINED:
        logits = _trained_logits(model, measured, source, seed)
    else:
        logits = _feature_logits(model, measured, source)
    labels = measured.dataset.pool.labels
    for side, of_splits in zip(("train", "test"), zip(*logits, strict=True), strict=True):
        found[f"is_{side}"] = [inception_score(values) for values in of_splits]
        if model != "inception" and labels is not None:
            found[f"is_accuracy_{side}"] = [
                np.mean(values.argmax(axis=1) == labels[getattr(subsets, side)])
                for values, subsets in zip(of_splits, measured.subsets, strict=True)
            ]
    return {"is_model": model, **found}


def _feature_logits(model: str, measured: Measured, source: FeatureSource) -> list[Logits]:
    logits = []
    labels, classes = measured.dataset.pool.labels, len(measured.dataset.class_names)
    for subsets in measured.subsets:
        train, test = measured.of(subsets.train), measured.of(subsets.test)
        if model == "probe" and labels is not None:
            reference = subsets.reference
            probe = fit_probe(
                measured.of(reference), labels[reference], classes, source.compute.statistics_device
            )
            logits.append((probe.logits(train), probe.logits(test)))
        else:
            weights = np.asarray(source.extractor.class_weights, dtype=np.float32).T
            logits.append((train @ weights, test @ weights))
    return logits


@dataclass(frozen=True)
class _Training:
    model: str
    train: Labelled
    classes: int
    predict: dict[str, np.ndarray]
    run: Run


def _train(job: _Training) -> Logits:
    logits = svhn_paper_logits(job.model, job.train, job.classes, job.predict, job.run)
    return logits["train"], logits["test"]


def _trained_logits(model: str, measured: Measured, source: FeatureSource, seed: int) -> list[Logits]:
    """The paper's: a classifier for each split, trained on all of train but D'train and its groups."""
    dataset, options = measured.dataset, source.options
    pool = dataset.pool
    assert pool.labels is not None
    images = to_array(pool.images, _TRAINED_SIDE)
    groups = np.arange(len(pool)) if pool.groups is None else pool.groups
    run = Run(resolve_compute(options.device, options.precision), seed, faster="--is-model probe")
    seen = [np.flatnonzero(~np.isin(groups[: len(dataset.train)], groups[s.train])) for s in measured.subsets]
    jobs = (
        _Training(
            model,
            Labelled(images[rows], pool.labels[rows]),
            len(dataset.class_names),
            {"train": images[subsets.train], "test": images[subsets.test]},
            run,
        )
        for rows, subsets in zip(seen, measured.subsets, strict=True)
    )
    return options.cluster.map(_train, jobs)
