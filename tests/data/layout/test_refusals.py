"""What cannot be told apart, or carried along, is refused with its cause. Nothing in a file runs or leads outside."""

import json

import numpy as np
import pytest

from mismatch_audit import load_dataset
from mismatch_audit.data.formats import coco_files, voc, yolo_files
from tests.layouts import LAYOUTS, each, items, masks, text
from tests.samples import encoded, put, save_folders, splits

DATA = items((("train", 24), ("test", 12)))


def saved(root, layout):
    LAYOUTS[layout][0](root, DATA)
    return root


@pytest.mark.parametrize(
    ("image", "mask", "flag"),
    [
        ("{split}/A/{name}.png", "{split}/B/{name}.png", "B"),
        ("{split}/{name}.bmp", "{split}/{name}.png", "*.png"),
        ("{split}/images/{name}.png", "{split}/outlines/{name}_x.png", "outlines"),
    ],
)
def test_masks_under_a_neutral_name_need_the_flag(audit, tmp_path, image, mask, flag):
    save, read = masks(image, mask)
    save(tmp_path / "d", DATA)
    assert audit("leaks", "--dataset", tmp_path / "d").refused("--masks none", flag)
    assert audit("remix", tmp_path / "d", "--masks", flag, "-o", tmp_path / "new").status == 0
    was, now = (
        sorted(row for split in DATA for row in read(tmp_path / root, split)) for root in ("d", "new")
    )
    assert now == was
    assert load_dataset(tmp_path / "d", masks="none").split_sizes == {"train": 48, "test": 24}


@pytest.mark.parametrize("classes", [("mask", "cat", "dog"), ("with_mask", "without_mask", "gas mask")])
def test_a_class_called_mask_is_a_class(tmp_path, classes):
    for split, place, item in each(DATA):
        put(tmp_path / split / classes[item.label] / f"{place // 3}.png", encoded(item.image))
    assert load_dataset(tmp_path).class_names == tuple(sorted(classes))


def test_two_folders_of_photos_of_which_one_is_called_mask_cannot_be_told_apart(audit, tmp_path):
    for split, place, item in each(DATA):
        put(tmp_path / split / ("face", "mask")[place % 2] / f"{place // 2}.png", encoded(item.image))
    assert audit("leaks", "--dataset", tmp_path).refused("--masks mask", "--masks none")


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("via.json", json.dumps({f"{n:04}.png": {"regions": []} for n in range(5)}), "names images"),
        ("train_labels.txt", "1\n" * 60, "a line for each image"),
        ("train_annos.mat", "\0", "seems to hold annotations"),
    ],
)
def test_a_file_that_seems_to_belong_to_images_and_cannot_be_carried_is_a_refusal(
    audit, tmp_path, name, content, phrase
):
    text(save_folders(tmp_path / "d", splits()) / name, content)
    assert name in audit("leaks", "--dataset", tmp_path / "d").err
    assert audit("remix", tmp_path / "d", "-o", tmp_path / "new").refused(name, phrase)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "layout", ["roboflow yolo", "official coco", "camvid", "a table of boxes", "webdataset"]
)
def test_a_format_that_would_lose_annotations_is_refused(audit, tmp_path, layout):
    assert audit("remix", saved(tmp_path / "d", layout), "--format", "npz", "-o", tmp_path / "new").refused(
        "lose"
    )


def test_a_list_with_a_row_an_image_becomes_columns_in_another_format(audit, tmp_path):
    import pyarrow.parquet as pq

    source = saved(tmp_path / "d", "metadata.csv")
    assert audit("remix", source, "--format", "parquet", "-o", tmp_path / "new").status == 0
    captions = [
        caption
        for file in (tmp_path / "new").glob("*.parquet")
        for caption in pq.read_table(file)["text"].to_pylist()
    ]
    assert sorted(captions) == sorted(item.caption for _, _, item in each(DATA))


@pytest.mark.parametrize(
    ("layout", "gone"), [("masks in each split", "test/masks"), ("roboflow yolo", "test/labels")]
)
def test_images_without_annotations_are_not_mixed_with_those_that_have_them(audit, tmp_path, layout, gone):
    (saved(tmp_path / "d", layout) / gone).rename(tmp_path / "elsewhere")
    assert audit("remix", tmp_path / "d", "-o", tmp_path / "new").status == 2


def test_a_hub_card_that_states_the_sources_files_is_copied_under_another_name(audit, tmp_path):
    text(
        saved(tmp_path / "d", "metadata.csv") / "README.md",
        "---\nconfigs:\n- config_name: default\n---\nHello",
    )
    assert audit("remix", tmp_path / "d", "-o", tmp_path / "new").status == 0
    assert [file.name for file in (tmp_path / "new").glob("README*")] == ["README.source.md"]


def test_a_users_own_manifest_and_file_list_survive(audit, tmp_path):
    root = saved(tmp_path / "d", "a table of boxes")
    (root / "boxes.csv").rename(root / "files.csv")
    text(root / "manifest.json", '{"mine": 1}')
    assert audit("remix", root, "-o", tmp_path / "new").status == 0
    assert (tmp_path / "new/manifest.source.json").read_text() == '{"mine": 1}'
    assert load_dataset(tmp_path / "new").split_sizes == {"train": 24, "test": 12}


def test_a_faulty_yolo_label_is_named_by_line(audit, tmp_path):
    text(saved(tmp_path, "roboflow yolo") / "test/labels/0.txt", "0 .5 .5 .1 .1\n1 0,5 0,5 0,1 0,1")
    assert audit("leaks", "--dataset", tmp_path).refused("0.txt, line 2")


def test_a_yolo_outline_counts_as_its_box(tmp_path):
    text(saved(tmp_path, "roboflow yolo") / "test/labels/0.txt", "1 .1 .2 .6 .2 .3 .45")
    dataset = load_dataset(tmp_path)
    assert np.allclose(dataset.annotations_of(dataset.rows_of("test")[:1]).boxes, [[0.5, 0.25]])


def test_yaml_runs_nothing_and_reads_nothing_outside(audit, tmp_path):
    root = saved(tmp_path / "d", "ultralytics")
    (root / "images/test").rename(tmp_path / "outside")
    lines = [
        "train: images/train",
        f"test: {tmp_path / 'outside'}",
        "names: [a, b, c]",
        f"download: !!python/object/apply:os.mkdir [{tmp_path / 'ran'}]",
    ]
    text(root / "data.yaml", "\n".join(lines))
    dataset = load_dataset(root)
    assert dataset.split_sizes == {"train": 24}
    assert "not in the dataset's folder" in dataset.notes[0]
    assert not (tmp_path / "ran").exists()


def test_yaml_that_expands_through_aliases_is_refused(audit, tmp_path):
    levels = ["a0: &a0 [x, x]", *(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(40))]
    text(
        saved(tmp_path, "ultralytics") / "data.yaml",
        "\n".join([*levels, "train: images/train", "names: *a40"]),
    )
    assert audit("leaks", "--dataset", tmp_path).refused("data.yaml", "must be text")


def test_xml_entities_are_refused(audit, tmp_path):
    secret = text(tmp_path / "secret", "s")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "file://{secret}">]><annotation>&e;</annotation>'
    text(saved(tmp_path / "d", "xml beside") / "test/3.xml", entity)
    assert audit("leaks", "--dataset", tmp_path / "d").refused("3.xml", "entities")


def test_hdf5_that_points_to_another_file_is_refused(audit, tmp_path):
    import h5py

    with h5py.File(saved(tmp_path / "d", "hdf5, one file") / "data.h5", "a") as file:
        file["train/more"] = h5py.ExternalLink(tmp_path / "other.h5", "x")
    assert audit("leaks", "--dataset", tmp_path / "d").refused("train/more", "another file")


@pytest.mark.parametrize(
    ("layout", "module", "limit"),
    [
        ("official coco", coco_files, "MAX_JSON_BYTES"),
        ("roboflow yolo", yolo_files, "MAX_YAML_BYTES"),
        ("xml beside", voc, "MAX_XML_BYTES"),
    ],
)
def test_a_file_past_its_limit_is_refused(audit, tmp_path, monkeypatch, layout, module, limit):
    monkeypatch.setattr(module, limit, 10)
    assert audit("leaks", "--dataset", saved(tmp_path, layout)).refused("over the limit")


def test_a_truncated_coco_file_is_named(audit, tmp_path):
    file = saved(tmp_path, "roboflow coco") / "test/_annotations.coco.json"
    text(file, file.read_text()[:-9])
    assert audit("leaks", "--dataset", tmp_path).refused("_annotations.coco.json")
