"""`audit split`, and the advice that leads to it."""

import numpy as np
import pytest

from mismatch_audit import load_dataset, split
from mismatch_audit.data.images.sets import to_array
from tests.checks.test_many_splits import advice
from tests.copies.pictures import textures
from tests.layouts import LAYOUTS, csv_rows, items, save_csv
from tests.samples import (
    CLASSES,
    FAST,
    SAVERS,
    contents,
    encoded,
    pictures,
    put,
    save_folders,
    save_npz,
    splits,
)


def unsplit(root, count=60):
    return save_folders(root, {"d": (pictures(count), np.arange(count) % 3)}) / "d"


def rows(dataset):
    return sorted(
        (image.tobytes(), dataset.class_of(row)) for row, image in enumerate(to_array(dataset.images))
    )


def test_an_unsplit_dataset_becomes_70_15_15_with_even_classes(audit, tmp_path):
    source = unsplit(tmp_path)
    assert audit("split", source, "-o", tmp_path / "new").status == 0
    new = load_dataset(tmp_path / "new")
    assert new.split_sizes == {"train": 42, "val": 9, "test": 9}
    assert np.bincount(new.test.labels).tolist() == [3, 3, 3]
    assert rows(new) == rows(load_dataset(source))
    assert not new.origin.passed_over
    listed = csv_rows(tmp_path / "new/assignment.csv")
    assert list(listed[0]) == ["file", "split", "group"]
    assert all(
        (tmp_path / "new" / row["split"] / row["file"]).read_bytes() == (source / row["file"]).read_bytes()
        for row in listed
    )
    same, other = (split(source, seed=seed).arrays["indices"]["test"] for seed in (0, 1))
    assert np.array_equal(same, np.load(tmp_path / "new/test_index.npy"))
    assert not np.array_equal(same, other)


@pytest.mark.parametrize("ratios", ["train=4,val=1,test=1", "train=2,val=1"])
@pytest.mark.parametrize("layout", SAVERS)
def test_every_plain_layout_gains_and_loses_splits(tmp_path, layout, ratios):
    source = SAVERS[layout](tmp_path / "d", splits())
    split(source, ratios=ratios, output=tmp_path / "new", ssim=1)
    new = load_dataset(tmp_path / "new")
    assert new.split_sizes == (
        {"train": 60, "val": 15, "test": 15} if "test" in ratios else {"train": 60, "val": 30}
    )
    assert rows(new) == rows(load_dataset(source))


@pytest.mark.parametrize("had", [("train", "test"), ("train",)], ids=["two", "one"])
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "voc"])
def test_every_annotated_layout_gains_splits_and_keeps_its_annotations(tmp_path, layout, had):
    save, read, _ = LAYOUTS[layout]
    save(tmp_path / "d", items([(name, 42 // len(had)) for name in had]))
    split(tmp_path / "d", ratios="4,1,1", output=tmp_path / "new", ssim=1)
    new = load_dataset(tmp_path / "new")
    assert list(new.split_sizes) == ["train", "val", "test"]
    assert not new.origin.passed_over
    old = load_dataset(tmp_path / "d")
    assert rows(new) == rows(old)
    if layout.startswith(("hdf5", "fer", "pixel", "signs")):
        return  # their new splits go by names that these readers do not know
    was = sorted(repr(row) for name in had for row in read(tmp_path / "d", name))
    assert sorted(repr(row) for name in new.split_sizes for row in read(tmp_path / "new", name)) == was


@pytest.mark.parametrize(
    "layout",
    ["roboflow coco", "roboflow yolo", "masks in each split", "metadata.csv", "xml beside", "captions"],
)
def test_one_folder_with_annotations_goes_whole_into_each_split(tmp_path, layout):
    save, read, _ = LAYOUTS[layout]
    save(tmp_path / "d", items([("train", 40)]))
    was = sorted(map(repr, read(tmp_path / "d", "train")))
    source = (tmp_path / "d/train").rename(tmp_path / "photos")
    if "yolo" in layout:
        (source / "data.yaml").write_text(f"train: images\nnames: {list(CLASSES)}\n")
    split(source, output=tmp_path / "new", ssim=1)
    assert (
        sorted(repr(row) for name in ("train", "val", "test") for row in read(tmp_path / "new", name)) == was
    )


def with_copies(root):
    """Ten photos with three versions each, and thirty more."""
    photos = textures(40)
    images = [*photos, *(photo[::-1] for photo in photos[:10]), *(np.rot90(photo) for photo in photos[:10])]
    for number, image in enumerate(images):
        put(root / ("test" if number >= 45 else "train") / f"{number}.png", encoded(image))
    return root


def test_the_advice_for_copies_leaves_none_and_a_remix_says_when_it_adds_some(audit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, *_ = advice(audit("report", "--dataset", with_copies(tmp_path / "d"), *FAST))
    assert command[0] == "split"
    [entry] = audit(*command, "--json").json["results"]
    assert (entry["before"]["leaks"], entry["after"]["leaks"]) == (15, 0)
    assert entry["after"]["split_sizes"] == {"train": 45, "test": 15}
    assert audit("leaks", "--dataset", "d_split", "--fail-on-leaks").status == 0

    (tmp_path / "d_split/groups.csv").unlink()
    outcome = audit("remix", "d_split", "-o", "again")
    assert "(before: 0)" in outcome.out
    assert advice(outcome)[0][0] == "split"
    assert "leaks more than the original" in audit("bpd", "--dataset", "d_split", "--model", "png").out


def test_several_versions_outside_train_are_named_and_can_be_dropped(audit, tmp_path):
    source = with_copies(tmp_path / "d")
    assert "--one-per-group" in audit("split", source, "--ratios", "1,1", "-o", tmp_path / "all").out
    [entry] = split(source, ratios="1,1", one_per_group=True, output=tmp_path / "one").results
    groups = [row["group"] for row in csv_rows(tmp_path / "one/assignment.csv") if row["split"] == "test"]
    assert len(groups) == len(set(groups)) == 30 - entry["dropped"] < 30
    assert not entry["several_versions"]


def test_a_group_too_large_for_a_random_draw_is_reported_and_not_passed(audit, tmp_path):
    patients = {"train": np.r_[np.zeros(36), 1 + np.arange(24)], "test": 100 + np.arange(30)}
    outcome = audit(
        "split",
        save_npz(tmp_path / "d", splits(), groups=patients),
        "--verify",
        *FAST,
        "-o",
        tmp_path / "new",
    )
    assert "40.0% of the images" in outcome.out
    assert "--folds 2" in outcome.out
    assert "not a random draw" in outcome.out
    assert "new: no mismatch found" not in outcome.out


@pytest.mark.parametrize("save", [save_folders, save_npz])
@pytest.mark.parametrize(
    ("more", "sizes"),
    [(["--folds", 3], {"0": 30, "1": 30, "2": 30}), (["--list-only"], {"train": 60, "test": 30})],
)
def test_a_list_alone_opens_as_a_dataset(audit, tmp_path, save, more, sizes):
    source = save(tmp_path / "d", splits())
    assert audit("split", source, *more, "-o", tmp_path / "list").status == 0
    assert sorted(contents(tmp_path / "list")) == ["LOADING.md", "assignment.csv", "manifest.json"]
    listed = tmp_path / "list/assignment.csv"
    listed.write_text(listed.read_text().replace(",test,", ",TEST,", 1))
    for path in ("list", "list/assignment.csv"):
        dataset = load_dataset(tmp_path / path)
        assert dataset.split_sizes == sizes
        assert rows(dataset) == rows(load_dataset(source))
    assert audit("report", "--dataset", tmp_path / "list", *FAST, "--fail-on-leaks").status == 0


def test_hold_out_makes_a_fold_of_each_site_and_a_split_by_site_is_not_reshuffled(audit, tmp_path):
    data = splits()
    sites = {"train": np.array(["a", "b"]).repeat(30), "test": np.array(["c"] * 30)}
    source = save_npz(tmp_path / "d", data | {"test": (data["test"][0] // 2, data["test"][1])}, site=sites)
    assert audit("split", source, "--hold-out", "site", "-o", tmp_path / "folds").status == 0
    assert [row["fold"] for row in csv_rows(tmp_path / "folds/assignment.csv")] == [
        *sites["train"],
        *sites["test"],
    ]
    outcome = audit("report", "--dataset", source, *FAST)
    assert "they share no site" in outcome.out
    assert not advice(outcome)


def test_splits_with_no_class_in_common_are_not_reshuffled(audit, tmp_path):
    data = {side: (images, np.full(len(images), k)) for k, (side, (images, _)) in enumerate(splits().items())}
    assert "they share no class" in audit("fid", "--dataset", save_folders(tmp_path, data), *FAST).out


def test_an_unlabelled_split_is_carried_and_links_lead_to_the_source(tmp_path):
    data = splits()
    source = save_folders(tmp_path / "d", {"train": data["train"], "test": (data["test"][0], None)})
    split(source, output=tmp_path / "new", link=True)
    assert contents(tmp_path / "new/test") == contents(source / "test")
    assert list(load_dataset(tmp_path / "new").split_sizes) == ["train", "val", "test"]
    assert all(file.resolve().is_relative_to(source) for file in (tmp_path / "new").rglob("*.png"))


def test_rare_labels_of_multi_label_data_reach_every_split(tmp_path):
    for number, image in enumerate(pictures(60)):
        put(tmp_path / f"d/{number}.png", encoded(image))
    tags = [
        (f"{n}.png", "|".join(["common", *(f"rare{k}" for k in range(5) if n in (k, k + 7, k + 20))]))
        for n in range(60)
    ]
    save_csv(tmp_path / "d/labels.csv", [("file", "labels"), *tags])
    for seed in range(3):
        assert not split(tmp_path / "d", seed=seed, ssim=1).results[0]["missing_classes"]


def test_write_clean_says_what_each_class_lost_and_does_not_empty_one(audit, tmp_path):
    data = splits(60, 9)
    data["test"][0][:3] = data["train"][0][:3]
    command = ["leaks", "--dataset", save_folders(tmp_path / "d", data), "--write-clean"]
    assert audit(*command, tmp_path / "a").refused("bird in test", "--force")
    [entry] = audit(*command, tmp_path / "b", "--remove-from", "train", "--json").json["results"]
    assert entry["clean"]["by_class"] == [{"split": "train", "name": "bird", "removed": 3, "left": 17}]
    assert contents(tmp_path / "b/test") == contents(tmp_path / "d/test")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--ratios", "train=70"], "--ratios"),
        (["--ratios", "train=1,test=-1"], "--ratios"),
        (["--ratios", "train=1,../x=1"], "--ratios"),
        (["--ratios", "1,1", "--folds", 3], "one of"),
        (["--folds", 100], "too few"),
        (["--hold-out", "site"], "not a column"),
        (["--link", "--format", "npz"], "--link"),
    ],
)
def test_what_cannot_be_done_is_refused(audit, tmp_path, options, phrase):
    assert audit("split", unsplit(tmp_path), *options, "-o", tmp_path / "new").refused(phrase)
    assert not (tmp_path / "new").exists()
