"""YOLO: a text file of boxes or outlines for each image, and perhaps a data.yaml of the splits and class names."""

import io
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from mismatch_audit.data.formats.base import Beside, Evidence, Format, Found, Parts, Place
from mismatch_audit.data.formats.listed import read_lists
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout.homes import WHOLE
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.names import in_reading_order, path_parts, split_word
from mismatch_audit.data.spreadsheet import read_text
from mismatch_audit.data.table.annotations import Annotations
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.data.write.image_files import new_file
from mismatch_audit.data.write.moves import Moves
from mismatch_audit.runtime.errors import AuditError, forgiving, reading
from mismatch_audit.runtime.progress import track

MAX_YAML_BYTES, MAX_LABEL_BYTES = 2**20, 16 * 2**20
_SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_YAML = (".yaml", ".yml")


@dataclass(frozen=True)
class _Config:
    file: Path
    entries: dict[str, list[str]]  # by the key of a split: its folders or lists, as written
    base: str  # the key `path`
    names: dict[int, str]
    keypoints: bool


def _config(file: Path) -> _Config | None:
    """None for other YAML. Every value is read as text, so a class called `no` keeps its name and no tag runs."""
    with reading(file):
        stored = yaml.load(read_text(file, "utf-8-sig", MAX_YAML_BYTES), yaml.BaseLoader)
        if not isinstance(stored, dict) or not stored.keys() & {"names", "nc"}:
            return None
        entries = {
            key: _texts(stored[key]) for key in _SPLIT_KEYS if stored.get(key) not in (None, "", "null", "~")
        }
        names = stored.get("names") or []
        numbered = (
            zip(map(int, names), _texts(list(names.values())), strict=True)
            if isinstance(names, dict)
            else enumerate(_texts(names))
        )
        return _Config(
            file, entries, _texts(stored.get("path", ""))[0], dict(numbered), "kpt_shape" in stored
        )


def _texts(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise ValueError("its paths and names must be text, or lists of text")
    return list(map(str, values))


def _configs(files: Sequence[Path]) -> Iterator[_Config]:
    """A damaged file is an error only if it has the usual name of a config."""
    for file in files:
        with forgiving(file.stem.lower() not in ("data", "dataset")):
            if config := _config(file):
                yield config


def _located(entry: str, config: _Config, source: Source) -> str | None:
    """An entry's path in the dataset. Roboflow's start a folder too high, and others on another machine."""
    names = [name for name in path_parts(f"{config.base}/{entry}") if name != ".."]
    for start in range(len(names)):
        for folder in (config.file.parent, source.folder.path):
            if folder.joinpath(*names[start:]).exists() and ":" not in names[start]:
                return source.relative(folder.joinpath(*names[start:]))
    return None


def detect(place: Place) -> list[Found]:
    configs = [
        config
        for config in _configs(place.files(*_YAML))
        if any(
            _located(entry, config, place.source) for entries in config.entries.values() for entry in entries
        )
    ]
    usual = [config for config in configs if config.file.stem.lower() == "data"]
    return [
        Found("YOLO", Evidence.OWN_CONFIG, [config.file], partial(_read, place, config))
        for config in usual or configs
    ]


def _read(place: Place, config: _Config) -> Parts:
    source, located, notes = place.source, {}, []
    for key, entries in config.entries.items():
        paths = [_located(entry, config, source) for entry in entries]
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
            located[_SPLIT_KEYS[key]] = [path for path in paths if path]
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


def _leads_outside(entry: str, config: _Config, source: Source) -> bool:
    meant = config.file.parent / config.base / entry.removeprefix("../")  # as Ultralytics reads Roboflow's
    return not meant.resolve().is_relative_to(source.folder.path.resolve())


def _unnamed_splits(located: dict[str, list[str]], source: Source) -> dict[str, list[str]]:
    """A folder `test/images` beside `train/images` is a split, though older exports do not list it."""
    train, used = located.get("train", [""])[0], {path for paths in located.values() for path in paths}
    if not any(map(split_word, train.split("/"))):
        return {}
    guesses = {
        train.replace("train", key): split for key, split in _SPLIT_KEYS.items() if split not in located
    }
    return {
        split: [path]
        for path, split in guesses.items()
        if path not in used and (source.folder.path / path).is_dir()
    }


def _part(place: Place, config: _Config, split: str, paths: Sequence[str]) -> Part:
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
    return [files[config.file] for config in _configs(list(files))]


def _annotate(stock: Inventory, parts: Parts) -> Parts | None:
    """Without a data.yaml, text files are labels only if the first that is not empty reads as one."""
    files = stock.side_files_with(".txt")
    config = next(_configs([stock.file(path) for path in stock.claimed.get("yolo", ())]), None)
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
        if posixpath.basename(path).lower() in _NAME_FILES:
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


def _rewrite(moves: Moves, folder: Path) -> None:
    """Each config, with paths relative to itself, so that training on the copy cannot read the source."""
    for path in moves.stock.claimed["yolo"]:
        file, source = moves.stock.file(path), moves.stock.source_of(path)
        config, document = _config(file), yaml.compose(read_text(file, "utf-8-sig"), yaml.SafeLoader)
        assert config is not None
        assert document is not None
        entries = _new_entries(moves, config, source)
        kept = [
            (key, value)
            for key, value in document.value
            if key.value not in ("path", "download", *_SPLIT_KEYS)
        ]
        document.value = [
            *yaml.SafeDumper(io.StringIO(), sort_keys=False).represent_data(entries).value,
            *kept,
        ]
        new_file(folder, path).write_text(
            yaml.serialize(document, Dumper=yaml.SafeDumper, allow_unicode=True), "utf-8"
        )


def _new_entries(moves: Moves, config: _Config, source: Source) -> dict[str, str | list[str]]:
    """The source's entries for the splits that remain, and for each new split one modelled on train's."""
    old = {
        key: list(filter(None, (_located(entry, config, source) for entry in entries)))
        for key, entries in config.entries.items()
    }
    written = set(moves.splits)
    paths = {
        key: own
        for key, own in old.items()
        if own and (_SPLIT_KEYS[key] in written or own == old.get("val")) and WHOLE not in moves.homes
    }
    for split in written - {_SPLIT_KEYS[key] for key in paths}:
        home = moves.homes[split]
        if (
            home.folders
            and WHOLE not in moves.homes
            and not any(path.endswith(".txt") for path in old.get("train", ()))
        ):
            paths[split] = [home.folders[0].rstrip("/")]
        elif split in _SPLIT_KEYS:
            model = moves.old_home("train" if "train" in moves.stock.parts else moves.stock.splits[0])
            paths[split] = [
                home.path_for(model.template(path)) for path in (old.get("train") or ["images"])[:1]
            ]
    start = f"/{posixpath.dirname(source.relative(config.file))}"
    relative = {
        key: [posixpath.relpath(f"/{path}", start) for path in paths[key]] for key in in_reading_order(paths)
    }
    return {key: own[0] if len(own) == 1 else own for key, own in relative.items()}


FORMAT = Format("yolo", detect, beside=Beside("YOLO labels", _annotate, _claim, _rewrite))
