"""The loop, through the classifiers that it trains."""

import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from mismatch_audit.papers.training import checkpoints, identity, loop, memory
from mismatch_audit.papers.training.augment import Augmentation
from mismatch_audit.papers.training.classify import (
    Classifier,
    ClassifierJob,
    Labelled,
    channel_statistics,
    classifier_task,
    train_classifier,
)
from mismatch_audit.papers.training.loop import Run
from mismatch_audit.papers.training.recipe import Recipe
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.files import cache_dir

RUN = Run(resolve_compute("cpu", "fp32"))
BUSY = Recipe(
    optimizer="adamw",
    lr=0.02,
    epochs=3,
    batch_size=16,
    schedule="cosine",
    warmup=0.2,
    clip=1,
    ema=0.9,
    augmentation=Augmentation(autoaugment=True, crop=1, flip=True, cutout=2),
)


def linear(classes, channels, side):
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * side**2, classes))


def stateful(classes, channels, side):
    stem = nn.Conv2d(channels, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.2)
    return nn.Sequential(*stem, linear(classes, 4, side))


def make_job(model=stateful, recipe=BUSY, rows=60, **changes):
    rng = np.random.default_rng(0)
    labels = np.arange(rows) * 2 // rows
    images = (rng.integers(150, size=(rows, 8, 8, 3)) + 100 * labels.reshape(-1, 1, 1, 1)).astype(np.uint8)
    data = Labelled(images, labels)
    job = ClassifierJob(label="net", model=model, recipe=recipe, train=data, classes=2, run=RUN, points=3)
    return replace(job, **{"predict": {"x": images}, "monitor": {"train": data}, **changes})


def logits_from_scratch(job):
    shutil.rmtree(cache_dir() / "trainings", ignore_errors=True)
    return train_classifier(job).logits["x"]


@pytest.fixture
def updates(monkeypatch):
    """The steps taken so far; the step set as `interrupt` meets Ctrl-C once."""

    class Updates(list):
        interrupt = None

    taken, update = Updates(), loop.Learner.update

    def watched(learner):
        if learner.step == taken.interrupt:
            taken.interrupt = None
            raise KeyboardInterrupt
        taken.append(learner.step)
        update(learner)

    monkeypatch.setattr(loop.Learner, "update", watched)
    return taken


def test_loop_equals_a_plain_torch_loop_with_clipping_schedule_and_average():
    recipe = Recipe(lr=0.01, steps=6, nesterov=True, weight_decay=0.1, clip=0.5, ema=0.25)
    recipe = replace(recipe, schedule="cosine")
    task, _ = classifier_task(make_job(linear, recipe))
    model, _ = loop._prepare(task, recipe, RUN)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=0.1, nesterov=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 6)
    average = nn.utils.parameters_to_vector(model.parameters()).detach()
    for decay in [1 / 10, 2 / 11, 0.25, 0.25, 0.25, 0.25]:
        optimizer.zero_grad()
        model(*task.batch(torch.arange(60))).mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        schedule.step()
        average = decay * average + (1 - decay) * nn.utils.parameters_to_vector(model.parameters())
    found = loop.train(task, recipe, RUN).model
    torch.testing.assert_close(nn.utils.parameters_to_vector(found.parameters()), average)


def test_step_schedule_and_warm_up():
    stepped = Recipe(lr=0.1, epochs=200, schedule="step", milestones=(0.3, 0.6, 0.8), decay=0.2)
    rates = [stepped.learning_rate(epoch, 200) for epoch in (0, 59, 60, 119, 120, 160)]
    assert rates == pytest.approx([0.1, 0.1, 0.02, 0.02, 0.004, 0.0008])
    peaked = Recipe(lr=1, steps=10, schedule="linear", warmup=0.2)
    assert [peaked.learning_rate(step, 10) for step in (0, 1, 2, 6)] == pytest.approx([0.5, 1, 1, 0.5])


@pytest.mark.parametrize(
    ("rows", "drop_last", "sizes"),
    [(40, False, [16, 16, 8]), (40, True, [16, 16]), (33, False, [16, 16]), (5, True, [5])],
)
def test_an_epoch_shows_each_image_at_most_once_in_a_new_order(rows, drop_last, sizes):
    recipe = Recipe(lr=0.01, epochs=2, batch_size=16, drop_last=drop_last)
    task, _ = classifier_task(make_job(linear, recipe, rows))
    asked = []

    def watched(rows):
        asked.append(rows.tolist())
        return task.batch(rows)

    curve = loop.train(replace(task, batch=watched), recipe, RUN).curve
    batches = [batch for batch in asked if any(batch)]  # the memory probe asks for row 0 only
    assert [len(batch) for batch in batches] == 2 * sizes
    assert len(set().union(*batches[: len(sizes)])) == sum(sizes)
    assert batches[0] != batches[len(sizes)]
    assert curve[-1]["images_seen"] == 2 * sum(sizes)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_resumed_run_equals_an_unbroken_one(updates, monkeypatch, precision):
    job = make_job(run=Run(resolve_compute("cpu", precision)))
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0)
    updates.interrupt = 7
    with pytest.raises(KeyboardInterrupt):
        train_classifier(job)
    resumed = train_classifier(job)
    assert updates == list(range(12))
    assert [point["step"] for point in resumed.curve] == [4, 8, 12]
    np.testing.assert_array_equal(resumed.logits["x"], logits_from_scratch(job))


def test_seed_decides_the_result_and_the_callers_generator_is_untouched():
    before = torch.get_rng_state()
    first, other = (logits_from_scratch(make_job(run=replace(RUN, seed=s))) for s in (0, 1))
    assert torch.equal(before, torch.get_rng_state())
    assert not np.allclose(first, other)


def test_finished_training_is_never_repeated(updates, tmp_path):
    job = make_job()
    first = train_classifier(replace(job, run=replace(RUN, folder=tmp_path / "a")))
    again = train_classifier(replace(job, predict={"few": job.train.images[:5]}))
    train_classifier(replace(job, run=replace(RUN, folder=tmp_path / "b")))
    assert len(updates) == 12
    assert (tmp_path / "b" / "checkpoints" / "net.pt").exists()
    np.testing.assert_allclose(again.logits["few"], first.logits["x"][:5], atol=1e-5)


def test_folder_refuses_other_options_or_data(tmp_path):
    job = make_job(run=replace(RUN, folder=tmp_path))
    train_classifier(job)
    edited = job.train.images.copy()
    edited[3, 0, 0, 0] ^= 1
    for cause, change in {
        "data": {"train": Labelled(edited, job.train.labels)},
        "model": {"model": linear},
        "seed": {"run": replace(job.run, seed=1)},
        "training options": {"recipe": BUSY.overridden(epochs=1)},
    }.items():
        with pytest.raises(AuditError, match=f"with different {cause}\\."):
            train_classifier(replace(job, **change))


def test_an_edited_forward_is_another_model():
    def edition(forward):
        return type("Net", (nn.Module,), {"forward": forward})()

    editions = [lambda _, x: x.relu(), lambda _, x: x.tanh(), lambda _, x: x.tanh()]
    relu, tanh, same = (identity.code_digest(edition(forward)) for forward in editions)
    assert relu != tanh == same


@pytest.mark.parametrize("damage", ["cut", "empty", "flipped bits"])
def test_damaged_cache_files_are_computed_again(damage):
    expected = logits_from_scratch(make_job())
    for path in (cache_dir() / "trainings").iterdir():
        content = path.read_bytes()
        stored = checkpoints.read(path)
        weights = stored["values"] if "values" in stored else stored["model"]["network.4.1.weight"]
        flipped = content.replace(weights.numpy().tobytes()[:8], b"12345678")
        assert flipped != content
        path.write_bytes({"cut": content[:-100], "empty": b"", "flipped bits": flipped}[damage])
    np.testing.assert_array_equal(train_classifier(make_job()).logits["x"], expected)


def test_a_file_of_the_users_in_a_checkpoints_place_is_kept_and_a_cut_checkpoint_is_not(tmp_path):
    job, path = make_job(run=replace(RUN, folder=tmp_path)), tmp_path / "checkpoints" / "net.pt"
    train_classifier(job)
    path.write_bytes(path.read_bytes()[:300])
    train_classifier(job)
    path.write_text("my own notes")
    with pytest.raises(AuditError, match="not our checkpoint"):
        train_classifier(job)
    assert path.read_text() == "my own notes"


def test_a_checkpoint_of_another_format_is_refused(tmp_path):
    torch.save({"format": checkpoints.FORMAT + 1}, tmp_path / "newer.pt")
    with pytest.raises(AuditError, match="not a checkpoint of format"):
        checkpoints.read(tmp_path / "newer.pt")


def test_divergence_stops_and_keeps_the_last_good_checkpoint(tmp_path):
    recipe = Recipe(lr=1, steps=60, weight_decay=1e3)
    with pytest.raises(AuditError, match="diverged"):
        train_classifier(make_job(linear, recipe, run=replace(RUN, folder=tmp_path), points=60))
    kept = checkpoints.read(tmp_path / "checkpoints" / "net.pt")
    assert 0 < kept["step"] < 60
    assert all(weights.isfinite().all() for weights in kept["model"].values())


def test_accumulation_gives_the_gradient_of_the_whole_batch(monkeypatch):
    job = make_job(linear)
    whole = logits_from_scratch(job)
    monkeypatch.setattr(memory, "CPU_ACTIVATION_BYTES", 5 * 1000)
    task, _ = classifier_task(job)
    per_pass = memory.images_per_pass(task.build(), task.batch, RUN.compute)
    assert per_pass == 5000 // (8 * 8 * 3 * 4 + 2 * 4 + 8)  # input, log-probabilities and label
    np.testing.assert_allclose(logits_from_scratch(job), whole, atol=1e-3)


@pytest.mark.parametrize("fits", [5, 1])
def test_passes_shrink_after_running_out_of_memory(monkeypatch, fits):
    job = make_job(linear)
    whole, forward = logits_from_scratch(job), Classifier.forward

    def cramped(model, inputs, labels):
        if len(inputs) > fits:
            raise torch.OutOfMemoryError
        return forward(model, inputs, labels)

    monkeypatch.setattr(Classifier, "forward", cramped)
    if fits == 1:
        with pytest.raises(AuditError, match="does not fit"):
            logits_from_scratch(job)
    else:
        np.testing.assert_allclose(logits_from_scratch(job), whole, atol=1e-3)


def test_sgd_has_no_momentum_from_a_first_step_that_overflowed(monkeypatch):
    monkeypatch.setattr(torch, "empty_like", lambda x: torch.full_like(x, math.nan))
    weight, scaler = nn.Parameter(torch.zeros(1)), torch.GradScaler("cpu")
    optimizer = replace(make_job().recipe, optimizer="sgd", lr=0.1, nesterov=False).build_optimizer([weight])
    for slope in (math.inf, 1):
        optimizer.zero_grad()
        scaler.scale(slope * weight.sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert weight.item() == pytest.approx(-0.1)


def test_curve_ends_at_the_loss_and_accuracy_of_the_returned_logits():
    job = make_job()
    result = train_classifier(job)
    logits, labels = result.logits["x"], job.train.labels
    loss = np.logaddexp(*logits.T) - logits[np.arange(60), labels]
    assert result.curve[-1]["train_loss"] == pytest.approx(loss.mean(), abs=1e-6)
    assert result.curve[-1]["train_accuracy"] == np.mean(logits.argmax(1) == labels) > 0.9


def test_channel_statistics_equal_numpys():
    images = make_job().train.images
    mean, pooled = channel_statistics(images, per_image_std=False)
    _, own = channel_statistics(images, per_image_std=True)
    np.testing.assert_allclose(mean, images.mean((0, 1, 2)), rtol=1e-5)
    np.testing.assert_allclose(pooled, images.std((0, 1, 2)), rtol=1e-5)
    np.testing.assert_allclose(own, images.std((1, 2)).mean(0), rtol=1e-5)


def test_a_network_that_flattens_with_view_trains():
    class Viewing(nn.Module):
        def __init__(self, classes, channels, side):
            super().__init__()
            self.conv, self.head = nn.Conv2d(channels, 4, 1), nn.Linear(4 * side**2, classes)

        def forward(self, x):
            return self.head(self.conv(x).view(len(x), -1))

    assert train_classifier(make_job(Viewing)).curve[-1]["train_accuracy"] > 0.9


@pytest.mark.parametrize(
    ("build", "message"),
    [(lambda *_: linear(5, 3, 8), "must give 2 logits"), (lambda *_: linear(2, 3, 9), "8x8")],
)
def test_a_network_of_the_wrong_shape_is_refused(build, message):
    with pytest.raises(AuditError, match=message):
        train_classifier(make_job(build))


@pytest.mark.parametrize("option", [{"epochs": 0}, {"epochs": math.nan}, {"batch_size": 1}])
def test_impossible_options_are_refused(option):
    with pytest.raises(AuditError, match="must be"):
        BUSY.overridden(**option)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
def test_trains_on_a_gpu(precision):
    job = make_job(recipe=BUSY.overridden(epochs=10), run=Run(resolve_compute("cuda", precision)))
    assert train_classifier(job).curve[-1]["train_accuracy"] > 0.9
