"""From candidates to the pairs that share a part."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np
import torch

from mismatch_audit.copies.aligning.planes import Read
from mismatch_audit.overlaps.compare import compare
from mismatch_audit.overlaps.fit import fit
from mismatch_audit.overlaps.keypoints import Keypoints, centre_of
from mismatch_audit.overlaps.pairs import PAIR
from mismatch_audit.runtime.progress import track

_IN_PLACE = 0.06  # the most that a corner may move, as a share of the side
_RIGID = 0.03  # the corners of tiles all move alike, to this share of the side
_BATCH = 256
T = TypeVar("T")
U = TypeVar("U")


def in_threads(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """In order, and with few items in memory. OpenCV lets go of Python's lock."""
    remaining = iter(items)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        while batch := list(islice(remaining, _BATCH)):
            yield from pool.map(function, batch)


def verified(candidates: np.ndarray, read: Read) -> np.ndarray:
    """Those of the (image, other, mirrored) that share a part, as PAIR records."""
    with track("Comparing parts", len(candidates)) as advance:

        def found() -> Iterator[tuple]:
            for pair in in_threads(_verify, ((each, read(each[:2])) for each in candidates)):
                advance(1)
                if pair is not None:
                    yield pair

        pairs = np.fromiter(found(), PAIR)
    # What is symmetric may fit both as it is and mirrored.
    order = np.lexsort((-np.bitwise_count(pairs["proof"]).sum(axis=(1, 2), dtype=np.int64), ~pairs["whole"]))
    return pairs[order[np.unique(pairs["images"][order], axis=0, return_index=True)[1]]]


def _verify(task: tuple[np.ndarray, Sequence[np.ndarray]]) -> tuple | None:
    (first, second, mirrored), (a, b) = task[0], map(Keypoints.unpacked, task[1])
    warp = fit(a, b, bool(mirrored))
    if warp is None or (shared := compare(a.plane, b.plane, warp)) is None:
        return None
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    moved = ((corners * 2 * centre_of(a.plane)) @ warp[:, :2].T + warp[:, 2]) / (2 * centre_of(b.plane))
    in_place = np.abs(moved - corners).max() <= _IN_PLACE
    shifts = corners - moved
    are_tiles = shared.whole and not in_place and np.ptp(shifts, axis=0).max() <= _RIGID
    step = shifts[np.abs(moved - 0.5).max(axis=1).argmin()] if are_tiles else (np.nan, np.nan)
    parts, proof = (np.packbits(masks.reshape(2, -1), axis=1) for masks in (shared.parts, shared.proof))
    return (first, second), shared.shares, mirrored, shared.whole, shared.enough, in_place, step, parts, proof
