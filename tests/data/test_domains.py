"""Image translation sets, whose trainA and trainB are domains of one split."""

import numpy as np
import pytest

from mismatch_audit import AuditError, load_dataset, remix, split, torch_dataset
from mismatch_audit.data.table.comparison import against_train, every_pair
from tests.samples import encoded, pictures, put


def save(root, sizes, name="{number}"):
    images = iter(pictures(sum(sizes.values()), side=8))
    for folder, size in sizes.items():
        for number in range(size):
            put(root / folder / f"{name.format(number=number, domain=folder[-1])}.png", encoded(next(images)))
    return root


@pytest.mark.parametrize(
    ("folders", "pairs"),
    [
        ("trainA trainB testA testB", ["trainA testA", "trainB testB"]),
        ("train_A train_B test_B", ["train_B test_B"]),
        ("trainA trainB test", ["trainA test", "trainB test"]),
        ("trainA trainB", []),
    ],
)
def test_only_splits_of_one_domain_are_compared(tmp_path, folders, pairs):
    dataset = load_dataset(save(tmp_path, dict.fromkeys(folders.split(), 2)))
    assert set(dataset.split_names) == set(folders.split())
    assert [f"{pair.reference} {pair.query}" for pair in every_pair(dataset)] == pairs
    if pairs:
        assert [f"{pair.reference} {pair.query}" for pair in against_train(dataset)] == pairs


def test_the_folders_names_serve_compare_and_torch_dataset(tmp_path):
    save(tmp_path, {"trainA": 3, "trainB": 4, "testA": 1, "testB": 2})
    [pair] = against_train(load_dataset(tmp_path, compare=("trainA", "trainB")))
    assert (len(pair.reference_rows), len(pair.query_rows)) == (3, 4)
    assert len(torch_dataset(tmp_path, "testB")) == 2


@pytest.mark.parametrize("name", ["{number}", "{number}_{domain}"])
def test_a_split_keeps_each_domain_to_itself_and_images_of_one_name_together(tmp_path, name):
    dataset = load_dataset(save(tmp_path, {"trainA": 15, "trainB": 15, "testA": 5, "testB": 5}, name))
    drawn = split(dataset, ratios="60,20,20", ssim=1).arrays["indices"]
    paths = {new: np.array(dataset.images.names())[rows].tolist() for new, rows in drawn.items()}
    for new, size in {"train": 12, "val": 4, "test": 4}.items():
        assert len(paths[f"{new}A"]) == size
        assert all("A/" in path for path in paths[f"{new}A"])
        assert sorted(path.replace("A", "B") for path in paths[f"{new}A"]) == sorted(paths[f"{new}B"])
    with pytest.raises(AuditError, match="audit split"):
        remix(dataset)


def test_unpaired_domains_each_get_the_shares(tmp_path):
    save(tmp_path, {"train_A": 30, "train_B": 10}, "{domain}{number}x")
    drawn = split(tmp_path, ratios="train=80,test=20", ssim=1).arrays["indices"]
    assert {name: len(rows) for name, rows in drawn.items()} == {
        "train_A": 24,
        "train_B": 8,
        "test_A": 6,
        "test_B": 2,
    }
