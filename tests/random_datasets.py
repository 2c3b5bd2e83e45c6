"""Awkward datasets built at random, each with the truth about its images and a reader that follows its usual tool.

`python -m tests.random_datasets 500` tries that many seeds, and counts the datasets that were written and refused.
"""

import csv
import json
import os
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import yaml

from mismatch_audit import AuditError, audit_leaks, load_dataset, remix, split
from tests.layouts import save_csv, text
from tests.samples import contents, encoded, put


@dataclass
class Case:
    """Images are known by their bytes, which no two share unless one is a planted leak."""

    random: random.Random
    root: Path
    classes: list[str]
    splits: list[str]
    clashing: bool  # whether every folder counts its images from 0
    read: Callable[[Path, str], dict] | None = (
        None  # from a written folder and a split to {image: what it shows}
    )
    truth: dict = field(default_factory=dict)  # by image: its class, or its sorted (class, box) pairs
    strays: list = field(default_factory=list)  # images in no split
    options: dict = field(default_factory=dict)  # that open it
    excuse: str | None = None  # why it may be refused
    count: int = 0

    def chance(self, share):
        return self.random.random() < share

    def names(self):
        """For the images of one folder."""
        size = self.random.randint(9, 14)
        start = 0 if self.clashing else self.count
        return [f"im{number}" for number in range(start, start + size)]

    def image(self, path):
        self.count += 1
        pixels = np.random.default_rng(self.random.getrandbits(32)).integers(0, 256, (16, 16, 3), np.uint8)
        put(self.root / path, content := encoded(pixels, "JPEG" if path.endswith(".jpg") else "PNG"))
        return content

    def annotated(self, path, place):
        """A new image's objects. One in five is a background, but never the first of a folder."""
        count = 0 if place and self.chance(0.2) else self.random.randint(1, 3)
        objects = [(self.random.choice(self.classes), self.random.randint(1, 12)) for _ in range(count)]
        self.truth[self.image(path)] = sorted(objects)
        return objects

    def class_order(self, differs):
        return self.random.sample(self.classes, len(self.classes)) if differs else self.classes

    def stray(self, folder, suffix=".png"):
        if self.chance(0.3):
            self.strays += [self.image(f"{folder}/unused{number}{suffix}") for number in range(2)]


def yolo(case):
    pattern = case.random.choice(["images/{}", "{}/images"])
    naming = case.random.choice(["one yaml", "one yaml", "lists", "classes.txt", "given apart"])
    if naming == "given apart":
        case.splits, pattern = ["train", "test"], "{}/images"
    if naming == "lists":
        case.clashing = False
    entries = {name: [name] for name in case.splits}
    if naming == "one yaml":
        for name in case.splits:
            entries[name] += [f"{word}{len(name)}" for word in ("night", "studio") if case.chance(0.25)]
    for name, folders in entries.items():
        order = case.class_order(naming in ("classes.txt", "given apart") and case.chance(0.7))
        own = {"train": "first", "test": "second"}[name] if naming == "given apart" else None
        paths = [
            path for folder in folders for path in _yolo_folder(case, pattern.format(own or folder), order)
        ]
        if naming == "classes.txt":
            text(
                case.root / pattern.format(name).replace("images", "labels") / "classes.txt", "\n".join(order)
            )
        elif naming == "given apart":
            text(
                case.root / own / "data.yaml",
                yaml.dump({"train": "images", "nc": len(order), "names": order}),
            )
            case.options[name] = case.root / own
        elif naming == "lists":
            text(case.root / f"{name}.txt", "".join(f"./{path}\n" for path in paths))
    if naming in ("one yaml", "lists"):
        config = {name: [pattern.format(each) for each in own] for name, own in entries.items()}
        if naming == "lists":
            config = {name: f"{name}.txt" for name in entries}
        if "test" not in config and "val" in config and case.chance(0.4):
            config["test"] = config["val"]
        elif naming == "one yaml" and "val" not in config and case.chance(0.2):
            config["val"], case.excuse = config["train"], "one folder is both train and val"
        text(case.root / "data.yaml", yaml.dump({**config, "names": case.classes}))
        case.stray("samples")
    case.read = _read_yolo


def _yolo_folder(case, folder, order):
    names, labels = case.names(), case.root / folder.replace("images", "labels")
    for place, name in enumerate(names):
        if objects := case.annotated(f"{folder}/{name}.png", place):
            lines = [f"{order.index(label)} 0.5 0.5 {width / 16} 0.25\n" for label, width in objects]
            text(labels / f"{name}.txt", "".join(lines))
    if case.chance(0.3):  # the labels of deleted images, whose names other folders may have
        for number in range(6):
            if f"im{number + 9}" not in names:
                text(labels / f"im{number + 9}.txt", "0 0.5 0.5 0.99 0.99\n")
    return [f"{folder}/{name}.png" for name in names]


def _read_yolo(root, name):
    """As Ultralytics: an entry is a folder or a list, and a label's path has `labels` for the last `images`."""
    if (root / "data.yaml").exists():
        config = yaml.safe_load((root / "data.yaml").read_text())
        entries, names = config[name], config["names"]
    else:
        entries = next(each for each in (f"images/{name}", f"{name}/images") if (root / each).is_dir())
        [names] = {tuple(file.read_text().split()) for file in root.rglob("classes.txt")}
        assert (root / entries.replace("images", "labels") / "classes.txt").exists()
    found = {}
    for entry in [entries] if isinstance(entries, str) else entries:
        path = root / entry
        files = (
            list(path.rglob("*.png")) if path.is_dir() else [root / line for line in path.read_text().split()]
        )
        assert files
        for file in files:
            label = Path("/labels/".join(file.as_posix().rsplit("/images/", 1))).with_suffix(".txt")
            rows = [line.split() for line in label.read_text().splitlines()] if label.exists() else []
            found[file.read_bytes()] = sorted((names[int(row[0])], round(16 * float(row[3]))) for row in rows)
    return found


def voc(case):
    case.clashing, tree = False, case.random.choice(["", "VOCdevkit/VOC2007/"])
    if case.chance(0.25):
        case.splits = ["all"]
    shown = {name: {} for name in case.splits}
    for own in shown.values():
        for place, name in enumerate(case.names()):
            own[name] = case.annotated(f"{tree}JPEGImages/{name}.jpg", place)
            box = "<bndbox><xmin>0</xmin><ymin>0</ymin><xmax>{}</xmax><ymax>4</ymax></bndbox>"
            objects = "".join(
                f"<object><name>{c}</name>{box.format(width)}</object>" for c, width in own[name]
            )
            size = "<size><width>16</width><height>16</height></size>"
            text(case.root / f"{tree}Annotations/{name}.xml", f"<annotation>{size}{objects}</annotation>")
    if case.chance(0.3):
        text(case.root / f"{tree}Annotations/gone.xml", "<annotation></annotation>")
    has_class_lists = case.chance(0.6)
    if case.splits != ["all"]:
        if "val" in shown:
            shown["trainval"] = shown["train"] | shown["val"]
        elif case.chance(0.5):
            shown["trainval"] = shown.pop("train")
        for name, own in shown.items():
            text(case.root / f"{tree}ImageSets/Main/{name}.txt", "".join(f"{each}\n" for each in own))
            for label in case.classes if has_class_lists else ():
                rows = [f"{each} {1 if label in dict(objects) else -1:2}\n" for each, objects in own.items()]
                text(case.root / f"{tree}ImageSets/Main/{label}_{name}.txt", "".join(rows))
        case.stray(f"{tree}JPEGImages", ".jpg")

    def read(root, name):
        from torchvision.datasets import VOCDetection

        main = root / tree / "ImageSets/Main"
        if name == "train" and not (main / "train.txt").exists():
            name = "trainval"
        if (main / "val.txt").exists() and (main / "trainval.txt").exists():
            train, val, both = (
                (main / f"{each}.txt").read_text().split() for each in ("train", "val", "trainval")
            )
            assert sorted(train + val) == sorted(both)
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "VOCdevkit").mkdir()
            Path(scratch, "VOCdevkit/VOC2007").symlink_to(root / tree)
            dataset = VOCDetection(scratch, "2007", name)
            files = [Path(image).resolve() for image in dataset.images]
            targets = [target["annotation"]["object"] for _, target in dataset]
        objects = [sorted((each["name"], int(each["bndbox"]["xmax"])) for each in own) for own in targets]
        for label in case.classes if has_class_lists and case.splits != ["all"] else ():
            flags = dict(map(str.split, (main / f"{label}_{name}.txt").read_text().splitlines()))
            assert flags == {
                f.stem: "1" if label in dict(own) else "-1" for f, own in zip(files, objects, strict=True)
            }
        return {file.read_bytes(): own for file, own in zip(files, objects, strict=True)}

    case.read = read


def coco(case):
    folder, file = case.random.choice(
        [
            ("{}", "{}/_annotations.coco.json"),
            ("{}2017", "annotations/instances_{}2017.json"),
            ("images", "annotations/{}.json"),
        ]
    )
    case.clashing &= folder != "images"
    apart = folder == "{}" and case.chance(0.3)
    if apart:
        case.splits = ["train", "test"]
        case.options = {name: case.root / name for name in case.splits}
    orders_differ, first_id = case.chance(0.5), case.random.randint(0, 1)
    for name in case.splits:
        order, images, annotations = case.class_order(orders_differ), [], []
        for place, stem in enumerate(case.names()):
            images.append({"id": place, "file_name": f"{stem}.png", "width": 16, "height": 16})
            for label, width in case.annotated(f"{folder.format(name)}/{stem}.png", place):
                box = {"category_id": order.index(label) + first_id, "bbox": [0, 0, width, 4]}
                annotations.append({"id": len(annotations), "image_id": place, **box})
        if folder != "images" and case.chance(0.2):  # an entry for a deleted image
            gone = case.random.choice(["gone.png", f"im{len(images)}.png"])
            images.append({"id": len(images), "file_name": gone, "width": 16, "height": 16, "gone": True})
            listed_twice = [image["file_name"] for image in images].count(gone) > 1
            if listed_twice or (gone != "gone.png" and folder != "{}" and not case.clashing):
                case.excuse = "a deleted image's entry has the name of an image in another split"
        categories = [{"id": number + first_id, "name": label} for number, label in enumerate(order)]
        content = {"images": images, "annotations": annotations, "categories": categories}
        text(case.root / file.format(name, name), json.dumps(content))
    if folder == "images":
        case.stray("images")

    def read(root, name):
        from pycocotools.coco import COCO

        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):  # noqa: PTH123
            index = COCO(root / file.format(name))
        assert len({image["file_name"] for image in index.imgs.values()}) == len(index.imgs)
        assert len(index.anns) == len(index.dataset["annotations"])
        assert len(index.imgs) == len(index.dataset["images"])
        assert all(
            json.loads(each.read_text())["categories"] == index.dataset["categories"]
            for each in root.glob(file.format("*"))
        )
        return {
            (root / folder.format(name) / image["file_name"]).read_bytes(): sorted(
                (index.cats[each["category_id"]]["name"], each["bbox"][2]) for each in index.imgToAnns[key]
            )
            for key, image in index.imgs.items()
            if "gone" not in image
        }

    case.read = read


def listed(case):
    folder, one_list = case.random.choice(["images", "{}", "images/{}"]), case.chance(0.4)
    case.clashing &= folder != "images"
    header, rows = ["file", "label", "note", *(["split"] if one_list else [])], {}
    for name in case.splits:
        own = rows.setdefault("labels" if one_list else name, [header])
        for place, stem in enumerate(case.names()):
            path, label = f"{folder.format(name)}/{stem}.png", case.classes[place % len(case.classes)]
            note = f"photo {case.count}"
            case.truth[case.image(path)] = label, note
            own.append([path, label, note, name][: len(header)])
    for name, own in rows.items():
        save_csv(case.root / f"{name}.csv", own)
    if folder == "images":
        case.stray("images")

    def read(root, name):
        with (root / f"{'labels' if one_list else name}.csv").open(newline="") as stream:
            found = [row for row in csv.DictReader(stream) if row.get("split", name) == name]
        return {(root / row["file"]).read_bytes(): (row["label"], row["note"]) for row in found}

    case.read = read


def folders(case):
    captioned, nested = case.chance(0.3), case.chance(0.3)
    if case.chance(0.2):
        case.splits, case.classes = (
            ["all"],
            [label for label in case.classes if label not in ("train", "test")],
        )
    for name in case.splits:
        for label in case.classes:
            for place, stem in enumerate(case.names()[:6]):
                inner = f"day{place % 2}/" if nested else ""
                path = f"{name}/{label}/{inner}{stem}".removeprefix("all/")
                caption = f"photo {case.count}" if captioned else None
                case.truth[case.image(f"{path}.png")] = label, caption
                if caption:
                    text(case.root / f"{path}.txt", caption)
    if case.splits != ["all"]:
        case.stray("samples")

    def read(root, name):
        from torchvision.datasets import ImageFolder

        dataset = ImageFolder(root / name)
        return {
            Path(path).read_bytes(): (
                dataset.classes[label],
                Path(path).with_suffix(".txt").read_text() if captioned else None,
            )
            for path, label in dataset.samples
        }

    case.read = read


def build(seed, root):
    rng = random.Random(seed)
    classes = rng.choice(
        [["cat", "dog"], ["cat", "dog", "bird"], ["cat", "dog", "train"], ["test", "cat", "train", "dog"]]
    )
    splits = rng.choice([["train", "val"], ["train", "test"], ["train", "val", "test"]])
    case = Case(rng, root, classes, splits, clashing=rng.random() < 0.6)
    (yolo, voc, coco, listed, folders, yolo)[seed % 6](case)
    return case


def check(seed, scratch):
    """Writes one dataset in one of the three ways. Returns the refusal if there is one; a wrong result fails."""
    case, output = build(seed, scratch / "source"), scratch / "results/new"
    writer = case.random.choice(["split", "split", "ratios", "remix", "clean"])
    if case.splits == ["all"]:
        writer = case.random.choice(["split", "ratios"])
    source = None if case.options else case.root
    if writer == "clean":
        _plant_leak(case, load_dataset(source, **case.options))
    before, dataset = contents(case.root), load_dataset(source, **case.options)
    images = [
        item.read()
        for _, item in sorted(dataset.images.stored(np.arange(len(dataset))), key=lambda each: each[0])
    ]
    assert set(images) == set(case.truth), "the source was misread"
    try:
        expected = _write(writer, source, output, dataset, images, seed=seed, **case.options)
    except AuditError as error:
        assert case.excuse, f"an ordinary dataset was refused: {error}"
        assert not output.parent.exists() or not any(output.parent.iterdir())
        return f"{case.excuse}: {error}"
    assert contents(case.root) == before
    for name, own in expected.items():
        assert case.read(output, name) == {image: case.truth[image] for image in own}, f"{name} is wrong"
    written = set(contents(output).values())
    assert all(image in written for image in case.strays)
    return None


def _plant_leak(case, dataset):
    """The first held-out image becomes a copy of a train image that shows the same."""
    files = {row: item.content for row, item in dataset.images.stored(np.arange(len(dataset)))}
    shown = {row: case.truth[file.read_bytes()] for row, file in files.items()}
    pairs = [
        (a, b)
        for a in dataset.rows_of("train")
        for b in dataset.rows_of(dataset.sides[1])
        if shown[a] == shown[b]
    ]
    for original, copy in pairs[:1]:
        del case.truth[files[copy].read_bytes()]
        files[copy].write_bytes(files[original].read_bytes())


def _write(writer, source, output, dataset, images, *, seed, **options):
    """By written split: the images that it should hold."""
    rows = {name: dataset.rows_of(name) for name in dataset.split_names}
    if writer == "clean":
        audit_leaks(source, write_clean=output, ssim=1, **options)
        train = {images[row] for row in rows["train"]}
        rows |= {
            name: [row for row in own if images[row] not in train]
            for name, own in rows.items()
            if name != "train"
        }
    elif writer == "remix":
        indices = remix(source, output=output, seed=seed, ssim=1, **options).arrays["indices"]
        rows |= dict(zip(dataset.sides, (indices["train"], indices["test"]), strict=True))
    else:
        ratios = "60,20,20" if writer == "ratios" else None
        rows = split(source, output=output, seed=seed, ssim=1, ratios=ratios, **options).arrays["indices"]
        assert {images[row] for own in rows.values() for row in own} == set(images)
    return {name: [images[row] for row in own] for name, own in rows.items()}


def main():
    outcomes = Counter()
    for seed in range(int(sys.argv[1])):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["MISMATCH_AUDIT_CACHE"] = f"{scratch}/cache"
            try:
                refusal = check(seed, Path(scratch))
                outcomes[f"refused, {refusal.splitlines()[0]}" if refusal else "written right"] += 1
            except Exception as error:
                outcomes["FAILED"] += 1
                print(f"seed {seed}: {error!r}"[:400])
    print(*(f"{count:5} {outcome}" for outcome, count in outcomes.most_common()), sep="\n")
    sys.exit("FAILED" in outcomes)


if __name__ == "__main__":
    main()
