"""Ordinary datasets that are a little unlike the usual ones: each is read right, or its fault is named."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mismatch_audit import AuditError, load_dataset, split
from tests.data.layout.test_declarations import save, says, write
from tests.samples import put

ROWS = '{"file_name": "0.png", "label": "cat"}\n{"file_name": "1.png", "label": "dog"}\n'
PIXELS = " ".join(map(str, range(64)))


def classes(dataset):
    return [dataset.class_of(row) for row in range(len(dataset))]


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("metadata.jsonl", ROWS.replace("\n", "\r").encode(), None),
        ("metadata.jsonl", ROWS.replace('"dog"}', '"dog"').encode(), "line 2"),
        ("metadata.jsonl", ROWS.encode("utf-16"), r"Save it in UTF-8\.$"),
        ("metadata.csv", b"file_name,label\n0.png,cat,1\n1.png,dog\n", "more cells"),
        ("metadata.csv", b"file_name,label\n(name),(class)\n0.png,cat\n1.png,dog\n", None),
    ],
)
def test_a_split_does_not_lose_its_labels_to_an_odd_list(tmp_path, name, content, fault):
    write(save(tmp_path, "train/{}.png", "test/{}.png"), {"train/metadata.jsonl": ROWS})
    put(tmp_path / "test" / name, content)
    if fault:
        with pytest.raises(AuditError, match=fault):
            load_dataset(tmp_path)
    else:
        assert classes(load_dataset(tmp_path)) == ["cat", "dog"] * 2


def test_pixels_in_a_csv_with_a_full_width_split_word_or_a_row_of_units(tmp_path):
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "Training")
    rows = "".join(f"1,{PIXELS},{usage}\n" for usage in ("Training", wide, "Test"))
    write(tmp_path, {"a/fer.csv": f"Saved,2020,by me\nemotion,pixels,Usage\n{rows}"})
    assert load_dataset(tmp_path / "a").split_sizes == {"train": 2, "test": 1}
    write(tmp_path, {"b/fer.csv": f"emotion,pixels,Usage\nclass,0-255,text\n{rows}"})
    with pytest.raises(AuditError, match="line 2"):
        load_dataset(tmp_path / "b")


def test_train_val_plays_train_beside_test_alone(tmp_path):
    lists = {"train_val_list.txt": "a0.png\na1.png\nb0.png", "test_list.txt": "b1.png"}
    listed = write(save(tmp_path / "lists", "images/a{}.png", "images/b{}.png"), lists)
    assert load_dataset(listed).split_sizes == {"train": 3, "test": 1}


def test_the_folders_of_listed_images_are_classes_if_the_user_says_so(tmp_path):
    lists = {"meta/train.txt": "pie/0\nsoup/0", "meta/test.txt": "soup/1\npie/1"}
    root = write(save(tmp_path / "d", "images/pie/{}.png", "images/soup/{}.png"), lists)
    assert says(load_dataset(root), "pie", "--class-level 1")
    assert classes(load_dataset(root, class_level=1)) == ["pie", "soup", "soup", "pie"]
    split(root, class_level=1, output=tmp_path / "new", ssim=1)
    assert sorted(classes(load_dataset(tmp_path / "new", class_level=1))[2:]) == ["pie", "soup"]


def test_the_choice_among_the_columns_of_a_list_with_no_header_is_said(tmp_path):
    write(save(tmp_path, "{}.png"), {"labels.txt": "0.png big cat\n1.png big dog"})
    assert says(load_dataset(tmp_path), "--label-column column_3")
    assert classes(load_dataset(tmp_path, label_column="column_3")) == ["cat", "dog"]


def test_labelmes_flags_are_the_classes_where_no_image_has_a_shape(tmp_path):
    flags = [{"__ignore__": False, "cat": row == 0, "dog": row == 1} for row in range(2)]
    files = {
        f"{row}.json": json.dumps({"shapes": [], "imagePath": "", "flags": flags[row]}) for row in range(2)
    }
    assert classes(load_dataset(write(save(tmp_path, "{}.png"), files))) == ["cat", "dog"]


def test_img2datasets_shards_within_splits_are_no_classes(tmp_path):
    for shard in ("train/00000", "train/00001", "val/00000"):
        save(tmp_path, shard + "/{}.png")
        pq.write_table(pa.table({"url": ["a", "b"]}), tmp_path / f"{shard}.parquet")
    dataset = load_dataset(tmp_path)
    assert (dataset.split_sizes, dataset.labels) == ({"train": 4, "val": 2}, None)


def test_lists_label_every_split_though_only_train_has_boxes(tmp_path):
    lists = {"train.txt": "a0 7\na1 3", "test.txt": "b0 3\nb1 7"}
    boxes = {"xmls/a0.xml": "<annotation><object><name>head</name></object></annotation>"}
    dataset = load_dataset(write(save(tmp_path, "images/a{}.png", "images/b{}.png"), lists | boxes))
    assert classes(dataset) == ["7", "3", "3", "7"]


def test_a_column_of_other_files_makes_them_follow_their_images(tmp_path):
    rows = "file,label,split,report\n" + "".join(
        f"{'ab'[k // 2]}{k % 2}.png,{k % 2},{('train', 'test')[k // 2]},notes/r{9 - k}.md\n" for k in range(4)
    )
    files = {"all.csv": rows} | {f"notes/r{9 - k}.md": "seen" for k in range(4)}
    stock = load_dataset(write(save(tmp_path, "a{}.png", "b{}.png"), files)).origin.inventory
    assert stock.side_files == {k: [f"notes/r{9 - k}.md"] for k in range(4)}


def test_naming_one_folder_of_masks_does_not_make_a_class_of_another(tmp_path):
    folders = (f"{name}/{kind}" for name in ("train", "test") for kind in ("images", "mask", "1st_manual"))
    dataset = load_dataset(save(tmp_path, *(folder + "/{}.png" for folder in folders)), masks="1st_manual")
    assert (dataset.split_sizes, dataset.labels) == ({"train": 2, "test": 2}, None)


def test_excluding_every_image_of_a_declared_dataset_is_a_message(tmp_path):
    write(save(tmp_path, "images/{}.png"), {"data.yaml": "train: images\nnames: [cat]"})
    with pytest.raises(AuditError, match=r"no images .* that --exclude leaves"):
        load_dataset(tmp_path, exclude="*.png")


def test_a_list_from_before_a_models_outputs_were_known_keeps_all_its_images(tmp_path):
    root = save(tmp_path / "d", "train/a{}.png", "test/{}.png", "test/{}_predict.png")
    split(root, masks="none", folds=2, output=tmp_path / "list", ssim=1)
    manifest = json.loads((tmp_path / "list/manifest.json").read_text())
    del manifest["read_options"]["masks"]
    write(tmp_path, {"list/manifest.json": manifest})
    assert (len(load_dataset(root)), len(load_dataset(tmp_path / "list"))) == (4, 6)
