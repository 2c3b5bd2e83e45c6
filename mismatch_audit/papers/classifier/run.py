"""What a mismatch does to a classifier: Figure 2a of the SVHN paper, for any labelled dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

import numpy as np

from mismatch_audit.core.keys import Provenance
from mismatch_audit.core.options.papers import ClassifierOptions
from mismatch_audit.core.result import Result, provenance
from mismatch_audit.data.table.comparison import Comparison
from mismatch_audit.papers.models.classifiers import check_classifier
from mismatch_audit.papers.training.classify import (
    SVHN_PAPER_RECIPE,
    ClassifierJob,
    Labelled,
    classifier_task,
    classifier_work,
    data_digest,
    train_classifier,
)
from mismatch_audit.papers.training.loop import Run, check_folder
from mismatch_audit.papers.training.recipe import Recipe
from mismatch_audit.papers.training.timing import announce, seconds_for
from mismatch_audit.papers.variant_keys import ClassifierEntry, Scores, VariantKeys, VariantSummary
from mismatch_audit.papers.variants import (
    Variants,
    model_names,
    open_pair,
    pixels_of,
    run_of,
    train_all,
    variants_of,
)
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import say

LARGEST_SIDE = 128  # without --resolution
Key = tuple[str, str, int]  # model, variant and seed
Point = Mapping[str, float]  # of one training's curve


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


@takes(ClassifierOptions)
def audit_classifier(options: ClassifierOptions) -> Result[ClassifierEntry, VariantSummary]:
    """Train classifiers on a dataset and on its remix, and compare their train and test curves.

    `output` is where checkpoints go; without it they go to the cache. See docs/likelihood.md.
    """
    names = model_names(PRESETS[options.preset].model if options.model is None else options.model)
    for name in names:
        check_classifier(name)
    recipe = PRESETS[options.preset].recipe.overridden(epochs=options.epochs, batch_size=options.batch_size)
    cluster = Cluster(options.scheduler, options.workers, options.device)
    run = run_of(options, "--seeds 1, or a smaller --resolution")
    pair = replace(open_pair(options), labelled_only=True)
    notes = _check_labels(pair)
    variants = variants_of(pair, options, pixels_of(pair, options, LARGEST_SIDE), remix=not options.no_remix)

    jobs = _jobs(names, variants, recipe, run, options)
    if options.output is not None:
        for job in jobs.values():
            check_folder(classifier_task(job)[0], recipe, job.run)
    say(f"Preset {options.preset} on {run.compute}: {variants}; trainings: {len(jobs)}.")
    announce(lambda: _seconds(jobs), options.preset, run, cluster)
    outcomes = train_all(train_classifier, list(jobs.values()), cluster, run.faster)
    curves = {key: outcome.curve for key, outcome in zip(jobs, outcomes, strict=True)}

    entries = [
        _entry(variants.keys(name, variant), [curves[name, variant.name, k] for k in range(options.seeds)])
        for name in names
        for variant in variants.each
    ]
    made: Provenance = {**provenance(options, run.compute, model=names), "data": variants.data_hashes}
    summary = variants.summary()
    summary["notes"] += notes
    return Result("classifier", made, entries, summary)


def _check_labels(pair: Comparison) -> list[str]:
    """Refuse labels that no classifier can learn from. Returns a note if test has classes that train lacks."""
    name = pair.dataset.name
    if pair.labels is None:
        raise AuditError(
            f"{name} has no labels of one class an image, so no classifier can be trained. Try `audit bpd`."
        )
    trained_on = np.unique(pair.labels[pair.reference_rows])
    if len(trained_on) < 2:
        raise AuditError(
            f"The {pair.reference} split of {name} has one class; a classifier needs two or more."
        )
    if unseen := [each for label, each in enumerate(pair.class_names) if label not in trained_on]:
        return [f"Only the {pair.query} split has these classes, so they count as errors: {listing(unseen)}."]
    return []


def _jobs(
    names: list[str], variants: Variants, recipe: Recipe, run: Run, options: ClassifierOptions
) -> dict[Key, ClassifierJob]:
    jobs, labels = {}, variants.pair.labels
    assert labels is not None
    for variant in variants.each:
        data, scored_train, scored_test = (
            Labelled(variants.images(rows), labels[rows])
            for rows in (variant.train, *variant.scored(options.size, options.seed))
        )
        for name in names:
            for k in range(options.seeds):
                jobs[name, variant.name, k] = ClassifierJob(
                    label=f"{name} {variant.name} seed {options.seed + k}",
                    model=name,
                    recipe=recipe,
                    train=data,
                    classes=len(variants.pair.class_names),
                    run=replace(run, seed=options.seed + k),
                    monitor={"train": scored_train, "test": scored_test},
                    points=PRESETS[options.preset].points,
                )
    return jobs


def _seconds(jobs: Mapping[Key, ClassifierJob]) -> float:
    by_variant = {variant: job for (_, variant, _), job in jobs.items()}
    data = {variant: data_digest(job) for variant, job in by_variant.items()}
    return seconds_for(classifier_work(name, job, data[variant]) for (name, variant, _), job in jobs.items())


def _entry(keys: VariantKeys, curves: Sequence[Sequence[Point]]) -> ClassifierEntry:
    steps = list(zip(*curves, strict=True))
    return {
        **keys,
        **_over_seeds(steps[-1]),
        "curve": [{"images_seen": int(points[0]["images_seen"]), **_over_seeds(points)} for points in steps],
    }


def _over_seeds(points: Sequence[Point]) -> Scores:
    def mean(measure: str) -> float:
        return fmean(point[measure] for point in points)

    def sd(measure: str) -> float | None:
        return stdev(point[measure] for point in points) if len(points) > 1 else None

    return {
        "train_loss": mean("train_loss"),
        "test_loss": mean("test_loss"),
        "train_accuracy": mean("train_accuracy"),
        "test_accuracy": mean("test_accuracy"),
        "train_loss_sd": sd("train_loss"),
        "test_loss_sd": sd("test_loss"),
        "train_accuracy_sd": sd("train_accuracy"),
        "test_accuracy_sd": sd("test_accuracy"),
    }
