"""Where each image and its side files go. A name that is taken changes in all of them alike."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

import numpy as np

from mismatch_audit.data.layout.finder import core, stem_of
from mismatch_audit.data.layout.homes import WHOLE, Home, homes_of, ultralytics_label, with_new_splits
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.names import UNSPLIT, class_key, safe_name
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.runtime.errors import listing


@dataclass(frozen=True)
class Move:
    row: int  # of the dataset
    image: int  # in the inventory
    split: str  # the new one
    stored_in: str  # the part whose place it takes: `split`, unless a column gave the splits
    files: dict[str, str]  # each old path's new one, the image's first

    @property
    def path(self) -> str:
        return next(iter(self.files.values()))


@dataclass(frozen=True)
class Moves:
    dataset: Dataset
    stock: Inventory
    homes: Mapping[str, Home]
    each: Sequence[Move]  # in the new order
    notes: list[str] = field(default_factory=list)  # for the user, which the writers of annotations add to

    def old_home(self, split: str) -> Home:
        return _old_home(self.homes, split)

    @property
    def deeper(self) -> int:
        """By how many folders the lists move down."""
        return int(WHOLE in self.homes)

    @cached_property
    def splits(self) -> list[str]:
        """The splits that are written."""
        return list(dict.fromkeys(move.stored_in for move in self.each))

    @cached_property
    def split_before(self) -> dict[int, str]:
        """By image: its split in the dataset."""
        names = self.dataset.split_names
        return dict(
            zip(image_numbers(self.dataset, self.stock), (names[n] for n in self.dataset.splits), strict=True)
        )


def renumbering_note(renumbered: Sequence[str], model: str) -> str:
    return f"Renumbered the classes of {listing(renumbered, 2)} by name: every split now has the numbers of {model}."


def _old_home(homes: Mapping[str, Home], split: str) -> Home:
    return homes.get(WHOLE) or homes[split].before or homes[split]


def image_numbers(dataset: Dataset, stock: Inventory) -> list[int]:
    """By row of the dataset: its number in the inventory."""
    parts, within = dataset.locate(np.arange(len(dataset)))
    starts = np.array([stock.numbers[split].start for split in dataset.origin.parts])
    return (starts[parts] + within).tolist()


def voc_tree(stock: Inventory) -> str | None:
    """The folder, with its slash, that holds the JPEGImages of a Pascal VOC dataset without splits."""
    folders = {posixpath.dirname(path) for path in stock.images}
    if stock.annotated_as != "voc" or list(stock.parts) != [UNSPLIT] or len(folders) > 1:
        return None
    above, slash, name = folders.pop().rpartition("/")
    return above + slash if name.lower() == "jpegimages" else None


def new_homes(dataset: Dataset, splits: Collection[str], stock: Inventory) -> dict[str, Home]:
    """Those of the source's splits, and of these."""
    if dataset.split_by:  # a column says which split an image is in, and files stay
        return homes_of(stock)
    if voc_tree(stock) is not None:  # so will the lists of ImageSets
        return {name: Home(name) for name in (UNSPLIT, *splits)}
    return with_new_splits(homes_of(stock), splits)


def plan_moves(dataset: Dataset, assignment: Assignment, stock: Inventory, taken: Collection[str]) -> Moves:
    """`taken` holds the paths of the other files that will be written."""
    homes, numbers = new_homes(dataset, assignment.rows, stock), image_numbers(dataset, stock)
    placer, moves = _Placer(stock, homes), []
    for split, rows in assignment.rows.items():
        for row in rows.tolist():
            image = numbers[row]
            target = split if split in homes else stock.splits[image]
            moves.append(Move(row, image, split, target, placer.paths(image, target, dataset.class_of(row))))
    namer = _Namer(stock, taken)
    # The images that stay are named first, so that they keep their names.
    for move in sorted(moves, key=lambda move: move.stored_in != stock.splits[move.image]):
        move.files.update(namer.free_paths(move, int(dataset.partners[move.row])))
    return Moves(dataset, stock, homes, moves)


class _Placer:
    """Finds the folder in a split for an image and its side files."""

    def __init__(self, stock: Inventory, homes: Mapping[str, Home]) -> None:
        self.stock, self.homes = stock, homes
        # `Test_masks/` is the twin of `Train_masks/`, though the images lie in `test/`.
        self._twins: dict[tuple[str, str], str] = {}
        folders = {
            (stock.splits[image], posixpath.dirname(path))
            for image, paths in stock.side_files.items()
            for path in paths
        }
        for split, folder in sorted(folders):
            template = _old_home(homes, split).template(f"{folder}/")
            if split not in homes or homes[split].before is None:
                self._twins[split, template.casefold()] = f"{folder}/"
        self._class_folders = {
            class_key(name): name
            for split, part in stock.parts.items()
            if part.class_folders
            for name in np.unique(np.asarray(part.labels)).tolist()
        }

    def paths(self, image: int, target: str, label: str | None) -> dict[str, str]:
        old, new = _old_home(self.homes, self.stock.splits[image]), self.homes[target]
        files = [self.stock.images[image], *self.stock.side_files.get(image, ())]
        if old is new:
            return {path: path for path in files}
        moved = {path: self._moved(path, old, new, label, is_side=path is not files[0]) for path in files}
        if (labels := ultralytics_label(files[0])) in moved:
            moved[labels] = ultralytics_label(moved[files[0]])
        return moved

    def _moved(self, path: str, old: Home, new: Home, label: str | None, *, is_side: bool) -> str:
        folder, name = posixpath.split(path)
        if (home := old.folder_of(path)) is not None and new.folders:
            below = path.removeprefix(home)
            if old.class_folders and not new.class_folders:
                below = below.partition("/")[2].removeprefix(old.inner)
            elif new.class_folders and not old.class_folders and label is not None:
                below = f"{self._class_folders.get(class_key(label), safe_name(label))}/{new.inner}{below}"
            return new.folders[0] + below
        if not is_side or not folder:
            return path
        template = old.template(f"{folder}/")
        return self._twins.get((new.split, template.casefold()), new.path_for(template)) + name


class _Namer:
    """Renames an image and its side files where their new paths are taken."""

    def __init__(self, stock: Inventory, taken: Collection[str]) -> None:
        self.stock = stock
        self._taken = {class_key(path): path for path in taken}
        self._stems = {stem_of(class_key(path)) for path in stock.images}
        self._numbers: dict[tuple[int, int], int] = {}  # by partner and attempt
        # Where a name alone finds an image of a split, it must still do so.
        named = {
            (split, stem_of(class_key(path))) for split, path in zip(stock.splits, stock.images, strict=True)
        }
        self._by_name = len(named) == len(stock.images)

    def free_paths(self, move: Move, partner: int) -> dict[str, str]:
        """A side file that many images share, and that stays where it is, is no clash. Partners get one new name."""
        image = self.stock.images[move.image]
        for files in self._spellings(move.files, partner):
            keys = {class_key(new): old for old, new in files.items()}
            if self._by_name:
                keys[f"{move.stored_in}//{stem_of(class_key(files[image]))}"] = image
            if all(
                key not in self._taken or (old != image and self._taken[key] == old)
                for key, old in keys.items()
            ):
                self._taken |= keys
                return files
        raise AssertionError("the spellings never end")

    def _spellings(self, files: dict[str, str], partner: int) -> Iterator[dict[str, str]]:
        """As they are; then with another number, so that a loader may still read it as one, or with `_2`."""
        yield files
        stem = stem_of(next(iter(files)))
        token = (core(stem) or (stem,))[-1]
        for attempt in count(2):
            number = self._numbers.setdefault(
                (partner, attempt), len(self.stock.images) + len(self._numbers) + 1
            )
            new = str(number).zfill(len(token)) if token.isdecimal() else rf"\g<0>_{attempt}"
            renamed = {old: _with_token(path, token, new, attempt) for old, path in files.items()}
            if stem_of(class_key(next(iter(renamed.values())))) not in self._stems:
                yield renamed


def _with_token(path: str, token: str, new: str, attempt: int) -> str:
    folder, name = posixpath.split(path)
    word = rf"(?<![^\W_]){re.escape(token)}(?![^\W_])"
    stem, suffix = posixpath.splitext(name)
    changed = re.sub(rf"(?i){word}(?!.*{word})", new, stem)
    return posixpath.join(folder, (f"{stem}_{attempt}" if changed == stem else changed) + suffix)
