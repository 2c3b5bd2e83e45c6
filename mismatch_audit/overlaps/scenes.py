"""Tell a fixed camera's view from a frame. Each part of a view shows at times; a frame has a hole that never does."""

from collections.abc import Sequence

import cv2
import numpy as np

from mismatch_audit.overlaps.pairs import GRID, masks_of

_AT_TIMES = 0.1  # of the pairs
_HOLE = 0.05  # a frame leaves this share of the area to its content
_LEAST_DETAIL = 0.3  # of the area, for a view with plain parts. A banner on a plain ground has less
_LEAST_LIKENESS = 0.92
_PLAIN = 2  # squared grey levels of coarse detail


def is_scene(pairs: np.ndarray, planes: Sequence[np.ndarray]) -> bool:
    """For PAIR records that share one backdrop in place, and the planes of some of their images."""
    pairs = pairs[:: 1 + len(pairs) // 1000]
    shared, detailed = (masks_of(pairs[name]).mean(axis=(0, 1)) > _AT_TIMES for name in ("parts", "proof"))
    if detailed.mean() >= _LEAST_DETAIL:
        shared |= _coarsely_alike(planes).mean(axis=0) > _AT_TIMES
    return bool(shared.mean() > 1 - _HOLE)


def _coarsely_alike(planes: Sequence[np.ndarray]) -> np.ndarray:
    """(pairs, GRID, GRID). In a sky or a road the finest edges are the sensor's noise, which never agrees."""
    small = [cv2.resize(each.astype("f4"), [2 * GRID] * 2, interpolation=cv2.INTER_AREA) for each in planes]
    details = [cv2.GaussianBlur(each, (0, 0), 0.7) - cv2.GaussianBlur(each, (0, 0), 2) for each in small]

    def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return cv2.resize(cv2.blur(a * b, (3, 3)), [GRID] * 2, interpolation=cv2.INTER_AREA) + _PLAIN

    return np.array(
        [
            product(a, b) > _LEAST_LIKENESS * np.sqrt(product(a, a) * product(b, b))
            for place, a in enumerate(details)
            for b in details[:place]
        ]
    )
