"""A YOLO data.yaml, parsed: the paths of its splits, and its class names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.names import path_parts
from mismatch_audit.data.spreadsheet import read_utf8
from mismatch_audit.runtime.errors import forgiving, reading

MAX_YAML_BYTES, MAX_LABEL_BYTES = 2**20, 16 * 2**20
SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")


@dataclass(frozen=True)
class Config:
    file: Path
    entries: dict[str, list[str]]  # by the key of a split: its folders or lists, as written
    base: str  # the key `path`
    names: dict[int, str]
    keypoints: bool
    n_classes: int | None  # the key `nc`


def read_config(file: Path) -> Config | None:
    """None for other YAML. Every value is read as text, so a class called `no` keeps its name and no tag runs."""
    with reading(file):
        stored = yaml.load(read_utf8(file, MAX_YAML_BYTES), yaml.BaseLoader)
        if not isinstance(stored, dict) or not stored.keys() & {"names", "nc"}:
            return None
        entries = {
            key: _texts(stored[key]) for key in SPLIT_KEYS if stored.get(key) not in (None, "", "null", "~")
        }
        names = stored.get("names") or []
        numbered = (
            zip(map(int, names), _texts(list(names.values())), strict=True)
            if isinstance(names, dict)
            else enumerate(_texts(names))
        )
        base, count = _texts(stored.get("path", ""))[0], str(stored.get("nc"))
        n_classes = int(count) if count.isdecimal() else None
        return Config(file, entries, base, dict(numbered), "kpt_shape" in stored, n_classes)


def _texts(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise ValueError("its paths and names must be text, or lists of text")
    return list(map(str, values))


def configs_among(files: Sequence[Path]) -> Iterator[Config]:
    """A damaged file is an error only if it has the usual name of a config."""
    for file in files:
        with forgiving(file.stem.lower() not in ("data", "dataset")):
            if config := read_config(file):
                yield config


def located_path(entry: str, config: Config, source: Source) -> str | None:
    """An entry's path in the dataset. Roboflow's start a folder too high, and others on another machine."""
    names = [name for name in path_parts(f"{config.base}/{entry}") if name != ".."]
    for start in range(len(names)):
        for folder in (config.file.parent, source.folder.path):
            if folder.joinpath(*names[start:]).exists() and ":" not in names[start]:
                return source.relative(folder.joinpath(*names[start:]))
    return None
