"""What a search keeps in memory about the images, and how it gets back to their stored details."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import torch

from mismatch_audit.copies.aligning.candidates import Candidates
from mismatch_audit.copies.aligning.planes import SKETCH_SIDE, Read, layers_of, sketches_of
from mismatch_audit.runtime.progress import track

_ROWS_A_READ = 512
_SHRUNK = 1.5  # a second layer that is this many times smaller than its image has lost detail


@dataclass(frozen=True)
class Catalogue:
    """Every layer of every image, in the order of a hash of the image, so that the order of the rows is forgotten."""

    read: Read
    rows: np.ndarray
    depths: np.ndarray  # 0 for the image inside its borders, 1 for the whole image
    frames: np.ndarray
    sketches: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def squares(self, layers: np.ndarray) -> list[np.ndarray]:
        """The pixels of these layers, from one read."""
        rows, places = np.unique(self.rows[layers], return_inverse=True)
        stored = [layers_of(detail) for detail in self.read(rows)]
        return [stored[place][depth].pixels for place, depth in zip(places, self.depths[layers], strict=True)]

    def by_row(self, pairs: Candidates) -> Candidates:
        return replace(pairs, a=self.rows[pairs.a], b=self.rows[pairs.b])

    def is_shrunk(self, layers: np.ndarray) -> np.ndarray:
        """Which of these are second layers that show less than the first does."""
        return (self.depths[layers] == 1) & (self.frames[layers, 4:].prod(axis=1) > (_SHRUNK * 32) ** 2)

    def first_layers(self, count: int) -> np.ndarray:
        """For each of `count` rows its first layer, or -1 if it is blank."""
        firsts = np.full(count, -1)
        firsts[self.rows[self.depths == 0]] = np.flatnonzero(self.depths == 0)
        return firsts


def take_catalogue(count: int, read: Read, device: torch.device) -> Catalogue:
    """Read every row once, in runs."""
    most = 2 * count  # an image has up to two layers, and the room that stays unused takes no memory
    filled = 0
    entries = np.empty((most, 3), np.int64)  # hash, depth, row
    frames = np.empty((most, 6), np.float32)
    sketches = np.empty((most, SKETCH_SIDE, SKETCH_SIDE), np.int8)
    with track("Sketching images", count) as advance:
        for start in range(0, count, _ROWS_A_READ):
            rows = np.arange(start, min(start + _ROWS_A_READ, count))
            layers, found = [], []
            for row, detail in zip(rows, read(rows), strict=True):
                digest = int.from_bytes(hashlib.blake2b(detail.tobytes(), digest_size=7).digest())
                for depth, layer in enumerate(layers_of(detail)):
                    layers.append(layer)
                    found.append((digest, depth, row))
            if layers:
                at = slice(filled, filled + len(layers))
                entries[at], frames[at] = found, [layer.frame for layer in layers]
                sketches[at] = sketches_of([layer.pixels for layer in layers], device)
                filled = at.stop
            advance(len(rows))
    digests, depths, rows = entries[:filled].T
    order = np.lexsort((depths, digests))
    return Catalogue(read, rows[order], depths[order], frames[order], sketches[order])
