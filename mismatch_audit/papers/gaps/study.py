"""Run a gaps study: plan the trainings, send them out, and mark their predictions."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismatch_audit.core.keys import Provenance
from mismatch_audit.core.opening import open_dataset, reading_only
from mismatch_audit.core.options.papers import GapsOptions
from mismatch_audit.core.result import Result, data_hash, provenance
from mismatch_audit.papers.gaps import data as gaps_data
from mismatch_audit.papers.gaps.analysis import analyse
from mismatch_audit.papers.gaps.data import Aligned, LabelledSplit
from mismatch_audit.papers.gaps.estimate import estimate
from mismatch_audit.papers.gaps.jobs import Job, Study, Training, named_models, run_job, run_of
from mismatch_audit.papers.gaps.keys import Findings, GapsEntry, GapsSummary, JobKeys
from mismatch_audit.papers.gaps.labels import label_check
from mismatch_audit.papers.training.classify import Labelled
from mismatch_audit.papers.training.testbed import PRESETS
from mismatch_audit.papers.training.timing import announce
from mismatch_audit.runtime.devices import Compute, resolve_compute
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.progress import say, track
from mismatch_audit.stats.gaps import Marked, resampled_cells

DIGIT_DATASETS = ("svhn", "svhn-remix", "mnist", "digits")
FEWEST_TEST_UNITS = 30  # with fewer images or groups, a bootstrap interval is far too narrow


@dataclass(frozen=True)
class Plan:
    data: Aligned
    study: Study
    rows: dict[tuple[str, int], np.ndarray]  # of a train split, by (trained_on, seed)

    @property
    def trainings(self) -> list[Training]:
        return [Training(model, *key) for model in self.study.models for key in self.rows]

    @property
    def tested_everywhere(self) -> str:
        """The `trained_on` of the models that are scored on every test set, as in the paper's Figure 1."""
        return "full" if self.study.options.full_source else "src"

    def rows_used(self, role: str) -> np.ndarray:
        return np.unique(np.concatenate([rows for (on, _), rows in self.rows.items() if _role(on) == role]))


def _role(trained_on: str) -> str:
    return "src" if trained_on == "full" else trained_on


def run_study(options: GapsOptions) -> Result[GapsEntry, GapsSummary]:
    models = named_models(options.model, options.preset)
    # Building a recipe refuses a bad --epochs or --batch-size before any work.
    PRESETS[options.preset].otherwise.overridden(epochs=options.epochs, batch_size=options.batch_size)
    cluster = Cluster(options.scheduler, options.workers, options.device)
    data = gaps_data.align([open_dataset(given, reading_only(options))[0] for given in _datasets(options)])
    if options.flips is None:
        names = [part.dataset.lower().partition(" (")[0] for part in data.test.values()]
        options = replace(options, flips=not any(name in DIGIT_DATASETS for name in names))
    study = Study(replace(options, source="source", target="target", also_test=None, model=None), models)
    per_class, warnings = gaps_data.images_per_class(data, options.size)
    plan = _plan(data, study, per_class)
    resolved = {"models": list(models), "size": per_class * len(data.class_names)}
    summary: GapsSummary = {
        "source": data.test["src"].dataset,
        "target": data.test["tgt"].dataset,
        "datasets": data.contents,
        "n_test": {part.dataset: len(part.labels) for part in data.test.values()},
        "jobs": [_describe(plan, training) for training in plan.trainings],
        "notes": list(data.notes),
        "warnings": warnings + gaps_data.class_mix_warnings(data),
    }
    if options.dry_run:
        _add_estimate(summary, plan, cluster)
        return Result("gaps", provenance(options, None, **resolved), [], summary)

    train, test = _decode(plan)
    where = cluster.scheduler or resolve_compute(options.device, options.precision, training=True)
    say(
        f"{len(plan.trainings)} trainings on {resolved['size']:,} images, preset {options.preset}, on {where}."
    )
    if not cluster.scheduler:
        announce(
            lambda: estimate(_jobs(plan, train, test))["seconds"],
            options.preset,
            run_of(study, options.seed),
            cluster,
        )
    summary["warnings"] += gaps_data.overlap_warnings(data, train, test)
    scores, computes = _train_all(plan, train, test, cluster)

    predictions = {cell: values.argmax(axis=-1) for cell, values in scores.items()}
    entries, findings = _analyse(plan, predictions)
    entries = [{**entry, **data.contents[summary["source"]]} for entry in entries]
    summary = {**summary, **findings, "label_check": label_check(data, scores)}
    summary["jobs"] = [_describe(plan, *pair) for pair in zip(plan.trainings, computes, strict=True)]
    hashes = {f"{role}_test": data_hash([test[role], part.labels]) for role, part in data.test.items()}
    for role, part in data.train.items():
        hashes[f"{role}_train"] = data_hash([train[role], part.labels[plan.rows_used(role)]])
    made: Provenance = {**provenance(options, computes[0], **resolved), "data": hashes}
    return Result("gaps", made, entries, summary, {"predictions": predictions | _prediction_keys(plan)})


def _datasets(options: GapsOptions) -> list[Any]:
    """The source, the target, and any further test sets."""
    if options.also_test is None:
        return [options.source, options.target]
    others = options.also_test if isinstance(options.also_test, list | tuple) else [options.also_test]
    return [options.source, options.target, *others]


def _decode(plan: Plan) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """By role: the train images that any model uses, and all test images."""
    data = plan.data
    used = [part.images.take(plan.rows_used(role)) for role, part in data.train.items()]
    tests = [part.images for part in data.test.values()]
    arrays = gaps_data.decode_together([*used, *tests], plan.study.options.resolution)
    train = dict(zip(data.train, arrays[: len(used)], strict=True))
    test = dict(zip(data.test, arrays[len(used) :], strict=True))
    return train, test


def _plan(data: Aligned, study: Study, per_class: int) -> Plan:
    rows = {}
    for seed in range(study.options.seed, study.options.seed + study.options.seeds):
        for role, part in data.train.items():
            rows[role, seed] = gaps_data.balanced_rows(part.labels, per_class, seed)
        if study.options.full_source:
            rows["full", seed] = np.arange(len(data.train["src"].labels))
    return Plan(data, study, rows)


def _add_estimate(summary: GapsSummary, plan: Plan, cluster: Cluster) -> None:
    """A dry run lists its jobs even where this machine could not train them."""
    if cluster.scheduler:
        summary["notes"].append(
            "The time is not estimated, since the cluster's machines cannot be timed from here."
        )
        return
    try:
        summary["estimate"] = estimate(_jobs(plan, *_decode(plan)))
    except AuditError as error:
        summary["warnings"].append(f"The time is not estimated, and a run here would stop: {error}")


def _describe(plan: Plan, training: Training, compute: Compute | None = None) -> JobKeys:
    recipe, images = plan.study.recipe(training.model), len(plan.rows[training.trained_on, training.seed])
    return {
        "model": training.model,
        "trained_on": training.trained_on,
        "seed": training.seed,
        "images": images,
        "epochs": recipe.epochs if recipe else None,
        "steps": recipe.total_steps(images) if recipe else None,
        "device": str(compute) if compute else None,
    }


def _jobs(plan: Plan, train: dict[str, np.ndarray], test: dict[str, np.ndarray]) -> Iterator[Job]:
    for training in plan.trainings:
        role, rows = _role(training.trained_on), plan.rows[training.trained_on, training.seed]
        used = plan.rows_used(role)
        images = train[role] if len(rows) == len(used) else train[role][np.searchsorted(used, rows)]
        everywhere = training.trained_on == plan.tested_everywhere
        tested = test if everywhere else {"src": test["src"], "tgt": test["tgt"]}
        labelled = Labelled(images, plan.data.train[role].labels[rows])
        yield Job(plan.study, training, labelled, len(plan.data.class_names), tested)


def _train_all(
    plan: Plan, train: dict[str, np.ndarray], test: dict[str, np.ndarray], cluster: Cluster
) -> tuple[dict[str, np.ndarray], list[Compute]]:
    """Each cell's class scores as (models, seeds, images, classes), and where each training ran."""
    trainings, outcomes = plan.trainings, {}
    # Models differ too much for a count of jobs to tell the time, so it serves only where nothing could be timed.
    with track("All trainings", len(trainings) if cluster.remote else 0, faster=plan.study.faster) as advance:
        for index, outcome in cluster.completed(run_job, _jobs(plan, train, test)):
            outcomes[index] = outcome
            say(f"Done {len(outcomes)} of {len(trainings)}: {trainings[index].label}.")
            advance(1)
    cells = defaultdict(list)
    for index, training in enumerate(trainings):
        for role, values in outcomes[index][0].items():
            cells[f"{training.trained_on}_to_{role}"].append(values)
    shape = (len(plan.study.models), plan.study.options.seeds)
    scores = {cell: np.reshape(values, (*shape, *values[0].shape)) for cell, values in cells.items()}
    return scores, [outcomes[index][1] for index in range(len(trainings))]


def _analyse(plan: Plan, predictions: dict[str, np.ndarray]) -> tuple[list[GapsEntry], Findings]:
    study, tests = plan.study, plan.data.test
    marked = [
        Marked(
            {c: p == part.labels for c, p in predictions.items() if c.endswith(f"_to_{role}")}, part.groups
        )
        for role, part in tests.items()
    ]
    cells = resampled_cells(marked, np.random.default_rng(study.options.seed))
    covers = (
        "test sampling only" if study.options.seeds == 1 else f"test sampling and {study.options.seeds} seeds"
    )
    names = {role: part.dataset for role, part in tests.items() if role != "src"}
    smallest = min(tests.values(), key=_units)
    too_small = _units(smallest) < FEWEST_TEST_UNITS
    if too_small:
        cells = {cell: values[:1] for cell, values in cells.items()}
    results, findings = analyse(
        list(study.models), cells, names, study.options.alpha, None if too_small else covers
    )
    if too_small:
        findings["conclusion"] = (
            f"Too little data for intervals or a conclusion: a test set needs {FEWEST_TEST_UNITS} independent "
            f"images, and that of {smallest.dataset} has {_units(smallest)}."
        )
    elif cells["src_to_src"][0].max() <= _guessing_accuracy(tests["src"]):
        findings["conclusion"] = (
            "No conclusion: no model does clearly better on the source than always naming its commonest "
            "class. Check the images and labels, or train longer."
        )
    return results, findings


def _units(part: LabelledSplit) -> int:
    return len(part.labels if part.groups is None else np.unique(part.groups))


def _guessing_accuracy(part: LabelledSplit) -> float:
    """The share of the commonest class, plus two standard errors."""
    share = np.bincount(part.labels).max() / len(part.labels)
    return 100 * (share + 2 * np.sqrt(share * (1 - share) / len(part.labels)))


def _prediction_keys(plan: Plan) -> dict[str, np.ndarray]:
    """What it takes to read the predictions without the datasets."""
    return {
        "models": np.array(list(plan.study.models)),
        "class_names": np.array(plan.data.class_names),
        **{f"{role}_labels": part.labels for role, part in plan.data.test.items()},
        **{
            f"{role}_train_rows": np.stack([rows for (on, _), rows in plan.rows.items() if on == role])
            for role in plan.data.train
        },
    }
