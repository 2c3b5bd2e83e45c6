import json
import subprocess
from statistics import fmean

import numpy as np
import pytest

from examples import ci_gate, harder_or_different, own_folder, svhn_mismatch, torch_dataset
from mismatch_audit import audit_fid
from mismatch_audit.cli.app import run
from tests.samples import AUDIT, save_folders, save_npz, splits


def darker_test():
    data = splits(120, 60)
    return data | {"test": (data["test"][0] - np.minimum(data["test"][0], 30), data["test"][1])}


def printed(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_own_folder_finds_the_shift_and_its_remix_passes(tmp_path, capsys):
    own_folder.main(save_folders(tmp_path / "photos", darker_test()), tmp_path / "remix", "pixels")
    assert printed(capsys)[2].startswith("largest difference: brightness, effect -")
    assert audit_fid(tmp_path / "remix", extractor="pixels").results[0]["mismatch"] is False


def test_torch_dataset_flags_the_blurred_split_only(capsys, distinct_images):
    torch_dataset.main()
    assert [line.split(",")[0] for line in printed(capsys)] == [
        "as split: mismatch False",
        "blurred: mismatch True",
    ]


def test_ci_gate_names_each_fault(tmp_path):
    assert ci_gate.faults(save_npz(tmp_path / "good", splits(120, 60)), "pixels") == []
    bad = darker_test()
    bad["test"][0][0] = bad["train"][0][0]
    copies, mismatch = ci_gate.faults(save_npz(tmp_path / "bad", bad), "pixels")
    assert copies.startswith("1 of 60 test images is a copy")
    assert mismatch.startswith("Test images differ")
    assert "not compared" in ci_gate.faults(save_npz(tmp_path / "tiny", splits(6, 3)), "pixels")[0]


@pytest.fixture
def in_this_process(monkeypatch):
    def call(command):
        assert command[:3] == AUDIT
        few_dimensions = ["--dim", "100"] if command[3] == "simulate" else []
        return run([*map(str, command[3:]), *few_dimensions])

    monkeypatch.setattr(subprocess, "call", call)


def test_svhn_example_ends_with_the_published_figures(
    tmp_path, capsys, server, exact_copies, in_this_process
):
    """On a stand-in in SVHN's files."""
    out = tmp_path / "out"
    svhn_mismatch.main(
        ["-o", str(out), "--dataset=svhn", "--fid=--extractor pixels", "--training=--epochs 1 --resolution 8"]
    )
    closing = capsys.readouterr().out.partition("Beside the published figures")[2]
    fid, bpd = (
        json.loads((out / part / "result.json").read_text())["results"][0] for part in ("fid/svhn", "bpd")
    )
    for figure in ("16.687", f"{fmean(fid['fid_across']):.3f}", "1.43", f"{bpd['test_bpd']:.3f}", "0.23"):
        assert figure in closing


def test_gaps_example_draws_the_papers_figures(tmp_path, capsys, in_this_process):
    harder_or_different.main(["--from-table", "lu2020", "-o", str(tmp_path)])
    assert "harder by 9.3 points" in capsys.readouterr().out
    for figure in ("gaps/accuracies.png", "gaps/gaps.png", "simulate/simulation.png"):
        assert (tmp_path / figure).is_file()
