import errno
import json
import shutil
from dataclasses import replace
from itertools import cycle, product

import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.io
from torchvision.datasets import ImageFolder

from benchmarks.standin import lower_resolution
from mismatch_audit import load_dataset, remix
from mismatch_audit.data.formats import FORMATS
from mismatch_audit.data.images.sets import to_array
from mismatch_audit.data.table.assign import draw_remix
from mismatch_audit.data.table.comparison import main_comparison
from tests.samples import (
    CLASSES,
    FAST,
    SAVERS,
    contents,
    pictures,
    put,
    save_folders,
    save_mat,
    save_npz,
    save_parquet,
    splits,
)

DATA = splits()
CONVERSIONS = ("folders", "npz", "parquet", "mat")
NUMBERS = {"train": np.arange(60), "test": 60 + np.arange(30)}


def labelled(train, test, groups=(None, None)):
    sides = zip((train, test), groups, strict=True)
    return load_dataset(
        tuple({"images": np.zeros((len(y), 2, 2), np.uint8), "labels": y, "groups": g} for y, g in sides)
    )


def remix_rows(dataset, **options):
    return list(draw_remix(main_comparison(dataset), **options).rows.values())


def rows_of(folder):
    return [np.load(folder / f"{side}_index.npy") for side in DATA]


def pairs(split, names):
    return sorted(
        (image.tobytes(), names[y]) for image, y in zip(to_array(split.images), split.labels, strict=True)
    )


def test_seed_0_on_svhns_labels_gives_the_authors_rows(real_data):
    metadata = np.load(real_data / "svhn" / "metadata.npz")
    train, test = remix_rows(labelled(metadata["train_labels"], metadata["test_labels"]))
    assert train[:5].tolist() == [64898, 61504, 44363, 53317, 86310]
    assert test[:5].tolist() == [225, 80950, 60933, 5428, 3589]
    assert (test < 73257).sum() == 19260


@pytest.mark.parametrize("format", [None, *CONVERSIONS])
@pytest.mark.parametrize("layout", SAVERS)
def test_a_remix_is_a_permutation_with_its_counts_in_every_format(tmp_path, layout, format):
    rng = np.random.default_rng(list(f"{layout}{format}".encode()))
    data = {
        s: (x, rng.integers(3, size=len(x))) for s, (x, _) in splits(*rng.integers(8, 30, 2), side=8).items()
    }
    folder = SAVERS[layout](tmp_path / "source", data)
    before, source = contents(folder), load_dataset(folder)
    remix(folder, tmp_path / "out", format=format, seed=int(rng.integers(100)), ssim=1)
    out, rows = load_dataset(tmp_path / "out"), rows_of(tmp_path / "out")
    assert np.array_equal(np.sort(np.concatenate(rows)), np.arange(len(source.pool)))
    for new, old, index in zip((out.train, out.test), (source.train, source.test), rows, strict=True):
        assert pairs(new, out.class_names) == pairs(source.pool.take(index), source.class_names)
        assert sorted(np.take(out.class_names, new.labels)) == sorted(np.take(source.class_names, old.labels))
        if out.origin.format != "folders":
            assert np.array_equal(to_array(new.images), to_array(source.pool.images)[index])
    assert out.origin.format == (format or source.origin.format)
    assert contents(folder) == before


def test_mat_keeps_svhns_label_convention_for_scipy(tmp_path):
    remix(save_mat(tmp_path / "in", DATA), tmp_path / "out")
    source = [scipy.io.loadmat(tmp_path / "in" / f"{side}_32x32.mat") for side in DATA]
    found, index = scipy.io.loadmat(tmp_path / "out" / "test_32x32.mat"), rows_of(tmp_path / "out")[1]
    assert np.array_equal(found["X"], np.concatenate([s["X"] for s in source], axis=3)[..., index])
    assert np.array_equal(found["y"], np.concatenate([s["y"] for s in source])[index])
    assert found["y"].dtype == np.uint8


def test_files_are_copied_byte_for_byte_without_colliding_for_torchvision(tmp_path):
    folder = save_folders(tmp_path / "in", splits(30, 30), suffix="jpeg")
    remix(folder, tmp_path / "out")
    found = [ImageFolder(tmp_path / "out" / side) for side in DATA]
    written = [
        ((tmp_path / file).read_bytes(), each.classes[y]) for each in found for file, y in each.samples
    ]
    assert sorted(written) == sorted((file.read_bytes(), file.parent.name) for file in folder.rglob("*.jpeg"))


@pytest.mark.parametrize("layout", ["parquet", "npz"])
def test_parquet_opens_in_hugging_face_datasets_with_its_other_columns(tmp_path, layout, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    remix(SAVERS[layout](tmp_path / "in", DATA, number=NUMBERS), tmp_path / "out", format="parquet")
    found = datasets.load_dataset(str(tmp_path / "out"), cache_dir=tmp_path / "hf")
    assert [list(found[side]["number"]) for side in DATA] == [
        rows.tolist() for rows in rows_of(tmp_path / "out")
    ]
    assert tuple(found["test"].features["label"].names) == CLASSES
    image, _, number = found["test"][0].values()
    assert np.array_equal(image, np.concatenate([x for x, _ in DATA.values()])[number])


def test_parquet_keeps_encoded_bytes_and_npz_its_arrays(tmp_path):
    remix(save_parquet(tmp_path / "p", DATA, "JPEG"), tmp_path / "p2")
    cells = [
        [c["bytes"] for f in (tmp_path / d).glob("*.parquet") for c in pq.read_table(f)["img"].to_pylist()]
        for d in ("p", "p2")
    ]
    assert sorted(cells[0]) == sorted(cells[1])
    remix(save_npz(tmp_path / "n", DATA, number=NUMBERS, mean={"train": 0.5, "test": 0.25}), tmp_path / "n2")
    found = np.load(tmp_path / "n2" / "test.npz")
    assert np.array_equal(found["number"], rows_of(tmp_path / "n2")[1])
    assert found["mean"] == 0.25


def test_class_names_cannot_lead_out_of_the_destination(tmp_path):
    names = np.array(["../../up", "a/b", "CON"])
    remix({side: (x, names[y]) for side, (x, y) in DATA.items()}, tmp_path / "a" / "out", format="folders")
    assert sorted(f.name for f in (tmp_path / "a" / "out" / "test").iterdir()) == ["_._.._up", "_CON", "a_b"]
    assert len(list((tmp_path / "a" / "out").glob("*/*/*.png"))) == 90


@pytest.mark.parametrize(("layout", "format"), [*product(SAVERS, [None]), *zip(SAVERS, cycle(CONVERSIONS))])
def test_other_splits_are_carried_along_and_move_no_index(tmp_path, layout, format):
    data = splits(18, 9, side=8)
    more = {"val": splits(3, 6, seed=1, side=8)["test"], "test_ood": splits(3, 3, seed=2, side=8)["test"]}
    source = SAVERS[layout](tmp_path / "in", data | more)
    result = remix(source, tmp_path / "out", format=format, ssim=1)
    np.testing.assert_equal(result.arrays["indices"], remix(data, ssim=1).arrays["indices"])
    before, after = load_dataset(source), load_dataset(tmp_path / "out")
    assert (
        after.split_sizes
        == result.results[0]["split_sizes"]
        == {"train": 18, "val": 6, "test": 9, "test_ood": 3}
    )
    assert not after.origin.passed_over
    for name in more:
        old, new = (pairs(each.view(each.rows_of(name)), each.class_names) for each in (before, after))
        assert new == old


def test_compare_remixes_that_pair_alone(tmp_path):
    source = save_folders(tmp_path / "in", DATA | {"val": splits(3, 12, seed=1)["test"]})
    [entry] = remix(source, tmp_path / "out", compare=("train", "val")).results
    assert (entry["n_test"], entry["query"]) == (12, "val")
    assert entry["test_from_train"] > 0
    assert contents(tmp_path / "out" / "test") == contents(source / "test")
    remix(source, tmp_path / "again", compare=("train", "val"), indices=tmp_path / "out")
    assert contents(tmp_path / "again" / "val") == contents(tmp_path / "out" / "val")


@pytest.mark.parametrize("save", [save_npz, save_parquet])
def test_a_column_that_names_the_split_changes_with_it(tmp_path, save):
    source = save(
        tmp_path / "in", DATA, split={side: [side.title()] * len(x) for side, (x, _) in DATA.items()}
    )
    remix(source, tmp_path / "out")
    by_files, by_column = load_dataset(tmp_path / "out"), load_dataset(tmp_path / "out", split_by="split")
    assert np.array_equal(by_column.rows_of("test"), by_files.rows_of("test"))


def test_a_remix_of_sites_is_refused(audit, tmp_path):
    source = save_npz(
        tmp_path / "in", DATA, site={side: np.arange(len(x)) % 2 for side, (x, _) in DATA.items()}
    )
    assert audit("remix", source, "--split-by", "site", "-o", tmp_path / "out").refused(
        "make that column false"
    )


def test_the_overlap_guard_follows_links(audit, tmp_path):
    folder = save_folders(tmp_path / "in", DATA)
    (folder / "train" / "cat").rename(tmp_path / "cats")
    (folder / "train" / "cat").symlink_to(tmp_path / "cats")
    before = contents(tmp_path)
    for destination in (tmp_path / "cats" / "new", tmp_path / "cats"):
        assert audit("remix", folder, "-o", destination, "--force").refused("overlaps")
        apart = ["--train", folder / "train", "--test", folder / "test"]
        assert audit("leaks", *apart, "--write-clean", destination, "--force").refused("overlaps")
    assert contents(tmp_path) == before


def test_pooled_counts_and_unlabelled_sizes():
    dataset = labelled(np.repeat([0, 1], [90, 30]), np.repeat([0, 1], [10, 30]))
    assert np.bincount(dataset.pool.labels[remix_rows(dataset, counts="pooled")[1]]).tolist() == [25, 15]
    [entry] = remix((pictures(20), pictures(7, 1))).results
    assert (entry["n_train"], entry["n_test"], entry["test_counts"]) == (20, 7, None)


@pytest.mark.parametrize("seed", range(8))
def test_groups_stay_whole_with_counts_near_the_original(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(150, size=400)
    labels = rng.integers(4, size=400) if seed % 2 else groups % 4
    dataset = labelled(labels[:300], labels[300:], (groups[:300], groups[300:]))
    result = remix(dataset, seed=seed)
    train, test = result.arrays["indices"].values()
    assert not set(groups[train]) & set(groups[test])
    assert sorted([*train, *test]) == list(range(400))
    assert (
        result.results[0]["count_difference"]
        == np.abs(np.bincount(labels[test]) - np.bincount(labels[300:])).sum()
        <= 2
    )


@pytest.mark.parametrize("format", CONVERSIONS)
def test_groups_travel_with_the_remix(tmp_path, format):
    remix(
        save_folders(tmp_path / "in", DATA),
        tmp_path / "out",
        groups=r"(\w+)/\w+/(\d{3})",
        format=format,
        ssim=1,
    )
    out = load_dataset(tmp_path / "out")
    assert len(set(out.train.groups)) + len(set(out.test.groups)) == len(set(out.pool.groups)) == 9


def test_copies_are_warned_of_or_kept_together(audit, tmp_path):
    images = DATA["train"][0]
    images = np.concatenate([images[:20], images[:20], images[:20] | 1])
    folder = save_npz(tmp_path / "in", DATA | {"train": (images, np.arange(60) % 20 % 3)})
    assert "audit split" in audit("remix", folder, "-o", tmp_path / "a").out
    assert audit("leaks", "--dataset", tmp_path / "a", "--fail-on-leaks").status == 3
    assert audit("remix", folder, "-o", tmp_path / "b", "--keep-duplicates-together").status == 0
    assert audit("leaks", "--dataset", tmp_path / "b", "--fail-on-leaks").status == 0


def test_index_files_rebuild_a_remix_and_must_fit(audit, tmp_path):
    folder = save_npz(tmp_path / "in", DATA)
    remix(folder, tmp_path / "a", seed=3)
    manifest = json.loads((tmp_path / "a" / "manifest.json").read_text())
    assert (manifest["format"], manifest["seed"], manifest["test_counts"]) == (1, 3, [10, 10, 10])
    for side, rows in zip(DATA, rows_of(tmp_path / "a"), strict=True):
        np.save(put(tmp_path / "theirs" / f"{side}_index_remix.npy", b""), rows)
    for given in ("a", "theirs"):
        assert (
            audit("remix", folder, "-o", tmp_path / "b", "--indices", tmp_path / given, "--force").status == 0
        )
        assert np.array_equal(
            np.load(tmp_path / "b" / "test.npz")["images"], np.load(tmp_path / "a" / "test.npz")["images"]
        )
    assert audit("remix", "digits", "-o", tmp_path / "c", "--indices", tmp_path / "a").refused(
        "each of the 1,797"
    )
    assert audit("remix", tmp_path / "b", "-o", tmp_path / "c", "--indices", tmp_path / "a").refused(
        "other data"
    )


def test_the_stand_in_is_flagged_and_its_remix_is_not(audit, cifar, real_data, tmp_path):
    heights, rng = np.load(real_data / "svhn" / "metadata.npz"), np.random.default_rng(0)
    for side, rows in (("train", slice(2000)), ("test", slice(2000, None))):
        images = lower_resolution(cifar[0][rows], heights[f"{side}_digit_height"], rng)
        np.savez(put(tmp_path / "in" / f"{side}.npz", b""), images=images, labels=cifar[1][rows])
    [entry] = audit(
        "remix", tmp_path / "in", "-o", tmp_path / "out", "--verify", *FAST, "--ssim", 1, "--json"
    ).json["results"]
    assert (entry["before"]["mismatch"], entry["after"]["mismatch"], entry["after"]["extracted"]) == (
        True,
        False,
        0,
    )


def test_nothing_is_overwritten(audit, tmp_path):
    folder = save_folders(tmp_path / "all" / "in", DATA)
    put(tmp_path / "full" / "thesis.tex", b"mine")
    (tmp_path / "link").symlink_to(folder)
    before = contents(tmp_path)
    assert audit("remix", folder, "-o", tmp_path / "full").refused("--force")
    for destination in (folder, folder / "new", folder.parent, tmp_path / "link", folder / "train"):
        assert audit("remix", folder, "-o", destination, "--force").refused("overlaps")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("command", [("remix", "-o"), ("split", "-o"), ("leaks", "--write-clean")])
@pytest.mark.parametrize("option", ["--not-copies", "--weights"])
def test_force_spares_a_file_that_an_option_names(audit, tmp_path, command, option):
    folder, (name, output) = save_folders(tmp_path / "in", DATA), command
    mine = put(tmp_path / "out" / "mine.csv", b"id,other_id\n")
    outcome = audit(name, "--dataset", folder, option, mine, output, mine.parent, "--force")
    assert outcome.refused("overlaps", "mine.csv")
    assert mine.exists()


def test_a_full_disk_leaves_the_old_remix_and_no_half_one(audit, tmp_path, monkeypatch):
    source = save_npz(tmp_path / "data", splits())
    remix(source, tmp_path / "out")
    before = contents(tmp_path)

    def fail(dataset, folder):
        shutil.copy(tmp_path / "out" / "train.npz", folder)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setitem(FORMATS, "npz", replace(FORMATS["npz"], write=fail))
    for name in ("out", "new"):
        assert audit("remix", source, "-o", tmp_path / name, "--force").refused("No space")
    assert contents(tmp_path) == before


def test_an_interrupted_count_of_leaks_leaves_the_remix_whole(audit, tmp_path, monkeypatch):
    def interrupted(audit):
        raise KeyboardInterrupt

    source = save_npz(tmp_path / "data", splits(24, 12))
    assert audit("remix", source, "-o", tmp_path / "whole").status == 0
    monkeypatch.setattr("mismatch_audit.core.audit.Audit.search", property(interrupted))
    outcome = audit("remix", source, "-o", tmp_path / "cut")
    assert outcome.status == 130
    told, last = outcome.err.splitlines()[-2:]
    assert "cut is complete" in told
    assert last.endswith(f"audit leaks {tmp_path / 'cut'}")
    whole, cut = (load_dataset(tmp_path / name) for name in ("whole", "cut"))
    assert np.array_equal(to_array(cut.images), to_array(whole.images))
    assert not cut.origin.alterations
