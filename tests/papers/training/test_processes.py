"""Trainings in real processes: under torchrun on 127.0.0.1, and on Dask workers."""

import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

from mismatch_audit.papers.training import loop


@pytest.fixture
def command(tmp_path):
    rng = np.random.default_rng(0)
    for name, n in (("train", 70), ("test", 21)):
        np.savez(tmp_path / f"{name}.npz", images=rng.integers(100, 140, (n, 8, 8, 3), dtype=np.uint8))
    data = ["--train", tmp_path / "train.npz", "--test", tmp_path / "test.npz"]
    return ["bpd", *data, "--device", "cpu", "--precision", "fp32", "--no-remix", "--json"]


def torchrun(*arguments, program=("-m", "mismatch_audit")):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    options = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port]
    line = [sys.executable, "-m", "torch.distributed.run", *options, *program, *arguments]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    return subprocess.run([*map(str, line)], capture_output=True, text=True, env=environment, timeout=300)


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

    launched = torchrun(*command, "-o", out)
    assert launched.returncode == 0, launched.stderr
    assert launched.stderr.count("resuming at step 4 of 10") == launched.stderr.count("Wrote") == 1
    together = json.loads(launched.stdout)
    assert together == json.loads((out / "result.json").read_text())
    assert together["provenance"]["processes"] == 2
    np.testing.assert_allclose(scores(together), scores(alone), atol=1e-3)


def test_dask_workers_give_the_local_result(audit, command, cache):
    pytest.importorskip("distributed")
    command += ["--model", "vae-resnet", "--epochs", 2]
    remote = audit(*command, "--workers", 1).json
    shutil.rmtree(cache / "trainings")
    np.testing.assert_allclose(scores(remote), scores(audit(*command).json), atol=1e-3)
