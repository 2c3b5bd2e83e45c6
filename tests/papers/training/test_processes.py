"""Trainings in real processes: as torchrun's ranks on 127.0.0.1, and on Dask workers."""

import json
import shutil
import sys

import numpy as np
import pytest

from mismatch_audit.papers.training import loop
from tests import processes


@pytest.fixture
def command(tmp_path):
    rng = np.random.default_rng(0)
    for name, n in (("train", 70), ("test", 11)):
        np.savez(tmp_path / f"{name}.npz", images=rng.integers(100, 140, (n, 8, 8, 3), dtype=np.uint8))
    data = ["--train", tmp_path / "train.npz", "--test", tmp_path / "test.npz"]
    return ["bpd", *data, "--device", "cpu", "--precision", "fp32", "--no-remix", "--json"]


def scores(result):
    return [
        [p["train_bpd"], p["test_bpd"], *p["gap_ci"]] for entry in result["results"] for p in entry["curve"]
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="gloo's loopback device is named for Linux and macOS")
def test_two_processes_resume_a_training_and_match_one_process(audit, command, tmp_path, cache, monkeypatch):
    # An odd batch and an odd number of pairs, so that the two processes get unequal shares.
    command += ["--model", "vae", "--model", "vdm", "--batch-size", 7, "--epochs", 1]
    alone = audit(*command).json
    shutil.rmtree(cache / "trainings")

    out, update = tmp_path / "out", loop.Learner.update

    def interrupted(learner):
        if learner.step == 5:
            raise KeyboardInterrupt
        update(learner)

    monkeypatch.setattr(loop.Learner, "update", interrupted)
    assert audit(*command, "-o", out).status == 130

    statuses = processes.on_two_ranks(processes.command, *command, "-o", out, log=tmp_path / "rank")
    printed, said = (
        "".join(file.read_text() for file in tmp_path.glob(f"rank?.{end}")) for end in ("out", "err")
    )
    assert statuses == [0, 0], said
    assert said.count("resuming at step 4 of 10") == said.count("Wrote") == 1
    together = json.loads(printed)
    assert together == json.loads((out / "result.json").read_text())
    assert together["provenance"]["processes"] == 2
    np.testing.assert_allclose(scores(together), scores(alone), atol=1e-3)


def test_dask_workers_give_the_local_result(audit, command, cache, forked_workers):
    command += ["--model", "vae-resnet", "--epochs", 1]
    remote = audit(*command, "--workers", 1).json
    shutil.rmtree(cache / "trainings")
    np.testing.assert_allclose(scores(remote), scores(audit(*command).json), atol=1e-3)
