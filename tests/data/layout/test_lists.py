"""Lists of images, as people save them."""

import numpy as np
import pytest

from mismatch_audit import load_dataset
from tests.layouts import LAYOUTS, csv_rows, each, items, save_csv, text
from tests.samples import CLASSES, FAST, encoded, pictures, put

DATA = items((("train", 24), ("test", 12)))
LABELS = [item.label for item in DATA["train"]]


def kaggle(root, header, row, folder="{split}"):
    for split, _, item in each(DATA):
        put(root / folder.format(split=split) / f"{item.number:03}.png", encoded(item.image))
    for split, own in DATA.items():
        save_csv(root / f"{split}.csv", [header, *map(row, own)])
    return root


@pytest.mark.parametrize("folder", ["{split}", "images"])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        (("id", "label"), lambda i: (f"{i.number:03}", i.label)),
        (("id", "label"), lambda i: (i.number, f"{i.label}.0")),
        (("id", "label"), lambda i: (f"{i.number}.0", i.label)),
        (("", "picture", "breed"), lambda i: (i.number % 12, f"{i.number:03}.PNG", CLASSES[i.label])),
        (("patient_id", "image_id", "target"), lambda i: (i.number // 2, i.number, i.label)),
        (("x", "bird", "cat", "dog"), lambda i: (f"{i.number:03}.png", *np.eye(3, dtype=int)[i.label])),
        ((), lambda i: (f"{i.number:03}.png", i.label)),
    ],
)
def test_the_column_whose_values_match_the_files_names_them(tmp_path, folder, header, row):
    assert load_dataset(kaggle(tmp_path, header, row, folder)).train.labels.tolist() == LABELS


@pytest.mark.parametrize("layout", ["text lists", "kaggle, one folder", "metadata.jsonl", "roboflow yolo"])
@pytest.mark.parametrize(
    "change",
    [
        lambda t: "\ufeff" + t.replace("\r", "").replace("\n", "\r\n"),
        lambda t: "\n" + t.replace("\n", "\n\n"),
    ],
)
def test_marks_line_endings_and_empty_lines_change_nothing(tmp_path, layout, change):
    LAYOUTS[layout][0](tmp_path, DATA)
    clean = load_dataset(tmp_path)
    for file in (file for file in tmp_path.rglob("*.*") if file.suffix != ".png"):
        text(file, change(file.read_bytes().decode()))
    changed = load_dataset(tmp_path)
    assert changed.images.names() == clean.images.names()
    np.testing.assert_equal(changed.labels, clean.labels)
    np.testing.assert_equal(
        *(dataset.annotations and vars(dataset.annotations) for dataset in (changed, clean))
    )


def test_a_list_keeps_its_title_separator_mark_and_encoding(audit, tmp_path):
    root = kaggle(tmp_path / "d", ("file", "label"), lambda i: (f"{i.number:03}.png", f"é{i.label}"))
    for file in root.glob("*.csv"):
        file.write_bytes(("Les images\r\n" + file.read_bytes().decode().replace(",", ";")).encode("cp1252"))
    assert audit("fid", "--dataset", root, *FAST).refused("test.csv", "--encoding")
    assert audit("remix", root, "--encoding", "cp1252", "-o", tmp_path / "new").status == 0
    written = (tmp_path / "new/test.csv").read_bytes()
    assert written.startswith(b"Les images\r\nfile;label\r\n")
    assert written.count(b";\xe9") == 12


@pytest.mark.parametrize("test_list", ["test.csv", "sample_submission.csv"])
@pytest.mark.parametrize("folder", ["{split}", "images"])
def test_a_test_set_without_labels_is_audited_without_them(audit, tmp_path, folder, test_list):
    root = kaggle(tmp_path / "d", ("id", "label"), lambda i: (f"{i.number:03}", i.label), folder)
    (root / "test.csv").unlink()
    rows = [("id", "label"), *((f"{item.number:03}", 0) for item in DATA["test"])]
    save_csv(root / test_list, [row[:1] for row in rows] if test_list == "test.csv" else rows)
    dataset = load_dataset(root)
    assert dataset.train.labels.tolist() == LABELS
    assert dataset.test.labels is None
    assert len(dataset.test) == 12
    assert audit("remix", root, "-o", tmp_path / "new").refused("has labels")


def test_other_columns_serve_as_groups_and_splits(audit, tmp_path):
    header = ("image_name", "patient_id", "site", "target")
    root = kaggle(
        tmp_path / "d", header, lambda i: (f"{i.number:03}", f"p{i.number // 4}", "ab"[i.number % 2], i.label)
    )
    assert load_dataset(root, split_by="site").split_sizes == {"a": 18, "b": 18}
    assert audit("remix", root, "--groups", "patient_id", "-o", tmp_path / "new").status == 0
    train, test = ({row["patient_id"] for row in csv_rows(tmp_path / f"new/{split}.csv")} for split in DATA)
    assert len(train | test) == len(train) + len(test) == 9


def test_flags_settle_the_file_and_the_label(audit, tmp_path):
    header = ("left", "right", "target", "category")
    root = kaggle(
        tmp_path, header, lambda i: (f"{i.number:03}.png", f"{i.number ^ 1:03}.png", i.label, i.number % 2)
    )
    assert audit("fid", "--dataset", root, *FAST).refused("--file-column left")
    assert audit("fid", "--dataset", root, "--file-column", "left", *FAST).refused("--label-column target")
    assert audit("fid", "--dataset", root, "--file-column", "left", "--label-column", "x", *FAST).refused(
        "category"
    )
    assert load_dataset(root, file_column="Left", label_column="target").train.labels.tolist() == LABELS
    assert load_dataset(root, file_column="left", label_column="none").labels is None


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (("file", "labels"), lambda i: (f"{i.number:03}.png", "|".join(CLASSES[: i.label + 1]))),
        (("file", "tags"), lambda i: (f"{i.number:03}.png", " ".join(CLASSES[: i.label + 1]))),
        (("file", *CLASSES), lambda i: (f"{i.number:03}.png", *(int(c <= i.label) for c in range(3)))),
    ],
)
def test_several_labels_an_image(tmp_path, header, row):
    dataset = load_dataset(kaggle(tmp_path, header, row))
    assert dataset.labels is None
    assert dataset.annotations.names == CLASSES
    assert np.bincount(dataset.annotations.labels).tolist() == [36, 24, 12]


def test_a_continuous_target_is_compared_and_travels(audit, tmp_path):
    root = kaggle(tmp_path / "d", ("file", "target"), lambda i: (f"{i.number:03}.png", i.number + 0.5))
    assert "Images with target over" in audit("fid", "--dataset", root, *FAST).out
    assert audit("remix", root, "-o", tmp_path / "new").status == 0
    rows = csv_rows(tmp_path / "new/test.csv")
    assert [float(row["target"]) for row in rows] == [int(row["file"][:3]) + 0.5 for row in rows]


def test_lists_that_divide_a_folder_further_give_the_splits(tmp_path):
    root = kaggle(tmp_path, ("file", "label"), lambda i: (f"{i.number:03}.png", i.label))
    header, *rows = (root / "train.csv").read_text().splitlines()
    text(root / "train.csv", "\n".join([header, *rows[:18]]))
    text(root / "val.csv", "\n".join([header, *rows[18:]]))
    assert load_dataset(root).split_sizes == {"train": 18, "val": 6, "test": 12}


def test_two_lists_of_one_folder_may_be_given_apart(tmp_path):
    LAYOUTS["kaggle, a folder a split"][0](tmp_path, DATA)
    dataset = load_dataset(train=tmp_path / "train.csv", test=tmp_path / "test.csv")
    assert (dataset.train.labels.tolist(), dataset.origin.passed_over, dataset.notes) == (LABELS, (), ())


def test_an_image_without_a_row_is_named(audit, tmp_path):
    root = kaggle(tmp_path, ("file", "label"), lambda i: (f"{i.number:03}.png", i.label))
    put(root / "train/stray.png", encoded(DATA["test"][0].image))
    assert audit("fid", "--dataset", root, *FAST).refused("train.csv", "stray.png", "--label-column none")


def test_a_table_of_classes_is_no_list_of_numbered_images(tmp_path, audit):
    root = kaggle(tmp_path / "d", ("id", "label"), lambda i: (i.number, i.label))
    save_csv(root / "classes.csv", [("id", "name"), *enumerate(CLASSES)])
    assert audit("remix", root, "-o", tmp_path / "new").status == 0
    assert (tmp_path / "new/classes.csv").read_bytes() == (root / "classes.csv").read_bytes()


@pytest.mark.parametrize("path", ["../secret.png", "{outside}/secret.png"])
def test_a_list_cannot_name_a_file_outside_the_dataset(audit, tmp_path, path):
    LAYOUTS["text lists"][0](tmp_path / "d", DATA)
    put(tmp_path / "secret.png", encoded(DATA["test"][0].image))
    text(
        tmp_path / "d/test.txt",
        (tmp_path / "d/test.txt").read_text() + f"{path.format(outside=tmp_path)} 1\n",
    )
    assert audit("leaks", "--dataset", tmp_path / "d").refused("line 13", "secret.png")


def test_a_pixel_csv_is_read_the_same_with_sorted_columns_float_labels_and_a_trailing_separator(tmp_path):
    images = pictures(6, side=8)[..., 0]
    order = sorted(range(64), key=str)
    for split in ("train", "test"):
        lines = [",".join(["digit", *(f"pixel{k}" for k in order), ""])]
        lines += [
            ",".join([f"{row % 2}.0e+00", *map(str, image.ravel()[order]), ""])
            for row, image in enumerate(images)
        ]
        put(tmp_path / f"{split}.csv", "\n".join(lines).encode())
    dataset = load_dataset(tmp_path)
    assert dataset.class_names == ("0", "1")
    assert np.array_equal(dataset.images[3][..., 0], images[3])


def test_labels_that_look_like_slips_are_named():
    labels = np.array(["cat", "CAT", "dog", "NaN"])
    notes = " ".join(load_dataset(((pictures(4), labels), (pictures(4, 1), labels))).notes)
    assert "only in case: CAT, cat" in notes
    assert "count as classes: NaN" in notes
