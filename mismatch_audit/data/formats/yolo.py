"""YOLO: a text file of boxes or outlines for each image, and perhaps a data.yaml of the splits and class names."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.base import Beside, Evidence, Format, Found, Parts, Place
from mismatch_audit.data.formats.listed import read_lists
from mismatch_audit.data.formats.yolo_files import (
    MAX_LABEL_BYTES,
    MAX_YAML_BYTES,
    NAME_FILES,
    SPLIT_KEYS,
    Config,
    configs_among,
    located_path,
)
from mismatch_audit.data.formats.yolo_write import rewrite
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.names import split_word
from mismatch_audit.data.spreadsheet import read_text
from mismatch_audit.data.table.annotations import Annotations
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.progress import track

_YAML = (".yaml", ".yml")


def detect(place: Place) -> list[Found]:
    configs = [
        config
        for config in configs_among(place.files(*_YAML))
        if any(
            located_path(entry, config, place.source)
            for entries in config.entries.values()
            for entry in entries
        )
    ]
    usual = [config for config in configs if config.file.stem.lower() == "data"]
    return [
        Found("YOLO", Evidence.OWN_CONFIG, [config.file], partial(_read, place, config))
        for config in usual or configs
    ]


def _read(place: Place, config: Config) -> Parts:
    source, located, notes = place.source, {}, []
    for key, entries in config.entries.items():
        paths = [located_path(entry, config, source) for entry in entries]
        if None in paths:
            notes.append(
                f"{config.file.name} gives '{entries[paths.index(None)]}' for {key}, "
                "which is not in the dataset's folder."
            )
        elif any(_leads_outside(entry, config, source) for entry in entries):
            notes.append(
                f"{config.file.name} gives paths outside the dataset. "
                "The folders of those names inside it were read instead."
            )
        if any(paths):
            located[SPLIT_KEYS[key]] = [path for path in paths if path]
    if "test" in located and located["test"] == located.get("val"):
        del located["test"]
        notes.append(
            f"{config.file.name} gives the same images for val and test, so they count once, as val."
        )
    located |= _unnamed_splits(located, source)
    return {
        split: replace(_part(place, config, split, paths), notes=tuple(notes))
        for split, paths in located.items()
    }


def _leads_outside(entry: str, config: Config, source: Source) -> bool:
    meant = config.file.parent / config.base / entry.removeprefix("../")  # as Ultralytics reads Roboflow's
    return not meant.resolve().is_relative_to(source.folder.path.resolve())


def _unnamed_splits(located: dict[str, list[str]], source: Source) -> dict[str, list[str]]:
    """A folder `test/images` beside `train/images` is a split, though older exports do not list it."""
    train, used = located.get("train", [""])[0], {path for paths in located.values() for path in paths}
    if not any(map(split_word, train.split("/"))):
        return {}
    guesses = {
        train.replace("train", key): split for key, split in SPLIT_KEYS.items() if split not in located
    }
    return {
        split: [path]
        for path, split in guesses.items()
        if path not in used and (source.folder.path / path).is_dir()
    }


def _part(place: Place, config: Config, split: str, paths: Sequence[str]) -> Part:
    root = place.source.folder.path
    if all((root / path).is_file() for path in paths):
        lists = [place.source.image_list(root / path) for path in paths]
        if None in lists:
            raise AuditError(
                f"{root / paths[lists.index(None)]}, which {config.file.name} names, lists no image of the dataset."
            )
        return read_lists(place, {split: [found for found in lists if found]}, "yolo")[split]
    starts = tuple(f"{path}/".removeprefix("./") for path in paths)
    images = [path for path in place.source.finder.paths if path.startswith(starts)]
    homes = tuple(root / path for path in paths)
    return Part(FileImages(root, images), "yolo", homes, homes=homes)


def _claim(stock: Inventory) -> list[str]:
    files = {stock.file(path): path for path in stock.others if path.lower().endswith(_YAML)}
    return [files[config.file] for config in configs_among(list(files))]


def _annotate(stock: Inventory, parts: Parts) -> Parts | None:
    """Without a data.yaml, text files are labels only if the first that is not empty reads as one."""
    files = stock.side_files_with(".txt")
    config = next(configs_among([stock.file(path) for path in stock.claimed.get("yolo", ())]), None)
    if not files or (config is None and not _look_like_labels([stock.file(path) for path in files.values()])):
        return None
    names = config.names if config and config.names else _listed_names(stock)
    keypoints, annotated = config is not None and config.keypoints, dict(parts)
    with track("Reading labels", len(stock.images)) as advance:
        for split, images in stock.numbers.items():
            rows = []
            for image in images:
                if image in files:
                    boxes = _boxes(stock.file(files[image]), keypoints)
                    rows += [(image - images.start, *box) for box in boxes]
                advance(1)
            if any(image in files for image in images):  # an image with no file shows nothing
                annotated[split] = replace(parts[split], annotations=_annotations(rows, names))
    return annotated


def _annotations(rows: Sequence[tuple[float, ...]], names: dict[int, str]) -> Annotations:
    table = np.array(rows, np.float64).reshape(-1, 4)
    classes, labels = np.unique(table[:, 1].astype(np.int64), return_inverse=True)
    spelled = [names.get(number, str(number)) for number in classes.tolist()]
    return Annotations(table[:, 0].astype(np.int64), labels, tuple(spelled), table[:, 2:].astype(np.float32))


def _listed_names(stock: Inventory) -> dict[int, str]:
    for path in stock.others:
        if posixpath.basename(path).lower() in NAME_FILES:
            text = read_text(stock.file(path), "utf-8-sig", MAX_YAML_BYTES)
            return dict(enumerate(filter(None, map(str.strip, text.splitlines()))))
    return {}


def _look_like_labels(files: Sequence[Path]) -> bool:
    with suppress(AuditError):
        boxes = next(filter(None, (_boxes(file, keypoints=False) for file in files)), [])
        return bool(boxes) and all(max(width, height) <= 1.5 for _, width, height in boxes)
    return False


def _boxes(file: Path, keypoints: bool) -> list[tuple[int, float, float]]:
    """Each object's class, width and height. A line is a class, then a centre and a size, or an outline's points."""
    boxes = []
    for number, line in enumerate(read_text(file, "utf-8-sig", MAX_LABEL_BYTES).splitlines(), 1):
        if not line.strip():
            continue
        try:
            label, *values = map(float, line.split())
            if len(values) < 4 or label < 0 or not label.is_integer():
                raise ValueError
        except ValueError:
            raise AuditError(
                f"{file}, line {number}, is not a YOLO label: '{line[:60]}'.\n"
                "Expected a class number and at least four numbers, with spaces between them and decimal points."
            ) from None
        if len(values) < 6 or keypoints or len(values) % 2:
            boxes.append((int(label), values[2], values[3]))
        else:
            xs, ys = values[::2], values[1::2]
            boxes.append((int(label), max(xs) - min(xs), max(ys) - min(ys)))
    return boxes


FORMAT = Format("yolo", detect, beside=Beside("YOLO labels", _annotate, _claim, rewrite))
