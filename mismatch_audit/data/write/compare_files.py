"""The read-back of image files: their bytes, their side files, and what lists and COCO files say of each."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mismatch_audit.data.formats.coco_files import coco_files_among, parse
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout.families import is_one_file_each
from mismatch_audit.data.layout.finder import stem_of
from mismatch_audit.data.layout.homes import homes_of, ultralytics_label, without_split_words
from mismatch_audit.data.names import class_key, usual_name
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.table.groups import GROUPS_FILE
from mismatch_audit.data.write.mentions import SideMove
from mismatch_audit.data.write.moves import image_numbers
from mismatch_audit.data.write.pairing import Pairing
from mismatch_audit.runtime.progress import track

_BLOCK = 2**16  # bytes
_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)  # Windows alone has the second flag


class Entry(NamedTuple):
    """What one file says of an image."""

    path: str
    rows: list[Any]  # of a list, or annotations


Entries = Mapping[int, Sequence[Entry]]  # by place in the pairing


def same_bytes(first: str, second: str) -> bool:
    """With bare descriptors: for small images, Python's file objects would take most of the read-back's time."""
    one = os.open(first, _READ_ONLY)
    try:
        other = os.open(second, _READ_ONLY)
        try:
            while (block := os.read(one, _BLOCK)) == os.read(other, _BLOCK):
                if not block:
                    return True
            return False
        finally:
            os.close(other)
    finally:
        os.close(one)


def differing_image_files(pairing: Pairing, *, linked: bool) -> np.ndarray | None:
    """The places of the images whose files differ. None unless both datasets are files."""
    before, after = _files(pairing.source, pairing.rows), _files(pairing.written, pairing.written_rows)
    if before is None or after is None:
        return None
    same, differing = os.path.samefile if linked else same_bytes, []
    with track("Reading back", len(before)) as advance:
        for place, (old, new) in enumerate(zip(before, after, strict=True)):
            if not same(old, new):
                differing.append(place)
            advance(1)
    return np.array(differing, np.int64)


def _files(dataset: Dataset, rows: np.ndarray) -> list[str] | None:
    files = []
    for part in dataset.origin.parts.values():
        if not isinstance(part.images, FileImages):
            return None
        root = str(part.images.root)
        files += [f"{root}/{path}" for path in part.images.paths]
    return [files[row] for row in dataset.stored_rows[rows].tolist()]


class _Side:
    """The source or the written dataset, by place in the pairing."""

    def __init__(self, dataset: Dataset, rows: np.ndarray) -> None:
        assert dataset.origin.inventory is not None
        self.stock = dataset.origin.inventory
        self.images: list[int] = np.array(image_numbers(dataset, self.stock))[rows].tolist()
        self.splits = [dataset.split_names[split] for split in dataset.splits[rows].tolist()]
        self._roots = {prefix: str(source.folder.path) for prefix, source in self.stock.sources.items()}

    def path(self, place: int) -> str:
        return self.stock.images[self.images[place]]

    def side_files(self, place: int) -> list[str]:
        return self.stock.side_files.get(self.images[place], [])

    def file(self, path: str) -> str:
        prefix = "" if "" in self._roots else self.stock.prefix_of(path)
        return f"{self._roots[prefix]}/{path.removeprefix(prefix)}"

    def names_own_file(self, place: int, cell: str) -> bool:
        name = class_key(cell.replace("\\", "/").rpartition("/")[2]).lstrip("0")
        own = [self.path(place), *self.side_files(place)]
        spellings = (each for path in own for each in (posixpath.basename(path), stem_of(path)))
        return any(class_key(each).lstrip("0") == name for each in spellings)

    def _by_place(self, by_image: Mapping[int, list[Entry]]) -> Entries:
        return {place: by_image[image] for place, image in enumerate(self.images) if image in by_image}

    def list_entries(self) -> Entries:
        """A row is its cells by heading, less the one by which it was found to be the image's."""
        entries = defaultdict(list)
        for found in self.stock.lists:
            sheet = found.sheet
            if sheet.file.name == GROUPS_FILE and len(sheet.keys) == 2:
                continue  # ours, or replaced by ours
            columns = {key: sheet.text(n) for n, key in enumerate(sheet.keys) if n != found.column}
            for image, rows in found.rows_of.items():
                cells = [{key: column[row] for key, column in columns.items() if column[row]} for row in rows]
                entries[image].append(Entry(found.path, cells))
        return self._by_place(entries)

    def coco_entries(self) -> Entries:
        """An annotation is its class names, and a hash of all else but ids and file names."""
        entries = defaultdict(list)
        for path, coco in coco_files_among(self.stock, self.stock.claimed.get("coco", ())).items():
            annotations = defaultdict(list)
            for image_id, classes, rest in parse(coco.file, _condensed).get("annotations", ()):
                annotations[image_id].append(([coco.categories.get(each, each) for each in classes], rest))
            for record, images in zip(coco.images, coco.candidates(self.stock.finder, path), strict=True):
                for image in images:
                    entries[image].append(Entry(path, annotations[record["id"]]))
        return self._by_place(entries)


def _condensed(annotation: dict[str, Any]) -> tuple[Any, list[Any], int]:
    objects = [annotation, *annotation.get("segments_info", ())]
    classes = [each.pop("category_id") for each in objects if "category_id" in each]
    rest = {key: value for key, value in annotation.items() if key not in ("id", "image_id", "file_name")}
    return annotation["image_id"], classes, hash(repr(rest))


def side_differences(pairing: Pairing) -> Iterator[str]:
    """For a dataset that keeps its layout."""
    old, new = _Side(pairing.source, pairing.rows), _Side(pairing.written, pairing.written_rows)
    kind_of = _kinds(old, new)
    checks: list[Callable[[int], str | None]] = []
    if old.stock.side_files or new.stock.side_files:
        checks.append(partial(_side_file_difference, old, new))
    for before, after, same in (
        (old.list_entries(), new.list_entries(), partial(_same_row, old, new)),
        (old.coco_entries(), new.coco_entries(), lambda place, was, now: was == now),
    ):
        if before or after:
            checks.append(partial(_entry_difference, before, after, kind_of, same))
    for check in checks:
        for place in range(len(pairing.rows)):
            if difference := check(place):
                yield f"{pairing.name(place)} {difference}"


def _side_file_difference(old: _Side, new: _Side, place: int) -> str | None:
    before, unmatched = old.side_files(place), list(new.side_files(place))
    for path in before:
        candidates = unmatched
        if path.endswith(".txt") and path == ultralytics_label(old.path(place)):
            looked_for = ultralytics_label(new.path(place))  # it must be where YOLO looks
            candidates = [looked_for] if looked_for in unmatched else []
        twin = next((each for each in candidates if _same_side_file(old, path, new, each, place)), None)
        if twin is None:
            return f"would lose {path}"
        unmatched.remove(twin)
    return f"would gain {unmatched[0]}" if unmatched else None


def _same_side_file(old: _Side, path: str, new: _Side, new_path: str, place: int) -> bool:
    """The same bytes, but for the image's new path, and for YOLO's class numbers, which are compared by name."""
    side = SideMove(path, old.path(place), new_path, new.path(place))
    if not side.may_change() and same_bytes(old.file(path), new.file(new_path)):
        return True
    was, now = old.stock.file(path).read_bytes(), new.stock.file(new_path).read_bytes()
    if old.stock.annotated_as == "yolo" and path.lower().endswith(".txt"):
        return [line.split()[1:] for line in was.splitlines()] == [
            line.split()[1:] for line in now.splitlines()
        ]
    return side.may_change() and side.rewritten(was) == now


def _kinds(old: _Side, new: _Side) -> dict[str, tuple[str, ...]]:
    """By path: what a list's name says besides its split. cat_train.txt and cat_trainval.txt are of one kind."""
    homes = [home for side in (old, new) for home in homes_of(side.stock).values()]
    names = {*old.splits, *new.splits, *(folder for home in homes for folder in home.folders)}
    kinds: dict[str, tuple[str, ...]] = {}
    for files_of in (
        lambda stock: [found.path for found in stock.lists],
        lambda stock: stock.claimed.get("coco", []),
    ):
        alike = is_one_file_each(old.stock, files_of(old.stock))
        for path in (*files_of(old.stock), *files_of(new.stock)):
            kinds[path] = () if alike else without_split_words(path, names)
    return kinds


def _entry_difference(
    old: Entries,
    new: Entries,
    kind_of: Mapping[str, tuple[str, ...]],
    same: Callable[[int, Any, Any], bool],
    place: int,
) -> str | None:
    """What any file said of an image, a file of its kind must still say. One that said nothing of it may list it."""

    def agree(was: Entry, now: Entry) -> bool:
        if kind_of[was.path] != kind_of[now.path] or len(was.rows) != len(now.rows):
            return False
        return was.rows == now.rows or all(map(partial(same, place), was.rows, now.rows))

    before, after = old.get(place, ()), new.get(place, ())
    for was in before:
        if not any(agree(was, now) for now in after):
            return f"would lose what {was.path} says of it"
    for now in after:
        if any(now.rows) and not any(agree(was, now) for was in before):
            return f"would gain another entry in {now.path}"
    return None


def _same_row(old: _Side, new: _Side, place: int, was: dict[str, str], now: dict[str, str]) -> bool:
    """A cell may change only from one of the image's files to one of its new files, or from its split to the new."""

    def follows(before: str, after: str) -> bool:
        splits = [class_key(usual_name(cell)) for cell in (before, after)]
        return splits == [class_key(old.splits[place]), class_key(new.splits[place])] or (
            old.names_own_file(place, before) and new.names_own_file(place, after)
        )

    return was == now or (
        was.keys() == now.keys() and all(was[key] == now[key] or follows(was[key], now[key]) for key in was)
    )
