"""The affine map that lays one image's keypoints on another's."""

import cv2
import numpy as np

from mismatch_audit.overlaps.keypoints import MIRROR_SIGNS, UNIT, Keypoints, centre_of

_LEAST_COSINE = 0.75
_LEAST_INLIERS = 4
_LEAST_FOR_STRETCH = 8  # inliers
_ROUGH, _CLOSE = 4.0, 1.5  # pixels between a keypoint and its match
_MOST_SCALE = 5
_MOST_STRETCH = 2


def fit(a: Keypoints, b: Keypoints, mirrored: bool) -> np.ndarray | None:
    """(2, 3), from the pixels of a's plane to those of b's. None if too few keypoints agree on one."""
    ours, theirs = _matches(a, b, mirrored)
    if len(ours) < _LEAST_INLIERS:
        return None
    flip = np.array([-1 if mirrored else 1, 1], np.float32)
    warp, _ = cv2.estimateAffinePartial2D(ours * flip, theirs, ransacReprojThreshold=_ROUGH / 2, maxIters=200)
    if warp is None:
        return None
    warp = _stretched(warp * [*flip, 1], ours, theirs)
    inliers = theirs[_errors(warp, ours, theirs) < _CLOSE]
    longer, shorter = np.linalg.svd(warp[:, :2], compute_uv=False)
    if (
        len(set(map(tuple, inliers.tolist()))) < _LEAST_INLIERS  # SIFT repeats a place for each of its angles
        or not 1 / _MOST_SCALE < shorter <= longer < min(_MOST_SCALE, _MOST_STRETCH * shorter)
    ):
        return None
    warp[:, 2] += centre_of(b.plane) - warp[:, :2] @ centre_of(a.plane)
    return warp


def _matches(a: Keypoints, b: Keypoints, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    """The places of the keypoints that are each other's nearest, and of a like turn to most such."""
    descriptors = a.descriptors * MIRROR_SIGNS if mirrored else a.descriptors
    scores = descriptors.astype(np.float32) @ b.descriptors.astype(np.float32).T
    if not scores.size:
        return np.empty((0, 2)), np.empty((0, 2))
    nearest = scores.argmax(axis=1)
    best = scores[np.arange(len(nearest)), nearest]
    mutual = (best >= scores.max(axis=0)[nearest]) & (best > _LEAST_COSINE * UNIT**2)
    ours, theirs = a.places[mutual].astype(np.float32), b.places[nearest[mutual]].astype(np.float32)
    if len(ours):
        turns = theirs[:, 3] - (np.pi - ours[:, 3] if mirrored else ours[:, 3])
        alike = np.cos(turns[:, None] - turns) > np.cos(np.radians(20))
        kept = alike[(alike @ (best[mutual] / UNIT**2 - _LEAST_COSINE)).argmax()]
        ours, theirs = ours[kept], theirs[kept]
    return ours[:, :2].copy(), theirs[:, :2].copy()


def _errors(warp: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    return np.hypot(*(ours @ warp[:, :2].T + warp[:, 2] - theirs).T)


def _stretched(warp: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """A map that may also stretch and shear, if that brings more keypoints together."""
    affine, errors = warp, _errors(warp, ours, theirs)
    needed = 1.1 * (errors < _CLOSE).sum() + 1
    if (errors < 2 * _ROUGH).sum() <= needed:
        return warp
    for tolerance in (2 * _ROUGH, _ROUGH, _CLOSE):
        near = _errors(affine, ours, theirs) < tolerance
        if near.sum() < _LEAST_FOR_STRETCH:
            return warp
        affine = np.linalg.lstsq(np.column_stack([ours[near], np.ones(near.sum())]), theirs[near])[0].T
    return affine if (_errors(affine, ours, theirs) < _CLOSE).sum() > needed else warp
