"""Find the pairs of images that share a part: keypoints, votes, a fit, then the pixels."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from mismatch_audit.copies.aligning.planes import Read
from mismatch_audit.copies.spool import spooled
from mismatch_audit.overlaps.backdrops import Backdrop, without_backdrops
from mismatch_audit.overlaps.index import KeypointIndex
from mismatch_audit.overlaps.keypoints import DIMENSIONS, MOST_KEYPOINTS, Keypoints, keypoints_of
from mismatch_audit.overlaps.verify import in_threads, verified
from mismatch_audit.overlaps.votes import candidates
from mismatch_audit.runtime.progress import track

_IMAGES_A_LOOKUP = 2000


def find_overlaps(count: int, greys: Iterable[tuple[int, np.ndarray]]) -> tuple[np.ndarray, list[Backdrop]]:
    """PAIR records and backdrops. `greys` gives the number and the grey pixels of each image, in any order."""
    packed = in_threads(lambda each: (each[0], keypoints_of(each[1]).packed()), greys)
    with _without_opencv_threads(), spooled(count, packed, "Finding keypoints") as read:
        return without_backdrops(verified(_candidates(count, read), read), read)


@contextmanager
def _without_opencv_threads() -> Iterator[None]:
    """On planes this small they only wait for each other."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)


def _candidates(count: int, read: Read) -> np.ndarray:
    """(n, 3): each pair once, and whether one of the two is mirrored."""
    descriptors = np.empty((count * MOST_KEYPOINTS, DIMENSIONS), np.int8)
    places = np.empty((len(descriptors), 4), np.float16)
    starts = np.zeros(count + 1, np.int64)
    for image in range(count):
        own = Keypoints.unpacked(read(np.array([image]))[0])
        start, stop = starts[image], starts[image] + len(own.places)
        descriptors[start:stop], places[start:stop], starts[image + 1] = own.descriptors, own.places, stop
    found = [np.empty((0, 3), np.int64)]
    if starts[-1]:
        images = np.arange(count, dtype=np.int32).repeat(np.diff(starts))
        with track("Shortlisting overlaps", count) as advance:
            index = KeypointIndex(descriptors[: starts[-1]], images)
            for first in range(0, count, _IMAGES_A_LOOKUP):
                last = min(first + _IMAGES_A_LOOKUP, count)
                neighbours = index.neighbours(slice(starts[first], starts[last]))
                found.append(candidates(neighbours, starts[first], images, places))
                advance(last - first)
    pairs = np.concatenate(found)
    pairs[:, :2].sort(axis=1)
    return np.unique(pairs, axis=0)
