"""Which images might overlap: each pair of similar keypoints votes for a way to lay one image on the other."""

import numpy as np

from mismatch_audit.copies.aligning.candidates import ranks
from mismatch_audit.overlaps.index import Neighbours

CANDIDATES = 10  # for each image
_LEAST_COSINE = 0.75
_DISTINCT = 0.6  # a neighbour stands out if its squared distance is at most this share of the last one's
_CROWDED_COSINE = (
    0.93  # one that does not stand out still votes if it is this near, as a banner's keypoints are
)
_CROWDED_WEIGHT = 0.01
_CROWDED_CANDIDATES = 4  # of an image's candidates, so many may rest on such votes alone
_LEAST_VOTES = 3
_SHIFT_BIN = 32  # pixels of a plane
_TURN_BINS = 8


def candidates(found: Neighbours, first: int, images: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(n, 3): an image, another, and whether one is mirrored. `found` is for the keypoints from `first` on.

    `images` and `places` are those of all keypoints.
    """
    distances = 1 - found.cosines
    distinct = (distances < _DISTINCT * distances[:, -1:]) & (found.cosines > _LEAST_COSINE)
    own, rank = np.nonzero(distinct | (found.cosines > _CROWDED_COSINE))
    if not len(own):
        return np.empty((0, 3), np.int64)
    weights = np.where(distinct[own, rank], 1, _CROWDED_WEIGHT)
    mirrored, theirs, ours = found.mirrored[own, rank], found.keypoints[own, rank], own + first
    keys = (images[ours].astype(np.int64) << 32) + (images[theirs].astype(np.int64) << 1) + mirrored
    pairs, pair_of_vote = np.unique(keys, return_inverse=True)

    support = np.zeros(len(pairs))
    for offset in (0, 0.5):  # two grids, since a bin's edge may part the votes for one pose
        bins = pair_of_vote << 16 | _pose_bins(places[ours], places[theirs], mirrored, offset)
        poses, pose_of_vote, counts = np.unique(bins, return_inverse=True, return_counts=True)
        enough = counts >= _LEAST_VOTES
        np.maximum.at(support, poses[enough] >> 16, np.bincount(pose_of_vote, weights)[enough])

    order = np.lexsort((-support, pairs >> 32))
    pairs, support = pairs[order], support[order]
    room = np.where(support >= _LEAST_VOTES, CANDIDATES, _CROWDED_CANDIDATES)
    pairs = pairs[(support > 0) & (ranks(pairs >> 32) < room)]
    return np.stack([pairs >> 32, (pairs & 0xFFFFFFFF) >> 1, pairs & 1], axis=1)


def _pose_bins(ours: np.ndarray, theirs: np.ndarray, mirrored: np.ndarray, offset: float) -> np.ndarray:
    """Under 2^16: the turn, scale and shift that take each of our keypoints to theirs, coarsely."""
    (x, y, size, angle), (to_x, to_y, to_size, to_angle) = ours.T.astype("f4"), theirs.T.astype("f4")
    x, angle = np.where(mirrored, -x, x), np.where(mirrored, np.pi - angle, angle)
    turn, scale = to_angle - angle, to_size / size
    cos, sin = scale * np.cos(turn), scale * np.sin(turn)
    step = _SHIFT_BIN * np.sqrt(scale)
    parts = [
        np.round(turn * (_TURN_BINS / 2 / np.pi)) % _TURN_BINS,
        np.round(np.log2(scale) + offset),
        np.round((to_x - cos * x + sin * y) / step + offset),
        np.round((to_y - sin * x - cos * y) / step + offset),
    ]
    return 16 ** np.arange(4) @ (np.array(parts, np.int64) % 16)
