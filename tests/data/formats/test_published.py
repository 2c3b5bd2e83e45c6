"""Containers and annotation files, as their makers publish them."""

import gzip
import json
import struct
import tarfile

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mismatch_audit import AuditError, load_dataset, split
from mismatch_audit.data.images.sets import to_array
from tests.layouts import csv_rows, save_csv, text
from tests.samples import encoded, pictures, put, splits

DATA = splits(12, 6, side=8)
(TRAIN, LABELS), _ = DATA.values()


def save_shard(file, rows):
    with tarfile.open(file, "w") as tar:
        for row in rows:
            tar.add(put(file.parent.parent / "loose" / f"{row}.png", encoded(TRAIN[row])), f"{row}.png")


def test_a_shard_whose_number_looks_like_a_year_is_a_shard(tmp_path):
    (root := tmp_path / "d").mkdir()
    for place, number in enumerate((1899, 1900, 2001)):
        save_shard(root / f"cc12m-train-{number}.tar", range(4 * place, 4 * place + 4))
    dataset = load_dataset(root)
    assert dataset.split_sizes == {"train": 12}
    assert np.array_equal(to_array(dataset.images), TRAIN)


@pytest.mark.parametrize("output_format", ["webdataset", "files"])
def test_img2dataset_has_a_parquet_file_beside_each_shard(tmp_path, output_format):
    (root := tmp_path / "d").mkdir()
    for number, rows in enumerate((range(6), range(6, 12))):
        pq.write_table(
            pa.table({"key": list(map(str, rows)), "url": ["x"] * 6}), root / f"{number:05}.parquet"
        )
        text(root / f"{number:05}_stats.json", '{"count": 6}')
        if output_format == "webdataset":
            save_shard(root / f"{number:05}.tar", rows)
        for row in rows if output_format == "files" else ():
            put(root / f"{number:05}/{row}.png", encoded(TRAIN[row]))
    dataset = load_dataset(root)
    assert (dataset.split_sizes, dataset.labels) == ({"all": 12}, None)


def save_hdf5(file, **arrays):
    with h5py.File(put(file, b""), "w") as stored:
        stored.update(arrays)


def test_hdf5_shards_are_joined_in_the_order_of_their_numbers_and_can_be_split(tmp_path):
    for number in range(12):
        save_hdf5(tmp_path / f"d/train_{number}.h5", images=TRAIN[[number]], labels=LABELS[[number]])
    save_hdf5(tmp_path / "d/test_0.h5", images=DATA["test"][0], labels=DATA["test"][1])
    dataset = load_dataset(tmp_path / "d")
    assert (dataset.split_sizes, dataset.origin.passed_over) == ({"train": 12, "test": 6}, ())
    assert np.array_equal(to_array(dataset.train.images), TRAIN)
    assert np.array_equal(dataset.train.labels, LABELS)
    rows = split(dataset, output=tmp_path / "new", ssim=1).arrays["indices"]["test"]
    assert np.array_equal(
        to_array(load_dataset(tmp_path / "new").test.images), to_array(dataset.images.take(rows))
    )


@pytest.mark.parametrize(
    ("files", "sizes_then"),
    [
        ("train_0.h5 val.h5 train_1.h5", {"train_0": 4, "train_1": 4, "val": 4}),
        ("train_0.npz val.npz train_1.npz", {"train": 4, "val": 4, "train_1": 4}),
        ("train.npz val.npz eval.npz", {"train": 4, "val": 4, "eval": 4}),
    ],
)
def test_a_list_of_rows_from_before_shards_were_joined_and_eval_was_test_means_the_same_images(
    tmp_path, files, sizes_then
):
    (tmp_path / "d").mkdir()
    for name, rows in zip(files.split(), np.split(np.arange(12), 3), strict=True):  # as 0.2.0 numbered them
        (save_hdf5 if name.endswith(".h5") else np.savez)(
            tmp_path / "d" / name, images=TRAIN[rows], labels=LABELS[rows]
        )
    split(tmp_path / "d", folds=2, output=tmp_path / "list", ssim=1)
    manifest = json.loads((tmp_path / "list/manifest.json").read_text())
    manifest["before"]["split_sizes"] = sizes_then
    text(tmp_path / "list/manifest.json", json.dumps(manifest))
    save_csv(
        tmp_path / "list/assignment.csv", [("row", "fold", "group"), *((k, k // 6, k) for k in range(12))]
    )
    if "train_0" in sizes_then:
        save_hdf5(tmp_path / "d/eval.h5", images=TRAIN, labels=LABELS)  # which it passed over
    listed = load_dataset(tmp_path / "list")
    assert np.array_equal(to_array(listed.images), TRAIN)
    assert np.array_equal(listed.labels, LABELS)


@pytest.mark.parametrize("ratios", [None, "60,20,20"])
def test_patchcamelyons_meta_files_are_columns_and_follow_their_rows(tmp_path, ratios):
    stem = "d/camelyonpatch_level_2_split_{}_{}"
    for name, (images, labels) in DATA.items():
        save_hdf5(tmp_path / stem.format(name, "x.h5"), x=images)
        save_hdf5(tmp_path / stem.format(name, "y.h5"), y=labels.reshape(-1, 1, 1, 1))
        rows = [(row, image.sum(), f"{name}{row // 2}") for row, image in enumerate(images)]
        save_csv(tmp_path / stem.format(name, "meta.csv"), [("", "coord_y", "wsi"), *rows])
    assert len(load_dataset(tmp_path / "d", groups="wsi").grouping.names) == 9
    split(tmp_path / "d", groups="wsi", ratios=ratios, output=tmp_path / "new", ssim=1)
    written = load_dataset(tmp_path / "new", groups="wsi")
    [meta] = (tmp_path / "new").glob("*test_meta.csv")
    sums = written.test.images.apply(np.sum)
    assert [(int(row[""]), int(row["coord_y"])) for row in csv_rows(meta)] == list(enumerate(sums))
    save_csv(tmp_path / stem.format("test", "meta.csv"), [("a", "b"), (1, 2)])
    assert "1 rows for 6 images" in load_dataset(tmp_path / "d").notes[0]


@pytest.mark.parametrize("pattern", ["{}-{}-idx{}-ubyte.gz", "{}-{}.idx{}-ubyte"])
def test_mnists_idx_files_open_by_path(tmp_path, pattern):
    for name, (images, labels) in zip(("train", "t10k"), DATA.values(), strict=True):
        for kind, array in (("images", images[..., 0]), ("labels", labels.astype(np.uint8))):
            content = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()
            file = tmp_path / pattern.format(name, kind, array.ndim)
            put(file, gzip.compress(content) if file.suffix == ".gz" else content)
    dataset = load_dataset(tmp_path)
    assert dataset.split_sizes == {"train": 12, "test": 6}
    assert np.array_equal(to_array(dataset.train.images), TRAIN[..., :1])
    assert np.array_equal(dataset.train.labels, LABELS)
    file.write_bytes(file.read_bytes()[:12])
    with pytest.raises(AuditError, match=file.name):
        load_dataset(tmp_path)


@pytest.mark.parametrize("stored_as", ["parquet", "jsonl"])
def test_the_hubs_objects_may_be_a_list_of_structs_and_its_dev_is_val(tmp_path, stored_as):
    objects = [[{"category": 1, "bbox": [0, 0, 2, 2]}, {"category": 0, "bbox": [1, 1, 2, 2]}], []]
    for name in ("train", "dev"):
        if stored_as == "parquet":
            cells = [{"bytes": encoded(image), "path": None} for image in TRAIN[:2]]
            pq.write_table(
                pa.table({"image": cells, "objects": objects}), tmp_path / f"{name}-00000-of-00001.parquet"
            )
        else:
            files = [put(tmp_path / name / f"{row}.png", encoded(TRAIN[row])) for row in range(2)]
            rows = (
                {"file_name": file.name, "objects": own} for file, own in zip(files, objects, strict=True)
            )
            text(tmp_path / name / "metadata.jsonl", "\n".join(map(json.dumps, rows)))
    dataset = load_dataset(tmp_path)
    assert dataset.split_sizes == {"train": 2, "val": 2}
    assert (dataset.annotations.images.tolist(), dataset.annotations.labels.tolist()) == (
        [0, 0, 2, 2],
        [1, 0, 1, 0],
    )


def objects_by_pixels(dataset):
    objects = dataset.annotations
    return {
        dataset.images[row].tobytes(): [
            (objects.names[objects.labels[each]], *np.nan_to_num(objects.boxes[each]).tolist())
            for each in np.flatnonzero(objects.images == row)
        ]
        for row in range(len(dataset))
    }


@pytest.mark.parametrize("tool", ["labelme", "cvat", "cvat project"])
def test_the_shapes_of_labelme_and_cvat_are_read_and_follow_their_images(tmp_path, tool):
    root, images, expected, entries = tmp_path / "d", iter(pictures(12)), {}, {"train": "", "test": ""}
    for name, row in ((name, row) for name in entries for row in range(6)):
        image, label = next(images), f"{name}{row % 2}"
        put(
            root / (f"images/{name}" if tool == "cvat project" else f"{name}/images") / f"{row}.png",
            encoded(image),
        )
        expected[image.tobytes()] = [(label, 0.25, 0.5), ("ball", 0.625, 0.625)]
        shapes = [
            {"label": label, "points": [[6, 9], [2, 1], [3, 3]], "shape_type": "polygon"},
            {"label": "ball", "points": [[8, 8], [11, 12]], "shape_type": "circle"},
        ]
        if tool == "labelme":
            content = {"shapes": shapes, "imagePath": f"{row}.png", "imageWidth": 16, "imageHeight": 16}
            text(root / f"{name}/images/{row}.json", json.dumps(content))
        entries[name] += (
            f'<image id="{row}" name="{row}.png" subset="{name}" width="16" height="16">'
            f'<polygon label="{label}" points="6,9;2,1;3,3"/><box label="ball" xtl="3" ytl="3" xbr="13" ybr="13"/>'
            "</image>"
        )
    files = {"labelme": {}, "cvat": entries, "cvat project": {"": "".join(entries.values())}}[tool]
    for folder, own in files.items():
        text(root / folder / "annotations.xml", f"<annotations><version>1.1</version>{own}</annotations>")
    assert objects_by_pixels(load_dataset(root)) == expected
    split(root, ratios="50,25,25", output=tmp_path / "new", ssim=1)
    assert objects_by_pixels(load_dataset(tmp_path / "new")) == expected
