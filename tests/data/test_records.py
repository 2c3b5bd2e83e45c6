"""The manifest and the loading guide of a dataset that we wrote."""

import json
import re
import shutil
import unicodedata

import numpy as np
import pytest
import tifffile

from mismatch_audit import load_dataset, remix, split
from tests.layouts import LAYOUTS, each, items, save_csv
from tests.samples import encoded, put, save_folders, splits

DATA = splits(12, 6)


def load_as_the_guide_says(folder, monkeypatch):
    [call] = re.findall(r"= (load_dataset\(.*\))", (folder / "LOADING.md").read_text())
    monkeypatch.chdir(folder)
    return eval(call, {"load_dataset": load_dataset})


@pytest.mark.parametrize(
    ("layout", "format", "size"),
    [
        ("metadata.csv", "folders", len),
        ("metadata.csv", "parquet", len),
        ("metadata.csv", "npz", lambda arrays: len(arrays["images"])),
        ("metadata.csv", "mat", lambda arrays: arrays["X"].shape[-1]),
        ("webdataset", None, len),
        ("save_to_disk", None, len),
        ("roboflow coco", None, lambda coco: len(coco.imgs)),
        ("voc", None, len),
    ],
)
@pytest.mark.filterwarnings("ignore:.*left out")
def test_every_snippet_of_the_guide_runs(tmp_path, monkeypatch, layout, format, size):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "hub")
    LAYOUTS[layout][0](tmp_path / "d", items((("train", 9), ("val", 3), ("test", 6))))
    remix(tmp_path / "d", format=format, output=tmp_path / "new", ssim=1)
    monkeypatch.chdir(tmp_path / "new")
    usual, ours = re.findall(r"(?s)```python\n(.*?)```", (tmp_path / "new/LOADING.md").read_text())
    for snippet, measure in ((usual, size), (ours, len)):
        exec(snippet, names := {})
        assert sorted(measure(own) for name, own in names["splits"].items() if name != "trainval") == [
            3,
            6,
            9,
        ]


@pytest.fixture
def written(tmp_path):
    remix(save_folders(tmp_path / "d", DATA | {"test_zürich": DATA["test"]}), output=tmp_path / "new", ssim=1)
    return tmp_path / "new"


def test_a_folder_whose_accents_macos_stored_apart_is_no_change(written):
    (written / "test_zürich").rename(written / unicodedata.normalize("NFD", "test_zürich"))
    assert not load_dataset(written).origin.alterations


def test_a_change_is_named_once_however_the_path_is_spelled(written, monkeypatch):
    min((written / "test").rglob("*.png")).unlink()
    monkeypatch.chdir(written / "train")
    [warning] = load_dataset("..").origin.alterations
    assert warning.startswith("new no longer matches")


def test_one_split_of_a_remix_without_checksums_is_no_change(tmp_path):
    """Release 0.1.0 stored only the numbers of images, which say nothing of a split paired with another."""
    new = tmp_path / "new"
    remix(save_folders(tmp_path / "d", DATA), output=new, ssim=1)
    manifest = json.loads((new / "manifest.json").read_text())
    del manifest["written"]
    (new / "manifest.json").write_text(json.dumps(manifest))
    other = save_folders(tmp_path / "other", splits(12, 9))
    assert not load_dataset(train=new, test=other).origin.alterations
    shutil.rmtree(new / "test")
    assert "the number of images" in load_dataset(new).origin.alterations[0]


def test_the_guide_and_a_list_repeat_the_bands(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for side in ("train", "test"):
        for number in range(6):
            file = put(tmp_path / "d" / side / "ab"[number % 2] / f"{number}.tif", b"")
            tifffile.imwrite(file, rng.integers(0, 4000, (5, 16, 16), np.uint16))
    remix(tmp_path / "d", bands="4,3,2", format="parquet", output=tmp_path / "new", ssim=1)
    assert load_as_the_guide_says(tmp_path / "new", monkeypatch).rule.bands == (4, 3, 2)
    split(tmp_path / "d", bands="4,3,2", list_only=True, output=tmp_path / "list", ssim=1)
    assert load_dataset(tmp_path / "list").rule.bands == (4, 3, 2)


def test_the_guide_names_no_column_once_lists_have_become_class_folders(tmp_path, monkeypatch):
    for side, own in items((("train", 24), ("test", 12))).items():
        for item in own:
            put(tmp_path / f"d/{side}/{item.number}.png", encoded(item.image))
        rows = [(f"{item.number}.png", item.label, item.number % 2) for item in own]
        save_csv(tmp_path / f"d/{side}.csv", [("file", "kind", "batch"), *rows])
    remix(tmp_path / "d", label_column="kind", format="folders", output=tmp_path / "new", ssim=1)
    assert load_as_the_guide_says(tmp_path / "new", monkeypatch).class_names == ("0", "1", "2")


@pytest.mark.parametrize("format", [None, "parquet"])
@pytest.mark.parametrize("write", [remix, split])
def test_the_guide_gives_the_splits_that_a_column_holds(tmp_path, monkeypatch, write, format):
    rows = [("file", "label", "stage")]
    for side, _, item in each(items((("train", 24), ("test", 12)))):
        put(tmp_path / f"d/images/{item.number}.png", encoded(item.image))
        rows.append((f"{item.number}.png", item.label, side))
    save_csv(tmp_path / "d/labels.csv", rows)
    write(tmp_path / "d", split_by="stage", format=format, output=tmp_path / "new", ssim=1)
    manifest = json.loads((tmp_path / "new/manifest.json").read_text())
    assert load_as_the_guide_says(tmp_path / "new", monkeypatch).split_sizes == manifest["split_sizes"]
