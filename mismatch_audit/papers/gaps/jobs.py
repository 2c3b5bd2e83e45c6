"""The models of a gaps study, and its trainings as independent jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mismatch_audit.core.options.papers import GapsOptions
from mismatch_audit.papers.gaps.data import distinct
from mismatch_audit.papers.models.classifiers import check_classifier
from mismatch_audit.papers.training.classify import ClassifierJob, Factory, Labelled, train_classifier
from mismatch_audit.papers.training.loop import Run
from mismatch_audit.papers.training.random_features import RidgeJob, ridge_scores
from mismatch_audit.papers.training.recipe import Recipe
from mismatch_audit.papers.training.testbed import PRESETS, RANDOM_FILTERS, recipe_for
from mismatch_audit.runtime.devices import Compute, resolve_compute
from mismatch_audit.runtime.errors import AuditError


@dataclass(frozen=True)
class Study:
    """The options, without the datasets: it goes to every worker."""

    options: GapsOptions
    models: dict[str, str | Factory]

    def recipe(self, name: str, side: int = 32) -> Recipe | None:
        """None for random features, which are fitted in closed form."""
        model = self.models[name]
        known = model if isinstance(model, str) else None
        if known in RANDOM_FILTERS:
            return None
        recipe = recipe_for(known, self.options.preset, resolution=side, flips=bool(self.options.flips))
        return recipe.overridden(epochs=self.options.epochs, batch_size=self.options.batch_size)

    @property
    def faster(self) -> str:
        return "--size 2000 --epochs 10" if self.options.preset == "quick" else "--preset quick"


def named_models(
    given: Sequence[str | Factory] | str | Factory | None, preset: str
) -> dict[str, str | Factory]:
    """Each model under the name that the results give it."""
    listed = [given] if isinstance(given, str) or callable(given) else given or PRESETS[preset].models
    models = list(dict.fromkeys(listed))
    for model in models:
        if isinstance(model, str):
            if model not in RANDOM_FILTERS:
                check_classifier(model, others=RANDOM_FILTERS)
        elif not callable(model) or hasattr(model, "state_dict"):
            raise AuditError(
                "A model is a name, or a function of (classes, channels, resolution) that builds a new "
                f"network each time, not a {type(model).__name__}."
            )
    return dict(zip(distinct([_name_of(model) for model in models]), models, strict=True))


def _name_of(model: str | Factory) -> str:
    if isinstance(model, str):
        return model
    function = getattr(model, "func", model)  # of a functools.partial
    return getattr(function, "__name__", "model")


@dataclass(frozen=True)
class Training:
    model: str
    trained_on: str  # src, tgt, or full for all of the source
    seed: int

    @property
    def label(self) -> str:
        data = {"src": "the source", "tgt": "the target", "full": "all of the source"}[self.trained_on]
        return f"{self.model} on {data}, seed {self.seed}"


@dataclass(frozen=True)
class Job:
    study: Study
    training: Training
    train: Labelled
    classes: int
    predict: dict[str, np.ndarray]


def run_of(study: Study, seed: int) -> Run:
    """The device is chosen only when a job runs, since a worker's may not be the caller's."""
    compute = resolve_compute(study.options.device, study.options.precision, training=True)
    return Run(compute, seed, compile=study.options.compile, faster=study.faster)


def trainable(job: Job) -> ClassifierJob | RidgeJob:
    study, training = job.study, job.training
    run = run_of(study, training.seed)
    model, recipe = study.models[training.model], study.recipe(training.model, job.train.images.shape[1])
    if recipe is None:
        return RidgeJob(training.label, RANDOM_FILTERS[str(model)], job.train, job.classes, run, job.predict)
    return ClassifierJob(
        label=training.label,
        model=model,
        recipe=recipe,
        train=job.train,
        classes=job.classes,
        run=run,
        predict=job.predict,
    )


def run_job(job: Job) -> tuple[dict[str, np.ndarray], Compute]:
    """Class scores for each test set, and where they were computed."""
    each = trainable(job)
    scores = ridge_scores(each) if isinstance(each, RidgeJob) else train_classifier(each).logits
    return scores, each.run.compute
