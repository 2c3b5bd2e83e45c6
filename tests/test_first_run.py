"""The headline commands as typed, with an empty cache and a host that drops connections and answers 503.

The files have the official layouts and stand-in images, and Inception has random weights.
"""

import json
import os
import runpy
import sys
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import pytest

from benchmarks import official_files, rehearsal
from mismatch_audit import torch_dataset
from mismatch_audit.core import suggest as commands
from mismatch_audit.data.named import NAMED
from mismatch_audit.measure import extractors
from mismatch_audit.runtime.files import file_hash
from tests.processes import command, on_two_ranks, start, status_of
from tests.samples import FAST, save_folders, splits


@pytest.fixture
def bad_line(server, tmp_path, monkeypatch):
    server.faults = cycle(["drop", 503, None])
    monkeypatch.chdir(tmp_path)
    yield server
    for name in set(server.requests):
        first, refused, last = (
            n for path, n in zip(server.requests, server.starts, strict=True) if path == name
        )
        assert first == 0 < refused == last


def test_fid_of_svhn(audit, bad_line, inception_weights, monkeypatch):
    (bad_line.root / "inception.pth").symlink_to(inception_weights)
    monkeypatch.setattr(extractors, "INCEPTION_WEIGHTS", bad_line.remote("inception.pth"))
    outcome = audit("fid", "--dataset", "svhn", "--splits", "5")
    assert outcome.status == 0, outcome.err
    assert "FID(train″, test′)" in outcome.out
    assert outcome.err.count("dropped the connection") == outcome.err.count("answered 503") == 3


def test_remix_of_svhn(audit, bad_line):
    outcome = audit("remix", "svhn", "-o", "svhn_remix/")
    assert outcome.status == 0
    assert "No copy was found on both sides." in outcome.out
    assert {"train_32x32.mat", "test_32x32.mat", "LOADING.md"} < set(os.listdir("svhn_remix"))  # noqa: PTH208
    assert sorted(torch_dataset("svhn_remix", "test").targets) == sorted([*range(10)] * 2)


def test_gaps_of_cifar10_and_cifar10_2(audit, bad_line, few_patches):
    outcome = audit("gaps", "--source", "cifar10", "--target", "cifar10.2")
    assert outcome.status == 0, outcome.err
    assert "lenet" in outcome.out
    assert len(set(bad_line.requests)) == 3


def bpd_of_svhn(remotes):
    NAMED["svhn"] = replace(NAMED["svhn"], remotes=remotes)
    return command("bpd", "--dataset", "svhn", "--model", "png", "--no-remix", "--device", "cpu", "--json")


@pytest.mark.skipif(sys.platform == "win32", reason="gloo's loopback device is named for Linux and macOS")
def test_the_processes_of_torchrun_download_once(server, tmp_path):
    server.faults = cycle(["slow"])
    assert on_two_ranks(bpd_of_svhn, NAMED["svhn"].remotes, log=tmp_path / "rank") == [0, 0]
    assert json.loads((tmp_path / "rank0.out").read_text())["provenance"]["processes"] == 2
    assert sorted(server.requests) == ["/test_32x32.mat", "/train_32x32.mat"]


def as_a_module_in_cp1252(*words):
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="cp1252")
    sys.argv = ["mismatch_audit", *map(str, words)]
    runpy.run_module("mismatch_audit", run_name="__main__")


def test_redirected_output_is_utf_8_where_the_locale_is_cp1252(tmp_path):
    data = save_folders(tmp_path / "数据", splits(30, 15))
    assert status_of(start(as_a_module_in_cp1252, "fid", "--dataset", data, *FAST, log=tmp_path / "run")) == 0
    assert "train″" in (tmp_path / "run.out").read_text("utf-8")
    assert "数据" in (tmp_path / "run.err").read_text("utf-8")


def test_under_its_second_name_it_suggests_commands_by_that_name(audit, monkeypatch, distinct_images):
    assert list(Path(sys.executable).parent.glob("mismatch-audit*"))
    monkeypatch.setattr(sys, "argv", ["/somewhere/mismatch-audit"])
    assert "  mismatch-audit split digits" in audit("fid", "--dataset", "digits", *FAST).out


def test_a_suggested_command_is_quoted_for_the_windows_shell(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    line = commands.suggest("leaks", "C:\\my data\\", {"groups": "^(a|b)_"}, ["groups"], "-o", "D:\\out").text
    assert line == 'audit leaks "C:\\my data\\\\" --groups "^(a|b)_" -o D:\\out'


def test_the_rehearsal_serves_files_that_are_read_as_the_official_ones(cifar, tmp_path):
    official_files.write_svhn(tmp_path, cifar, None, shrink=500)
    checksums = {file.name: file_hash(file) for file in tmp_path.iterdir()}
    (tmp_path / "checksums.json").write_text(json.dumps(checksums))
    with rehearsal.serving(tmp_path) as url:
        cost, _ = rehearsal.run(url, rehearsal.COMMANDS["remix"].split(), tmp_path)
    assert cost.keys() == {"seconds", "seconds_to_the_answer", "peak_gb"}
    assert len(torch_dataset(tmp_path / "svhn_remix", "test")) == 26_032 // 500
