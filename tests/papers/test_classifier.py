"""`audit classifier`, and the classifier behind the SVHN paper's Inception Score."""

import json

import numpy as np
import pytest

from mismatch_audit import AuditError, audit_classifier
from mismatch_audit.papers.training.classify import Labelled, svhn_paper_logits
from mismatch_audit.papers.training.loop import Run
from mismatch_audit.runtime.devices import resolve_compute

pytestmark = pytest.mark.usefixtures("exact_copies")

SMALL = {"model": "linear", "epochs": 4, "batch_size": 20}


def dark_or_bright(n, side=8):
    labels = np.arange(n) * 2 // n
    pixels = np.random.default_rng(n).integers(100, size=(n, side, side, 3)) + 150 * labels.reshape(
        -1, 1, 1, 1
    )
    return pixels.astype(np.uint8), labels


def test_swapped_test_labels_hurt_the_original_and_the_remix_closes_the_gap():
    images, labels = dark_or_bright(50)
    original, remix = audit_classifier((dark_or_bright(200), (images, 1 - labels)), seeds=1, **SMALL).results
    assert (original["train_accuracy"], original["test_accuracy"]) == (1, 0)
    assert (remix["train_accuracy"], remix["test_accuracy"]) == pytest.approx((0.8, 0.8), abs=0.1)
    assert original["test_loss_sd"] is None


def test_figures_are_the_mean_and_sd_of_single_seeds():
    data = dark_or_bright(40), dark_or_bright(20)
    both = audit_classifier(data, seeds=2, no_remix=True, **SMALL).results[0]["curve"][0]
    single = [audit_classifier(data, seeds=1, seed=k, no_remix=True, **SMALL).results[0] for k in (0, 1)]
    losses = [entry["curve"][0]["test_loss"] for entry in single]
    assert both["test_loss"] == pytest.approx(np.mean(losses), rel=1e-3)
    assert both["test_loss_sd"] == pytest.approx(np.std(losses, ddof=1), rel=1e-3)
    assert both["test_loss_sd"] > 0


def test_command_writes_its_page_and_refuses_other_options_there(audit, tmp_path):
    command = ["classifier", "--dataset", "digits", "--model", "linear", "--seeds", 2, "-o", tmp_path]
    outcome = audit(*command, "--epochs", 3)
    assert "mean ± sd over 2 seeds" in outcome.out
    assert "the remix moves test accuracy" in outcome.out
    results = json.loads((tmp_path / "result.json").read_text())["results"]
    assert [entry["variant"] for entry in results] == ["original", "remix"]
    assert all(entry["test_accuracy"] > 0.7 for entry in results)
    assert (tmp_path / "classifier_curves.pdf").exists()
    audit(*command, "--epochs", 4).refused("training options")


def test_constant_images_give_chance():
    split = np.zeros((20, 8, 8, 3), np.uint8), np.arange(20) % 2
    entry = audit_classifier((split, split), seeds=1, **SMALL).results[0]
    assert entry["test_accuracy"] == 0.5
    assert entry["test_loss"] == pytest.approx(np.log(2), abs=0.02)


def test_a_class_found_only_in_test_is_named():
    images, labels = dark_or_bright(20)
    names = np.array(["cat", "dog", "emu"])
    result = audit_classifier(((images, names[labels]), (images, names[2 * labels])), seeds=1, **SMALL)
    assert any("emu" in note for note in result.summary["notes"])
    assert result.results[0]["test_accuracy"] == 0.5


def test_bad_input_is_refused():
    images, labels = split = dark_or_bright(8)
    for data, options, phrase in [
        ((images, images), {}, "no labels"),
        (((images, 0 * labels), split), {}, "one class"),
        ((split, split), {"seeds": 0}, "--seeds"),
        ((split, split), {"model": "resnet81"}, "resnet18"),
    ]:
        with pytest.raises(AuditError, match=phrase):
            audit_classifier(data, **options)


@pytest.mark.parametrize("model", [None, "densenet121"])
def test_paper_preset_takes_steps(model):
    data = dark_or_bright(4, 16), dark_or_bright(2, 16)
    result = audit_classifier(
        data, preset="paper", model=model, seeds=1, no_remix=True, epochs=1, batch_size=2
    )
    first, second = result.results[0]["curve"]
    assert result.results[0]["model"] == (model or "resnet18")
    assert second["images_seen"] == 4
    assert second["train_loss"] != first["train_loss"]


def test_svhn_paper_classifier_gives_logits_for_other_images():
    images, labels = dark_or_bright(6, 16)
    run = Run(resolve_compute("cpu"))
    logits = svhn_paper_logits("resnet18", Labelled(*dark_or_bright(8, 16)), 2, {"held out": images}, run)
    margin = np.diff(logits["held out"]).ravel()
    assert margin[labels == 1].min() > margin[labels == 0].max()
