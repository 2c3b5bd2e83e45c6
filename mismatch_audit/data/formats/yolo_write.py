"""A YOLO dataset with new splits: its data.yaml, and one numbering of the classes in every split."""

import io
import posixpath
import re
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

import yaml

from mismatch_audit.data.formats.yolo_files import SPLIT_KEYS, Config, located_path, read_config
from mismatch_audit.data.formats.yolo_names import (
    Names,
    class_lists,
    label_files,
    names_by_file,
    nearest_file,
)
from mismatch_audit.data.layout.homes import WHOLE, names_a_split
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.names import in_reading_order
from mismatch_audit.data.spreadsheet import read_text
from mismatch_audit.data.write.image_files import new_file
from mismatch_audit.data.write.moves import Moves, renumbering_note

_CLASS_NUMBER = re.compile(rb"(?m)^(\xef\xbb\xbf|[ \t]*)(\+?\d[\d.e+]*)")


def rewritten_class_lists(stock: Inventory) -> list[str]:
    return class_lists(stock) if stock.annotated_as == "yolo" else []


def rewrite(moves: Moves, folder: Path) -> None:
    files = names_by_file(moves.stock)
    nearest = cache(partial(nearest_file, files))
    labels = label_files(moves.stock)
    train_first = sorted(labels, key=lambda image: moves.stock.splits[image] != "train")
    namer_of = {image: path for image in train_first if (path := nearest(posixpath.dirname(labels[image])))}
    used = {path: files[path] for path in namer_of.values()}
    names, numbers = _one_numbering(used)
    for move in moves.each:
        if new_numbers := numbers.get(namer_of.get(move.image, "")):
            _renumber(folder / move.files[labels[move.image]], new_numbers)
    if renumbered := [path for path in used if numbers[path]]:
        moves.notes.append(renumbering_note(renumbered, next(iter(used))))
    shared = names if any(own != names for own in used.values()) else None
    _write_class_lists(moves, folder, shared)
    _write_configs(moves, folder, shared)


def _one_numbering(files: Mapping[str, Names]) -> tuple[Names, dict[str, dict[int, int]]]:
    """The first file's classes, then any that only others have. And by file: the new value of each changed number."""
    names = dict(next(iter(files.values()), {}))
    numbers: dict[str, dict[int, int]] = {path: {} for path in files}
    for path, own in files.items():
        for number, name in own.items():
            if names.get(number) == name:
                continue
            new = next((each for each in names if names[each] == name), max(names) + 1)
            names[new] = name
            if new != number:
                numbers[path][number] = new
    return names, numbers


def _renumber(file: Path, numbers: Mapping[int, int]) -> None:
    def renumbered(match: re.Match[bytes]) -> bytes:
        old = int(float(match[2]))
        return match[1] + b"%d" % numbers.get(old, old)

    content = _CLASS_NUMBER.sub(renumbered, file.read_bytes())
    file.unlink()  # it may be a link to the source's
    file.write_bytes(content)


def _write_class_lists(moves: Moves, folder: Path, names: Names | None) -> None:
    """A list that lies in a split's folders is repeated in those of every split."""
    for path in rewritten_class_lists(moves.stock):
        content = moves.stock.file(path).read_bytes()
        if names:
            content = "".join(f"{names.get(number, number)}\n" for number in range(max(names) + 1)).encode()
        template = _template(moves, path)
        twins = [moves.homes[split].path_for(template) for split in moves.splits] if template else []
        for new in dict.fromkeys([*twins, path]):
            is_needed = (folder / new).parent.is_dir() or template is None
            if is_needed and not (folder / new).exists():
                new_file(folder, new).write_bytes(content)


def _template(moves: Moves, path: str) -> str | None:
    """For a file in the folders of one split: what its path shares with that of its twin in another."""
    if "/" not in path:
        return None
    templates = (moves.old_home(split).template(f"{posixpath.dirname(path)}/") for split in moves.stock.parts)
    template = next(filter(names_a_split, templates), None)
    return template and template + posixpath.basename(path)


def _write_configs(moves: Moves, folder: Path, names: Names | None) -> None:
    """With paths relative to the file, so that training on the copy cannot read the source.

    Where only the splits had configs, each in its own folder, one above them takes their place.
    """
    paths = moves.stock.claimed.get("yolo", [])
    written = {path: path for path in paths if WHOLE in moves.homes or not _template(moves, path)}
    if paths and not written:
        model = min(paths, key=lambda path: "train" not in path)
        written[posixpath.join(posixpath.dirname(posixpath.dirname(model)), posixpath.basename(model))] = (
            model
        )
    for new, path in written.items():
        file = moves.stock.file(path)
        config, document = read_config(file), yaml.compose(read_text(file, "utf-8-sig"), yaml.SafeLoader)
        assert config is not None
        assert document is not None
        start = f"/{posixpath.dirname(new)}"
        changed: dict[str, object] = {}
        for key, entries in _new_entries(moves, config, path).items():
            relative = [posixpath.relpath(f"/{entry}", start) for entry in entries]
            changed[key] = relative[0] if len(relative) == 1 else relative
        if names:
            changed |= {
                "nc": max(names) + 1,
                "names": {n: names.get(n, str(n)) for n in range(max(names) + 1)},
            }
        dropped = {"path", "download", *SPLIT_KEYS, *changed}
        document.value = [
            *yaml.SafeDumper(io.StringIO(), sort_keys=False).represent_data(changed).value,
            *((key, value) for key, value in document.value if key.value not in dropped),
        ]
        new_file(folder, new).write_text(
            yaml.serialize(document, Dumper=yaml.SafeDumper, allow_unicode=True), "utf-8"
        )


def _new_entries(moves: Moves, config: Config, path: str) -> dict[str, list[str]]:
    """By key: the lists or the folders that hold each written split."""
    stock = moves.stock
    old = {
        key: [
            stock.prefix_of(path) + found
            for entry in entries
            if (found := located_path(entry, config, stock.source_of(path)))
        ]
        for key, entries in config.entries.items()
    }
    keys = {SPLIT_KEYS[key]: key for key in old}
    first = "train" if "train" in stock.parts else stock.splits[0]
    lists = [entry for own in old.values() for entry in own if stock.file(entry).is_file()]
    entries = {}
    for split in in_reading_order(split for split in moves.splits if split in SPLIT_KEYS):
        key, home = keys.get(split, split), moves.homes[split]
        if lists and split in stock.parts and old.get(key) and WHOLE not in moves.homes:
            entries[key] = old[key]
        elif lists:
            entries[key] = [home.path_for(moves.old_home(first).template(lists[0]))]
        else:
            entries[key] = _image_folders(moves, split)
    if (
        "test" not in moves.splits
        and "val" in moves.splits
        and old.get("test")
        and old["test"] == old.get("val")
    ):
        entries["test"] = entries["val"]
    return entries


def _image_folders(moves: Moves, split: str) -> list[str]:
    """Those of the split's folders that still hold an image, down to `images` if they all lie in that."""
    home = moves.homes[split]
    used = {posixpath.dirname(move.path) + "/" for move in moves.each if move.stored_in == split}
    if not home.folders:
        return [posixpath.commonpath(list(used))]
    folders = [each for each in home.folders if any(path.startswith(each) for path in used)]
    inner = [
        f"{each}images/" if all(path.startswith(f"{each}images/") for path in used) else each
        for each in folders
    ]
    return [each.rstrip("/") for each in inner]
