"""The published figures stand beside a result on the papers' own datasets, and on no other."""

import csv
import shutil

import pytest

from mismatch_audit import audit_fid
from mismatch_audit.papers.published.xiao2023 import beside_fid

FID = ("--extractor", "pixels", "--splits", 2, "--permutations", 199)
pytestmark = pytest.mark.usefixtures("server", "exact_copies", "in_a_folder")


def rows(folder, name="published"):
    with (folder / f"{name}.csv").open(encoding="utf-8-sig") as file:
        return {row[0]: row[1:] for row in csv.reader(file)}


def test_fid_sets_table_1_beside_its_own_and_says_what_differs(audit, tmp_path):
    out = audit("fid", "svhn", "cifar10", "cifar100", *FID, "-o", "out").out
    table, own = rows(tmp_path / "out"), rows(tmp_path / "out", "table")
    assert list(table)[1:] == ["svhn, here", "svhn, published", "cifar10, here", "cifar10, published"]
    assert table["svhn, published"][:2] == ["3.309 ± 0.029", "16.687 ± 0.325"]
    assert table["cifar10, here"][1] == own["FD-pixels(train″, test′)"][1]
    for difference in (
        "FD-pixels, not FID",
        "not 10,000",
        "--splits 2, not 5",
        "IS by probe, not densenet121",
    ):
        assert difference in out
    assert audit("report", "--from", "out").out == out


def test_the_papers_method_has_no_differences():
    result = audit_fid("svhn", extractor="pixels", permutations=199)
    result.results[0] |= {"metric": "FID", "size": 10_000, "is_model": "resnet18"}
    assert beside_fid(result.results, result.provenance)[1].text.startswith("The method is the paper's")


def test_a_folder_called_svhn_is_not_svhn(audit, tmp_path):
    (tmp_path / "svhn").mkdir()
    for file in (tmp_path / "served").glob("*_32x32.mat"):
        shutil.copy(file, tmp_path / "svhn")
    assert "remix_of" not in audit("fid", "./svhn", *FID, "--json").json["results"][0]
    assert "Xiao" not in audit("fid", "./svhn", *FID).out
    assert audit("remix", "./svhn", "-o", "remixed").status == 0
    assert "Xiao" not in audit("fid", "remixed", *FID).out


def test_a_part_of_the_remix_is_not_svhn_remix(audit):
    audit("remix", "svhn", "--format", "folders", "-o", "remixed")
    assert "Xiao" in audit("fid", "remixed", *FID).out
    assert "remix_of" not in audit("fid", "remixed", "--exclude", "0", *FID, "--json").json["results"][0]


def test_only_the_papers_remix_of_svhn_stands_beside_svhn_remix(audit):
    audit("remix", "svhn", "-o", "remixed")
    assert "3.326 ± 0.015" in audit("fid", "remixed", *FID).out
    assert "3.326 ± 0.015" in audit("fid", "svhn-remix", *FID).out
    audit("remix", "svhn", "--counts", "pooled", "-o", "pooled")
    assert "Xiao" not in audit("fid", "pooled", *FID).out
    assert "Xiao" not in audit("fid", "svhn", "--compare", "test", "train", *FID).out


def test_bpd_and_classifier_stand_beside_figure_2(audit, tmp_path):
    small = ("--epochs", 1, "--resolution", 8)
    out = audit("bpd", "svhn", "--model", "vdm", "--model", "png", *small, "-o", "bpd").out
    table = rows(tmp_path / "bpd")
    assert (table["vdm, original, published"], table["vdm, remix, published"]) == (
        ["1.64", "1.43"],
        ["1.59", "1.6"],
    )
    assert len(table) == 5
    assert (
        "Unlike the paper: --preset quick, not paper; --epochs 1; --resolution 8; a remix drawn here" in out
    )
    out = " ".join(audit("classifier", "svhn", "--seeds", 1, "--size", 10, *small).out.split())
    assert "convnet_16, not resnet18" in out
    assert "scores on 10 images a split; --seeds 1, not 5" in out
    assert "Xiao" not in audit("classifier", "cifar10", "--seeds", 1, *small).out


def test_gaps_stand_beside_those_of_the_same_models(audit, tmp_path):
    flags = ("--model", "lenet", "--epochs", 1)
    out = audit("gaps", "cifar10", "cifar10.2", *flags, "-o", "out").out
    published = list(map(float, rows(tmp_path / "out")["1 model, published"]))
    assert published == pytest.approx([14.4, 9.7, 4.7])  # its Table 5
    assert rows(tmp_path / "out", "published_accuracies")["lenet, published"][:3] == ["65.2", "50.8", "58.4"]
    assert "training sets of 50, not 10,000" in out
    assert "Lu et al" not in audit("gaps", "cifar10.2", "cifar10", *flags).out
    out = audit("gaps", "cifar10", "cifar10.2", "--model", "linear", "--epochs", 1).out
    assert "34 models, published 14.3 9.3 4.9" in " ".join(out.split())
