"""Run a gaps study: plan the trainings, send them out, and mark their predictions."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismatch_audit.audits import gaps_data
from mismatch_audit.audits.gaps_analysis import analyse
from mismatch_audit.audits.gaps_data import Aligned, Part
from mismatch_audit.audits.gaps_jobs import Job, Study, Training, run_job
from mismatch_audit.audits.gaps_labels import label_check
from mismatch_audit.audits.result import Result, data_hash, provenance
from mismatch_audit.runtime.devices import Compute, resolve_compute
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.progress import say, track
from mismatch_audit.stats.gaps import Marked, resampled_cells
from mismatch_audit.training.classify import Labelled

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
    def most_source(self) -> str:
        """Whose accuracies on different test sets are set against each other, as in the paper's Figure 1."""
        return "full" if self.study.full_source else "src"

    def rows_used(self, role: str) -> np.ndarray:
        return np.unique(np.concatenate([rows for (on, _), rows in self.rows.items() if _role(on) == role]))


def _role(trained_on: str) -> str:
    return "src" if trained_on == "full" else trained_on


def run_study(data: Aligned, study: Study, cluster: Cluster, *, dry_run: bool) -> Result:
    if study.flips is None:
        names = [part.dataset.lower().partition(" (")[0] for part in data.test.values()]
        study = replace(study, flips=not any(name in DIGIT_DATASETS for name in names))
    per_class, warnings = gaps_data.images_per_class(data, study.size)
    plan = _plan(data, study, per_class)
    options = vars(study) | {"models": list(study.models), "size": per_class * len(data.class_names)}
    warnings += gaps_data.class_mix_warnings(data)
    summary = {
        "source": data.test["src"].dataset,
        "target": data.test["tgt"].dataset,
        "n_test": {part.dataset: len(part.labels) for part in data.test.values()},
        "jobs": [_describe(plan, training) for training in plan.trainings],
        "notes": data.notes,
        "warnings": warnings,
    }
    if dry_run:
        return Result("gaps", provenance(options), [], summary)

    where = cluster.scheduler or resolve_compute(study.device, study.precision)
    say(f"{len(plan.trainings)} trainings on {options['size']:,} images, preset {study.preset}, on {where}.")
    used = [part.images.take(plan.rows_used(role)) for role, part in data.train.items()]
    arrays = gaps_data.decode_together(
        [*used, *(part.images for part in data.test.values())], study.resolution
    )
    train = dict(zip(data.train, arrays[: len(used)], strict=True))
    test = dict(zip(data.test, arrays[len(used) :], strict=True))
    warnings += gaps_data.overlap_warnings(data, train, test)
    scores, computes = _train_all(plan, train, test, cluster)

    predictions = {cell: values.argmax(axis=-1) for cell, values in scores.items()}
    results, findings = _analyse(plan, predictions)
    summary |= findings | {"label_check": label_check(data, scores)}
    summary["jobs"] = [_describe(plan, *pair) for pair in zip(plan.trainings, computes, strict=True)]
    hashes = {f"{role}_test": data_hash([test[role], part.labels]) for role, part in data.test.items()}
    for role, part in data.train.items():
        hashes[f"{role}_train"] = data_hash([train[role], part.labels[plan.rows_used(role)]])
    kept = {"predictions": predictions | _prediction_keys(plan)}
    return Result("gaps", provenance(options, computes[0], data=hashes), results, summary, kept)


def _plan(data: Aligned, study: Study, per_class: int) -> Plan:
    rows = {}
    for seed in range(study.seed, study.seed + study.seeds):
        for role, part in data.train.items():
            rows[role, seed] = gaps_data.balanced_rows(part.labels, per_class, seed)
        if study.full_source:
            rows["full", seed] = np.arange(len(data.train["src"].labels))
    return Plan(data, study, rows)


def _describe(plan: Plan, training: Training, compute: Compute | None = None) -> dict[str, Any]:
    recipe, images = plan.study.recipe(training.model), len(plan.rows[training.trained_on, training.seed])
    return vars(training) | {
        "images": images,
        "epochs": recipe and recipe.epochs,
        "steps": recipe and recipe.total_steps(images),
        "device": compute and str(compute),
    }


def _train_all(
    plan: Plan, train: dict[str, np.ndarray], test: dict[str, np.ndarray], cluster: Cluster
) -> tuple[dict[str, np.ndarray], list[Compute]]:
    """Each cell's class scores as (models, seeds, images, classes), and where each training ran."""
    data, trainings = plan.data, plan.trainings

    def job(training: Training) -> Job:
        role, rows = _role(training.trained_on), plan.rows[training.trained_on, training.seed]
        images = train[role][np.searchsorted(plan.rows_used(role), rows)]
        tested = test if training.trained_on == plan.most_source else {r: test[r] for r in ("src", "tgt")}
        labelled = Labelled(images, data.train[role].labels[rows])
        return Job(plan.study, training, labelled, len(data.class_names), tested)

    outcomes = {}
    with track("All trainings", len(trainings), faster=plan.study.faster) as advance:
        for index, outcome in cluster.completed(run_job, map(job, trainings)):
            outcomes[index] = outcome
            say(f"Done {len(outcomes)} of {len(trainings)}: {trainings[index].label}.")
            advance(1)
    cells = defaultdict(list)
    for index, training in enumerate(trainings):
        for role, values in outcomes[index][0].items():
            cells[f"{training.trained_on}_to_{role}"].append(values)
    shape = (len(plan.study.models), plan.study.seeds)
    scores = {cell: np.reshape(values, (*shape, *values[0].shape)) for cell, values in cells.items()}
    return scores, [outcomes[index][1] for index in range(len(trainings))]


def _analyse(plan: Plan, predictions: dict[str, np.ndarray]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    study, tests = plan.study, plan.data.test
    marked = [
        Marked(
            {c: p == part.labels for c, p in predictions.items() if c.endswith(f"_to_{role}")}, part.groups
        )
        for role, part in tests.items()
    ]
    cells = resampled_cells(marked, np.random.default_rng(study.seed))
    covers = "test sampling only" if study.seeds == 1 else f"test sampling and {study.seeds} seeds"
    names = {role: part.dataset for role, part in tests.items() if role != "src"}
    smallest = min(tests.values(), key=_units)
    too_small = _units(smallest) < FEWEST_TEST_UNITS
    if too_small:
        cells = {cell: values[:1] for cell, values in cells.items()}
    results, findings = analyse(list(study.models), cells, names, study.alpha, None if too_small else covers)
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


def _units(part: Part) -> int:
    return len(part.labels if part.groups is None else np.unique(part.groups))


def _guessing_accuracy(part: Part) -> float:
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
