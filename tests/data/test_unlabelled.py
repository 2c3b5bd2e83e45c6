"""Placeholder labels, and labels that some images lack."""

import numpy as np
import pytest

from mismatch_audit import load_dataset, split
from tests.samples import (
    CLASSES,
    encoded,
    figures,
    pictures,
    put,
    save_folders,
    save_npz,
    save_parquet,
    splits,
)

DATA = splits(30, 15, side=8)
(TRAIN, LABELS), (TEST, TEST_LABELS) = DATA.values()
LACKING = np.arange(30) % 10 == 0


def save_list(root, train, test):
    for name, images, labels in (("train", TRAIN, train), ("test", TEST, test)):
        save_folders(root, {name: (images, None)})
        rows = "".join(f"{row:04}.png,{label}\n" for row, label in enumerate(labels))
        put(root / f"{name}.csv", f"file,label\n{rows}".encode())
    return root


@pytest.mark.parametrize("kind", ["folder", "npz", "list"])
def test_a_placeholder_makes_a_split_unlabelled_and_it_is_never_pooled(tmp_path, kind):
    if kind == "folder":
        source = save_folders(tmp_path, {"train": DATA["train"]})
        save_folders(tmp_path, {"test": (TEST, [0] * 15)}, ["Unknown"])
    elif kind == "npz":
        source = save_npz(tmp_path, DATA | {"test": (TEST, np.full(15, -1))})
    else:
        source = save_list(tmp_path, np.array(CLASSES)[LABELS], [-1] * 15)
    dataset = load_dataset(source)
    assert (dataset.class_names, dataset.test.labels) == (CLASSES, None)
    assert (dataset.is_labelled("train"), dataset.is_labelled("test")) == (True, False)
    result = split(dataset, ssim=1)
    assert result.results[0]["carried"] == ["test"]
    assert result.arrays["indices"]["test"].tolist() == list(range(30, 45))


@pytest.mark.parametrize("kind", ["-1", "nan", "none", "parquet", "list"])
def test_an_image_with_a_blank_label_is_unlabelled_and_the_others_keep_theirs(tmp_path, kind):
    labels = np.where(LACKING, {"-1": -1, "nan": np.nan, "list": ""}.get(kind), LABELS.astype(object))
    source = {"train": (TRAIN, labels if kind == "none" else labels.tolist()), "test": DATA["test"]}
    if kind == "parquet":
        source = save_parquet(tmp_path / "d", source)
    elif kind == "list":
        source = save_list(tmp_path, labels, TEST_LABELS)
    dataset = load_dataset(source)
    assert dataset.train.labels.tolist() == np.where(LACKING, -1, LABELS).tolist()
    assert len(dataset.class_names) == 3
    assert any("3 in train" in note for note in dataset.notes)


def test_unlabelled_images_are_left_out_of_the_verdict_and_kept_by_a_split():
    source = DATA | {"train": (TRAIN, np.where(LACKING, -1, LABELS))}
    labelled = DATA | {"train": (TRAIN[~LACKING], LABELS[~LACKING])}
    assert figures(source) | {"n_train": 27} == figures(labelled)
    result = split(source, ssim=1)
    assert sorted(np.concatenate(list(result.arrays["indices"].values()))) == list(range(45))
    assert result.results[0]["after"]["imbalance"] < 0.05


def test_minus_one_beside_one_alone_is_a_class_and_so_is_unknown_beside_others(tmp_path):
    assert load_dataset({"images": pictures(4), "labels": [-1, 1, 1, -1]}).class_names == ("-1", "1")
    for name in ("cat", "unknown"):
        put(tmp_path / name / "1.png", encoded(TRAIN[0]))
    assert load_dataset(tmp_path).class_names == ("cat", "unknown")
