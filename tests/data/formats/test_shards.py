"""Arrays that were saved in pieces."""

import h5py
import numpy as np
import pytest
import scipy.io

from mismatch_audit import load_dataset, split
from mismatch_audit.data.images.sets import to_array
from tests.samples import pictures

IMAGES, LABELS = pictures(18), np.arange(18) % 2


def save(root, suffix, names):
    root.mkdir()
    for name, rows in zip(names, np.split(np.arange(18), len(names)), strict=True):
        file, images, labels = root / f"{name}.{suffix}", IMAGES[rows], LABELS[rows]
        if suffix == "npz":
            np.savez(file, images=images, labels=labels)
        elif suffix == "mat":
            scipy.io.savemat(file, {"X": np.moveaxis(images, 0, -1), "y": labels})
        elif suffix == "npy":
            np.save(root / f"{name}_images.npy", images)
            np.save(root / f"{name}_labels.npy", labels)
        else:
            with h5py.File(file, "w") as stored:
                stored.update(images=images, labels=labels)
    return root


@pytest.mark.parametrize("suffix", ["npz", "npy", "mat"])
def test_shards_are_joined_in_the_order_of_their_numbers_and_can_be_split(tmp_path, suffix):
    names = ["train_0", "train_2", "train_10", "train_11", "test_1", "test_2"]
    dataset = load_dataset(save(tmp_path / "d", suffix, names))
    assert (dataset.split_sizes, dataset.origin.passed_over) == ({"train": 12, "test": 6}, ())
    assert np.array_equal(to_array(dataset.images), IMAGES)
    assert np.array_equal(dataset.labels, LABELS)
    assert "--compare" in dataset.notes[0]
    rows = split(dataset, output=tmp_path / "new", ssim=1).arrays["indices"]["test"]
    assert np.array_equal(to_array(load_dataset(tmp_path / "new").test.images), IMAGES[rows])


@pytest.mark.parametrize("suffix", ["npz", "h5"])
def test_numbered_files_stay_splits_if_they_are_compared_or_do_not_count_from_one(tmp_path, suffix):
    levels = save(tmp_path / "levels", suffix, ["train", "test_1", "test_2"])
    assert load_dataset(levels).split_sizes == {"train": 6, "test": 12}
    assert np.array_equal(
        to_array(load_dataset(levels, compare=("train", "test_2")).test.images), IMAGES[12:]
    )
    sizes = save(tmp_path / "sizes", suffix, ["train", "test_32", "test_64"])
    assert load_dataset(sizes).split_sizes == {"train": 6, "test_32": 6, "test_64": 6}


def test_the_splits_within_one_numbered_file_are_not_joined(tmp_path):
    np.savez(tmp_path / "fold_1.npz", x_train=IMAGES[:12], x_test=IMAGES[12:])
    assert load_dataset(tmp_path).split_sizes == {"train": 12, "test": 6}
