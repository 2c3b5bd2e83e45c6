"""What we write can be trained on, and says so when it has been changed."""

import pickle
import re
import shutil
import warnings

import numpy as np
import pytest
import scipy.io
import torch
from torch.utils.data import DataLoader

from mismatch_audit import AuditError, load_dataset, remix, split, torch_dataset
from mismatch_audit.data.write import checksums
from tests.layouts import LAYOUTS, items, text
from tests.samples import CLASSES, FAST, SAVERS, put, save_folders, save_listed, save_mat, splits


def follow_the_guide(folder, monkeypatch):
    *_, snippet = re.findall(r"(?s)```python\n(.*?)```", (folder / "LOADING.md").read_text())
    monkeypatch.chdir(folder)
    exec(snippet, names := {})
    return names["splits"]


@pytest.mark.parametrize("format", SAVERS)
def test_items_are_the_stored_images_and_labels(tmp_path, format):
    images, labels = (data := splits(12, 6))["test"]
    found = torch_dataset(SAVERS[format](tmp_path / "d", data), "Testing", transform=np.asarray)
    assert np.array_equal([image for image, _ in found], images)
    assert [label for _, label in found] == found.targets == labels.tolist()
    assert found.classes in (list(CLASSES), ["0", "1", "2"])


def test_a_loader_batches_it_in_workers_that_are_spawned_as_on_macos_and_windows(tmp_path):
    images, labels = (data := splits(12, 6))["train"]
    dataset = torch_dataset(SAVERS["parquet"](tmp_path / "d", data), "train")
    [(x, y)] = DataLoader(dataset, 12, num_workers=1, multiprocessing_context="spawn")
    assert torch.equal(x, torch.tensor(images).permute(0, 3, 1, 2) / 255)
    assert y.tolist() == labels.tolist()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_guides_snippet_loads_a_remix_of_every_layout(tmp_path, monkeypatch, layout):
    save, _, kind = LAYOUTS[layout]
    save(tmp_path / "d", items())
    remix(tmp_path / "d", output=tmp_path / "new", ssim=1)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        found = pickle.loads(pickle.dumps(follow_the_guide(tmp_path / "new", monkeypatch)))
    assert {name: len(list(each)) for name, each in found.items()} == {"train": 24, "val": 6, "test": 12}
    assert (min(found["test"].targets) == -1) == (kind != "classes")
    messages = " ".join(str(each.message) for each in said)
    assert "no longer matches" not in messages
    assert kind not in ("boxes", "labels") or "leaves out boxes" in messages


def test_the_snippet_repeats_the_options_of_the_layout_and_loads_folds(tmp_path, monkeypatch):
    source = save_listed(tmp_path / "d", splits(12, 6), header="file,espèce,split")
    (source / "list.csv").write_bytes((source / "list.csv").read_bytes().decode().encode("cp1252"))
    options = {"encoding": "cp1252", "label_column": "espèce", "ssim": 1}
    remix(source, output=tmp_path / "new", **options)
    split(source, output=tmp_path / "folds", folds=3, **options)
    assert follow_the_guide(tmp_path / "new", monkeypatch)["test"].classes == list(CLASSES)
    assert [len(fold) for fold in follow_the_guide(tmp_path / "folds", monkeypatch).values()] == [6, 6, 6]


def test_a_guide_of_the_users_is_kept_and_ours_is_not_carried_on(tmp_path):
    text(save_listed(tmp_path / "a", splits(12, 6)) / "LOADING.md", "mine")
    remix(tmp_path / "a", output=tmp_path / "b")
    remix(tmp_path / "b", output=tmp_path / "c")
    assert sorted(file.name for file in (tmp_path / "c").glob("*.md")) == ["LOADING.md", "LOADING.source.md"]
    assert (tmp_path / "c/LOADING.source.md").read_text() == "mine"


def test_an_unknown_split_is_refused_with_those_that_there_are():
    with pytest.raises(AuditError, match=r"no split 'val'\. It has: train, test"):
        torch_dataset("digits", "val")


def test_a_remix_that_torchvision_overwrote_says_so(audit, tmp_path):
    source, new = save_mat(tmp_path / "svhn", splits()), tmp_path / "new"
    remix(source, output=new)
    assert "torchvision.datasets.SVHN" in (new / "LOADING.md").read_text()
    assert set(scipy.io.loadmat(new / "test_32x32.mat")["y"].ravel()) == {1, 2, 10}
    shutil.copy(source / "test_32x32.mat", new)
    for given in (["--dataset", new], ["--train", new / "train_32x32.mat", "--test", new / "test_32x32.mat"]):
        outcome = audit("fid", *given, *FAST, "--json")
        note = outcome.json["results"][0]["notes"][0]
        assert "Changed or missing: test_32x32.mat. torchvision" in note
        assert note in outcome.err
    with pytest.warns(UserWarning, match="no longer matches its manifest.json"):
        torch_dataset(new, "train")


def first_image(folder):
    return min(folder.rglob("*.png"))


CHANGES = {
    "removed": lambda new: first_image(new / "test").unlink(),
    "added": lambda new: shutil.copy(first_image(new / "train"), new / "test/cat/more.png"),
    "relabelled": lambda new: first_image(new / "test").rename(new / "test/dog/moved.png"),
    "edited": lambda new: put(file := first_image(new / "test"), file.read_bytes()[:-1] + b"\0"),
}


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_folder_is_named_and_a_large_one_goes_by_names_and_sizes(
    tmp_path, monkeypatch, change, large
):
    if large:
        monkeypatch.setattr(checksums, "MOST_FILES", 5)
    remix(save_folders(tmp_path / "d", splits(12, 6)), output=tmp_path / "new", ssim=1)
    CHANGES[change](tmp_path / "new")
    notes = " ".join(load_dataset(tmp_path / "new").notes)
    assert ("Changed or missing: test." in notes) == (not large or change != "edited")


def test_moving_it_and_the_usual_litter_are_no_change(audit, tmp_path):
    remix(save_folders(tmp_path / "d", splits()), output=tmp_path / "new", ssim=1)
    moved = shutil.copytree(tmp_path / "new", tmp_path / "moved", copy_function=shutil.copyfile)
    for name in ("train/.DS_Store", "train/labels.cache", "README.md", "train.py"):
        text(moved / name, "x")
    assert audit("fid", "--dataset", moved, *FAST, "-o", moved).status == 0
    assert not load_dataset(moved).origin.alterations
