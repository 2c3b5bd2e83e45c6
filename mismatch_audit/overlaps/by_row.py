"""A dataset's overlaps, by row. All images are searched at once, and the answer is stored by the set of images."""

import hashlib
import io
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.copies.dismissed import Pairs, marked_pairs, still_linked
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.store import Shelf
from mismatch_audit.overlaps.pairs import PAIR
from mismatch_audit.overlaps.tiles import overlapping_tiles
from mismatch_audit.stats.numbering import codes

METHOD_VERSION = 2  # raise it whenever the search could give another answer
SMALLEST_SIDE = 64  # of an image's longer side. The shorter needs half of it
LARGEST_KEPT_WHOLE = 0.25  # a share of the dataset. More related images than that fit into no held-out split
_MOST_ELONGATED = 14  # so that a picture keeps 16 pixels across
_FOUND = np.dtype([("pair", PAIR), ("backdrop", "<i4"), ("is_scene", "?")])  # `backdrop` is -1 for an overlap


@dataclass(frozen=True)
class Overlap:
    row: int
    other_row: int
    pair: np.ndarray  # a PAIR record, in which the row comes first

    @property
    def share(self) -> float:
        return float(self.pair["shares"][0])


@dataclass(frozen=True)
class SharedBackdrop:
    is_scene: bool
    rows: np.ndarray
    example: Overlap


@dataclass(frozen=True)
class Overlaps:
    """Images are numbered in the order of their hashes, so that neither splits nor file names play a part."""

    numbers: np.ndarray  # by row
    searched: np.ndarray  # by row: whether the image is large enough
    found: np.ndarray  # of _FOUND

    @staticmethod
    def none(count: int) -> "Overlaps":
        return Overlaps(np.arange(count), np.zeros(count, bool), np.empty(0, _FOUND))

    def take(self, rows: np.ndarray) -> "Overlaps":
        return replace(self, numbers=self.numbers[rows], searched=self.searched[rows])

    @property
    def _pairs(self) -> np.ndarray:
        return self.found["pair"][self.found["backdrop"] < 0]

    def between(self, rows: np.ndarray, among: np.ndarray) -> list[Overlap]:
        """For each of `rows` that has one: the image `among` the others with which it shares most."""
        return self._best(self._pairs, rows, among)

    def _best(self, pairs: np.ndarray, rows: np.ndarray, among: np.ndarray) -> list[Overlap]:
        theirs = dict(zip(self.numbers[among[::-1]].tolist(), among[::-1].tolist(), strict=True))
        ends = pairs["images"]
        pair, side = np.nonzero(
            np.isin(ends, self.numbers[rows]) & np.isin(ends[:, ::-1], self.numbers[among])
        )
        order = np.argsort(pairs["shares"][pair, side], kind="stable")  # a larger share overwrites a smaller
        best = dict(zip(ends[pair, side][order].tolist(), order.tolist(), strict=True))
        found = []
        for row, number in zip(rows.tolist(), self.numbers[rows].tolist(), strict=True):
            if number in best:
                record = _turned(pairs[pair[best[number]]], int(side[best[number]]))
                found.append(Overlap(row, theirs[int(record["images"][1])], record))
        return found

    def leaked(self, rows: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Those of `rows` that share a part with one `among` the others, or a scene that a split can keep whole."""
        overlapping = np.array([each.row for each in self.between(rows, among)], np.int64)
        scenes = self.scene_groups()
        return np.union1d(overlapping, rows[np.isin(scenes[rows], scenes[among])])

    def row_pairs(self) -> np.ndarray:
        """(n, 2) rows that share a part: those that were compared, and tiles whose places show that they do."""
        if not len(pairs := self._pairs):
            return np.empty((0, 2), np.int64)
        ends = np.unique(np.concatenate([pairs["images"], overlapping_tiles(pairs)]), axis=0)
        apart = self.numbers.max() + 1 + ends.max() + np.arange(len(self.numbers))
        return row_pairs(np.where(np.isin(self.numbers, ends), self.numbers, apart), ends)

    def clusters(self) -> np.ndarray:
        """By row: a number that it shares with all that it overlaps, directly or through others."""
        return components(len(self.numbers), *self.row_pairs().T)

    def backdrops(self) -> list[SharedBackdrop]:
        backdrops = []
        for number in np.unique(self.found["backdrop"][self.found["backdrop"] >= 0]):
            own = self.found[self.found["backdrop"] == number]
            rows = np.flatnonzero(np.isin(self.numbers, own["pair"]["images"]))
            if examples := self._best(own["pair"][:1], rows, rows):
                backdrops.append(SharedBackdrop(bool(own["is_scene"][0]), rows, examples[0]))
        return backdrops

    @property
    def scenes(self) -> np.ndarray:
        """By row: the number of the fixed camera's view that it shows, or -1."""
        scenes = np.full(len(self.numbers), -1)
        views = self.found[self.found["is_scene"]]
        for number in np.unique(views["backdrop"])[::-1]:
            scenes[np.isin(self.numbers, views["pair"]["images"][views["backdrop"] == number])] = number
        return scenes

    def scene_groups(self) -> np.ndarray:
        """By row: a number that it shares with its scene, if that is small enough for a split to keep it whole."""
        scenes, count = self.scenes + 1, len(self.numbers)
        is_kept = (scenes > 0) & (np.bincount(scenes)[scenes] <= LARGEST_KEPT_WHOLE * count)
        return codes(np.where(is_kept, -scenes, np.arange(count)))


def row_pairs(numbers: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Pairs of numbers as pairs of the first rows that have them. Each later row is paired with its first too."""
    present, first, places = np.unique(numbers, return_index=True, return_inverse=True)
    linked = first[np.searchsorted(present, ends[np.isin(ends, present).all(axis=1)])]
    repeats = np.flatnonzero(first[places] != np.arange(len(numbers)))
    return np.concatenate([linked, np.column_stack([first[places[repeats]], repeats])])


def _turned(pair: np.ndarray, side: int) -> np.ndarray:
    """The record with that side first."""
    turned = pair.copy()
    if side:
        for name in ("images", "shares", "parts", "proof"):
            turned[name] = pair[name][::-1]
        turned["step"] *= -1
    return turned


def overlaps_in(measurements: Measurements, dismissed: Pairs) -> Overlaps:
    """Search the distinct images that are large enough, or read the stored answer."""
    facts = measurements.facts(np.arange(len(measurements.images)))
    shorter, longer = np.sort([facts["height"], facts["width"]], axis=0)
    searched = (longer >= SMALLEST_SIDE) & (
        shorter >= np.maximum(SMALLEST_SIDE / 2, longer / _MOST_ELONGATED)
    )
    if not searched.any():
        return Overlaps.none(len(facts))
    rows = np.flatnonzero(searched)
    distinct, first, places = np.unique(facts["hash"][rows], return_index=True, return_inverse=True)
    numbers = len(distinct) + np.arange(len(facts))
    numbers[rows] = places

    shelf = Shelf("measurements", {"of": "overlaps", "version": METHOD_VERSION})
    key = hashlib.sha256(distinct.tobytes()).digest()[:16]
    if (found := shelf.read([key]).get(key)) is None:
        found = _search(measurements, rows[first])
        shelf.add(key, found)
        shelf.flush()
    if dismissed:
        pairs, marked = found["pair"], marked_pairs(dismissed, numbers, facts["hash"], facts["first_hash"])
        are_close = pairs["whole"] & (pairs["shares"].min(axis=1) > 0.9)
        found = found[still_linked(pairs["images"], are_close, marked)]
    return Overlaps(numbers, searched, found)


def _search(measurements: Measurements, rows: np.ndarray) -> np.ndarray:
    from mismatch_audit.overlaps.search import find_overlaps  # OpenCV, which small images never need

    pictures = measurements.stream(rows, "picture", lambda small: small)
    pairs, backdrops = find_overlaps(len(rows), ((place, grey_of(each)) for place, each in pictures))
    parts = [(pairs, False), *((each.pairs, each.is_scene) for each in backdrops)]
    found, sizes = np.empty(sum(len(own) for own, _ in parts), _FOUND), [len(own) for own, _ in parts]
    found["pair"] = np.concatenate([own for own, _ in parts])
    found["backdrop"] = np.arange(-1, len(backdrops)).repeat(sizes)
    found["is_scene"] = np.repeat([is_scene for _, is_scene in parts], sizes)
    return found


def grey_of(picture: np.ndarray) -> np.ndarray:
    """From a stored picture: a JPEG's bytes, or a small image itself."""
    image = Image.open(io.BytesIO(picture.tobytes())) if picture.ndim == 1 else Image.fromarray(picture)
    return np.asarray(image.convert("L"))
