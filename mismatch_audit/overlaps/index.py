"""The nearest keypoints of each keypoint, among those of all images, as they are or mirrored.

The index has cells around k-means centres. A descriptor is filed, mirrored or not, as it lies nearest to a centre,
and is looked up in its nearest few (cell, mirror) pairs. A search takes time n^1.5.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from mismatch_audit.overlaps.keypoints import MIRROR_SIGNS, UNIT

NEIGHBOURS = 12
_PROBES = 2
_TILE = 2**19  # scores at a time, which should stay in the processor's cache
_SAMPLES_A_CENTRE = 24
_SIGNS = torch.tensor(np.stack([np.ones_like(MIRROR_SIGNS), MIRROR_SIGNS])).float()  # as it is, and mirrored


@dataclass(frozen=True)
class Neighbours:
    """Each is (keypoints, NEIGHBOURS), the nearest first. Where there are too few, the cosine is -1."""

    keypoints: np.ndarray
    mirrored: np.ndarray
    cosines: np.ndarray


class KeypointIndex:
    def __init__(self, descriptors: np.ndarray, images: np.ndarray) -> None:
        """`images` has the image of each descriptor. A keypoint is known by its place in both."""
        self._descriptors, self._images = descriptors, images
        count = max(1, round((len(descriptors) / 2) ** 0.5))
        step = max(1, len(descriptors) // (count * _SAMPLES_A_CENTRE))
        self._centres = _centres(descriptors[::step], count)
        self._lookups = _nearest_cells(descriptors, self._centres, _PROBES)
        cells = self._lookups[:, 0] // 2
        self._members = np.argsort(cells, kind="stable").astype(np.int32)
        self._starts = np.concatenate([[0], np.cumsum(np.bincount(cells, minlength=count))])

    def neighbours(self, keypoints: slice) -> Neighbours:
        """Those in other images than their own."""
        cells, mirrored = np.divmod(self._lookups[keypoints].ravel(), 2)
        cosines = torch.full((len(cells), NEIGHBOURS), -1.0)
        found = torch.zeros(cosines.shape, dtype=torch.int32)
        by_cell = np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1])
        for cell, lookups in enumerate(by_cell):
            members = self._members[self._starts[cell] : self._starts[cell + 1]]
            if not len(members) or not len(lookups):
                continue
            keys = self._vectors(members, self._lookups[members, 0] % 2).T
            count, rows = min(NEIGHBOURS, len(members)), max(1, _TILE // len(members))
            for start in range(0, len(lookups), rows):
                tile = lookups[start : start + rows]
                scores = self._vectors(keypoints.start + tile // _PROBES, mirrored[tile]) @ keys
                best = scores.topk(count, sorted=False)
                cosines[tile, :count], found[tile, :count] = (
                    best.values,
                    torch.from_numpy(members)[best.indices],
                )

        merged = found.view(-1, _PROBES * NEIGHBOURS).numpy()
        own = self._images[merged] == self._images[keypoints, None]
        best = cosines.view(merged.shape).masked_fill_(torch.from_numpy(own), -1).topk(NEIGHBOURS)
        places = best.indices.numpy()
        nearest = np.take_along_axis(merged, places, 1)
        asked = np.take_along_axis(mirrored.reshape(-1, _PROBES), places // NEIGHBOURS, 1)
        return Neighbours(nearest, asked != self._lookups[nearest, 0] % 2, best.values.numpy())

    def _vectors(self, keypoints: np.ndarray, mirrored: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(self._descriptors[keypoints]) * (_SIGNS / UNIT)[mirrored]


def _centres(sample: np.ndarray, count: int) -> torch.Tensor:
    """Spherical k-means, in which each descriptor is mirrored if that brings it nearer."""
    vectors = torch.tensor(sample).float()
    centres = functional.normalize(vectors[:: max(1, len(sample) // count)][:count], dim=1)
    for _ in range(4):
        nearest = torch.from_numpy(_nearest_cells(sample, centres, 1)[:, 0])
        sums = centres.index_add(0, nearest // 2, vectors * _SIGNS[nearest % 2])
        centres = functional.normalize(sums, dim=1)
    return centres


def _nearest_cells(descriptors: np.ndarray, centres: torch.Tensor, count: int) -> np.ndarray:
    """For each descriptor, the `count` best values of 2 * cell + mirrored."""
    both = (centres[:, None] * _SIGNS).flatten(0, 1).T.contiguous()
    nearest = np.empty((len(descriptors), count), np.int32)
    rows = max(1, _TILE // both.shape[1])
    for start in range(0, len(descriptors), rows):
        scores = (torch.tensor(descriptors[start : start + rows]).float() @ both).numpy()
        for rank in range(count):
            best = nearest[start : start + rows, rank] = scores.argmax(axis=1)
            scores[np.arange(len(best)), best] = -np.inf
    return nearest
