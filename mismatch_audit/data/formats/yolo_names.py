"""What the class numbers of a YOLO label file mean. Splits that were labelled apart may each have their own list."""

import posixpath
from collections.abc import Mapping

from mismatch_audit.data.formats.yolo_files import MAX_YAML_BYTES, NAME_FILES, read_config
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.spreadsheet import read_text
from mismatch_audit.data.tree import NO_SPLIT_FOLDER

Names = dict[int, str]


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
        lines = read_text(stock.file(path), "utf-8-sig", MAX_YAML_BYTES).splitlines()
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
