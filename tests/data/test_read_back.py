"""A written dataset is read back: planted faults of the writer are refused, and every source file is accounted for."""

import json
import os
import shutil

import numpy as np
import pytest
import yaml

from mismatch_audit import AuditError, audit_leaks, load_dataset, remix, split
from mismatch_audit.data.write import staging
from tests import random_datasets
from tests.layouts import LAYOUTS, csv_rows, each, items, text
from tests.samples import contents, encoded, pictures, put, save_folders, splits

DATA = items((("train", 12), ("test", 6)))


@pytest.mark.parametrize(
    "seed", sorted({*range(int(os.environ.get("MISMATCH_AUDIT_TEST_SEEDS", "12"))), 143})
)
def test_a_random_dataset_is_written_right_or_refused(tmp_path, seed):
    random_datasets.check(seed, tmp_path)


def swap(pattern):
    def fault(folder):
        files = sorted(folder.glob(pattern), key=lambda file: file.read_bytes())
        first, last = files[0].read_bytes(), files[-1].read_bytes()
        put(files[0], last)
        put(files[-1], first)

    return fault


def edit(pattern, old, new):
    def fault(folder):
        file = next(file for file in sorted(folder.glob(pattern)) if old in file.read_bytes())
        put(file, file.read_bytes().replace(old, new, 1))

    return fault


def remove(pattern):
    return lambda folder: min(folder.glob(pattern)).unlink()


def reverse(key):
    def fault(folder):
        arrays = dict(np.load(folder / "test.npz"))
        np.savez(folder / "test.npz", **arrays | {key: arrays[key][::-1]})

    return fault


def move_to_another_class(folder):
    file = min(folder.glob("test/bird/*"))
    file.rename(folder / "test/cat/moved.png")
    edit("files.csv", f"test/bird/{file.name}".encode(), b"test/cat/moved.png")(folder)


def give_a_background_boxes(folder):
    labels = (folder / "train/labels" / f"{image.stem}.txt" for image in folder.glob("train/images/*"))
    text(next(file for file in labels if not file.exists()), "0 .5 .5 .1 .1")


@pytest.mark.parametrize(
    ("layout", "format", "fault", "phrase"),
    [
        ("roboflow yolo", None, remove("test/images/*"), "would open as train 12, test 5"),
        ("roboflow yolo", None, swap("test/images/*"), "the pixels of"),
        ("roboflow yolo", None, edit("data.yaml", b"bird", b"crow"), "crow"),
        ("roboflow yolo", None, edit("train/labels/*", b" 0.", b" 0.0"), "would lose train/labels"),
        ("roboflow yolo", None, give_a_background_boxes, "annotated with bird, not nothing"),
        ("official coco", None, edit("annotations/captions_test*", b"photo", b"foto"), "captions_t"),
        ("roboflow coco", None, edit("test/*.json", b"0.25]", b"0.75]"), "_annotations.coco.json says"),
        ("masks in each split", None, swap("train/masks/*"), "would lose"),
        ("metadata.csv", None, edit("test/metadata.csv", b"photo", b"foto"), "metadata.csv says"),
        ("metadata.csv", None, edit("test/metadata.csv", b",cat,", b",dog,"), "label dog, not cat"),
        ("metadata.csv", None, edit("test/metadata.csv", b".png,cat", b"0.gif,cat"), "would not open"),
        ("metadata.csv", "folders", move_to_another_class, "label cat, not bird"),
        ("metadata.csv", "folders", edit("files.csv", b"photo", b"foto"), "the 'text' of"),
        ("metadata.csv", "npz", reverse("images"), "the pixels of"),
        ("metadata.csv", "npz", reverse("text"), "the 'text' of"),
        ("webdataset", None, edit("test*.tar", b"photo", b"phot0"), "files of its sample"),
        ("webdataset", None, edit("LICENSE", b"CC0", b"MIT"), "LICENSE would change"),
    ],
)
def test_a_fault_of_the_writer_is_refused_and_leaves_nothing(
    tmp_path, monkeypatch, layout, format, fault, phrase
):
    write_files = staging.write_files

    def faulty(*arguments):
        files = write_files(*arguments)
        fault(files.folder)
        return files

    LAYOUTS[layout][0](tmp_path / "d", DATA)
    text(tmp_path / "d/LICENSE", "CC0")
    kept = text(tmp_path / "out/new/kept", "mine")
    monkeypatch.setattr(staging, "write_files", faulty)
    with pytest.raises(AuditError, match=f"Nothing was written.*{phrase}"):
        remix(tmp_path / "d", output=kept.parent, format=format, force=True, ssim=1)
    assert sorted((tmp_path / "out").rglob("*")) == [kept.parent, kept]


def test_every_file_of_the_source_is_written_or_named(tmp_path):
    data, root, new = items((("train", 12), ("test", 6))), tmp_path / "d", tmp_path / "new"
    data["test"][0].image[:] = data["train"][0].image
    LAYOUTS["roboflow yolo"][0](root, data)
    put(root / "samples/a.png", encoded(pictures(1, 9)[0]))
    put(root / "train/images/broken.png", b"no image")
    text(root / "train/labels/broken.txt", "0 .5 .5 .2 .2")
    text(root / "train/labels/deleted.txt", "0 .5 .5 .3 .3")
    put(root / "weights.pt", b"\0\1")
    audit_leaks(root, write_clean=new, ssim=1, skip_unreadable=True)

    listed = {row["file"]: row["carried_as"] for row in csv_rows(new / "left_out.csv")}
    aside = ["train/images/broken.png", "train/labels/broken.txt", "train/labels/deleted.txt"]
    leaked = [path for path in ("test/images/0.png", "test/labels/0.txt") if (root / path).exists()]
    assert listed == {
        "samples/a.png": "samples/a.png",
        **{path: f"__no_split__/{path}" for path in aside},
        **dict.fromkeys(["weights.pt", *leaked], ""),
    }
    source, written = contents(root), contents(new)
    assert all(
        written[listed.get(path, path)] == source[path]
        for path in source
        if listed.get(path, path) not in ("", "data.yaml")
    )
    remix(new, output=tmp_path / "again", ssim=1)
    assert contents(tmp_path / "again/__no_split__") == contents(new / "__no_split__")


@pytest.mark.parametrize("layout", ["roboflow yolo", "pooled coco", "text lists", "metadata.csv"])
def test_an_excluded_image_is_only_listed(tmp_path, layout):
    save, read, _ = LAYOUTS[layout]
    save(tmp_path / "d", DATA)
    split(tmp_path / "d", exclude="*11.png", output=tmp_path / "new", ssim=1)
    assert len(read(tmp_path / "new", "train")) + len(read(tmp_path / "new", "test")) == 17
    assert encoded(DATA["train"][11].image) not in contents(tmp_path / "new").values()
    assert any(row["file"].endswith("11.png") for row in csv_rows(tmp_path / "new/left_out.csv"))


def test_a_conversion_carries_the_images_that_are_in_no_split(tmp_path):
    stray = put(save_folders(tmp_path / "d", splits(12, 6)) / "samples/a.png", encoded(pictures(1, 9)[0]))
    remix(tmp_path / "d", output=tmp_path / "new", format="parquet", ssim=1)
    assert (tmp_path / "new/__no_split__/samples/a.png").read_bytes() == stray.read_bytes()


def test_a_conversion_may_keep_several_labels_an_image_as_an_array(tmp_path):
    LAYOUTS["multi-label npz"][0](tmp_path / "d", DATA)
    rows = remix(tmp_path / "d", output=tmp_path / "new", format="folders", ssim=1).arrays["indices"]
    stored = np.load(tmp_path / "d/chest.npz")
    labels = np.concatenate([stored["train_labels"], stored["test_labels"]])
    assert np.array_equal(
        np.load(tmp_path / "new/extra.npz")["targets"], labels[[*rows["train"], *rows["test"]]]
    )


def test_splits_given_apart_may_name_their_annotations_differently(tmp_path):
    save, read, _ = LAYOUTS["roboflow coco"]
    save(tmp_path / "d", DATA)
    was = sorted(row for side in DATA for row in read(tmp_path / "d", side))
    (tmp_path / "d/test/_annotations.coco.json").rename(tmp_path / "d/test/result.json")
    remix(train=tmp_path / "d/train", test=tmp_path / "d/test", output=tmp_path / "new", ssim=1)
    (tmp_path / "new/test/result.json").rename(tmp_path / "new/test/_annotations.coco.json")
    assert sorted(row for side in DATA for row in read(tmp_path / "new", side)) == was


def test_a_number_in_a_list_names_no_second_image(tmp_path):
    for side, _, item in each(DATA):
        put(tmp_path / f"d/images/{item.number}.png", encoded(item.image))
        with (tmp_path / f"d/{side}.csv").open("a") as stream:
            stream.write("" if stream.tell() else "file,label,patient\n")
            stream.write(f"{item.number}.png,{item.label},{item.number // 2}.0\n")
    split(tmp_path / "d", output=tmp_path / "new", ssim=1)
    assert len(load_dataset(tmp_path / "new")) == 18


def test_renumbering_classes_is_said_and_does_not_write_through_a_link(tmp_path):
    root = tmp_path / "d"
    LAYOUTS["roboflow yolo"][0](root, DATA)
    (root / "data.yaml").unlink()
    text(root / "train/labels/classes.txt", "bird\ncat\ndog\n")
    text(root / "test/labels/classes.txt", "dog\nfox\nbird\n")
    before = contents(root)
    split(root, output=tmp_path / "new", link=True, ssim=1)
    assert contents(root) == before
    assert (tmp_path / "new/test/labels/classes.txt").read_text() == "bird\ncat\ndog\nfox\n"
    [note] = json.loads((tmp_path / "new/manifest.json").read_text())["writing_notes"]
    assert note.startswith("Renumbered the classes of test/labels/classes.txt")


def test_a_folder_called_trainval_becomes_train_beside_a_new_val(tmp_path):
    save, read, _ = LAYOUTS["splits in masks"]
    save(tmp_path / "d", {"trainval": DATA["train"], "test": DATA["test"]})
    split(tmp_path / "d", output=tmp_path / "new", ratios="50,25,25", ssim=1)
    was, now = (
        sorted(row for name in ("trainval", "train", "val", "test") for row in read(tmp_path / root, name))
        for root in ("d", "new")
    )
    assert now == was
    assert not list(tmp_path.glob("new/*/trainval"))


@pytest.mark.parametrize("ratios", [None, "50,25,25"])
def test_a_list_called_train_val_stays_the_union_of_the_two(tmp_path, ratios):
    save, read, _ = LAYOUTS["text lists"]
    save(tmp_path / "d", {"train_val": DATA["train"], "test": DATA["test"]})
    split(tmp_path / "d", output=tmp_path / "new", ratios=ratios, ssim=1)
    was, now = (
        sorted(read(tmp_path / root, "train_val") + read(tmp_path / root, "test")) for root in ("d", "new")
    )
    assert now == was


def test_a_new_test_split_does_not_join_a_val_that_lies_in_a_folder_called_test(tmp_path):
    LAYOUTS["roboflow yolo"][0](tmp_path / "d", DATA)
    text(tmp_path / "d/data.yaml", "train: train/images\nval: test/images\nnames: [bird, cat, dog]")
    split(tmp_path / "d", output=tmp_path / "new", ratios="50,25,25", ssim=1)
    config = yaml.safe_load((tmp_path / "new/data.yaml").read_text())
    assert (config["val"], config["test"]) == ("test/images", "test_new/images")


@pytest.mark.parametrize("format", [None, "parquet"])
def test_unlabelled_images_stay_unlabelled(tmp_path, format):
    for side, place, item in each(items((("train", 24), ("test", 6)))):
        label = "unknown" if side == "test" else ("cat", "dog", "-1")[item.label]
        put(tmp_path / f"d/{side}/{label}/{place}.png", encoded(item.image))
    with pytest.raises(AuditError, match="Only one split"):
        remix(tmp_path / "d", output=tmp_path / "new", ssim=1)
    split(tmp_path / "d", output=tmp_path / "new", format=format, ssim=1)
    written = load_dataset(tmp_path / "new")
    assert written.class_names == ("cat", "dog")
    assert np.bincount(written.labels + 1).tolist() == [8 + 6, 8, 8]


@pytest.mark.parametrize(("name", "captions"), [("{place}.png", True), ("{place}_{domain}.png", False)])
def test_partners_in_two_domains_keep_one_name(tmp_path, name, captions):
    twins = {}
    for side, place, item in each(items((("train", 16), ("test", 12)))):
        twins[encoded(item.image)] = encoded(255 - item.image)
        for domain, content in zip("AB", (encoded(item.image), encoded(255 - item.image)), strict=True):
            put(tmp_path / f"d/{side}{domain}" / name.format(place=place, domain=domain), content)
        if captions:
            text(tmp_path / f"d/{side}A/{place}.txt", item.caption)
    split(tmp_path / "d", output=tmp_path / "new", ssim=1)
    files = contents(tmp_path / "new")
    found = {files[path]: files[path.replace("A", "B")] for path in files if "A/" in path and ".png" in path}
    assert found == twins


@pytest.mark.parametrize("options", [{"list_only": True}, {"folds": 3}])
def test_a_list_of_rows_refuses_a_source_that_was_reordered(tmp_path, options):
    (tmp_path / "d").mkdir()
    for side, own in DATA.items():
        np.savez(tmp_path / f"d/{side}.npz", images=[i.image for i in own], labels=np.arange(len(own)) % 2)
    split(tmp_path / "d", output=tmp_path / "list", ssim=1, **options)
    sizes = load_dataset(tmp_path / "list").split_sizes
    arrays = dict(np.load(tmp_path / "d/train.npz"))
    np.savez_compressed(tmp_path / "d/train.npz", **arrays | {"labels": 1 - arrays["labels"]})
    assert load_dataset(tmp_path / "list").split_sizes == sizes
    np.savez(tmp_path / "d/train.npz", **arrays | {"images": arrays["images"][::-1]})
    with pytest.raises(AuditError, match=r"train\.npz has changed"):
        load_dataset(tmp_path / "list")


def test_a_list_of_files_says_when_its_images_have_changed(tmp_path):
    split(save_folders(tmp_path / "d", splits(12, 6)), output=tmp_path / "list", list_only=True, ssim=1)
    assert not load_dataset(tmp_path / "list").origin.alterations
    shutil.copyfile(min(tmp_path.glob("d/train/*/*")), min(tmp_path.glob("d/test/*/*")))
    [warning] = load_dataset(tmp_path / "list").origin.alterations
    assert "have changed since assignment.csv was made" in warning


@pytest.mark.parametrize("rare", [2, 12])
def test_it_is_said_when_image_folder_would_number_the_classes_differently(tmp_path, rare):
    from torchvision.datasets import ImageFolder

    for number, item in enumerate(item for _, _, item in each(DATA)):
        name = "ant" if number < rare else "bee"
        put(tmp_path / f"source/train/{name}/{number}.png", encoded(item.image))
    split(tmp_path / "source", output=tmp_path / "new", ratios="40,30,30", ssim=1)

    numberings = {tuple(ImageFolder(tmp_path / "new" / name).classes) for name in ("train", "val", "test")}
    notes = json.loads((tmp_path / "new/manifest.json").read_text()).get("writing_notes", [])
    assert any("ImageFolder" in note for note in notes) == (len(numberings) > 1) == (rare == 2)
