"""The nearest keypoints of each keypoint, among those of all images, as they are or mirrored.

The index has regions around k-means centres, and each region has cells in the same way. A descriptor is filed,
mirrored or not, as it lies nearest to a cell's centre. It is looked up in two (cell, mirror) pairs of each of its two
nearest regions. Cells have a fixed size, so a search's time grows about as the number of keypoints does.

It is our own because faiss would bring a second OpenMP runtime, and a mirrored match would need a second lookup.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from mismatch_audit.overlaps.keypoints import MIRROR_SIGNS, UNIT

NEIGHBOURS = 12
_PROBES = 4
_MOST_REGIONS = 256
_CELL_SIZE = 600  # keypoints, on average
_TILE = 2**19  # scores at a time, which should stay in the processor's cache
_SAMPLES_A_CENTRE = 64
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
        self._lookups, count = _lookups(descriptors)
        cells = self._lookups[:, 0] // 2
        self._members = np.argsort(cells, kind="stable").astype(np.int32)
        self._starts = np.concatenate([[0], np.cumsum(np.bincount(cells, minlength=count))])

    def neighbours(self, keypoints: slice) -> Neighbours:
        """Those in other images than their own."""
        cells, mirrored = np.divmod(self._lookups[keypoints].ravel(), 2)
        cosines = torch.full((len(cells), NEIGHBOURS), -1.0)
        found = torch.zeros(cosines.shape, dtype=torch.int32)
        for cell, lookups in enumerate(_places_by_value(cells)):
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

        # A descriptor's two regions may be one, as it is and mirrored. Then its last two lookups repeat the first.
        repeats = torch.from_numpy(self._lookups[keypoints, 0] == self._lookups[keypoints, 2])
        cosines.view(-1, 2, 2 * NEIGHBOURS)[repeats, 1] = -1
        merged = found.view(-1, _PROBES * NEIGHBOURS).numpy()
        own = self._images[merged] == self._images[keypoints, None]
        best = cosines.view(merged.shape).masked_fill_(torch.from_numpy(own), -1).topk(NEIGHBOURS)
        places = best.indices.numpy()
        nearest = np.take_along_axis(merged, places, 1)
        asked = np.take_along_axis(mirrored.reshape(-1, _PROBES), places // NEIGHBOURS, 1)
        return Neighbours(nearest, asked != self._lookups[nearest, 0] % 2, best.values.numpy())

    def _vectors(self, keypoints: np.ndarray, mirrored: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(self._descriptors[keypoints]) * (_SIGNS / UNIT)[mirrored]


def _places_by_value(values: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(values, kind="stable"), np.cumsum(np.bincount(values))[:-1])


def _lookups(descriptors: np.ndarray) -> tuple[np.ndarray, int]:
    """For each descriptor _PROBES values of 2 * cell + mirrored, the first where it is filed. And how many cells."""
    n_regions = min(_MOST_REGIONS, math.ceil(len(descriptors) / _CELL_SIZE))
    regions = (_nearest_cells(descriptors, _centres(descriptors, n_regions), 2) // 2).astype(np.uint8)
    lookups, n_cells = np.empty((len(descriptors), 2, 2), np.int32), 0
    for region in np.unique(regions):
        rows, ranks = np.divmod(np.flatnonzero(regions.ravel() == region), 2)
        members = rows[ranks == 0] if 0 in ranks else rows
        centres = _centres(descriptors[members], max(1, round(len(members) / _CELL_SIZE)))
        lookups[rows, ranks] = 2 * n_cells + _nearest_cells(descriptors[rows], centres, 2)
        n_cells += len(centres)
    return lookups.reshape(-1, _PROBES), n_cells


def _centres(descriptors: np.ndarray, count: int) -> torch.Tensor:
    """Spherical k-means on a sample, in which each descriptor is mirrored if that brings it nearer."""
    sample = descriptors[:: max(1, len(descriptors) // (count * _SAMPLES_A_CENTRE))]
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
