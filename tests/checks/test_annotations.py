"""`annotations`: each fault is named with its file, in each format, and nothing else is."""

import base64
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor

from mismatch_audit.checks.annotations.boxes import box_faults
from mismatch_audit.core.outlines import MARKED
from mismatch_audit.data.table.annotations import PLACEMENT, Shape, annotations_from
from tests.checks.datasets import found, issues
from tests.samples import encoded, pictures, put

pytestmark = pytest.mark.usefixtures("in_a_folder")
ALONE = ["--ignore", "copies,overlaps,groups,mismatch,labels,shortcuts"]
WIDE = [np.hstack([image, image]) for image in pictures(80)]  # 32 × 16


def faults(entry):
    return sorted(
        (Path(each["image"]["path"]).stem, each["kind"]) for each in entry["details"]["annotations"]["faults"]
    )


def save_yolo(labels, config="names: [cat, dog]", sizes=(("train", 20), ("val", 10))):
    """`labels` has the text of some files, or None for no file."""
    names = [(split, f"{split[0]}{row}") for split, size in sizes for row in range(size)]
    for image, (split, name) in zip(WIDE, names, strict=False):
        put(Path(f"d/{split}/images/{name}.png"), encoded(image))
        if (text := labels.get(name, "0 0.5 0.5 0.2 0.2")) is not None:
            put(Path(f"d/{split}/labels/{name}.txt"), text.encode())
    put(Path("d/data.yaml"), f"train: train/images\nval: val/images\n{config}\n".encode())


def test_each_faulty_yolo_file_is_named_and_no_other(audit, check):
    faulty = {
        "t0": ("0 16 8 10 12", "wrong units"),
        "t1": ("1 0.5 0.5 0 0.2", "no area"),
        "t2": ("0 0.5 0.5 -0.2 0.2", "no area"),
        "t3": ("2 0.5 0.5 0.2 0.2", "undeclared class"),
        "t4": ("0 0.5 0.5 0.2 0.2\n0 0.1 0.1 0.1 0.1\n1 0.5 0.5 0.2 0.2", "two classes"),
        "t5": ("0 0.5 0.5 0.2 0.2\n0 0.5 0.5001 0.2 0.2", "twice"),
        "t6": ("0 1.3 0.5 0.2 0.2", "outside"),
        "t7": ("0 nan 0.5 0.2 0.2", "no area"),
        "v0": ("0 0.75 0.5 0.9 0.4", "partly outside"),
    }
    sound = {
        "t8": "0 0.5 0.5 1.005 1",
        "t9": "",
        "v1": "0 0 0 1 0 1 1\n1 0 0 0 1 1 1",
        "v2": "0 .5 .5 .2 .2\n1 .5 .5 .3 .2",
    }
    save_yolo({name: text for name, (text, _) in faulty.items()} | sound)
    put(Path("d/train/labels/gone.txt"), b"0 0.5 0.5 0.2 0.2")
    put(Path("d/train/labels/classes.txt"), b"cat\ndog\n")
    entry = check("d", *ALONE, "-o", "out", status=3)
    assert faults(entry) == sorted((name, kind) for name, (_, kind) in faulty.items())
    assert [(each["severity"], each["count"]) for each in found(entry, "annotations")] == [
        ("fail", 3),
        ("warn", 6),
        ("warn", 1),
    ]
    rows = [(row["file"], row["other"]) for row in issues(Path("out"))]
    assert (rows[0], rows[-1]) == (
        ("train/images/t0.png", "train/labels/t0.txt"),
        ("train/labels/gone.txt", ""),
    )

    [fault] = (each for each in entry["details"]["annotations"]["faults"] if each["kind"] == "partly outside")
    drawn = np.asarray(Image.open(io.BytesIO(base64.b64decode(fault["picture"]))), int)
    down, across = np.nonzero(np.abs(drawn - ImageColor.getrgb(MARKED)).max(axis=2) < 30)
    corners = np.array([across.min(), down.min(), across.max(), down.max()]) / np.tile(drawn.shape[1::-1], 2)
    assert corners == pytest.approx([0.3, 0.3, 1, 0.7], abs=0.03)
    assert audit("report", "--from", "out/result.json", "-o", "again").status in (0, 3)
    assert fault["picture"] in Path("again/report.html").read_text("utf-8")


@pytest.mark.parametrize(("config", "count"), [("nc: 2", 1), ("nc: 3", 0), ("names: ['1', '2']", 1)])
def test_the_declared_classes_may_be_a_count_or_numerals(check, config, count):
    save_yolo({"t0": "2 0.5 0.5 0.2 0.2"}, config, (("train", 4), ("val", 2)))
    assert len(faults(check("d", *ALONE))) == count


BOXES = [
    [(1, 1, 32, 16)],
    [(0.1, 0.2, 0.5, 0.6)],
    [(4, 4, 4, 9)],
    [(40, 2, 50, 9)],
    [(2, 2, 9, 9)] * 2,
    [(20, 2, 40, 9)],
]


def save_coco(_):
    boxes = [(row, box) for row, own in enumerate(BOXES) for box in own]
    content = {
        "images": [
            {"id": row, "file_name": f"{row}.png", "width": 32, "height": 16} for row in range(len(BOXES))
        ],
        "annotations": [
            {"image_id": row, "category_id": 1, "bbox": [a, b, c - a, d - b]} for row, (a, b, c, d) in boxes
        ],
        "categories": [{"id": 1, "name": "cat"}],
    }
    put(Path("d/train/_annotations.coco.json"), json.dumps(content).encode())


def save_voc(row):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    box = f"<object><name>cat</name><bndbox>{box}</bndbox></object>"
    put(
        Path(f"d/train/{row}.xml"),
        f"<annotation>{''.join(box.format(*each) for each in BOXES[row])}</annotation>".encode(),
    )


def save_labelme(row):
    shapes = [{"label": "cat", "shape_type": "rectangle", "points": [box[2:], box[:2]]} for box in BOXES[row]]
    shapes.append({"label": "eye", "shape_type": "point", "points": [[3, 3]]})
    content = {"shapes": shapes, "imagePath": f"{row}.png", "imageWidth": 32, "imageHeight": 16}
    put(Path(f"d/train/{row}.json"), json.dumps(content).encode())


def save_cvat(_):
    box = '<box label="cat" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/><tag label="cat"/>'
    images = (
        f'<image name="{row}.png" width="32" height="16">{"".join(box.format(*each) for each in own)}</image>'
        for row, own in enumerate(BOXES)
    )
    put(Path("d/annotations.xml"), f"<annotations>{''.join(images)}</annotations>".encode())


@pytest.mark.parametrize("save", [save_coco, save_voc, save_labelme, save_cvat])
def test_formats_in_pixels_give_the_same_faults(check, save):
    for row in range(len(BOXES)):
        put(Path(f"d/train/{row}.png"), encoded(WIDE[row]))
        save(row)
    kinds = ["wrong units", "no area", "outside", "twice", "partly outside"]
    assert faults(check("d", *ALONE)) == list(zip("12345", kinds, strict=True))
    if save is not save_voc:  # whose files here give no size
        put(Path("d/train/0.png"), encoded(WIDE[0][:, :20]))
        assert faults(check("d", *ALONE))[0] == ("0", "other size")


def test_coco_annotations_of_no_category_or_of_no_image(check):
    for row in range(len(BOXES)):
        put(Path(f"d/train/{row}.png"), encoded(WIDE[row]))
    save_coco(0)
    file = Path("d/train/_annotations.coco.json")
    content = json.loads(file.read_text())
    content["annotations"][0]["category_id"], content["annotations"][1]["image_id"] = 9, 77
    file.write_text(json.dumps(content))
    entry = check("d", *ALONE)
    assert faults(entry)[:2] == [("0", "undeclared class"), ("2", "no area")]
    assert "1 annotation of no image that it lists, such as image_id 77" in " ".join(entry["notes"])


@pytest.mark.parametrize("seed", range(3))
def test_the_search_for_one_box_twice_finds_what_comparing_all_pairs_does(seed):
    rng = np.random.default_rng(seed)
    images, placements = rng.integers(60, size=300), np.zeros(300, PLACEMENT)
    placements["box"] = rng.integers(1, 3, (300, 4)) * 100 + rng.uniform(0, 2, (300, 4))
    placements["shape"], placements["declared"] = Shape.BOX, True
    starts, sides = placements["box"][:, :2], placements["box"][:, 2:]
    shared = np.minimum((starts + sides)[:, None], starts + sides) - np.maximum(starts[:, None], starts)
    shared, areas = shared.clip(0).prod(axis=2), sides.prod(axis=1)
    same = np.triu((shared / (areas[:, None] + areas - shared) >= 0.98) & (images[:, None] == images), 1)
    objects = annotations_from(images, ["cat"] * 300, placements)
    rows = [fault.row for fault in box_faults(objects, np.full((60, 2), 500))]
    assert rows == np.unique(images[same.any(axis=1)]).tolist() != []


def test_a_split_that_lost_labels_is_named_and_not_spread(audit, check):
    save_yolo(dict.fromkeys([*(f"v{row}" for row in range(15)), "t0"]), sizes=(("train", 50), ("val", 30)))
    entry = check("d", "--ignore", "copies,overlaps,groups")
    [finding] = found(entry, "annotations")
    assert "15 of 30 val images (50%) have no annotation, against 2%" in finding["message"]
    assert not any(each["repair"] for each in entry["findings"])


def test_label_files_of_a_split_in_which_none_has_an_image(check):
    save_yolo(dict.fromkeys(f"v{row}" for row in range(10)))
    put(Path("d/val/labels/img_v0.txt"), b"0 0.5 0.5 0.2 0.2")
    assert check("d", *ALONE)["details"]["annotations"]["orphans"] == ["val/labels/img_v0.txt"]


def test_outlines_are_one_only_if_their_points_are(check):
    lower, upper = ".1 .1 .5 .5 .1 .5", ".1 .1 .5 .5 .5 .1"
    save_yolo({"t0": f"0 {lower}\n0 {upper}", "t1": f"0 {lower}\n1 {upper}", "t2": f"0 {lower}\n1 {lower}"})
    assert faults(check("d", *ALONE)) == [("t2", "two classes")]


@pytest.mark.parametrize(("count", "has_list"), [(1, False), (20, True)])
def test_boxes_in_pixels_are_found_without_a_data_yaml(check, count, has_list):
    save_yolo({f"t{row}": "0 16 8 6 6" for row in range(count)})
    Path("d/data.yaml").unlink()
    if has_list:
        put(Path("d/classes.txt"), b"cat")
    assert [kind for _, kind in faults(check("d", *ALONE))] == ["wrong units"] * count


def save_masks(values, changed):
    for row, image in enumerate(WIDE[:24]):
        split = "train" if row < 18 else "test"
        mask = changed.get(row, values)
        put(Path(f"d/{split}/images/{row}.png"), encoded(image))
        if not isinstance(mask, bytes):
            mask = np.array(mask, np.uint8)
            mask = encoded(np.resize(mask, (16, 32, *mask.shape[1:])))
        put(Path(f"d/{split}/masks/{row}.png"), mask)


def test_masks_of_another_size_damaged_or_of_no_image(check):
    save_masks([0, 1], {3: encoded(np.zeros((32, 16), np.uint8)), 20: b"damaged"})
    put(Path("d/train/masks/99.png"), encoded(np.zeros((16, 32), np.uint8)))
    entry = check("d", *ALONE, status=3)
    assert faults(entry) == [("20", "unreadable mask"), ("3", "mask size")]
    assert entry["details"]["annotations"]["orphans"] == ["train/masks/99.png"]


RED, GREEN, BLUE = (200, 0, 0), (0, 200, 0), (0, 0, 200)


@pytest.mark.parametrize(
    ("usual", "sound", "faulty", "name", "text"),
    [
        ([0, 1], [0, 1, 2, 255], [0, 3], "classes.txt", "background\ncat\ndog\n"),
        ([0, 1, 2], [0, 255], [0, 3], "classes.txt", "cat\ndog\n"),
        ([0, 7], [9], [0, 1], "id2label.json", '{"7": "road", "9": "car"}'),
        ([0, 7], [9], [0, 1], "_classes.csv", "Pixel Value, Class\n7, road\n9, car\n"),
        ([RED], [GREEN], [BLUE], "class_dict.csv", "Colours\n\nName;R;G;B\nroad;200;0;0\ncar;0;200;0\n"),
        ([RED], [GREEN], [BLUE], "labelmap.txt", "# label:color\nroad:200,0,0::\ncar:0,200,0::\n"),
        ([0, 255], [0], [0, 1], None, None),
        ([0, 1], [0, 1, 2, 255], [0, 255], None, None),
        ([0, 1, 2], [3], [0, 7], None, None),
        ([0, 255], [255], list(range(0, 256, 5)), None, None),
    ],
)
def test_a_masks_values_are_held_to_a_list_or_to_the_other_masks(check, usual, sound, faulty, name, text):
    save_masks(usual, {2: sound, 5: faulty})
    if name:
        put(Path("d", name), text.encode())
    assert faults(check("d", *ALONE)) == [("5", "undeclared values" if name else "odd values")]


def test_a_list_of_classes_that_cannot_be_read_is_said(check):
    save_masks([0, 1], {})
    put(Path("d/classes.csv"), b"id,name\n100,road\nhundred,car\n")
    entry = check("d", *ALONE)
    assert entry["checks"]["annotations"] == "skipped"
    assert "line 3" in entry["skipped"]["annotations"]
