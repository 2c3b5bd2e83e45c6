"""Tiles whose names say where they lie: `slide7_r03_c12`, `scene_x512_y0` or `slide7_512_0`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from mismatch_audit.copies.stems import stem_of
from mismatch_audit.copies.suggestion import (
    Neighbours,
    Suggestion,
    chained,
    in_too_large_a_group,
    named,
    numbered,
    telling_folders,
)
from mismatch_audit.copies.traces import grey_pictures
from mismatch_audit.measure.measurements import Measurements

_ACROSS, _DOWN = "column|col|c|x", "row|r|y"
_LABELLED = re.compile(
    rf"(?i)(?P<scene>.*?)(?<![a-z])(?P<axis>(?P<across>{_ACROSS})|{_DOWN})[-_=]?(?P<u>\d{{1,9}})[-_., ]*"
    rf"(?(across)(?:{_DOWN})|(?:{_ACROSS}))[-_=]?(?P<v>\d{{1,9}})(?P<rest>\D.*)?"
)
_NUMBERS = r"(?P<scene>.*?)(?<!\d)(?P<u>\d{1,9})[-_,x ]+(?P<v>\d{1,9})"
_BARE = re.compile(rf"{_NUMBERS}(?P<rest>\D*)")
_CORNERS = re.compile(
    rf"{_NUMBERS}[-_,]\d+[-_,]\d+(?P<rest>\D*)"
)  # the opposite corner, or the size, follows
_LEAST_NAMED = 0.1  # of the images
_LEAST_OFFSET = 8  # a step between tiles of at least this is in pixels, and no row or column number
_LEAST_SPAN = 256  # the same, for the largest number
_SAMPLED_PAIRS, _COMPARED_PAIRS, _FEWEST_PAIRS = 48, 16, 4
_PLAIN = 3.0  # grey levels of standard deviation


@dataclass(frozen=True)
class _Tiles:
    rows: np.ndarray
    scenes: np.ndarray  # their names
    places: np.ndarray  # (tiles, 2), in the order of the name
    first_is_x: bool | None  # None unless the names label their numbers


def tile_suggestions(paths: Sequence[str], measurements: Measurements) -> list[Suggestion]:
    """Each scene as a group, and for one that is too large for that, which of its tiles touch or overlap."""
    stems = list(map(stem_of, paths))
    for pattern in (_LABELLED, _BARE, _CORNERS):
        if (tiles := _parsed(pattern, paths, stems)) is None:
            continue
        reach = _reach(tiles, measurements)
        # Tiles that do not touch are believed only at labelled offsets: other numbers may be a study and a slice.
        if reach is None and (tiles.first_is_x is None or tiles.places.max(axis=0).min() < _LEAST_SPAN):
            continue
        names = np.full(len(paths), "", tiles.scenes.dtype)
        names[tiles.rows] = tiles.scenes
        scenes = named(None, "the scene that they are tiles of", names)
        found = [replace(scenes, resemblance=float(reach is not None))]
        if reach is not None and (in_large := in_too_large_a_group(numbered(names))[tiles.rows]).any():
            neighbours = _neighbours(tiles, in_large, reach, len(paths))
            found.append(chained("their places as tiles of one scene", neighbours, 1.0))
        return [replace(each, scenes=numbered(names)) for each in found if each.groups.max() + 1 < len(paths)]
    return []


def _parsed(pattern: re.Pattern[str], paths: Sequence[str], stems: Sequence[str]) -> _Tiles | None:
    matches = {row: match for row, stem in enumerate(stems) if (match := pattern.fullmatch(stem))}
    places = np.array([(int(match["u"]), int(match["v"])) for match in matches.values()])
    if len(matches) < max(4, _LEAST_NAMED * len(paths)) or not np.ptp(places, axis=0).all():
        return None
    folders = telling_folders([paths[row] for row in matches])
    scenes = [
        f"{folder}/{match['scene']}".strip("/-_., ([") or "the one scene"
        for folder, match in zip(folders, matches.values(), strict=True)
    ]
    axis = next(iter(matches.values())).groupdict().get("axis")
    return _Tiles(np.array(list(matches)), np.array(scenes), places, axis[0] in "xcXC" if axis else None)


def _reach(tiles: _Tiles, measurements: Measurements) -> np.ndarray | None:
    """By axis: how far apart, in the units of the names, two tiles can lie and still touch. None if none do."""
    steps, strides, is_x = np.ones(2), np.full(2, np.nan), [tiles.first_is_x, tiles.first_is_x is False]
    plain = True
    for axis in (0, 1):
        steps[axis], pairs = _next_along(tiles, axis)
        textured = _textured_pairs(measurements, pairs)
        plain &= len(textured) < _FEWEST_PAIRS <= len(pairs)
        if found := _stride(textured):
            strides[axis], is_x[axis] = found
    facts = measurements.facts(tiles.rows)
    width, height = np.median(facts["width"]), np.median(facts["height"])
    measured = not np.isnan(strides).any() and is_x[0] != is_x[1]
    known_axes = measured or tiles.first_is_x is not None
    sizes = np.array([width, height] if is_x[0] else [height, width]) if known_axes else max(width, height)
    if measured:
        in_pixels = np.abs(strides * sizes / steps - 1).max() < 0.15
        return np.maximum(steps, sizes - 0.5 if in_pixels else steps / strides)
    if tiles.first_is_x is not None:
        if tiles.places.max() >= np.min(sizes) / 2 and (steps > 1).all() and (steps <= sizes).all():
            return np.maximum(steps, sizes - 0.5)
        return steps if plain else None
    on_a_grid = steps[0] == steps[1] >= _LEAST_OFFSET and np.mean(tiles.places % steps == 0) > 1 / 2
    # Tiles that shared most of their pixels would have matched.
    refuted = not plain and np.isnan(strides).all() and (steps < sizes / 2).all()
    return np.maximum(steps, sizes - 0.5) if on_a_grid and (steps <= sizes).all() and not refuted else None


def _next_along(tiles: _Tiles, axis: int) -> tuple[int, np.ndarray]:
    """The commonest step along an axis, and some pairs of rows that are that step apart."""
    scenes, along, across = numbered(tiles.scenes), tiles.places[:, axis], tiles.places[:, 1 - axis]
    order = np.lexsort((along, across, scenes))
    steps = np.diff(along[order]) * (np.diff(across[order]) == 0) * (np.diff(scenes[order]) == 0)
    if not steps.any():
        return 1, np.empty((0, 2), np.int64)
    values, counts = np.unique(steps[steps > 0], return_counts=True)
    starts = np.random.default_rng(0).permutation(np.flatnonzero(steps == values[counts.argmax()]))
    starts = starts[:_SAMPLED_PAIRS]
    return int(values[counts.argmax()]), tiles.rows[np.column_stack([order[starts], order[starts + 1]])]


def _textured_pairs(measurements: Measurements, pairs: np.ndarray) -> list[np.ndarray]:
    """The pictures of those pairs that have most to match, each as (2, height, width)."""
    greys = list(grey_pictures(measurements, pairs.ravel()))
    shapes = [grey.shape for grey in greys]
    usual = max(set(shapes), key=shapes.count, default=())
    both = [
        np.stack([a, b]) for a, b in zip(greys[::2], greys[1::2], strict=True) if a.shape == b.shape == usual
    ]
    textured = [pair for pair in both if pair.std(axis=(1, 2)).min() > _PLAIN]
    return sorted(textured, key=lambda pair: -pair.std(axis=(1, 2)).min())[:_COMPARED_PAIRS]


def _stride(pairs: Sequence[np.ndarray]) -> tuple[float, bool] | None:
    """By what share of its side the second tile is shifted against the first, and whether it is to the side.

    The tiles must match much better at that shift than at the opposite one, which a shared background would not do.
    """
    if len(pairs) < _FEWEST_PAIRS:
        return None
    candidates = []
    for is_x in (True, False):
        contrasts = np.array(
            [_log_error_ratios(*(pair if is_x else pair.transpose(0, 2, 1))) for pair in pairs]
        )
        for signed in (contrasts, -contrasts):  # the numbers may count either way
            shift = int(np.median(signed, axis=0).argmin())
            if np.median(signed[:, shift]) < np.log(0.3) and np.quantile(signed[:, shift], 0.8) < np.log(0.7):
                candidates.append((np.median(signed[:, shift]), (shift + 0.5) / signed.shape[1], is_x))
    return min(candidates)[1:] if candidates else None


def _log_error_ratios(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """By shift: the log of the squared error with `b` to the right of `a`, over that with it to the left."""
    width = a.shape[1]
    errors = (np.square(a).sum(axis=0)[:, None] + np.square(b).sum(axis=0) - 2 * a.T @ b).clip(0) / len(a)
    shifts = (np.arange(width)[:, None] - np.arange(width)).ravel() + width - 1
    means = np.log(np.bincount(shifts, errors.ravel()) / np.bincount(shifts) + 1)
    return means[width - 1 :] - means[width - 1 :: -1]


def _neighbours(tiles: _Tiles, chosen: np.ndarray, reach: np.ndarray, count: int) -> Neighbours:
    rows, places = tiles.rows[chosen], np.zeros((count, 2))
    places[rows] = tiles.places[chosen] / reach
    points = np.column_stack([places[rows], 2 * numbered(tiles.scenes[chosen])])
    pairs = rows[KDTree(points).query_pairs(1 + 1e-9, p=np.inf, output_type="ndarray")]
    return Neighbours(pairs, pairs, places)
