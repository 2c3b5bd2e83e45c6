"""Every layout is read whole, and a remix of it has the same images with the same annotations."""

import numpy as np
import pytest

from mismatch_audit import audit_leaks, load_dataset, remix
from tests.layouts import LAYOUTS, SIDE, items, pixels, text
from tests.samples import contents, encoded, put


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_its_splits_labels_and_boxes(tmp_path, layout):
    save, _, kind = LAYOUTS[layout]
    save(tmp_path / "d", data := items())
    dataset = load_dataset(tmp_path / "d")
    assert dataset.split_sizes == {"train": 24, "val": 6, "test": 12}
    assert not dataset.origin.passed_over
    assert (dataset.labels is not None) == (kind == "classes")
    assert (dataset.annotations is not None) == (kind in ("boxes", "labels"))

    for split, own in data.items():
        rows = dataset.rows_of(split)
        reds = np.array([item.image[..., 0] for item in own], float)
        found = [own[np.abs(reds - dataset.images[row][..., 0]).sum((1, 2)).argmin()] for row in rows]
        assert len({item.number for item in found}) == len(own)
        if kind == "classes":
            assert dataset.labels[rows].tolist() == [item.label for item in found]
        if kind == "boxes":
            objects = dataset.annotations_of(rows)
            classes = [objects.names[label].replace("no", "dog") for label in objects.labels]
            read = zip(objects.images.tolist(), classes, *(objects.boxes * SIDE).T.tolist(), strict=True)
            expected = [
                (n, ("bird", "cat", "dog")[c], w, h)
                for n, item in enumerate(found)
                for c, _, _, w, h in item.boxes
            ]
            assert sorted(read) == sorted(expected)


@pytest.mark.parametrize(
    ("layout", "seed"), [*((each, 1) for each in LAYOUTS), *((each, 0) for each in list(LAYOUTS)[::3])]
)
def test_a_remix_keeps_every_image_with_all_that_is_said_of_it(tmp_path, layout, seed):
    """The second seed redraws train and val, and then redraws that remix again."""
    save, read, _ = LAYOUTS[layout]
    source, new = tmp_path / "source", tmp_path / "new"
    save(source, data := items(seed=seed))
    text(source / "LICENSE.txt", "CC0")
    before = contents(source)
    if seed:
        remix(source, output=tmp_path / "between", compare=("train", "val"), seed=seed)
        remix(tmp_path / "between", output=new, compare=("train", "val"), seed=seed + 1)
    else:
        remix(source, output=new)
    assert contents(source) == before
    assert (new / "LICENSE.txt").read_text() == "CC0"
    reopened = load_dataset(new)
    assert reopened.split_sizes == {split: len(own) for split, own in data.items()}
    assert not reopened.origin.passed_over

    was, now = ({split: sorted(map(repr, read(root, split))) for split in data} for root in (source, new))
    kept = "test" if seed else "val"
    assert now[kept] == was[kept]
    assert now["train"] != was["train"]
    assert [len(each) for each in now.values()] == [24, 6, 12]
    assert sorted(row for each in now.values() for row in each) == sorted(
        row for each in was.values() for row in each
    )


@pytest.mark.parametrize(
    "layout", ["roboflow yolo", "roboflow coco", "camvid", "metadata.csv", "webdataset", "fer2013"]
)
def test_write_clean_drops_a_leaked_image_with_its_annotations(tmp_path, layout):
    save, read, _ = LAYOUTS[layout]
    data = items()
    data["test"][0].image[:] = data["train"][3].image
    save(tmp_path / "d", data)
    audit_leaks(tmp_path / "d", write_clean=tmp_path / "clean", ssim=1)
    was, now = (set(map(repr, read(tmp_path / root, "test"))) for root in ("d", "clean"))
    assert now < was
    assert len(now) == 11


@pytest.mark.parametrize(
    "layout", ["roboflow coco", "masks in each split", "metadata.csv", "captions", "xml beside"]
)
def test_splits_given_apart_keep_their_annotations(tmp_path, layout):
    save, read, _ = LAYOUTS[layout]
    save(tmp_path / "d", items())
    (tmp_path / "d/train").rename(tmp_path / "old")
    (tmp_path / "d/test").rename(tmp_path / "recent")
    remix(train=tmp_path / "old", test=tmp_path / "recent", output=tmp_path / "new")
    (tmp_path / "old").rename(tmp_path / "d/train")
    (tmp_path / "recent").rename(tmp_path / "d/test")
    was, now = (
        sorted(repr(row) for split in ("train", "test") for row in read(tmp_path / root, split))
        for root in ("d", "new")
    )
    assert now == was


def test_tiny_imagenet_moves_images_between_class_folders_and_its_list(tmp_path, audit):
    data, root = items(), tmp_path / "d"
    for item in data["train"]:
        put(root / f"train/n{item.label}/images/n{item.label}_{item.number}.JPEG", encoded(item.image))
    for label in range(3):
        rows = [
            f"n{label}_{item.number}.JPEG\t0\t0\t9\t{item.number}\n"
            for item in data["train"]
            if item.label == label
        ]
        text(root / f"train/n{label}/n{label}_boxes.txt", "".join(rows))
    for split in ("val", "test"):
        for item in data[split]:
            put(root / f"{split}/images/{split}_{item.number}.JPEG", encoded(item.image))
    text(
        root / "val/val_annotations.txt",
        "".join(f"val_{i.number}.JPEG\tn{i.label}\t0\t0\t9\t{i.number}\n" for i in data["val"]),
    )
    text(root / "wnids.txt", "n0\nn1\nn2\n")

    def read(root):
        rows = [
            ("val/images", *line.split())
            for line in (root / "val/val_annotations.txt").read_text().splitlines()
        ]
        for file in root.glob("train/*/*_boxes.txt"):
            label = file.parent.name
            rows += [
                (f"train/{label}/images", name, label, *box)
                for name, *box in map(str.split, file.read_text().splitlines())
            ]
        return sorted((pixels(root / folder / name), *cells) for folder, name, *cells in rows)

    assert load_dataset(root).class_names == ("n0", "n1", "n2")
    assert audit("remix", root, "-o", tmp_path / "new").refused("--compare train val")
    assert audit("remix", root, "-o", tmp_path / "new", "--compare", "train", "val").status == 0
    assert read(tmp_path / "new") == read(root)
    assert len(read(root)) == 30
    assert list((tmp_path / "new/val/images").glob("n*"))
    assert (tmp_path / "new/wnids.txt").exists()


def test_our_index_files_do_not_hide_training_and_testing_from_the_hub(tmp_path):
    import datasets

    data = items()
    LAYOUTS["captions"][0](tmp_path / "d", {"Training": data["train"], "Testing": data["test"]})
    for file in list(tmp_path.rglob("*.txt")):
        file.unlink()
    first = remix(tmp_path / "d", output=tmp_path / "new")
    loaded = datasets.load_dataset(
        "imagefolder", data_dir=str(tmp_path / "new"), cache_dir=str(tmp_path / "hub")
    )
    assert sum(map(len, loaded.values())) == 36
    again = remix(tmp_path / "d", indices=tmp_path / "new")
    assert np.array_equal(again.arrays["indices"]["test"], first.arrays["indices"]["test"])


def test_indices_made_before_the_labels_were_read_still_apply(tmp_path):
    LAYOUTS["metadata.csv"][0](tmp_path / "d", items())
    lists = {file: file.read_bytes() for file in tmp_path.rglob("metadata.csv")}
    for file in lists:
        file.unlink()
    first = remix(tmp_path / "d", output=tmp_path / "unlabelled")
    for file, content in lists.items():
        file.write_bytes(content)
    again = remix(tmp_path / "d", indices=tmp_path / "unlabelled", output=tmp_path / "new")
    assert np.array_equal(again.arrays["indices"]["test"], first.arrays["indices"]["test"])
    assert load_dataset(tmp_path / "new").class_names == ("bird", "cat", "dog")


@pytest.mark.parametrize(
    ("name", "sizes", "boxes"),
    [
        ("milk-jugs", [600, 38, 18], True),
        ("brain-scans", [2109, 631, 302], True),
        ("blood-cells", [205, 87, 72], 4888),
        ("camvid", [367, 101, 233], False),
    ],
)
def test_published_datasets_open_as_they_are(real_data, name, sizes, boxes):
    dataset = load_dataset(real_data / "published" / f"{name}.zip")
    assert dataset.split_sizes == dict(zip(("train", "val", "test"), sizes, strict=True))
    assert not dataset.origin.passed_over
    count = len(dataset.annotations.images) if dataset.annotations else 0
    if isinstance(boxes, bool):  # only whether there are any is known
        assert (count > 0) == boxes
    else:
        assert count == boxes
