"""`audit check`: each check's findings."""

import re
from pathlib import Path

import huggingface_hub
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.stats

from mismatch_audit import audit_check, audit_leaks, audit_score, load_dataset, split
from mismatch_audit.checks import registry
from mismatch_audit.copies import links
from tests.checks.datasets import EXACT, QUICK, found, issues, photos, repair_words, save_table, save_videos
from tests.samples import FAST, encoded, pictures, put, save_folders, save_npz, splits

pytestmark = pytest.mark.usefixtures("in_a_folder")


def test_a_dataset_without_splits_is_checked_and_gets_a_first_split(audit, check):
    images, labels = photos(sizes={"all": 30})["all"]
    images[2], images[5] = images[0, :, ::-1], images[4]  # 0 and 2 are of one class, 4 and 5 are not
    save_folders(Path(), {"d": (images, labels)})
    entry = check("d", "-o", "out", status=0)
    assert entry["checks"] == {
        "files": "passed",
        "copies": "warned",
        "overlaps": "skipped",
        "groups": "passed",
        "mismatch": "skipped",
        "labels": "skipped",
        "annotations": "skipped",
        "shortcuts": "passed",
        "size": "skipped",
    }
    assert [(each["severity"], each["count"]) for each in entry["findings"]] == [("warn", 1), ("note", 1)]
    assert [(row["file"], row["other"]) for row in issues(Path("out"))] == [
        ("cat/0005.png", "bird/0004.png"),
        ("bird/0002.png", "bird/0000.png"),
    ]
    visible = sorted(file.name for file in Path("out").glob("[!.]*"))
    assert visible == ["issues.csv", "report.html", "result.json"]
    words, output = repair_words(entry["findings"][1])
    assert audit(*words).status == 0
    assert check(output)["checks"]["copies"] == "warned"
    assert audit("report", "d", *FAST).refused("audit check")


def test_files_names_unreadable_blank_and_stray_images(audit, check):
    data = splits()
    data["test"][0][3] = 200
    save_folders(Path("d"), data)
    put(Path("d/train/cat/broken.png"), encoded(pictures(1)[0])[:60])
    put(Path("d/stray.png"), encoded(pictures(1, seed=9)[0]))
    entry = check("d", *EXACT, "-o", "out", status=3)
    assert [(each["severity"], each["count"], each["splits"]) for each in found(entry, "files")] == [
        ("fail", 1, ["train"]),
        ("warn", 1, ["test"]),
        ("warn", 1, []),
    ]
    files = [row["file"] for row in issues(Path("out")) if row["check"] == "files"]
    assert files == ["train/cat/broken.png", "test/bird/0003.png", "stray.png"]
    assert "--skip-unreadable" in found(entry, "size")[0]["repair"]
    assert check("d", *EXACT, "--skip-unreadable", status=0)["checks"]["files"] == "warned"
    assert check("d", *EXACT, "--ignore", "files", status=0)["checks"]["files"] == "skipped"
    assert audit("check", "d", "--ignore", "flies").refused("flies", "files, copies")


def test_issues_count_the_rows_of_a_table_as_it_is_stored(check):
    data = splits()
    data["test"][0][9] = data["train"][0][20]
    Path("d").mkdir()
    for name, (images, labels) in data.items():
        cells = [b"damaged" if row in (2, 9 - 1) else encoded(image) for row, image in enumerate(images)]
        pq.write_table(pa.table({"image": cells, "label": labels}), f"d/{name}.parquet")
    check("d", *EXACT, "--ignore", "mismatch", "-o", "out", status=3)
    rows = [(row["check"], row["split"], row["file"], row["other"]) for row in issues(Path("out"))]
    unreadable = [("files", split, row, "") for split in ("train", "test") for row in ("2", "8")]
    assert rows == [*unreadable, ("copies", "test", "9", "20")]


def test_a_mostly_blank_dataset_skips_copies():
    images = np.arange(40, dtype=np.uint8)[:, None, None, None] * np.ones((1, 16, 16, 3), np.uint8) * 5
    [entry] = audit_check((images[:30], images[30:]), ignore="mismatch").results
    assert (entry["checks"]["copies"], entry["checks"]["groups"]) == ("skipped", "skipped")
    assert "10 of 10 test images look blank" in entry["skipped"]["copies"]
    assert not any(each["repair"] for each in entry["findings"])  # no command can name arrays


def test_suggested_groups_fail_like_declared_ones_everywhere(audit, check):
    save_videos(Path("d"), lambda clip, frame: "test" if clip >= 18 or (clip < 3 and frame < 2) else "train")
    [finding] = found(check("d", *EXACT, "-o", "out", status=3), "groups")
    assert (finding["severity"], finding["count"], finding["splits"]) == ("fail", 3, ["train", "test"])
    leaked = {f"test/clip{clip}_{frame}.png" for clip in range(3) for frame in range(2)}
    assert {row["file"] for row in issues(Path("out")) if row["check"] == "groups"} == leaked
    gate = ["leaks", *EXACT, "--fail-on-leaks"]
    assert (audit(*gate, "d").status, audit(*gate, "d", "--ignore", "groups").status) == (3, 0)
    values = "".join(f"{file.relative_to('d')},0.5\n" for file in Path("d/test").iterdir())
    scores = put(Path("iou.csv"), f"file,iou\n{values}".encode())
    assert audit_score("d", scores, value="iou", ssim=1).results[0]["n_leaked"] == len(leaked)

    def clips_on_two_sides(folder):
        sides = [
            {file.name.partition("_")[0] for file in Path(folder, name).iterdir()}
            for name in ("train", "test")
        ]
        return len(sides[0] & sides[1])

    assert audit(*repair_words(finding)[0]).status == 0
    assert audit("split", "d", *EXACT, "--ignore", "groups", "-o", "apart").status == 0
    assert audit("leaks", "d", *EXACT, "--write-clean", "clean").status == 0
    assert (clips_on_two_sides("d_split"), clips_on_two_sides("clean")) == (0, 0)
    assert clips_on_two_sides("apart") > 10
    assert load_dataset("clean").split_sizes == {"train": 138, "test": 48}


def test_a_column_of_patients_fails_even_beside_the_groups_that_we_wrote(audit):
    data = splits()
    data["train"][0][1] = data["train"][0][30]
    patients = {"train": np.arange(60) // 6, "test": 10 + np.arange(30) // 6}
    save_table(Path("d"), {name: (x, y % 2) for name, (x, y) in data.items()}, patient_id=patients)
    [entry] = split("d", "apart", ssim=1, ignore="groups").results
    assert (entry["after"]["shared_groups"], entry["after"]["group_sources"]) == (None, [])
    assert load_dataset("apart").groups is not None
    assert "--groups patient_id" in " ".join(load_dataset("apart").notes)
    assert audit("leaks", "apart", *EXACT, "--fail-on-leaks").status == 3
    outcome = audit("split", "d", *EXACT, "-o", "together")
    assert "Groups were known from the column patient_id" in outcome.out
    assert audit("leaks", "together", *EXACT, "--groups", "patient_id", "--fail-on-leaks").status == 0


def test_too_few_groups_skip_the_verdict_and_still_give_a_page(audit, check):
    videos = {"train": np.zeros(60, int), "test": np.arange(30) // 15 + 1}
    save_npz(Path("d"), splits(), groups=videos)
    entry = check("d", *EXACT, status=0)
    assert entry["checks"]["mismatch"] == "skipped"
    assert "groups" in entry["skipped"]["mismatch"]
    for command in ("report", "fid"):
        assert audit(command, "d", *FAST, "--fail-on-mismatch", "-o", command).status == 0
        assert "Too little data" in Path(command, "report.html").read_text("utf-8")


def test_size_gives_the_widest_interval_of_the_independent_images(check):
    data = splits(400, 400, side=8)
    save_npz(Path("alone"), data)
    save_npz(Path("in_fours"), data, groups={"train": -1 - np.arange(400), "test": np.arange(400) // 4})
    alone, in_fours = (check(name, "--ignore", "mismatch,copies") for name in ("alone", "in_fours"))
    assert (alone["checks"]["size"], in_fours["checks"]["size"]) == ("passed", "warned")
    for entry, independent in ((alone, 400), (in_fours, 100)):
        [size] = entry["details"]["size"]["held_out"]
        interval = scipy.stats.binomtest(independent // 2, independent).proportion_ci(method="wilson")
        assert size["independent"] == independent
        assert size["uncertainty"] == pytest.approx(50 * (interval.high - interval.low), abs=0.2)
    assert found(in_fours, "size")[0]["repair"] == "audit split in_fours --folds 5 -o in_fours_folds"


def test_without_the_weights_the_other_checks_still_run(audit, monkeypatch):
    def offline(*_, **__):
        raise OSError("no route to host")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    data = splits()
    data["test"][0][0] = data["train"][0][0]
    outcome = audit("check", save_npz(Path("d"), data), *EXACT, "--json")
    [entry] = outcome.json["results"]
    assert (outcome.status, entry["checks"]["copies"], entry["checks"]["mismatch"]) == (
        3,
        "failed",
        "skipped",
    )
    assert "--extractor pixels" in entry["skipped"]["mismatch"]
    assert audit("check", "d", "--weights", put(Path("own.pth"), b"?")).refused("weights")


@pytest.mark.parametrize("command", [["check", *QUICK], ["report", *FAST]])
def test_copies_are_searched_once_and_under_the_users_options(audit, monkeypatch, command):
    data = photos()
    data["test"][0][0] = data["train"][0][0, :, ::-1]
    save_folders(Path("d"), data)
    searches, search = [], links.find_copies
    monkeypatch.setattr(links, "find_copies", lambda *a, **k: searches.append(1) or search(*a, **k))
    outcome = audit(*command, "d", "--size", 8, "--groups", "auto", "--json")
    assert (len(searches), len(found(outcome.json["results"][0], "copies", "fail"))) == (1, 1)

    [pair] = audit_leaks("d").results[0]["review"]
    put(Path("no.csv"), f"id,other_id\n{pair['images'][0]['id']},{pair['images'][1]['id']}\n".encode())
    for options, said in ((EXACT, "only exact copies"), (["--not-copies", "no.csv"], "1 pair was dismissed")):
        outcome = audit(*command, "d", *options)
        assert said in outcome.out
        assert "FAIL" not in outcome.out
        assert "d_split" not in outcome.out


def test_an_annotation_share_is_that_of_the_label_files(check):
    images = pictures(200)
    images[60:120] = images[0]  # which the test counts once
    for row, image in enumerate(images):
        name = "train" if row < 120 else "val"
        put(Path(f"d/images/{name}/{row}.png"), encoded(image))
        put(Path(f"d/labels/{name}/{row}.txt"), b"0 0.5 0.5 0.2 0.2\n" * (2 if 0 < row < 55 else 1))
    put(Path("d/data.yaml"), b"train: images/train\nval: images/val\nnames: [jug]\n")
    [finding] = found(check("d", *EXACT), "mismatch", "fail")
    assert f"2 or more objects are {54 / 120:.1%} in train and 0.0% in val" in finding["message"]


def test_the_manuals_example_of_a_check_works(audit, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/architecture.md").read_text("utf-8")
    module = {}
    exec(re.search(r"(?s)```python\n(.*?CHECK = .*?)```", manual)[1], module)
    registry.CHECKS.append(module["CHECK"])
    try:
        save_folders(Path("d"), splits(side=32))
        put(Path("d/test/cat/small.png"), encoded(pictures(1, side=8)[0]))
        for command in (["check", *QUICK, "-o", "out"], ["report", *FAST]):
            assert re.search(r"WARN +tiny +1 ", audit(*command, "d", *EXACT).out)
        assert [row["file"] for row in issues(Path("out")) if row["check"] == "tiny"] == [
            "test/cat/small.png"
        ]
    finally:
        registry.CHECKS.pop()


def test_a_false_pair_with_another_dataset_can_be_dismissed(check):
    data = photos()
    save_folders(Path("d"), data)
    save_folders(Path(), {"other": (data["test"][0][:1, :, ::-1], None)})
    [pair] = check("d", "--against", "other", "--ignore", "mismatch", status=3)["details"]["copies"]["review"]
    put(Path("no.csv"), f"id,other_id\n{pair['images'][0]['id']},{pair['images'][1]['id']}\n".encode())
    entry = check("d", "--against", "other", "--ignore", "mismatch", "--not-copies", "no.csv", status=0)
    assert [each["count"] for each in found(entry, "copies")] == [1]


def test_issues_name_real_files_for_splits_given_apart_and_for_another_dataset(check):
    data = splits() | {"val": splits(3, 30, seed=1)["test"]}
    data["val"][0][0] = data["train"][0][0]
    save_folders(Path("d"), data)
    save_folders(Path("other"), {"val": (data["train"][0][[1]], [0]), "train": (pictures(1, 7), [0])})
    check("--train", "d/train", "--test", "d/val", "--against", "other", *EXACT, "-o", "out")
    pairs = [(row["file"], row["other"]) for row in issues(Path("out")) if row["check"] == "copies"]
    expected = [
        ("d/val/bird/0000.png", "d/train/bird/0000.png"),
        ("d/train/bird/0001.png", "other/val/bird/0000.png"),
    ]
    assert [[Path(file).resolve() for file in pair] for pair in pairs] == [
        [Path(file).resolve() for file in pair] for pair in expected
    ]


@pytest.mark.parametrize("declared", [[], ["--groups", "patient_id"]])
def test_groups_are_skipped_where_a_split_names_none(check, declared):
    data = {name: (images, labels % 2) for name, (images, labels) in splits().items()}
    save_table(Path("d"), data, patient_id={"train": np.arange(60) // 2, "test": [""] * 30})
    entry = check("d", *declared, *EXACT, "--ignore", "mismatch")
    assert (entry["checks"]["groups"], entry["skipped"]["groups"][-4:]) == ("skipped", "test")


def test_many_splits_still_fit_one_screen(audit):
    images = pictures(160) // 4 + np.arange(160, dtype=np.uint8)[:, None, None, None] // 20 * 25
    np.savez("d.npz", images=images, site=np.arange(160) // 20)
    outcome = audit("check", "d.npz", "--split-by", "site", *QUICK, *EXACT, "--ignore", "groups")
    assert sum(1 + len(line) // 84 for line in (outcome.err + outcome.out).splitlines()) <= 25
    assert "Split 1 images differ from split 0 images" in outcome.out
    assert "more, which --verbose lists" in outcome.out
