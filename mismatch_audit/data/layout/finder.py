"""Which image a list's cell, or a side file's name, means."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from mismatch_audit.data.ids import id_key
from mismatch_audit.data.names import MASK_WORDS, class_key, path_parts, split_word, words

OUTSIDE_NOTE = "Some listed paths lead outside the dataset. What has those names inside it was read instead."
_ROLE_TOKENS = MASK_WORDS | {"img", "image", "sat", "leftimg8bit", "gtfine", "gtcoarse"}
_SPLITS = {"train", "val", "test"}
_MOST_ENDINGS = 3  # words that a side file's name may add to its image's, as in 12_gtFine_labelIds.png


def folder_of(path: str) -> str:
    """This and the next run several times for each file, and posixpath's take four times as long."""
    return path.rpartition("/")[0]


def without_suffix(path: str) -> str:
    stem, _, suffix = path.rpartition(".")
    return path if "/" in suffix or stem.rstrip(".")[-1:] in ("", "/") else stem


def stem_of(path: str) -> str:
    return without_suffix(path.rpartition("/")[2])


def tokens(stem: str) -> list[str]:
    return re.findall(r"[^\W_]+", stem)


def core(stem: str) -> tuple[str, ...]:
    """What an image's name shares with its mask's: `img_12` and `12_mask` are both ('12',)."""
    return tuple(token for token in tokens(class_key(stem)) if token not in _ROLE_TOKENS)


def label_path(image: str) -> str:
    """The text file in `labels` that mirrors an image in `images`, or else the one beside it, as a `class_key`."""
    stem = without_suffix(f"/{class_key(image)}")
    return "/labels/".join(stem.rsplit("/images/", 1))[1:] + ".txt"


def label_folders(images: Iterable[str]) -> set[str]:
    """Those of `label_path`, for the images below a folder `images`."""
    one_each = {folder_of(path): path for path in images}.values()
    return {folder_of(label_path(path)) for path in one_each if "/images/" in f"/{path}"}


def is_foreign(cell: str) -> bool:
    """Whether a path does not start at the dataset: it is absolute, or leads up."""
    return re.match(r"[/\\~]|[A-Za-z]:[/\\]|\.\.[/\\]|\w+://", cell) is not None


class Finder:
    """Only these paths can be found, so nothing that a file says can lead outside the dataset.

    The `excluded` are never found. What names one of them is not mistaken for another image of that name.
    """

    def __init__(
        self, paths: Sequence[str], splits: Sequence[str] = (), excluded: Sequence[str] = ()
    ) -> None:
        self.paths, self.splits, self._all = paths, splits, [*paths, *excluded]

    @cached_property
    def _by_path(self) -> dict[str, list[int]]:
        """With and without the suffix."""
        found = defaultdict(list)
        for number, path in enumerate(map(class_key, self._all)):
            found[path].append(number)
            found[without_suffix(path)].append(number)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = defaultdict(list)
        for path, numbers in self._by_path.items():
            found[path.rpartition("/")[2]] += numbers
        return found

    @cached_property
    def _by_number(self) -> dict[str, list[int]]:
        """COCO's ids and a spreadsheet's numbers have lost their leading zeros."""
        found: dict[str, list[int]] = defaultdict(list)
        for name in filter(str.isdecimal, self._by_name):
            found[id_key(name)] += self._by_name[name]
        return found

    @cached_property
    def _by_core(self) -> dict[tuple[str, ...], list[int]]:
        found = defaultdict(list)
        for number, path in enumerate(self._all):
            found[core(stem_of(path))].append(number)
        return found

    def named(self, cell: str, list_path: str = "", row: Sequence[str] = ()) -> list[int]:
        """The images that a cell could mean. The list's own path and the rest of the row break a tie."""
        return self._kept(self._named(cell, list_path, row))

    def each_named(
        self, cells: Sequence[str], list_path: str, rows: Sequence[Sequence[str]] = ()
    ) -> list[list[int]]:
        """`named`, for all cells of one file.

        Train's entry for a deleted 11.png does not mean val's 11.png, if the file lies in train's folder or names start
        again in each split. Otherwise it may well have moved that image to train.
        """
        found = [self.named(cell, list_path, rows[place] if rows else ()) for place, cell in enumerate(cells)]
        own = _words(list_path) & _SPLITS

        def splits_of(number: int) -> frozenset[str]:
            return _words(folder_of(self.paths[number])) & _SPLITS

        at_home = [each[0] for each in found if each and splits_of(each[0]) == own] if len(own) == 1 else []
        names = (class_key(self.paths[number].rpartition("/")[2]) for number in at_home)
        is_local = own <= _words(posixpath.dirname(list_path)) or any(
            len(self._by_name[name]) > 1 for name in names
        )
        if 2 * len(at_home) < len(found) or not at_home or not is_local:
            return found
        return [
            [number for number in each if not (other := splits_of(number)) or other & (own | _words(cell))]
            for cell, each in zip(cells, found, strict=True)
        ]

    def is_excluded(self, cell: str, list_path: str) -> bool:
        """For a cell that names no image: whether that is because the image was excluded."""
        any_excluded = len(self._all) > len(self.paths)
        return any_excluded and any(number >= len(self.paths) for number in self._named(cell, list_path, ()))

    def _kept(self, numbers: list[int]) -> list[int]:
        return [number for number in numbers if number < len(self.paths)]

    def _named(self, cell: str, list_path: str, row: Sequence[str]) -> list[int]:
        found = self._candidates(cell.strip(), folder_of(list_path))
        if len(found) > 1:
            name = path_parts(cell.strip())[-1]
            spelled = [n for n in found if name in (self._all[n].rpartition("/")[2], stem_of(self._all[n]))]
            found = self._nearest(spelled or found, _words(list_path).union(*map(_words, row)))
        return found

    def _candidates(self, cell: str, folder: str) -> list[int]:
        if found := self._by_path.get(class_key(f"{folder}/{cell}" if folder else cell)):
            return found
        parts = path_parts(class_key(cell))
        if not parts:
            return []
        beside = posixpath.normpath("/".join([class_key(folder) or ".", *parts]))
        if found := self._by_path.get(beside):
            return found
        # The path may start above the dataset, as on the machine where the list was made.
        for start in range(len(parts) if is_foreign(cell) else max(1, len(parts) - 1)):
            ending = "/".join(parts[start:])
            if found := self._by_path.get(f"{class_key(folder)}/{ending}") or self._by_path.get(ending):
                return found
        folders = "/".join(["", *(part for part in parts[:-1] if part != "..")])
        found = self._by_name.get(parts[-1]) or []
        if not found and parts[-1][0].isdecimal():
            found = self._by_number.get(id_key(parts[-1])) or []
        return [n for n in found if class_key(f"/{posixpath.dirname(self._all[n])}").endswith(folders)]

    def owners(self, path: str) -> list[int]:
        """The images that a side file could belong to: those of its name, in the folder most like its own."""
        folder, stem = posixpath.dirname(path), stem_of(path)
        if found := self._by_path.get(class_key(without_suffix(path))):
            return self._kept(found)
        near, own = _words(folder), core(stem)
        named = self._fitting(self._by_name.get(class_key(stem), []), near)
        for length in range(len(own), max(0, len(own) - _MOST_ENDINGS - 1), -1):
            named = named or self._fitting(self._by_core.get(own[:length], []), near)
        return self._kept(self._nearest(named, near))

    def has_name(self, stem: str) -> bool:
        return class_key(stem) in self._by_name

    def is_one(self, numbers: Sequence[int]) -> bool:
        """Whether these are one file, which two splits may both list."""
        return len(numbers) == 1 or len({self.paths[number] for number in numbers}) == 1

    def _context(self, number: int) -> frozenset[str]:
        """The words of an image's split and folders."""
        split = self.splits[number] if number < len(self.splits) else ""
        return _words(f"{split}/{posixpath.dirname(self._all[number])}")

    def _fitting(self, numbers: Sequence[int], near: frozenset[str]) -> list[int]:
        """A file in a folder of train does not belong to an image of test."""
        splits = near & _SPLITS
        contexts = ((number, self._context(number) & _SPLITS) for number in numbers)
        return [number for number, own in contexts if not splits or not own or own & splits]

    def _nearest(self, numbers: list[int], near: frozenset[str]) -> list[int]:
        """The images whose context has most of these words, and then the fewest others."""
        if len(numbers) < 2:
            return numbers
        scores = [self._score(number, near) for number in numbers]
        best = max(scores)
        return [number for number, score in zip(numbers, scores, strict=True) if score == best]

    def _score(self, number: int, near: frozenset[str]) -> tuple[int, bool, int]:
        """A list in Segmentation/ does not mean an excluded file in SegmentationClass/."""
        own, is_kept = self._context(number), number < len(self.paths)
        return len(own & near if is_kept else own & near - MASK_WORDS), is_kept, -len(own - near - _SPLITS)


@lru_cache(maxsize=2**16)
def _words(text: str) -> frozenset[str]:
    return frozenset(split_word(word) or word for word in words(text[:200]))
