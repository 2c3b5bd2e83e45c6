"""Any number of splits, from every reader, and every file accounted for."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from mismatch_audit import AuditError, load_dataset
from mismatch_audit.data.images.sets import to_array
from mismatch_audit.data.names import name_splits, without_shard
from tests.samples import (
    CLASSES,
    FAST,
    SAVERS,
    encoded,
    figures,
    pictures,
    put,
    save_folders,
    save_npz,
    save_parquet,
    splits,
)

DATA = splits(18, 9, side=8)
FOUR = DATA | {
    "valid": splits(3, 6, seed=1, side=8)["test"],
    "test_ood": splits(3, 3, seed=2, side=8)["test"],
}
SIZES = {"train": 18, "val": 6, "test": 9, "test_ood": 3}
PNG = encoded(pictures(1)[0])


@pytest.mark.parametrize("layout", [*SAVERS, "python"])
def test_every_reader_gives_every_split_and_the_figures_of_train_and_test(tmp_path, layout):
    source = FOUR if layout == "python" else SAVERS[layout](tmp_path / "d", FOUR)
    dataset = load_dataset(source)
    assert list(dataset.split_sizes.items()) == list(SIZES.items())
    for name, stored in (("val", "valid"), ("test_ood", "test_ood"), ("test", "test")):
        split = dataset.view(dataset.rows_of(name))
        assert np.array_equal(to_array(split.images), FOUR[stored][0])
        assert np.array_equal(split.labels, FOUR[stored][1])
    assert figures(source, permutations=499) == figures(DATA, permutations=499)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Training Testing", "train test"),
        ("seg_train seg_test seg_pred", "train test seg_pred"),
        ("train2017 val2017 test2017", "train val test"),
        ("train_50k test_10k", "train test"),
        ("train test_ood", "train test_ood"),
        ("train_images test_images test_images_v2", "train test test_images_v2"),
        ("train_32x32 test_32x32 extra_32x32", "train test extra_32x32"),
        ("train val validation", "train val validation"),
    ],
)
def test_usual_spellings_become_train_val_and_test_and_others_stay(names, expected):
    assert list(name_splits(names.split()).values()) == expected.split()


def test_a_shard_number_is_dropped_and_a_year_is_not():
    stems = ["train-00003-of-00008-ab12", "train_part2", "test_ood-000001", "test_2019"]
    assert list(map(without_shard, stems)) == ["train", "train", "test_ood", "test_2019"]


@pytest.mark.parametrize(
    "names", [("bullet train", "test tube", "cat"), ("train", "test tube", "cat"), ("train", "bus", "car")]
)
def test_a_class_named_like_a_split_is_a_class(tmp_path, names):
    save_folders(tmp_path, DATA, names)
    for dataset in (load_dataset(tmp_path), load_dataset(train=tmp_path / "train", test=tmp_path / "test")):
        assert dataset.split_sizes == {"train": 18, "test": 9}
        assert dataset.class_names == tuple(sorted(names))
    assert load_dataset(tmp_path / "train").split_sizes == {"all": 18}


def test_a_folder_with_the_same_classes_is_a_split_and_the_rest_is_named(audit, tmp_path):
    save_folders(tmp_path / "photos", DATA | {"site_b": DATA["test"]})
    for name in ("figures/a.png", "figures/b.png", "train/cat/notes.doc", "README.md", "train/Thumbs.db"):
        put(tmp_path / "photos" / name, PNG)
    outcome = audit("leaks", "--dataset", tmp_path / "photos", "--json")
    [entry] = outcome.json["results"]
    assert entry["dataset"] == str(tmp_path / "photos")
    assert entry["split_sizes"] == {"train": 18, "test": 9, "site_b": 9}
    assert entry["passed_over"] == [
        {"path": "figures/*", "count": 2, "reason": "images in no split"},
        {"path": "train/cat/notes.doc", "count": 1, "reason": "not part of this layout"},
    ]
    first, second = outcome.err.splitlines()[:2]
    assert first == "photos: class folders; train 18, test 9, site_b 9; 3 classes; no groups given."
    assert second.startswith("Passed over: figures/* (2 files, images in no split)")


@pytest.mark.parametrize(
    "command",
    [["fid", *FAST], ["explain", "--extractor", "pixels"], ["report", *FAST], ["bpd", "--model", "png"]],
)
def test_a_command_starts_with_what_it_read_and_shows_no_absolute_path(audit, tmp_path, command):
    outcome = audit(*command, "--dataset", save_npz(tmp_path / "scans", FOUR))
    assert outcome.err.startswith(
        "scans: npz arrays; train 18, val 6, test 9, test_ood 3; 3 classes; no groups given.\n"
    )
    assert all(line.startswith("  audit ") for line in outcome.out.splitlines() if str(tmp_path) in line)


def test_split_by_takes_a_column_of_any_format(tmp_path):
    sites = {"train": ["Oslo"] * 12 + ["Lima"] * 6, "test": ["oslo "] * 4 + ["Pune"] * 5}
    in_python = {side: {"images": x, "labels": y, "site": sites[side]} for side, (x, y) in DATA.items()}
    for source in (
        save_npz(tmp_path / "a", DATA, site=sites),
        save_parquet(tmp_path / "b", DATA, site=sites),
        in_python,
    ):
        dataset = load_dataset(source, split_by="Site")
        assert dataset.split_sizes == {"Oslo": 16, "Lima": 6, "Pune": 5}
        assert np.array_equal(to_array(dataset.images.take(dataset.rows_of("Pune"))), DATA["test"][0][4:])
    assert len(load_dataset(in_python, split_by="site", compare=("pune", "lima")).train) == 5


def test_folders_are_splits_when_the_options_say_so(tmp_path):
    save_folders(tmp_path, {"north": DATA["train"], "south": DATA["test"]})
    for options in ({"split_by": "folder"}, {"compare": ("north", "south")}):
        dataset = load_dataset(tmp_path, **options)
        assert (dataset.split_sizes, dataset.class_names) == ({"north": 18, "south": 9}, CLASSES)


def test_shards_of_a_split_are_joined(tmp_path):
    file = save_parquet(tmp_path / "d", FOUR) / "train-00000-of-00001.parquet"
    table = pq.read_table(file)
    file.unlink()
    for number, shard in enumerate((table[:7], table[7:])):
        pq.write_table(shard, file.with_name(f"train-0000{number}-of-00002.parquet"))
    assert load_dataset(file.parent).split_sizes == SIZES


def test_groups_csv_counts_when_the_splits_are_given_apart(tmp_path):
    rows = [
        f"{file.relative_to(tmp_path)},{int(file.stem) % 4}"
        for file in save_folders(tmp_path, DATA).rglob("*.png")
    ]
    (tmp_path / "groups.csv").write_text("\n".join(["path,group", *rows]))
    apart = load_dataset(train=tmp_path / "train", test=tmp_path / "test")
    assert np.array_equal(apart.groups, load_dataset(tmp_path).groups)
    assert len(set(apart.groups)) == 4
    save_folders(tmp_path, {"val": DATA["test"]})
    assert "No groups were found for val" in load_dataset(tmp_path).notes[0]


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--train", "digits"], "but not both"),
        (["--test", "digits"], "but not both"),
        (["--split-by", "site"], "not a column"),
        (["--compare", "train", "val"], "has no split 'val'"),
        (["--compare", "test", "Testing"], "two different splits"),
    ],
)
@pytest.mark.parametrize("command", ["leaks", "fid", "bpd"])
def test_flags_that_contradict_each_other_or_the_data_are_refused(audit, command, options, phrase):
    assert audit(command, "--dataset", "digits", *options).refused(phrase)


def test_a_column_with_too_many_values_is_refused_as_splits():
    with pytest.raises(AuditError, match="pass those to --groups"):
        load_dataset({"images": pictures(101, side=2), "patient": list(range(101))}, split_by="patient")
