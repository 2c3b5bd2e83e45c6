"""YOLO: a text file of boxes or outlines for each image, and perhaps a data.yaml of the splits and class names."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path

from mismatch_audit.data.formats.base import Beside, Evidence, Format, Found, Parts, Place
from mismatch_audit.data.formats.listed import read_lists
from mismatch_audit.data.formats.objects import (
    Box,
    Object,
    box_around,
    outline_key,
    with_numbering_note,
    with_objects,
)
from mismatch_audit.data.formats.yolo_files import (
    MAX_LABEL_BYTES,
    SPLIT_KEYS,
    Config,
    configs_among,
    located_path,
)
from mismatch_audit.data.formats.yolo_names import class_lists, label_files, names_by_file, nearest_file
from mismatch_audit.data.formats.yolo_write import rewrite
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout.finder import OUTSIDE_NOTE, folder_of
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.names import name_splits, split_word
from mismatch_audit.data.spreadsheet import read_utf8
from mismatch_audit.data.table.annotations import Shape
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.runtime.errors import AuditError

_YAML = (".yaml", ".yml")
_LOOKED_AT = 5  # label files, since the first may be faulty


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
    source, name, notes = place.source, config.file.name, []
    found = {
        key: [located_path(entry, config, source) for entry in own] for key, own in config.entries.items()
    }
    located = {SPLIT_KEYS[key]: list(filter(None, paths)) for key, paths in found.items() if any(paths)}
    unnamed = _unnamed_splits(located, source)
    for key, entries in config.entries.items():
        if None in found[key]:
            entry = entries[found[key].index(None)]
            missing = f"{name} gives '{entry}' for {key}, which is not in the dataset's folder"
            instead = unnamed.get(SPLIT_KEYS[key])
            notes.append(f"{missing}, so {instead[0]} was read instead." if instead else f"{missing}.")
        elif any(_leads_outside(entry, config, source) for entry in entries):
            notes.append(OUTSIDE_NOTE)
    if "test" in located and located["test"] == located.get("val"):
        del located["test"]
        notes.append(f"{name} gives the same images for val and test, so they count once, as val.")
    return {
        split: _part(place, config, split, paths).with_notes(*notes)
        for split, paths in (located | unnamed).items()
    }


def _leads_outside(entry: str, config: Config, source: Source) -> bool:
    meant = config.file.parent / config.base / entry.removeprefix("../")  # as Ultralytics reads Roboflow's
    return not meant.resolve().is_relative_to(source.folder.path.resolve())


def _unnamed_splits(located: dict[str, list[str]], source: Source) -> dict[str, list[str]]:
    """A folder `test/images` beside `train/images` is a split, though data.yaml omits it or has its old name."""
    names, used = located.get("train", [""])[0].split("/"), {path for own in located.values() for path in own}
    depth = next((place for place, name in enumerate(names) if split_word(name) == "train"), None)
    if depth is None:
        return {}
    above = source.folder.path.joinpath(*names[:depth])
    guesses = {
        split: "/".join([*names[:depth], name, *names[depth + 1 :]])
        for name, split in name_splits(sorted(each.name for each in above.iterdir() if each.is_dir())).items()
        if split in SPLIT_KEYS.values() and split not in located
    }
    return {
        split: [path] for split, path in guesses.items() if path not in used and _images_in([path], source)
    }


def _images_in(folders: Sequence[str], source: Source) -> list[str]:
    starts = tuple(f"{folder}/".removeprefix("./") for folder in folders)
    return [path for path in source.finder.paths if path.startswith(starts)]


def _part(place: Place, config: Config, split: str, paths: Sequence[str]) -> Part:
    """Its entries may be folders, lists, or both."""
    source, root = place.source, place.source.folder.path
    files, lists = tuple(root / path for path in paths), []
    for file in filter(Path.is_file, files):
        if (found := source.image_list(file)) is None:
            raise AuditError(f"{file}, which {config.file.name} names, lists no image of the dataset.")
        lists.append(found)
    listed = read_lists(place, {split: lists})[split].images.names() if lists else []
    images = list(dict.fromkeys([*_images_in(paths, source), *listed]))
    return Part(FileImages(root, images), "yolo", files, homes=() if lists else files)


def _claim(stock: Inventory) -> list[str]:
    files = {stock.file(path): path for path in stock.others if path.lower().endswith(_YAML)}
    return [files[config.file] for config in configs_among(list(files))]


def _annotate(stock: Inventory, parts: Parts) -> Parts | None:
    """Without a data.yaml, text files are labels only if the first few that are not empty read as such."""
    files = label_files(stock)
    configs = list(configs_among([stock.file(path) for path in stock.claimed.get("yolo", ())]))
    if not files or not (configs or _look_like_labels(stock, list(files.values()))):
        return None
    lists, keypoints = names_by_file(stock), bool(configs) and configs[0].keypoints
    n_classes = configs[0].n_classes if configs else None
    stock.consulted.update(lists)
    names_in = cache(lambda folder: lists.get(nearest_file(lists, folder) or "", {}))

    ids: dict[str, int] = {}

    def objects(image: int) -> list[Object]:
        names = names_in(folder_of(files[image]))
        found = []
        for label, box, shape, outline in _boxes(stock.file(files[image]), keypoints):
            name = names[label] if label in names else str(label)
            ids[name] = label
            declared = label in names if names else not n_classes or label < n_classes
            found.append(Object(name, box, (1, 1), shape, declared, outline))
        return found

    numberings = map(names_in, set(map(folder_of, files.values())))
    return with_numbering_note(with_objects(stock, parts, files, objects, ids), numberings)


def _look_like_labels(stock: Inventory, paths: Sequence[str]) -> bool:
    """Boxes in pixels may be of another format, unless a list of classes goes with them."""
    with suppress(AuditError):
        filled = filter(None, (_boxes(stock.file(path), keypoints=False) for path in paths))
        return any(
            class_lists(stock) or all(max(box[2:]) <= 1.5 for _, box, *_ in boxes)
            for boxes in islice(filled, _LOOKED_AT)
        )
    return False


def _boxes(file: Path, keypoints: bool) -> list[tuple[int, Box, Shape, int]]:
    """Each object's class, box, shape and `outline_key`. A line is a class, then a centre and a size, or points."""
    boxes = []
    for number, line in enumerate(read_utf8(file, MAX_LABEL_BYTES).splitlines(), 1):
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
            x, y, width, height = values[:4]
            boxes.append((int(label), (x - width / 2, y - height / 2, width, height), Shape.BOX, 0))
        else:
            points = list(zip(values[::2], values[1::2], strict=True))
            boxes.append((int(label), box_around(points), Shape.OUTLINE, outline_key(points)))
    return boxes


FORMAT = Format("yolo", detect, beside=Beside("YOLO labels", _annotate, _claim, rewrite))
