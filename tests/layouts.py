"""Annotated datasets in the layouts that people publish, and readers of them that share no code with the package.

A saver takes {split: [Item]}. Its reader gives back, for one split, each image's pixels and all that is said of it.
Files are numbered from 0 in every split wherever the layout allows, so that names clash when images change sides.
"""

import csv
import io
import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from tests.samples import CLASSES, encoded, pictures, put

SIDE = 16


@dataclass(frozen=True)
class Item:
    number: int  # unique in the dataset
    image: np.ndarray
    label: int
    boxes: list  # (class, left, top, width, height) in pixels

    @property
    def mask(self):
        mask = np.zeros((SIDE, SIDE), np.uint8)
        mask.flat[: self.number + 1] = 1
        return mask

    @property
    def caption(self):
        return f'photo {self.number}, "é"; =1'


def items(sizes=(("train", 24), ("val", 6), ("test", 12)), seed=0):
    rng, images = np.random.default_rng(seed), iter(enumerate(pictures(sum(n for _, n in sizes), seed)))

    def item(place):
        boxes = [(int(rng.integers(3)), *rng.integers(1, 8, 4).tolist()) for _ in range(rng.integers(4))]
        return Item(*next(images), place % 3, boxes)

    return {split: [item(place) for place in range(size)] for split, size in sizes}


def each(data):
    return [(split, place, item) for split, own in data.items() for place, item in enumerate(own)]


def text(file, content):
    return put(file, content.encode())


def pixels(source):
    image = source if isinstance(source, Image.Image) else Image.open(source)
    return np.asarray(image.convert("RGB")).tobytes()


def save_csv(file, rows, delimiter=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows(rows)
    return text(file, stream.getvalue())


def csv_rows(file, delimiter=","):
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter=delimiter))


def yolo_text(item):
    return "".join(
        f"{c} {(x + w / 2) / SIDE} {(y + h / 2) / SIDE} {w / SIDE} {h / SIDE}\n"
        for c, x, y, w, h in item.boxes
    )


def save_yolo(root, data, pattern, entry):
    for split, place, item in each(data):
        put(root / pattern.format(kind="images", split=split) / f"{place}.png", encoded(item.image))
        if item.boxes:
            text(root / pattern.format(kind="labels", split=split) / f"{place}.txt", yolo_text(item))
    lines = [f"{split}: {entry.format(split=split)}" for split in data]
    text(root / "data.yaml", "\n".join([*lines, f"names: {list(CLASSES)}"]))


def save_ultralytics(root, data):
    save_yolo(root, data, "{kind}/{split}", "images/{split}")
    text(root / "data.yaml", f"path: {root}\n" + (root / "data.yaml").read_text())


def save_roboflow(root, data):
    save_yolo(root, data, "{split}/{kind}", "../{split}/images")


def read_yolo(root, split):
    import supervision
    import yaml

    config = yaml.safe_load((root / "data.yaml").read_text())
    images = root / config.get("path", "") / config[split].removeprefix("../")
    labels = "labels".join(str(images).rsplit("images", 1))
    dataset = supervision.DetectionDataset.from_yolo(str(images), labels, str(root / "data.yaml"))
    found = dataset.annotations.items()
    return [
        (pixels(path), own.xyxy.round().tolist(), [dataset.classes[c] for c in own.class_id])
        for path, own in found
    ]


def save_yolo_lists(root, data):
    for split, own in data.items():
        for item in own:
            put(root / f"images/{item.number}.png", encoded(item.image))
            text(root / f"labels/{item.number}.txt", yolo_text(item))
        text(root / f"{split}.txt", "".join(f"{root}/images/{item.number}.png\n" for item in own))
    text(
        root / "data.yaml",
        "".join(f"{split}: {split}.txt\n" for split in data) + "names: {0: bird, 1: cat, 2: no}",
    )


def read_yolo_lists(root, split):
    files = [root / line for line in (root / f"{split}.txt").read_text().splitlines()]
    assert all(file.is_relative_to(root) for file in files)
    return [(pixels(file), (root / "labels" / f"{file.stem}.txt").read_text()) for file in files]


def coco(own, name, image_id, classes=CLASSES):
    boxes = [(place, box) for place, item in enumerate(own) for box in item.boxes]
    return {
        "info": {},
        "categories": [{"id": number + 1, "name": name} for number, name in enumerate(classes)],
        "images": [
            {"id": image_id(place, item), "file_name": name(place, item), "width": SIDE, "height": SIDE}
            for place, item in enumerate(own)
        ],
        "annotations": [
            {
                "id": number,
                "image_id": image_id(place, own[place]),
                "category_id": classes.index(CLASSES[c]) + 1,
                "bbox": box,
                "segmentation": [[*box, 0.5, 0.25]],
            }
            for number, (place, (c, *box)) in enumerate(boxes)
        ],
    }


def read_coco(file, images):
    from pycocotools.coco import COCO

    index = COCO(file)
    assert len(index.anns) == len(index.dataset["annotations"])
    assert len(index.imgs) == len(index.dataset["images"])

    def said(each):
        return each.get("caption") or (
            index.cats[each["category_id"]]["name"],
            each["bbox"],
            each["segmentation"],
        )

    return {
        key: (pixels(images / image["file_name"]), list(map(said, index.imgToAnns[key])))
        for key, image in index.imgs.items()
    }


def save_official_coco(root, data):
    for split, own in data.items():
        for item in own:
            put(root / f"{split}2017/{item.number:012}.png", encoded(item.image))
        content = coco(own, lambda _, item: f"{item.number:012}.png", lambda _, item: item.number)
        text(root / f"annotations/instances_{split}2017.json", json.dumps(content))
        captions = [
            {"id": place, "image_id": item.number, "caption": item.caption} for place, item in enumerate(own)
        ]
        text(
            root / f"annotations/captions_{split}2017.json",
            json.dumps({"images": content["images"], "annotations": captions}),
        )


def read_official_coco(root, split):
    boxes, captions = (
        read_coco(root / f"annotations/{kind}_{split}2017.json", root / f"{split}2017")
        for kind in ("instances", "captions")
    )
    return [(*boxes[key], *captions[key]) for key in boxes]


def save_roboflow_coco(root, data):
    """Ids restart in each split, and test numbers its classes the other way."""
    for split, own in data.items():
        for place, item in enumerate(own):
            put(root / split / f"{place}.png", encoded(item.image))
        classes = CLASSES[::-1] if split == "test" else CLASSES
        content = coco(own, lambda place, _: f"{place}.png", lambda place, _: place, classes)
        text(root / split / "_annotations.coco.json", json.dumps(content))


def read_roboflow_coco(root, split):
    return list(read_coco(root / split / "_annotations.coco.json", root / split).values())


def save_pooled_coco(root, data):
    for split, own in data.items():
        for item in own:
            put(root / f"images/{item.number}.png", encoded(item.image))
        content = coco(own, lambda _, item: f"{item.number}.png", lambda place, _: place)
        text(root / f"annotations/{split}.json", json.dumps(content))


def read_pooled_coco(root, split):
    return list(read_coco(root / f"annotations/{split}.json", root / "images").values())


def voc_xml(item, name):
    objects = "".join(
        f"<object><name>{CLASSES[c]}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
        for c, x, y, w, h in item.boxes
    )
    size = f"<size><width>{SIDE}</width><height>{SIDE}</height></size>"
    return f"<annotation><filename>{name}</filename>{size}{objects}</annotation>"


def save_voc(root, data):
    root = root / "VOCdevkit/VOC2012"
    for _, _, item in each(data):
        put(root / f"JPEGImages/{item.number:04}.jpg", encoded(item.image, "JPEG"))
        put(root / f"SegmentationClass/{item.number:04}.png", encoded(item.mask))
        text(root / f"Annotations/{item.number:04}.xml", voc_xml(item, f"{item.number:04}.jpg"))
    for split, own in {**data, "trainval": data["train"] + data["val"]}.items():
        for folder in ("Main", "Segmentation"):
            text(root / f"ImageSets/{folder}/{split}.txt", "".join(f"{item.number:04}\n" for item in own))
        text(
            root / f"ImageSets/Main/cat_{split}.txt",
            "".join(f"{item.number:04} {item.label - 1:2}\n" for item in own),
        )


def read_voc(root, split):
    from torchvision.datasets import VOCDetection, VOCSegmentation

    def lines(name):
        return [
            line.split()
            for line in (root / f"VOCdevkit/VOC2012/ImageSets/Main/{name}.txt").read_text().splitlines()
        ]

    for family in ("", "cat_"):
        assert sorted(lines(f"{family}trainval")) == sorted(lines(f"{family}train") + lines(f"{family}val"))
    listed = zip(lines(split), lines(f"cat_{split}"), strict=True)
    if split == "test":  # torchvision has that only for 2007
        base = root / "VOCdevkit/VOC2012"
        (base / "ImageSets/Main/val.txt").write_text((base / "ImageSets/Main/test.txt").read_text())
        (base / "ImageSets/Segmentation/val.txt").write_text(
            (base / "ImageSets/Segmentation/test.txt").read_text()
        )
    found = zip(
        *(kind(root, image_set=split.replace("test", "val")) for kind in (VOCDetection, VOCSegmentation)),
        listed,
        strict=True,
    )
    return [(pixels(image), target, pixels(mask), cat) for (image, target), (_, mask), (_, cat) in found]


def save_xml_beside(root, data):
    for split, place, item in each(data):
        put(root / split / f"{place}.png", encoded(item.image))
        text(root / split / f"{place}.xml", voc_xml(item, f"{place}.png"))


def read_xml_beside(root, split):
    files = (root / split).glob("*.png")
    return [
        (pixels(file), file.with_suffix(".xml").read_text().replace(f">{file.name}<", ">itself<"))
        for file in files
    ]


def masks(image, mask):
    """A saver and a reader, from the patterns of two paths."""

    def save(root, data):
        for split, place, item in each(data):
            put(root / image.format(split=split, name=place), encoded(item.image))
            put(root / mask.format(split=split, name=place), encoded(item.mask))

    def read(root, split):
        before, after = image.format(split=split, name="*").split("*")
        names = [
            str(file).removeprefix(f"{root}/{before}").removesuffix(after)
            for file in root.glob(f"{before}*{after}")
        ]
        paths = [
            [root / each.format(split=split, name=name) for each in (image, mask)]
            for name in names
            if name.isdecimal()
        ]
        return [tuple(map(pixels, pair)) for pair in paths]

    return save, read


def save_camvid(root, data):
    masks("{split}/{name}.png", "{split}annot/{name}.png")[0](root, data)
    for split, own in data.items():
        text(
            root / f"{split}.txt",
            "".join(
                f"/SegNet/CamVid/{split}/{n}.png /SegNet/CamVid/{split}annot/{n}.png\n"
                for n in range(len(own))
            ),
        )


def read_camvid(root, split):
    lines = (root / f"{split}.txt").read_text().replace("/SegNet/CamVid/", "").splitlines()
    assert all(line.startswith(f"{split}/") for line in lines)
    assert all(f" {split}annot/" in line for line in lines)
    return [tuple(pixels(root / path) for path in line.split()) for line in lines]


def load_with_the_hub(root, builder, split):
    import datasets

    loaded = datasets.load_dataset(builder, data_dir=str(root), cache_dir=str(root.parent / "hub"))
    return loaded[split.replace("val", "validation")]


def save_metadata_csv(root, data):
    for split, own in data.items():
        for place, item in enumerate(own):
            put(root / split / f"{place}.png", encoded(item.image))
        rows = [(f"{place}.png", CLASSES[item.label], item.caption) for place, item in enumerate(own)]
        save_csv(root / split / "metadata.csv", [("file_name", "label", "text"), *rows])


def save_metadata_jsonl(root, data):
    for split, own in data.items():
        lines = []
        for place, item in enumerate(own):
            put(root / split / f"{place}.png", encoded(item.image))
            objects = {"bbox": [box[1:] for box in item.boxes], "categories": [box[0] for box in item.boxes]}
            lines.append(json.dumps({"file_name": f"{place}.png", "text": item.caption, "objects": objects}))
        text(root / split / "metadata.jsonl", "\n".join(lines))


def read_imagefolder(root, split):
    return [(pixels(row.pop("image")), row) for row in load_with_the_hub(root, "imagefolder", split)]


def kaggle(folder):
    one_folder = "{split}" not in folder

    def save(root, data):
        for split, own in data.items():
            names = [f"id{item.number if one_folder else place}" for place, item in enumerate(own)]
            for name, item in zip(names, own, strict=True):
                put(root / folder.format(split=split) / f"{name}.png", encoded(item.image))
            rows = [(item.caption, name, item.label) for name, item in zip(names, own, strict=True)]
            save_csv(root / f"{split}.csv", [("Note", "Image Id", "target"), *rows], ";")

    def read(root, split):
        rows = csv_rows(root / f"{split}.csv", ";")
        assert list(rows[0]) == ["Note", "Image Id", "target"]
        return [
            (pixels(root / folder.format(split=split) / f"{row.pop('Image Id')}.png"), row) for row in rows
        ]

    return save, read


def save_box_table(root, data):
    """One CSV for all splits, with several rows an image."""
    rows = [("file", "set", "class", "xmin")]
    for split, _, item in each(data):
        put(root / f"images/{item.number}.png", encoded(item.image))
        rows += [(f"{item.number}.png", split.title(), CLASSES[c], x) for c, x, *_ in [*item.boxes, (0, 0)]]
    save_csv(root / "boxes.csv", rows)


def read_box_table(root, split):
    rows = [row for row in csv_rows(root / "boxes.csv") if row["set"] == split.title()]
    files = dict.fromkeys(row["file"] for row in rows)
    return [
        (pixels(root / "images" / file), [(r["class"], r["xmin"]) for r in rows if r["file"] == file])
        for file in files
    ]


def save_text_lists(root, data):
    for split, own in data.items():
        for item in own:
            put(root / f"images/my photo {item.number}.png", encoded(item.image))
        text(
            root / f"{split}.txt",
            "".join(f"images/my photo {item.number}.png {item.label}\n" for item in own),
        )


def read_text_lists(root, split):
    rows = [line.rsplit(" ", 1) for line in (root / f"{split}.txt").read_text().splitlines()]
    return [(pixels(root / path), label) for path, label in rows]


def save_signs(root, data):
    """As GTSRB: train in class folders, the others flat, and a list for each."""
    for split, own in data.items():
        paths = [
            f"{split}/{f'{item.label}/' if split == 'train' else ''}{place}.png"
            for place, item in enumerate(own)
        ]
        for path, item in zip(paths, own, strict=True):
            put(root / path, encoded(item.image))
        save_csv(
            root / f"{split}.csv",
            [("ClassId", "Path"), *((item.label, path) for path, item in zip(paths, own, strict=True))],
        )


def read_signs(root, split):
    rows = csv_rows(root / f"{split}.csv")
    assert all(
        row["Path"].split("/")[:-1] == ([split, row["ClassId"]] if split == "train" else [split])
        for row in rows
    )
    return [(pixels(root / row["Path"]), row["ClassId"]) for row in rows]


def save_captions(root, data):
    for split, place, item in each(data):
        put(root / split / CLASSES[item.label] / f"{place // 3}.png", encoded(item.image))
        text(root / split / CLASSES[item.label] / f"{place // 3}.txt", item.caption)


def read_captions(root, split):
    from torchvision.datasets import ImageFolder

    folder = ImageFolder(root / split)
    return [
        (pixels(path), folder.classes[c], Path(path).with_suffix(".txt").read_text())
        for path, c in folder.samples
    ]


def save_parquet_paths(root, data):
    import pyarrow as pa
    import pyarrow.parquet as pq

    for split, own in data.items():
        for item in own:
            put(root / f"images/{item.number}.png", encoded(item.image))
        rows = [
            {
                "image": {"bytes": None, "path": f"images/{item.number}.png"},
                "label": item.label,
                "boxes": [box[1:] for box in item.boxes],
            }
            for item in own
        ]
        image = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
        schema = pa.schema(
            [("image", image), ("label", pa.int64()), ("boxes", pa.list_(pa.list_(pa.int64())))]
        )
        pq.write_table(
            pa.Table.from_pylist(rows, schema), put(root / f"data/{split}-00000-of-00001.parquet", b"")
        )


def read_parquet_paths(root, split):
    import pyarrow.parquet as pq

    rows = pq.read_table(root / f"data/{split}-00000-of-00001.parquet").to_pylist()
    return [(pixels(root / row.pop("image")["path"]), row) for row in rows]


def hdf5(file, key):
    def save(root, data):
        import h5py

        root.mkdir()
        for split, own in data.items():
            arrays = {
                "x": [i.image for i in own],
                "y": np.reshape([i.label for i in own], (-1, 1, 1, 1)),
                "mask": [i.mask for i in own],
                "note": [i.caption for i in own],
            }
            for name, values in arrays.items():
                with h5py.File(root / file.format(split=split, name=name), "a") as stored:
                    stored.attrs["licence"] = "CC0"
                    stored.create_dataset(key.format(split=split, name=name), data=values, compression="gzip")

    def read(root, split):
        import h5py

        columns = []
        for name in ("x", "y", "mask", "note"):
            with h5py.File(root / file.format(split=split, name=name)) as stored:
                assert stored.attrs["licence"] == "CC0"
                columns.append([bytes(value) for value in stored[key.format(split=split, name=name)]])
        return list(zip(*columns, strict=True))

    return save, read


def save_webdataset(root, data):
    root.mkdir()
    for split, place, item in each(data):
        fields = {
            "png": encoded(item.image),
            "cls": b"%d" % item.label,
            "mask.png": encoded(item.mask),
            "txt": item.caption.encode(),
        }
        with tarfile.open(root / f"{split}-{place // 10:06}.tar", "a") as tar:
            for field, content in fields.items():
                member = tarfile.TarInfo(f"{place}.{field}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))


def read_webdataset(root, split):
    import webdataset

    shards = sorted(map(str, root.glob(f"{split}-*.tar")))
    samples = list(webdataset.WebDataset(shards, shardshuffle=False))
    assert len({sample["__key__"] for sample in samples}) == len(samples)
    return [tuple(sample[field] for field in ("png", "cls", "mask.png", "txt")) for sample in samples]


def save_arrow(root, data):
    import datasets

    label, image = datasets.ClassLabel(names=list(CLASSES)), datasets.Image()
    features = datasets.Features(image=image, mask=image, label=label, text=datasets.Value("string"))
    rows = {
        split: [
            {
                "image": {"bytes": encoded(i.image)},
                "mask": {"bytes": encoded(i.mask)},
                "label": i.label,
                "text": i.caption,
            }
            for i in own
        ]
        for split, own in data.items()
    }
    datasets.DatasetDict(
        {split: datasets.Dataset.from_list(own, features) for split, own in rows.items()}
    ).save_to_disk(root)


def read_arrow(root, split):
    import datasets

    loaded = datasets.load_from_disk(root)[split]
    return [
        (
            pixels(row["image"]),
            pixels(row["mask"]),
            loaded.features["label"].int2str(row["label"]),
            row["text"],
        )
        for row in loaded
    ]


def save_fer(root, data):
    rows = [
        (item.label, " ".join(map(str, item.image[..., 0].flat)), split.title())
        for split, _, item in each(data)
    ]
    save_csv(root / "fer.csv", [("emotion", "pixels", "Usage"), *rows])


def read_fer(root, split):
    return [
        (row["pixels"], row["emotion"]) for row in csv_rows(root / "fer.csv") if row["Usage"] == split.title()
    ]


def save_pixel_columns(root, data):
    for split, own in data.items():
        header = ["label", *(f"pixel{number}" for number in range(SIDE * SIDE))]
        save_csv(
            root / f"mnist_{split}.csv", [header, *([item.label, *item.image[..., 0].flat] for item in own)]
        )


def read_pixel_columns(root, split):
    return [tuple(row.items()) for row in csv_rows(root / f"mnist_{split}.csv")]


def save_multi_label(root, data):
    arrays = {f"{split}_images": [item.image for item in own] for split, own in data.items()}
    arrays |= {
        f"{split}_labels": [[any(box[0] == c for box in item.boxes) for c in range(3)] for item in own]
        for split, own in data.items()
    }
    root.mkdir()
    np.savez(root / "chest.npz", **arrays)


def read_multi_label(root, split):
    arrays = np.load(root / "chest.npz")
    return [
        (x.tobytes(), y.tolist())
        for x, y in zip(arrays[f"{split}_images"], arrays[f"{split}_labels"], strict=True)
    ]


# A saver, a reader, and what the package should find: classes, boxes, labels (several an image) or nothing.
LAYOUTS = {
    "ultralytics": (save_ultralytics, read_yolo, "boxes"),
    "roboflow yolo": (save_roboflow, read_yolo, "boxes"),
    "yolo lists": (save_yolo_lists, read_yolo_lists, "boxes"),
    "official coco": (save_official_coco, read_official_coco, "boxes"),
    "roboflow coco": (save_roboflow_coco, read_roboflow_coco, "boxes"),
    "pooled coco": (save_pooled_coco, read_pooled_coco, "boxes"),
    "voc": (save_voc, read_voc, "boxes"),
    "xml beside": (save_xml_beside, read_xml_beside, "boxes"),
    "masks in each split": (*masks("{split}/images/{name}.png", "{split}/masks/{name}.png"), None),
    "splits in masks": (*masks("images/{split}/img_{name}.png", "labels/{split}/mask_{name}.png"), None),
    "masks among images": (*masks("{split}/{name}.png", "{split}/{name}_mask.png"), None),
    "cityscapes": (
        *masks("leftImg8bit/{split}/{name}_leftImg8bit.png", "gtFine/{split}/{name}_gtFine_labelIds.png"),
        None,
    ),
    "camvid": (save_camvid, read_camvid, None),
    "metadata.csv": (save_metadata_csv, read_imagefolder, "classes"),
    "metadata.jsonl": (save_metadata_jsonl, read_imagefolder, "labels"),
    "kaggle, one folder": (*kaggle("images"), "classes"),
    "kaggle, a folder a split": (*kaggle("{split}_images"), "classes"),
    "a table of boxes": (save_box_table, read_box_table, "labels"),
    "text lists": (save_text_lists, read_text_lists, "classes"),
    "signs": (save_signs, read_signs, "classes"),
    "captions": (save_captions, read_captions, "classes"),
    "parquet of paths": (save_parquet_paths, read_parquet_paths, "classes"),
    "hdf5, a file an array": (*hdf5("patches_split_{split}_{name}.h5", "{name}"), "classes"),
    "hdf5, a file a split": (*hdf5("{split}.hdf5", "{split}_set_{name}"), "classes"),
    "hdf5, one file": (*hdf5("data.h5", "{split}/{name}"), "classes"),
    "webdataset": (save_webdataset, read_webdataset, "classes"),
    "save_to_disk": (save_arrow, read_arrow, "classes"),
    "fer2013": (save_fer, read_fer, "classes"),
    "pixel columns": (save_pixel_columns, read_pixel_columns, "classes"),
    "multi-label npz": (save_multi_label, read_multi_label, "labels"),
}
