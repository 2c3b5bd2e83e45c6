"""`--by-time`: each split is a period, and train is the earliest."""

import numpy as np
import scipy.sparse

from mismatch_audit.repair.split.relations import Relations
from mismatch_audit.stats.balance import SIZE_TOLERANCE
from mismatch_audit.stats.cutting import LEFT_OUT
from mismatch_audit.stats.numbering import codes

_TO_PART_NONE = 0.25  # the share of a split by which a boundary may move, if it then parts no unit


def periods_of(times: np.ndarray, rows: np.ndarray, relations: Relations, shares: np.ndarray) -> np.ndarray:
    """By row: its place in `shares`, or LEFT_OUT. `rows` are those with a time that count towards the shares.

    Images that are bound together go to the period of most of them, and those of other periods are left out.
    """
    rows = rows[np.argsort(times[rows], kind="stable")]
    starts = _starts(times[rows], codes(relations.units[rows]), shares)
    periods = np.searchsorted(starts, np.arange(len(rows)), side="right")
    bound = relations.bound
    held = scipy.sparse.csr_array(
        (np.ones(len(rows)), (bound[rows], periods)), (bound.max() + 1, len(shares))
    )
    sides = np.asarray(held.argmax(axis=1)).ravel()[bound]
    sides[rows[sides[rows] != periods]] = LEFT_OUT
    return sides


def _starts(times: np.ndarray, units: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Where each period but the first begins: near its due place, where it parts fewest units, and no equal times."""
    places = np.arange(len(times))
    first, last = np.full(units.max() + 1, len(times)), np.zeros(units.max() + 1, np.int64)
    np.minimum.at(first, units, places)
    np.maximum.at(last, units, places)
    parted = np.cumsum(np.bincount(first, minlength=len(times)) - np.bincount(last, minlength=len(times)))
    possible = np.flatnonzero(np.diff(times)) + 1
    starts = []
    for period, due in enumerate(np.cumsum(shares)[:-1] * len(times)):
        # Each later period needs a start of its own.
        free = possible[: max(0, len(possible) - (len(shares) - 2 - period))]
        if not len(free):
            break
        away = np.abs(free - due)
        tolerance = np.where(parted[free - 1] == 0, _TO_PART_NONE, SIZE_TOLERANCE)
        too_far = np.maximum(0, away - tolerance * shares[period : period + 2].min() * len(times))
        starts.append(free[np.lexsort((away, parted[free - 1], too_far))[0]])
        possible = possible[possible > starts[-1]]
    return np.array(starts, np.int64)
