"""What a mismatch does to a classifier: Figure 2a of the SVHN paper, for any labelled dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from mismatch_audit.audits.result import Result, provenance
from mismatch_audit.audits.variants import checkpoint_folder, model_names, study_of, train_all
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.data.load import load_dataset
from mismatch_audit.models.classifiers import check_classifier
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.runtime.errors import AuditError, check_choice, check_range, listing
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.progress import say
from mismatch_audit.training.classify import (
    SVHN_PAPER_RECIPE,
    ClassifierJob,
    Labelled,
    classifier_task,
    train_classifier,
)
from mismatch_audit.training.loop import Run, check_folder
from mismatch_audit.training.recipe import Recipe

LARGEST_SIDE = 128  # without --resolution
MEASURES = ("train_loss", "test_loss", "train_accuracy", "test_accuracy")


@dataclass(frozen=True)
class Preset:
    model: str
    recipe: Recipe
    points: int  # of the curve


# No preset augments, so that a flip cannot change a digit's class and the train loss is the one minimised.
_ONE_CYCLE = Recipe(optimizer="adamw", lr=1e-2, steps=500, weight_decay=0.05, schedule="linear", warmup=0.15)
PRESETS = {
    "quick": Preset("convnet_16", _ONE_CYCLE, 5),
    "standard": Preset("resnet18", replace(_ONE_CYCLE, lr=2e-3, steps=None, epochs=14), 14),
    "paper": Preset("resnet18", SVHN_PAPER_RECIPE, 14),
}


def audit_classifier(
    dataset: Any = None,
    *,
    train: Any = None,
    test: Any = None,
    data_dir: str | Path | None = None,
    groups: str | Path | None = None,
    skip_unreadable: bool = False,
    model: str | Sequence[str] | None = None,
    preset: str = "quick",
    seeds: int = 5,
    no_remix: bool = False,
    epochs: float | None = None,
    size: int = 10_000,
    resolution: int | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    output: str | Path | None = None,
) -> Result:
    """Train classifiers on a dataset and on its remix, and compare their train and test curves.

    `output` is where checkpoints go; without it they go to the cache. See docs/likelihood.md.
    """
    check_choice("--preset", preset, PRESETS)
    names = model_names(PRESETS[preset].model if model is None else model)
    for name in names:
        check_classifier(name)
    check_range("--seeds", seeds, 1, 1000)
    check_range("--size", size, 1)
    check_range("--seed", seed, 0, 2**32 - 1)
    recipe = PRESETS[preset].recipe.overridden(epochs=epochs, batch_size=batch_size)
    cluster, compute = Cluster(scheduler, workers, device), resolve_compute(device, precision)
    faster = "--seeds 1, or a smaller --resolution" if preset == "quick" else "--preset quick"
    loaded = load_dataset(
        dataset, train=train, test=test, data_dir=data_dir, groups=groups, skip_unreadable=skip_unreadable
    )
    labels, notes = _checked_labels(loaded)
    study = study_of(loaded, remix=not no_remix, seed=seed, resolution=resolution, largest=LARGEST_SIDE)

    jobs = {}
    for variant in study.variants:
        data, *scored = (
            Labelled(study.images[rows], labels[rows])
            for rows in (variant.train, *variant.scored(size, seed))
        )
        for name in names:
            for k in range(seeds):
                jobs[name, variant.name, k] = ClassifierJob(
                    label=f"{name} {variant.name} seed {seed + k}",
                    model=name,
                    recipe=recipe,
                    train=data,
                    classes=len(loaded.class_names),
                    run=Run(compute, seed + k, checkpoint_folder(output), compile, faster),
                    monitor=dict(zip(("train", "test"), scored, strict=True)),
                    points=PRESETS[preset].points,
                )
    for job in jobs.values() if output is not None else ():
        check_folder(classifier_task(job)[0], recipe, job.run)
    say(f"Preset {preset} on {compute}: {study}; trainings: {len(jobs)}.")
    trained = dict(zip(jobs, train_all(train_classifier, [*jobs.values()], cluster, faster), strict=True))

    results = [
        {
            "model": name,
            "variant": v.name,
            **_over_seeds([trained[name, v.name, k].curve for k in range(seeds)]),
        }
        for name in names
        for v in study.variants
    ]
    options = {
        "model": names,
        "preset": preset,
        "seeds": seeds,
        "no_remix": no_remix,
        "epochs": epochs,
        "batch_size": batch_size,
        "size": size,
        "resolution": resolution,
        "groups": groups,
        "seed": seed,
        "compile": compile,
    }
    return Result(
        "classifier",
        provenance(options, compute, data={loaded.name: study.data_hash}),
        results,
        {**study.summary, "notes": [*loaded.notes, *notes]},
    )


def _checked_labels(dataset: Dataset) -> tuple[np.ndarray, list[str]]:
    """The pool's labels, and what a reader should know about them."""
    dataset.require_train()
    labels = dataset.pool.labels
    if labels is None:
        raise AuditError(f"{dataset.name} has no labels, so no classifier can be trained. Try `audit bpd`.")
    trained_on = np.unique(labels[: len(dataset.train)])
    if len(trained_on) < 2:
        raise AuditError(f"The train split of {dataset.name} has one class; a classifier needs two or more.")
    unseen = [dataset.class_names[label] for label in np.setdiff1d(labels, trained_on)]
    return labels, [
        f"Only the test split has these classes, so they count as errors: {listing(unseen)}."
    ] * bool(unseen)


def _over_seeds(curves: list[list[dict[str, Any]]]) -> dict[str, Any]:
    def figures(points: Sequence[dict[str, Any]]) -> dict[str, float | None]:
        values = {measure: [point[measure] for point in points] for measure in MEASURES}
        spreads = {f"{measure}_sd": stdev(v) if len(v) > 1 else None for measure, v in values.items()}
        return {**{measure: fmean(v) for measure, v in values.items()}, **spreads}

    steps = list(zip(*curves, strict=True))
    curve = [{"images_seen": points[0]["images_seen"], **figures(points)} for points in steps]
    return {**figures(steps[-1]), "curve": curve}
