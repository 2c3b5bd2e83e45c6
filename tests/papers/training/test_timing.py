"""Estimates of time, on a clock that the work itself moves."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from mismatch_audit.papers.training import timing
from mismatch_audit.papers.training.classify import ClassifierJob, Labelled, classifier_work, data_digest
from mismatch_audit.papers.training.loop import Learner, Run
from mismatch_audit.papers.training.recipe import Recipe
from mismatch_audit.runtime.devices import resolve_compute
from tests.samples import pictures, save_npz, splits
from tests.simulated_gpu import simulated

A_STEP, A_ROW = 0.05, 0.01


@pytest.fixture
def clock(monkeypatch):
    now, learn = [0.0], Learner.learn_from

    def costly(learner, batch):
        now[0] += A_STEP + A_ROW * len(batch[0])
        learn(learner, batch)

    monkeypatch.setattr(Learner, "learn_from", costly)
    monkeypatch.setattr(
        timing, "time", SimpleNamespace(monotonic=lambda: now[0], perf_counter=lambda: now[0])
    )
    return now


def work(model, steps):
    job = ClassifierJob(
        label=model,
        model=model,
        recipe=Recipe(lr=0.01, steps=steps),
        train=Labelled(pictures(200, 0, 8), np.arange(200) % 2),
        classes=2,
        run=Run(resolve_compute("cpu", "fp32")),
    )
    return classifier_work(model, job, data_digest(job))


def test_a_whole_batch_is_extrapolated_from_small_ones(clock):
    assert timing.seconds_for([work("linear", 300), work("linear", 700)]) == pytest.approx(
        1000 * (A_STEP + 128 * A_ROW)
    )
    assert timing.seconds_for([replace(work("linear", 300), steps=0)]) == 0


def test_when_time_is_up_a_network_goes_by_its_flops(clock, monkeypatch):
    monkeypatch.setattr(timing, "TIMING_SECONDS", 0)
    linear, lenet = 8 * 8 * 3 * 2, 28 * 28 * 6 * 75 + 10 * 10 * 16 * 150 + 400 * 120 + 120 * 84 + 84 * 2
    assert timing.seconds_for([work("lenet", 10), work("linear", 20)]) == pytest.approx(
        (20 + 10 * lenet / linear) * (A_STEP + 128 * A_ROW)
    )


@pytest.mark.parametrize(
    "command",
    [
        "classifier D --seeds 2 --model linear",
        "bpd D --model vae --model autoregressive --size 4",
        "gaps D D --model linear",
    ],
)
def test_a_run_says_its_time_once_and_not_when_all_is_cached(
    audit, command, tmp_path, monkeypatch, exact_copies
):
    data = save_npz(tmp_path / "data", splits(24, 12, side=8))
    arguments = [data if word == "D" else word for word in command.split()]
    monkeypatch.setattr("mismatch_audit.cli.progress.ANNOUNCED_SECONDS", 1e6)
    monkeypatch.setattr(timing, "_seconds_a_row", lambda work: (1e6, 0))
    first, again = (audit(*arguments, "--epochs", 1).err for _ in range(2))
    assert first.count("This will take about") == 1
    assert "This will take" not in again
    assert "default preset" not in first

    with simulated("cuda"):
        assert "--preset paper for the paper's" in audit(*arguments, "--epochs", 1).err
