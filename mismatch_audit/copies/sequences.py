"""Runs of images that follow each other: by the numbers in their names, or by when they were taken."""

import re
from collections.abc import Sequence
from itertools import count, pairwise

import numpy as np

from mismatch_audit.copies.resemblance import distances
from mismatch_audit.copies.suggestion import (
    STRONG,
    Evidence,
    Neighbours,
    Suggestion,
    chained,
    telling_folders,
)

_NUMBERED = re.compile(r"([^/]*?)(\d{1,18})\)?(?:_[a-z]+\.rf\.\w+)?\.\w+$")
_LEAST_NEIGHBOURS = 20
_MOST_STEPS = 3  # between the numbers of two frames of one run, in units of the usual step
_PAUSES = (-1, 10, 60, 600, 3600)  # seconds: the bounds of the kinds of pause between two shots
_WIDEST_GAP, _MOST_IN_A_GAP = 0.04, 100  # between two blocks, as a share of the run and in frames
_MOST_PAIRS = 20_000_000


def frame_runs(evidence: Evidence, paths: Sequence[str], among: np.ndarray) -> list[Suggestion]:
    """Runs of the rows `among`, if neighbours are much closer than distant frames. A run ends where they are not."""
    rows, sequences, numbers = _in_numbered_order(paths, among)
    follows = sequences[:-1] == sequences[1:]
    if follows.sum() < _LEAST_NEIGHBOURS:
        return []
    near, distant = _near_and_distant(evidence.traits, rows, sequences)
    if (resemblance := _resemblance(near[follows], distant[follows])) is None:
        return []
    usual, steps = np.nanmedian(distant[follows]), np.diff(numbers)
    longest_step = _MOST_STEPS * max(1, np.median(steps[follows]))
    joined = follows & (near < usual / 2) & (steps <= longest_step)
    neighbours = _along_the_runs(evidence.traits, rows, numbers, joined, longest_step, usual)
    return [chained("runs of consecutively numbered frames", neighbours, resemblance)]


def bursts(evidence: Evidence, source: str, seconds: np.ndarray) -> list[Suggestion]:
    """Shots with short pauses between them. A kind of pause counts if the shots around it are much alike."""
    rows = np.argsort(seconds, kind="stable")[: np.count_nonzero(~np.isnan(seconds))]
    pauses = np.diff(seconds[rows])
    # One time for many images is a date or a placeholder.
    if (pauses <= _PAUSES[-1]).sum() < _LEAST_NEIGHBOURS or not (seconds[rows] % 3600).any():
        return []
    near, distant = _near_and_distant(evidence.traits, rows, np.zeros(len(rows), np.int64))
    longest = resemblance = None
    for shortest, bound in pairwise(_PAUSES):
        kind = (pauses > shortest) & (pauses <= bound)
        if kind.sum() < _LEAST_NEIGHBOURS:
            continue
        if (found := _resemblance(near[kind], distant[kind])) is None:
            break
        longest, resemblance = bound, found
    if longest is None or resemblance is None:
        return []
    usual = np.nanmedian(distant)
    neighbours = _along_the_runs(evidence.traits, rows, seconds[rows], pauses <= longest, longest, usual)
    apart = f"{longest} seconds" if longest <= 60 else f"{longest // 60} minutes"
    return [chained(f"bursts in {source}, at most {apart} apart", neighbours, resemblance)]


def _in_numbered_order(paths: Sequence[str], among: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows whose names end in a number, each one's sequence, and its number."""
    matches = {row: match for row in among.tolist() if (match := _NUMBERED.search(paths[row]))}
    # A sequence may be spread over the splits' folders, unless each folder counts from the start.
    folders = telling_folders([paths[row] for row in matches]) if matches else []
    stems = [f"{folder}/{match[1]}" for folder, match in zip(folders, matches.values(), strict=True)]
    sequences = np.unique(np.array(stems, str), return_inverse=True)[1]
    numbers = np.array([int(match[2]) for match in matches.values()], np.int64)
    order = np.lexsort((numbers, sequences))
    return np.array(list(matches), np.int64)[order], sequences[order], numbers[order]


def _near_and_distant(
    traits: np.ndarray, rows: np.ndarray, sequences: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the ordered rows but the last: its distance from the next, and from one half a sequence on."""
    places, own = np.arange(len(rows) - 1), sequences[:-1]
    starts, lengths = np.searchsorted(sequences, own), np.bincount(sequences)[own]
    far = starts + (places - starts + lengths // 2) % lengths
    return distances(traits, rows[:-1], rows[1:]), distances(traits, rows[:-1], rows[far])


def _resemblance(near: np.ndarray, distant: np.ndarray) -> float | None:
    """None unless neighbours are much closer than distant images."""
    seen = ~np.isnan(near + distant)
    if seen.sum() < _LEAST_NEIGHBOURS:
        return None
    resemblance = 1 - float(np.median(near[seen]) / (np.median(distant[seen]) + 1e-9))
    # Few pairs can be this close by chance, so the neighbour must also be the closer one most of the time.
    closer = np.sum(near[seen] < distant[seen]) - seen.sum() / 2
    return None if resemblance < STRONG or closer < 2 * seen.sum() ** 0.5 else resemblance


def _along_the_runs(
    traits: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    joined: np.ndarray,
    longest_step: float,
    usual: float,
) -> Neighbours:
    """`rows` are in order, and `joined` says which of them go on to the next.

    A new split also parts images that are further apart: as far as they stay alike, and beyond `longest_step`.
    """
    runs = np.cumsum(np.r_[0, ~joined])
    widest = min(_MOST_IN_A_GAP, _WIDEST_GAP * np.bincount(runs).max())
    adjacent = np.column_stack([rows[:-1], rows[1:]])[joined]
    near, alike = [adjacent], True
    for lag in count(2):
        starts = np.flatnonzero(runs[:-lag] == runs[lag:])
        sample = starts[:: 1 + len(starts) // 1000]
        alike &= bool(
            lag <= widest and np.mean(distances(traits, rows[sample], rows[sample + lag]) < usual / 2) > 1 / 2
        )
        if not alike:
            starts = starts[places[starts + lag] - places[starts] <= longest_step]
        if not len(starts) or lag * len(rows) > _MOST_PAIRS:
            break
        near.append(np.column_stack([rows[starts], rows[starts + lag]]))
    positions = np.zeros((len(traits), 1))
    positions[rows, 0] = np.arange(len(rows))
    return Neighbours(adjacent, np.concatenate(near), positions)
