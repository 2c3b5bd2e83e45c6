"""What a dataset's own files declare decides, and the names of files and folders only fill what is left."""

import json

import numpy as np
import pytest

from mismatch_audit import AuditError, load_dataset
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
    assert (whole.class_names, whole.origin.passed_over) == (("dog", "cat"), ())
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


def test_an_orphan_label_is_no_list_of_the_image_that_has_its_class_for_a_name(tmp_path):
    save(tmp_path, "train/images/{}.png")
    stock = load_dataset(write(tmp_path, {"train/labels/gone.txt": f"0 {BOX}"})).origin.inventory
    assert (stock.lists, stock.others) == ([], ["train/labels/gone.txt"])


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


@pytest.mark.parametrize(
    "file", ["{}/_annotations.coco.json", "annotations/instances_{}.json", "{}/metadata.csv"]
)
def test_the_entry_of_a_deleted_image_does_not_go_to_another_splits_image_of_that_name(tmp_path, file):
    save(tmp_path, "train/{}.png", "val/{}.png", "val/2.png")
    for split, names in (("train", ["0.png", "1.png", "2.png"]), ("val", ["0.png", "2.png", "1.png"])):
        rows = "".join(f"{name},{('cat', 'dog')[k % 2]}\n" for k, name in enumerate(names))
        write(
            tmp_path,
            {file.format(split): f"file_name,label\n{rows}" if file.endswith("csv") else coco(names)},
        )
    dataset = load_dataset(tmp_path)
    assert (dataset.split_sizes, dataset.labels.tolist()) == ({"train": 2, "val": 3}, [0, 1, 0, 0, 1])
    assert says(dataset, "'2.png'")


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


def masks(root, *paths):
    for path in paths:
        for number in range(2):
            put(root / path.format(number), encoded(np.zeros((16, 16), np.uint8)))
    return root


def test_folders_of_sequences_are_no_classes_where_annotations_name_others(tmp_path):
    for split, folder in (("train", "seq0"), ("val", "seq1")):
        save(tmp_path, f"{split}/{folder}/{{}}.png")
        write(tmp_path, {f"annotations/instances_{split}.json": coco([f"{folder}/0.png", f"{folder}/1.png"])})
    dataset = load_dataset(tmp_path, groups="subfolder")
    assert dataset.class_names == ("cat", "dog")
    assert dataset.grouping.names[dataset.groups].tolist() == ["seq0", "seq0", "seq1", "seq1"]
    assert says(dataset, "seq0", "--class-level 1")
    assert load_dataset(tmp_path, class_level=1).class_names == ("seq0", "seq1")


@pytest.mark.parametrize(("cities", "classes"), [("aachen bonn lindau mainz", ()), ("a b a b", ("a", "b"))])
def test_with_masks_folders_are_classes_only_if_the_splits_share_them(tmp_path, cities, classes):
    for split, city in zip(("train", "train", "val", "val"), cities.split(), strict=True):
        save(tmp_path / "d", f"leftImg8bit/{split}/{city}/{city}_{split}{{}}_leftImg8bit.png")
        masks(tmp_path / "d", f"gtFine/{split}/{city}/{city}_{split}{{}}_gtFine_labelIds.png")
    dataset = load_dataset(tmp_path / "d")
    assert (dataset.split_sizes, dataset.class_names) == ({"train": 4, "val": 4}, classes)
    assert says(dataset, "8 in all", "--masks none")


def test_a_list_overrules_folders_that_divide_the_images_otherwise(tmp_path):
    save(tmp_path, "p1/a{}.png", "p2/b{}.png")
    write(tmp_path, {"labels.csv": "file,label\na0.png,cat\na1.png,dog\nb0.png,cat\nb1.png,cat"})
    assert load_dataset(tmp_path).labels.tolist() == [0, 1, 0, 0]
    assert load_dataset(tmp_path, layout="folders").class_names == ("p1", "p2")


def test_nested_folders_are_a_guess_that_is_said_and_a_flag_chooses_the_level(tmp_path):
    save(
        tmp_path,
        *(f"{organ}/{finding}/{{}}.png" for organ in ("CT/lung", "MR/knee") for finding in ("ok", "tear")),
    )
    assert says(load_dataset(tmp_path), "--class-level 3 or all")
    found = {level: load_dataset(tmp_path, class_level=level).class_names for level in (1, 3, "all", "none")}
    paths = ("CT/lung/ok", "CT/lung/tear", "MR/knee/ok", "MR/knee/tear")
    assert found == {1: ("CT", "MR"), 3: ("ok", "tear"), "all": paths, "none": ()}
    for level, phrase in ((4, "outside them"), (0, "from 1")):
        with pytest.raises(AuditError, match=phrase):
            load_dataset(tmp_path, class_level=level)


def test_trainval_beside_test_alone_is_train(tmp_path):
    save(tmp_path / "coco", "images/a{}.png", "images/b{}.png")
    files = {"trainval": coco(["a0.png", "a1.png", "b0.png"]), "test": coco(["b1.png"])}
    write(tmp_path / "coco/annotations", {f"{name}.json": content for name, content in files.items()})
    save(tmp_path / "folders", "trainval/{}.png", "trainval/2.png", "test/0.png")
    for layout in ("coco", "folders"):
        assert load_dataset(tmp_path / layout).split_sizes == {"train": 3, "test": 1}


def xml(name):
    return f"<annotation><object><name>{name}</name></object></annotation>"


def test_ilsvrc_has_train_in_class_folders_and_the_classes_of_val_in_its_boxes(tmp_path):
    save(
        tmp_path / "Data/CLS-LOC",
        "train/n01/n01_{}.JPEG",
        "train/n02/n02_{}.JPEG",
        "val/v{}.JPEG",
        "test/t{}.JPEG",
    )
    lists = {"train_cls": "n01/n01_0 1\nn01/n01_1 2", "val": "v0 1\nv1 2", "test": "t0 1\nt1 2"}
    write(tmp_path / "ImageSets/CLS-LOC", {f"{name}.txt": rows for name, rows in lists.items()})
    boxes = {"train/n01/n01_0.xml": xml("n01"), "val/v0.xml": xml("n02"), "val/v1.xml": xml("n01")}
    write(tmp_path / "Annotations/CLS-LOC", boxes)
    dataset = load_dataset(tmp_path)
    assert dataset.split_sizes == {"train": 4, "val": 2, "test": 2}
    assert [dataset.class_of(row) for row in dataset.rows_of("val", "test")] == ["n02", "n01", None, None]
    assert dataset.annotations is None  # which most train images lack


def test_voc_images_that_only_another_task_lists_are_read_and_class_lists_are_no_splits(tmp_path):
    save(tmp_path, "JPEGImages/a{}.jpg", "JPEGImages/b{}.jpg")
    lists = {"Main/train": "a0", "Main/val": "a1", "Main/train_val": "a1 -1", "Main/train_train": "a0  1"}
    lists |= {"Segmentation/train": "a1\nb0", "Segmentation/val": "b1"}
    dataset = load_dataset(write(tmp_path, {f"ImageSets/{name}.txt": rows for name, rows in lists.items()}))
    assert [name[-6:-4] for name in dataset.images.names()] == ["a0", "b0", "a1", "b1"]
    assert dataset.labels is None
    masks(tmp_path, "SegmentationClass/b{}.png")
    assert load_dataset(tmp_path, exclude="SegmentationClass").split_sizes == {"train": 2, "val": 2}


NAMED_MASK = ["img_0.png", "img_1.png", "mask_0.png", "mask_1.png"]


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({f"labels/{name[:-4]}.txt": f"0 {BOX}" for name in NAMED_MASK}, 4),
        ({f"Annotations/{name[:-4]}.xml": xml("cat") for name in NAMED_MASK}, 4),
        ({"annotations.json": coco(NAMED_MASK)}, 4),
        ({"labels.csv": "file,label\n" + "".join(f"{name},{name[0]}\n" for name in NAMED_MASK)}, 4),
        ({"checked.txt": "\n".join(NAMED_MASK)}, 2),
    ],
)
def test_a_file_called_mask_is_an_image_if_the_dataset_says_so(tmp_path, files, count):
    assert len(load_dataset(write(save(tmp_path / "images", *NAMED_MASK).parent, files))) == count


def test_label_beside_image_holds_masks_and_a_models_outputs_are_no_labels(tmp_path):
    save(tmp_path, "train/image/volume{}.png", "test/{}.png", "test/{}_predict.png")
    dataset = load_dataset(masks(tmp_path, "train/label/truth{}.png"))
    assert (dataset.split_sizes, dataset.labels) == ({"train": 2, "test": 2}, None)
    assert says(dataset, "0_predict.png", "a model's outputs", "--masks none")
    assert not dataset.is_labelled("test")


@pytest.mark.parametrize(
    ("folders", "splits"),
    [
        ("train dev", "train val"),
        ("train dev_set evaluation", "train val test"),
        ("learn test", "train test"),
        ("fit eval", "train test"),
        ("train val dev Testing eval", "train val dev test eval"),
        ("fit unfit", "all"),
    ],
)
def test_rare_spellings_of_splits_yield_to_the_usual_and_stay_valid_as_names(tmp_path, folders, splits):
    dataset = load_dataset(save(tmp_path, *(f"{name}/{{}}.png" for name in folders.split())))
    assert set(dataset.split_names) == set(splits.split())
    if splits != "all":
        assert load_dataset(tmp_path, compare=tuple(folders.split()[:2])).sides == tuple(splits.split()[:2])
        assert says(dataset, "was taken as") == ("val " not in folders)


def test_a_headerless_list_gives_labels_under_any_name(tmp_path):
    save(tmp_path, "images/{}.jpg")
    write(tmp_path, {"breeds.txt": "0.jpg dog\n1.jpg cat", "blurred.txt": "1.jpg badly"})
    dataset = load_dataset(tmp_path)
    assert [dataset.class_of(row) for row in range(2)] == ["dog", "cat"]


def test_layout_chooses_among_declarations(tmp_path):
    save(tmp_path, "images/a{}.png", "images/b{}.png")
    files = {"data.yaml": "train: t.txt\nval: v.txt\nnames: [x]", "t.txt": "a0.png", "v.txt": "a1.png"}
    files |= {"train.json": coco(["a0.png", "a1.png", "b0.png"]), "test.json": coco(["b1.png"])}
    write(tmp_path, files)
    sizes = [load_dataset(tmp_path, layout=layout).split_sizes for layout in (None, "coco", "folders")]
    assert sizes == [{"train": 1, "val": 1}, {"train": 3, "test": 1}, {"all": 4}]
    for layout, phrase in (("voc", "no dataset of the layout voc"), ("npz", "layout npz"), ("yoyo", "yolo")):
        with pytest.raises(AuditError, match=phrase):
            load_dataset(tmp_path, layout=layout)


def test_excluded_images_are_named_and_their_rows_and_labels_go_to_no_other_image(tmp_path):
    save(tmp_path, "a/{}.png", "b/{}.png", "Plots/x.png")
    write(tmp_path, {"a/0.txt": "a caption", "train.csv": "file,label\na/0.png,gone\na/1.png,cat"})
    write(tmp_path, {"test.csv": "file,label\nb/0.png,cat\nb/1.png,dog"})
    dataset = load_dataset(tmp_path, exclude=["./a/0.p*", "plots/", "nothing"])
    assert (dataset.images.names(), dataset.class_names) == (
        ["a/1.png", "b/0.png", "b/1.png"],
        ("cat", "dog"),
    )
    assert not dataset.origin.inventory.side_files
    assert [(each["path"], each["reason"]) for each in dataset.origin.passed_over] == [
        (path, "left out by --exclude") for path in ("Plots/x.png", "a/0.png", "a/0.txt")
    ]
    assert says(dataset, "'nothing' matches no file")


def test_dicom_files_need_no_suffix(tmp_path):
    import pydicom

    for path in ("train/IM0001", "train/1.2.840.7", "test/IM0001", "DICOMDIR"):
        file = pydicom.Dataset()
        file.SOPClassUID, file.PatientID = "1.2.840.10008.5.1.4.1.1.1", path[-1]
        file.set_pixel_data(pictures(1)[0, ..., 0], "MONOCHROME2", 8)
        file.save_as(put(tmp_path / path, b""), enforce_file_format=True)
    dataset = load_dataset(write(tmp_path, {"train/notes": "no image"}), groups="PatientID")
    assert dataset.split_sizes == {"train": 2, "test": 1}
    assert dataset.groups.tolist() == [0, 1, 1]
    assert np.array_equal(dataset.images[0][..., 0], pictures(1)[0, ..., 0])
