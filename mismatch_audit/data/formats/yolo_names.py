"""Each image's YOLO label file, and what its class numbers mean. Splits may each have their own list of classes."""

import posixpath
from collections.abc import Mapping

from mismatch_audit.data.formats.yolo_files import MAX_YAML_BYTES, NAME_FILES, read_config
from mismatch_audit.data.layout.finder import label_path, stem_of
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.names import class_key
from mismatch_audit.data.spreadsheet import read_utf8
from mismatch_audit.data.tree import NO_SPLIT_FOLDER

Names = dict[int, str]


def label_files(stock: Inventory) -> dict[int, str]:
    """By image: the file where Ultralytics looks. If a split has none there, any text file of the image's very name."""
    texts = [*stock.others, *(path for paths in stock.side_files.values() for path in paths)]
    known = {class_key(path): path for path in texts if path.lower().endswith(".txt")}
    files: dict[int, str] = {}
    for images in stock.numbers.values() if known else ():
        own = {image: known[key] for image in images if (key := label_path(stock.images[image])) in known}
        files |= own or {
            image: path
            for image in images
            for path in sorted(stock.side_files.get(image, ()), key=lambda path: "label" in path.lower())
            if class_key(path) in known and _has_name_of(path, stock.images[image])
        }
    return files


def _has_name_of(path: str, image: str) -> bool:
    return class_key(stem_of(path)) in map(class_key, (stem_of(image), posixpath.basename(image)))


def class_lists(stock: Inventory) -> list[str]:
    """The files such as classes.txt."""
    own = (path for path in stock.others if not path.startswith(NO_SPLIT_FOLDER))
    return [path for path in own if posixpath.basename(path).lower() in NAME_FILES]


def names_by_file(stock: Inventory) -> dict[str, Names]:
    """The files that name the classes. A data.yaml overrules the lists, unless those disagree with each other."""
    configs = {path: read_config(stock.file(path)) for path in stock.claimed.get("yolo", ())}
    usual_first = sorted(configs, key=lambda path: not posixpath.basename(path).lower().startswith("data."))
    declared = {path: config.names for path in usual_first if (config := configs[path]) and config.names}
    listed = {}
    for path in class_lists(stock):
        lines = read_utf8(stock.file(path), MAX_YAML_BYTES).splitlines()
        if names := dict(enumerate(filter(None, map(str.strip, lines)))):
            listed[path] = names
    lists_agree = len({tuple(names.values()) for names in listed.values()}) < 2
    return declared if declared and lists_agree else declared | listed


def nearest_file(files: Mapping[str, Names], folder: str) -> str | None:
    """Which of `names_by_file` holds for the labels in a folder: the nearest above it, or else beside it."""

    def distance(path: str) -> tuple[int, int]:
        own = posixpath.dirname(f"/{path}")
        shared = posixpath.commonpath([own, f"/{folder}"])
        return -len(shared), len(own) - len(shared)

    return min(files, key=distance, default=None)
