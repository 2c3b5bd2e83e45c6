import csv

import numpy as np
import pytest
import torch

from mismatch_audit.papers.models.classifiers import CLASSIFIERS
from mismatch_audit.papers.training.classify import ClassifierJob, Labelled, classifier_task
from mismatch_audit.papers.training.loop import Learner, Run
from mismatch_audit.papers.training.random_features import RidgeJob, ridge_scores
from mismatch_audit.papers.training.testbed import PAPER_RECIPES, PRESETS, RANDOM_FILTERS, recipe_for
from mismatch_audit.runtime.devices import resolve_compute

RUN = Run(resolve_compute("cpu", "fp32"))
NOISE = Labelled(np.random.default_rng(0).integers(256, size=(2, 16, 16, 3), dtype=np.uint8), np.arange(2))


def family(name):
    """Networks of one builder and one recipe differ only in width or depth."""
    build = CLASSIFIERS[name].build
    return getattr(build, "func", build), repr(PAPER_RECIPES[name])


# The last of each family, which is its smallest. test_classifiers.py builds them all.
@pytest.mark.parametrize("name", {family(name): name for name in PAPER_RECIPES}.values())
def test_each_family_of_networks_takes_a_step_of_its_paper_recipe(name):
    recipe = recipe_for(name, "paper", resolution=16, flips=True)
    job = ClassifierJob(label=name, model=name, recipe=recipe, train=NOISE, classes=3, run=RUN)
    task, _ = classifier_task(job)
    torch.manual_seed(0)
    model = task.build()
    first = next(model.parameters())
    before = first.detach().clone()
    learner = Learner(model, task, recipe, RUN)
    learner.update()
    assert learner.healthy()
    assert all(parameter.grad is not None for parameter in model.parameters())
    assert first.grad.any()
    assert not torch.equal(first, before)


@pytest.mark.parametrize("name", RANDOM_FILTERS)
def test_random_features_fit_their_training_images(name):
    job = RidgeJob(name, RANDOM_FILTERS[name], NOISE, 3, RUN, {"train": NOISE.images})
    assert ridge_scores(job)["train"].argmax(axis=1).tolist() == [0, 1]


def test_the_paper_preset_is_the_papers_table(real_data):
    with (real_data / "lu2020.csv").open() as file:
        assert sorted(PRESETS["paper"].models) == sorted(row["model"] for row in csv.DictReader(file))


def test_presets_name_only_models_that_exist():
    assert [len(preset.models) for preset in PRESETS.values()] == [5, 10, 34]
    named = {name for preset in PRESETS.values() for name in (*preset.models, *preset.recipes)}
    assert named <= {*CLASSIFIERS, *RANDOM_FILTERS}


@pytest.mark.parametrize(
    ("name", "rates"),
    [
        ("resnet_basic_32", {79: 0.1, 80: 0.01, 120: 0.001}),
        ("wide_resnet_28_10", {59: 0.1, 60: 0.02, 120: 0.004, 160: 0.0008}),
        ("resnext_29_4x64d", {149: 0.1, 150: 0.01, 225: 0.001}),
        ("shake_shake_26_2x32d_ssi", {0: 0.2, 900: 0.1}),
        ("autoaug_shake_shake_96", {0: 0.01, 900: 0.005}),
        ("googlenet", {149: 0.1, 150: 0.01, 249: 0.01, 250: 0.001}),
        ("alexnet", {29: 1e-4, 30: 1e-5, 60: 1e-6}),
    ],
)
def test_learning_rates_change_at_the_repositories_epochs(name, rates):
    recipe = PAPER_RECIPES[name]
    per_epoch, total = recipe.steps_per_epoch(10_000), recipe.total_steps(10_000)
    assert {epoch: recipe.learning_rate(epoch * per_epoch, total) for epoch in rates} == pytest.approx(rates)


def test_augmentation_scales_with_the_image_and_flips_turn_off():
    scaled = recipe_for("wide_resnet_16_8_cutout", "paper", resolution=64, flips=False).augmentation
    assert (scaled.crop, scaled.cutout, scaled.flip) == (8, 32, False)
