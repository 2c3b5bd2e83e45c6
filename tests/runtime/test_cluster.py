"""Dask on loopback, with real worker processes."""

import os
import socket

import distributed
import pytest

from mismatch_audit import AuditError
from mismatch_audit.measure import extract
from mismatch_audit.runtime import executors
from tests.samples import FAST, figures, save_folders, splits


def test_two_workers_give_the_local_result(tmp_path, monkeypatch, forked_workers):
    monkeypatch.setitem(extract._SHARD_IMAGES, "cpu", 32)
    folder = save_folders(tmp_path / "d", splits())
    options = {"extractor": "resnet18", "resolution": 32, "precision": "fp32", "device": "cpu"}
    local = figures(folder, **options)
    monkeypatch.setenv("MISMATCH_AUDIT_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(extract.Runner, "run", pytest.fail)
    assert figures(folder, workers=2, **options) == {k: pytest.approx(v, rel=1e-5) for k, v in local.items()}


def test_a_run_survives_a_worker_that_dies_in_a_job(tmp_path, monkeypatch, distinct_images, forked_workers):
    data, marker = splits(400, 200), tmp_path / "died"
    local = figures(data, device="cpu")

    def die_once(shard):
        if len(shard.inputs) < 128 and not marker.exists():
            marker.touch()
            os._exit(9)
        from mismatch_audit.measure.extract import _extract_shard

        return _extract_shard(shard)

    monkeypatch.setenv("MISMATCH_AUDIT_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(extract, "_extract_shard", die_once)
    with executors._local_cluster(distributed, 2) as cluster:
        assert cluster.scheduler_address.startswith("tcp://127.0.0.1:")
        assert figures(data, device="cpu", scheduler=cluster.scheduler_address) == local
    assert marker.exists()


def test_a_scheduler_that_does_not_answer_is_named(audit, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert audit("fid", "--dataset", "digits", *FAST, "--scheduler", address).refused(address)


def test_one_named_gpu_is_refused_with_workers():
    with pytest.raises(AuditError, match="CUDA_VISIBLE_DEVICES"):
        executors.Cluster(workers=2, device="cuda:1")
