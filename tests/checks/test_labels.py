"""`labels` and `shortcuts`, from the files to the findings."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.measure.packaging import border_of, file_format
from tests.checks.datasets import EXACT, found, issues, save_table
from tests.samples import FAST, encoded, pictures, put, save_folders

pytestmark = pytest.mark.usefixtures("in_a_folder")
ALONE = ["--ignore", "copies,overlaps,groups,mismatch"]


def tinted_classes():
    """Birds are red, cats green and dogs blue."""
    labels = np.arange(150) % 3
    images = pictures(150) // 2 + (60 * np.eye(3, dtype=np.uint8))[labels, None, None]
    return {"train": (images[:105], labels[:105]), "test": (images[105:], labels[105:])}


def test_swapped_classes_fail_and_no_split_is_advised(audit, check):
    data = tinted_classes()
    data["test"][1][:] = np.array([0, 2, 1])[data["test"][1]]
    data["test"][0][0] = data["train"][0][0]
    save_folders(Path("d"), data)
    entry = check("d", *EXACT, "-o", "out", status=3)
    [finding] = found(entry, "labels")
    assert (finding["severity"], finding["count"], finding["splits"]) == ("fail", 30, ["train", "test"])
    assert "cat and dog look swapped" in finding["message"]
    assert found(entry, "copies", "fail")
    assert found(entry, "mismatch")[0]["message"].endswith("wrong labels: cat and dog look swapped.")
    assert not any(each["repair"] for each in entry["findings"])
    named = {row["file"] for row in issues(Path("out")) if row["check"] == "labels"}
    assert named == {file.relative_to("d").as_posix() for file in Path("d/test").glob("[cd]*/*")}

    text = audit("report", "d", *FAST, *EXACT).out
    assert "FAIL  labels" in text
    assert not any(words in text for words in ("audit split", "audit remix", "--folds"))


def test_val_and_test_that_agree_point_to_train(check):
    data = tinted_classes()
    images, labels = data["train"]
    data |= {"train": (images[:60], np.array([0, 2, 1])[labels[:60]]), "val": (images[60:], labels[60:])}
    save_folders(Path("d"), data)
    assert found(check("d", *ALONE), "labels", "fail")[-1]["message"].endswith("may be those of train.")


def test_single_wrong_labels_are_a_note_even_without_splits(check):
    images, labels = tinted_classes()["train"]
    labels[[4, 50]] = 0
    save_folders(Path(), {"d": (images, labels)})
    entry = check("d", *ALONE, "-o", "out", status=0)
    assert (entry["checks"]["labels"], entry["checks"]["shortcuts"]) == ("passed", "passed")
    rows = {row["file"]: row["detail"].partition(": ")[2] for row in issues(Path("out"))}
    assert rows == {
        "bird/0004.png": "labelled bird, looks like cat",
        "bird/0050.png": "labelled bird, looks like dog",
    }
    assert Path("out/report.html").read_text("utf-8").count('class="tile"') == 2


def test_class_numbers_that_differ_between_yolo_splits_fail(check):
    for split, (images, labels) in tinted_classes().items():
        for row, (image, label) in enumerate(zip(images, labels, strict=True)):
            put(Path(f"d/images/{split}/{row}.png"), encoded(image))
            if row:  # so that the dataset has no one class an image
                put(
                    Path(f"d/labels/{split}/{row}.txt"),
                    f"{(label + (split == 'test')) % 3} .5 .5 .2 .2".encode(),
                )
    [finding] = found(check("d", *ALONE), "labels", "fail")
    assert "3 classes look like others of train (0 like 2, 1 like 0 and 2 like 1)" in finding["message"]


def test_labels_that_the_features_cannot_tell_apart_are_not_passed(check):
    np.savez("d.npz", images=pictures(60), labels=np.arange(60) % 2)
    entry = check("d.npz", *ALONE)
    assert entry["checks"]["labels"] == "skipped"
    assert entry["skipped"]["labels"] == "the features cannot tell the classes apart"


def test_a_held_out_split_too_small_to_judge_is_not_passed(check):
    data = tinted_classes()
    save_folders(Path("d"), data | {"test": [part[:3] for part in data["test"]]})
    assert check("d", *ALONE)["skipped"]["labels"].endswith("too alike to judge those of test")


CUES = {
    "image size": (lambda image: encoded(image.resize((40, 40)), "JPEG"), "mean side of 32 px"),
    "aspect": (lambda image: encoded(image.resize((64, 16)), "JPEG"), "width / height of 1 "),
    "file format": (lambda image: encoded(image), "JPEG files"),
    "JPEG quality": (lambda image: encoded(image, "JPEG", quality=40), "quality 75"),
    "grey against colour": (
        lambda image: encoded(image.convert("L").convert("RGB"), "JPEG"),
        "colour images",
    ),
    "a border": (
        lambda image: encoded(ImageOps.expand(image.resize((32, 16)), (0, 8)), "JPEG"),
        "with a clear black border",
    ),
}


@pytest.mark.parametrize("cue", CUES)
def test_each_cue_is_named_with_its_size(check, cue):
    stored, words = CUES[cue]
    for row, image in enumerate(map(Image.fromarray, pictures(50, side=32))):
        put(
            Path("d", ["ill", "well"][row % 2], f"{row}.jpg"),
            stored(image) if row % 2 else encoded(image, "JPEG"),
        )
    entry = check("d", "--ignore", "copies,overlaps,groups,labels", status=0)
    [finding] = found(entry, "shortcuts", "warn")
    assert finding["message"].lower().startswith(f"{cue.lower()} alone predicts the class (auc ")
    assert words in finding["message"]
    shares = "88% of well and 0% of ill" if cue == "a border" else "100% of ill and 0% of well"
    assert f"are {shares}. A model" in finding["message"]


def test_a_site_is_a_shortcut_and_the_class_in_other_words_is_none(check):
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    noisy = {name: labels ^ (rng.random(120) < 0.15) for name in ("site", "smoker")}
    columns = {name: {"train": np.array(["a", "b"])[values]} for name, values in noisy.items()}
    columns |= {
        "species": {"train": np.array(["felis", "canis"])[labels]},
        "breed": {"train": np.arange(120) % 6},
    }
    save_table(Path("d"), {"train": (pictures(120), labels)}, **columns)
    warning, note = found(check("d", *ALONE), "shortcuts")
    shares = [noisy["site"][labels == label].mean() for label in (1, 0)]
    assert (
        f"images whose site is b are {shares[0]:.0%} of dog and {shares[1]:.0%} of cat. A"
        in warning["message"]
    )
    assert (note["severity"], note["message"].partition(" alone")[0]) == ("note", "The column smoker")
    assert "So do" not in note["message"]


ROWS = np.arange(120)


@pytest.mark.parametrize(
    ("name", "values", "severity", "words"),
    [
        ("date", np.datetime64("2020-01-01") + ROWS + 366 * (ROWS % 2), "warn", "are 100% of"),
        ("site", np.char.add("s", (ROWS % 20).astype(str)), "warn", "or one of 8 more are 100% of"),
        ("anatom_site", np.where(ROWS % 10 < 2, "arm", np.where(ROWS % 2, "leg", "arm")), "note", "is leg"),
        ("source_folder", np.where(ROWS % 2, "Dog", "Cat"), None, ""),
    ],
)
def test_columns_of_dates_of_many_sites_or_of_the_subject(check, name, values, severity, words):
    save_table(Path("d"), {"train": (pictures(120), ROWS % 2)}, **{name: {"train": values.astype(str)}})
    findings = found(check("d", "--ignore", "copies,overlaps,groups,labels"), "shortcuts")
    assert [(each["severity"], words in each["message"]) for each in findings] == [(severity, True)] * bool(
        severity
    )


def test_jpeg_quality_is_not_blamed_for_the_file_format(check):
    for row, image in enumerate(pictures(60)):
        stored = encoded(image) if row % 3 == 0 else encoded(image, "JPEG", quality=70 + 20 * (row % 2))
        put(Path("d", ["ill", "well"][row % 3 > 0], f"{row}.jpg"), stored)
    [finding] = found(check("d", "--ignore", "copies,overlaps,groups,labels"), "shortcuts")
    assert finding["message"].startswith("File format alone")
    assert "quality" not in finding["message"]


def test_a_size_that_each_patient_has_is_no_shortcut(check):
    patients = np.arange(240) // 10
    sides = 16 + np.random.default_rng(0).permutation(24)[patients]
    images = [
        np.asarray(Image.fromarray(each).resize((side, side)))
        for each, side in zip(pictures(240), sides, strict=True)
    ]
    save_table(Path("d"), {"train": (images, patients % 2)}, person={"train": patients})
    alone = ["--ignore", "copies,overlaps,groups,labels"]
    assert check("d", *alone)["checks"]["shortcuts"] == "warned"
    assert check("d", *alone, "--groups", "person")["checks"]["shortcuts"] == "passed"


@pytest.mark.parametrize("quality", [30, 50, 75, 95, 100])
def test_a_jpegs_quality_is_the_one_that_it_was_saved_with(quality):
    assert file_format(Encoded("a", encoded(pictures(1)[0], "JPEG", quality=quality))) == (
        "JPEG",
        pytest.approx(quality, abs=1),
    )


def test_a_plain_ground_is_no_border():
    photo, digit = Image.fromarray(pictures(1, side=32)[0]), Image.new("RGB", (28, 28))
    ImageDraw.Draw(digit).ellipse((8, 3, 20, 25), "white")
    sky = np.array(photo)
    for row in range(12):
        sky[row] = 250 - 4 * row
    assert [border_of(np.asarray(image)) for image in (photo, digit, sky[:12])] == ["", "", ""]
    assert border_of(np.asarray(ImageOps.expand(photo, 2, "white"))) == "white"


def test_the_subjects_of_real_photos_are_no_shortcut(check, cifar):
    np.savez("d.npz", images=cifar[0][:1500], labels=cifar[1][:1500])
    assert (
        check("d.npz", "--ignore", "files,copies,overlaps,groups,labels")["checks"]["shortcuts"] == "passed"
    )


def test_images_without_objects_are_a_class_where_they_are_many(check):
    for row, image in enumerate(pictures(60)):
        put(Path(f"d/images/train/{row}.png"), encoded(image if row % 2 else image[:12]))
        put(Path(f"d/labels/train/{row}.txt"), b"0 0.5 0.5 0.2 0.2" * (row % 2))
    entry = check("d", *ALONE)
    assert entry["skipped"]["labels"] == "there is one class"
    assert "100% of annotated images and 0% of unannotated images" in found(entry, "shortcuts")[0]["message"]
