"""Tiles laid out as the whole that they were cut from."""

import numpy as np
import scipy.sparse
import scipy.spatial

from mismatch_audit.copies.aligning.candidates import components

_TOUCHING = 0.98  # tiles whose places differ by less than this share of a side have pixels in common
_MOST_PLACED_PAIRS = 500  # an image


def overlapping_tiles(pairs: np.ndarray) -> np.ndarray:
    """All the pairs of tiles that overlap, once the steps between some have laid them out.

    A tile is compared with a few others only, and one of a close grid overlaps dozens.
    """
    tiles = pairs[~np.isnan(pairs["step"][:, 0])]
    images, ends = np.unique(tiles["images"], return_inverse=True)
    (a, b), count = ends.reshape(-1, 2).T, len(images)
    if not count:
        return np.empty((0, 2), np.int64)
    wholes = components(count, a, b)
    # Entries are steps, counted from 1 and negative backwards. A further node leads to one tile of each whole.
    roots, steps = np.unique(wholes, return_index=True)[1], np.arange(1, len(a) + 1)
    starts, stops = np.concatenate([a, b, np.full(len(roots), count)]), np.concatenate([b, a, roots])
    entries = np.concatenate([steps, -steps, np.ones(len(roots), np.int64)])
    graph = scipy.sparse.csr_array((entries, (starts, stops)), shape=(count + 1, count + 1))
    order, before = scipy.sparse.csgraph.breadth_first_order(graph, count)
    places = np.zeros((count + 1, 2))
    for tile, step in zip(order[1:], graph[before[order[1:]], order[1:]], strict=True):
        places[tile] = places[before[tile]] + np.sign(step) * tiles["step"][abs(step) - 1]
    tree = scipy.spatial.KDTree(np.column_stack([places[:count], wholes]))
    if tree.count_neighbors(tree, _TOUCHING, p=np.inf) > _MOST_PLACED_PAIRS * count:
        return np.empty((0, 2), np.int64)
    return images[tree.query_pairs(_TOUCHING, p=np.inf, output_type="ndarray")]
