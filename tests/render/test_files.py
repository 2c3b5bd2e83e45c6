"""`-o` replaces no file that we did not write."""

import pytest

from mismatch_audit import load_dataset
from tests.samples import (
    FAST,
    contents,
    encoded,
    figures,
    pictures,
    put,
    save_folders,
    save_listed,
    save_npz,
    splits,
)

DATA = splits()


def test_a_datasets_own_list_survives_a_report_into_its_folder(audit, tmp_path):
    save_listed(tmp_path, DATA)
    (tmp_path / "list.csv").rename(tmp_path / "labels.csv")
    before = contents(tmp_path)
    for _ in range(2):
        outcome = audit("report", "--dataset", tmp_path, *FAST, "-o", tmp_path)
        assert "Ours is labels.audit.csv" in outcome.err
    assert before.items() <= contents(tmp_path).items()
    assert sorted(file.name for file in tmp_path.glob("labels*")) == ["labels.audit.csv", "labels.csv"]
    assert figures(tmp_path) == figures(DATA)
    assert not load_dataset(tmp_path).origin.passed_over


@pytest.mark.parametrize("place", [".", "report", "train", "train/cat"])
def test_our_output_inside_a_dataset_is_no_part_of_it(audit, tmp_path, place):
    save_folders(tmp_path, DATA)
    assert audit("report", "--dataset", tmp_path, *FAST, "-o", tmp_path / place).status == 0
    assert figures(tmp_path) == figures(DATA)
    assert len(load_dataset(tmp_path / "train")) == 60


def test_a_file_of_ours_that_the_user_has_edited_is_the_users(audit, tmp_path):
    command = ["fid", "--dataset", save_folders(tmp_path / "data", DATA), *FAST, "-o", tmp_path]
    audit(*command)
    mine = {"table.tex": b"my caption", "fid.png": encoded(pictures(1)[0]), "splits.npz": b"mine"}
    for name, content in mine.items():
        put(tmp_path / name, content)
    table = (tmp_path / "table.csv").read_text()
    audit(*command, "--seed", 1)
    assert mine.items() <= contents(tmp_path).items()
    assert (tmp_path / "table.csv").read_text() != table
    assert sorted(file.name for file in tmp_path.glob("*.audit.*")) == [
        "fid.audit.png",
        "splits.audit.npz",
        "table.audit.tex",
    ]


@pytest.mark.parametrize("name", ["result.json", "report.html"])
def test_a_result_or_page_of_the_users_stops_the_command_before_its_work(audit, tmp_path, name):
    put(tmp_path / name, b'{"accuracy": 0.9}')
    outcome = audit("fid", "--dataset", "digits", *FAST, "-o", tmp_path)
    assert outcome.refused(name, "not ours")
    assert "Features" not in outcome.err
    assert contents(tmp_path) == {name: b'{"accuracy": 0.9}'}


def test_a_rerun_removes_what_that_command_no_longer_makes_and_nothing_else(audit, tmp_path):
    leaky, out = splits(), tmp_path / "out"
    leaky["test"][0][:2] = leaky["train"][0][:2]
    audit("simulate", "--dim", 100, "-o", out)
    audit("leaks", save_npz(tmp_path / "leaky", leaky), "--ssim", 1, "-o", out)
    put(out / "pairs.tex", b"my caption")
    put(out / "notes.txt", b"mine")
    before = contents(out).keys()
    audit("leaks", save_npz(tmp_path / "sound", DATA), "--ssim", 1, "-o", out)
    assert before - contents(out).keys() == {"leaks.png", "leaks.csv", "pairs.csv", "pairs.md"}
