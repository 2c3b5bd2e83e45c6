"""What a dataset's own files declare decides, and the names of files and folders only fill what is left."""

import json

import pytest

from mismatch_audit import load_dataset
from tests.layouts import text
from tests.samples import encoded, pictures, put

PHOTOS = [encoded(image) for image in pictures(8)]
BOX = ".5 .5 .2 .2"


def save(root, *paths):
    """A photo at each of these paths, where `{}` stands for two numbers."""
    for place, path in enumerate(paths):
        for number in range(2 if "{}" in path else 1):
            put(root / path.format(number), PHOTOS[(2 * place + number) % 8])
    return root


def write(root, files):
    for path, content in files.items():
        text(root / path, content if isinstance(content, str) else json.dumps(content))
    return root


def coco(names, classes=("cat", "dog"), **more):
    """The images show a cat and a dog in turn."""
    return {
        "images": [{"id": k, "file_name": name, "width": 16, "height": 16} for k, name in enumerate(names)],
        "annotations": [
            {
                "id": k,
                "image_id": k,
                "category_id": classes.index(("cat", "dog")[k % 2]),
                "bbox": [0, 0, 4, 8],
                **more,
            }
            for k in range(len(names))
        ],
        "categories": [{"id": k, "name": name} for k, name in enumerate(classes)],
    }


def shown(dataset):
    """By row: the classes of its objects."""
    objects = dataset.annotations
    return [
        " ".join(objects.names[label] for label in objects.labels[objects.images == row])
        for row in range(len(dataset))
    ]


def says(dataset, *phrases):
    return any(all(phrase in note for phrase in phrases) for note in dataset.notes)


def test_a_yolo_folder_that_was_renamed_is_read_with_a_note(tmp_path):
    save(tmp_path, "train/images/{}.png", "validate/images/{}.png")
    config = "train: ../train/images\nval: ../valid/images\nnames: [cat]"
    dataset = load_dataset(write(tmp_path, {"data.yaml": config, "validate/labels/1.txt": f"0 {BOX}"}))
    assert dataset.split_sizes == {"train": 2, "val": 2}
    assert says(dataset, "../valid/images", "validate/images")


@pytest.mark.parametrize("names_in", ["labels/classes.txt", "data.yaml"])
def test_yolo_splits_that_number_their_classes_differently_are_matched_by_name(tmp_path, names_in):
    for split, names in (("train", ["dog", "cat"]), ("test", ["cat", "dog"])):
        listed = f"names: {names}" if names_in == "data.yaml" else "\n".join(names)
        labels = {f"labels/{k}.txt": f"{names.index(name)} {BOX}" for k, name in enumerate(("cat", "dog"))}
        write(save(tmp_path / split, "images/{}.png"), {names_in: listed, **labels})
    whole, apart = load_dataset(tmp_path), load_dataset(train=tmp_path / "train", test=tmp_path / "test")
    assert shown(whole) == shown(apart) == ["cat", "dog"] * 2
    assert whole.class_names == ("dog", "cat")
    assert says(whole, "number their classes differently")


def test_a_yolo_label_belongs_to_the_image_that_ultralytics_gives_it_to(tmp_path):
    save(tmp_path, "a/images/im_{}.png", "b/images/im_{}.png", "unused/images/im_0.png")
    files = {
        "data.yaml": "train: a/images\nval: b/images\nnames: [cat, dog]",
        "a/labels/im_1.txt": f"0 {BOX}",
        "a/labels/im_0_flipped.txt": f"1 {BOX}",  # of an image that is gone
        "a/annotations/im_1.txt": "684,8,273,116,0,0,0,0",  # as VisDrone has them, before conversion
        "b/labels/im_1.txt": f"1 {BOX}",
        "unused/labels/im_0.txt": f"1 {BOX}",
    }
    dataset = load_dataset(write(tmp_path, files))
    assert shown(dataset) == ["", "cat", "", "dog"]
    assert {"a/labels/im_0_flipped.txt", "unused/labels/im_0.txt"} <= set(dataset.origin.inventory.others)


def test_a_yolo_split_may_mix_folders_and_lists(tmp_path):
    save(tmp_path, "images/train/{}.png", "images/more/m{}.png", "images/val/{}.png")
    config = "train: [images/train, more.txt]\nval: images/val\nnames: [cat]"
    dataset = load_dataset(write(tmp_path, {"data.yaml": config, "more.txt": "./images/more/m1.png"}))
    assert dataset.train.images.names() == ["images/train/0.png", "images/train/1.png", "images/more/m1.png"]


def test_coco_annotations_may_have_a_size_and_splits_their_own_ids(tmp_path):
    names = ["0.png", "1.png"]
    for split, classes in (("train", ("cat", "dog")), ("test", ("dog", "cat"))):
        write(
            save(tmp_path / split, "{}.png"),
            {"_annotations.coco.json": coco(names, classes, width=4, height=8)},
        )
    for dataset in (load_dataset(tmp_path), load_dataset(train=tmp_path / "train", test=tmp_path / "test")):
        assert shown(dataset) == ["cat", "dog"] * 2
        assert dataset.annotations.boxes.tolist() == [[0.25, 0.5]] * 4


def test_every_coco_split_is_read_from_one_kind_of_file(tmp_path):
    save(tmp_path, "train/{}.png", "val/{}.png")
    instances = coco(["0.png", "1.png"])
    segments = [{"image_id": k, "segments_info": [{"category_id": 9}] * 3} for k in (0, 1)]
    files = {
        "instances_train": instances,
        "instances_val": instances,
        "panoptic_val": instances | {"annotations": segments},
    }
    write(tmp_path / "annotations", {f"{name}.json": content for name, content in files.items()})
    assert shown(load_dataset(tmp_path)) == ["cat", "dog"] * 2
