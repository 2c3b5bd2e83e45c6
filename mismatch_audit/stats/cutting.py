"""Cutting a connected graph, such as the tiles of a scene, into blocks that no edge joins.

Nodes between the blocks are left out. The fewest possible is NP-hard to find, so each block is the best of many
sweeps: the nodes are put in an order, the block is its start, and the block's neighbours are left out.
"""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import scipy.sparse
from scipy.sparse import csgraph

LEFT_OUT = -1
_STARTS = 4  # nodes far from each other, from which the sweeps set out
_SMOOTHING_ROUNDS = 30
_AS_GOOD = 1.05  # a cut that leaves out at most this many times the least may be drawn too


def cut_blocks(
    weights: np.ndarray,
    edges: np.ndarray,
    shares: np.ndarray,
    rng: np.random.Generator,
    places: np.ndarray | None = None,
    content: scipy.sparse.csr_array | None = None,
) -> np.ndarray:
    """Each node's block, as a place in `shares`, or LEFT_OUT. A block is empty if the graph has no room for it.

    `edges` are (n, 2). `places` are (nodes, axes), where known. `content` is (nodes, classes): cuts that leave a
    class on both sides are preferred.
    """
    graph = _graph(len(weights), edges)
    *smaller, largest = np.argsort(shares, kind="stable").tolist()
    blocks = np.full(len(weights), largest)
    for done, block in enumerate(smaller):
        if not len(rest := np.flatnonzero(blocks == largest)):
            break
        share = shares[block] / shares[[*smaller[done:], largest]].sum()
        own, cuts = graph[rest][:, rest], []
        for key in _sweeps(own, None if places is None else places[rest], rng):
            inside, between = _cut(
                own, weights[rest], np.argsort(key, kind="stable"), share, len(smaller) - done
            )
            kept = weights[rest] @ inside, weights[rest] @ ~(inside | between)
            # Measured by the size of splits that it could fill, so that a block that is too small is no bargain.
            loss = weights[rest].sum() - min(kept[0] / share, kept[1] / (1 - share))
            lacking = 0 if content is None else _lacking(content[rest], inside, ~(inside | between))
            cuts.append((loss * (1 + lacking), inside, between))
        least = min(cost for cost, _, _ in cuts)
        good = [cut for cut in cuts if cut[0] <= _AS_GOOD * least + 1e-9]
        _, inside, between = good[rng.integers(len(good))]
        blocks[rest[inside]], blocks[rest[between]] = block, LEFT_OUT
    return blocks


def _graph(count: int, edges: np.ndarray) -> scipy.sparse.csr_array:
    """Symmetric, with a loop at every node."""
    nodes = np.arange(count, dtype=np.int32)
    a, b = edges.astype(np.int32).T
    cells = np.concatenate([a, b, nodes]), np.concatenate([b, a, nodes])
    return scipy.sparse.csr_array((np.ones(len(cells[0])), cells), (count, count)).sign()


def _sweeps(
    graph: scipy.sparse.csr_array, places: np.ndarray | None, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Values by which to order the nodes: outwards from a far node, from one to another, and along the axes."""
    count = graph.shape[0]

    def hops_from(node: int) -> np.ndarray:
        return np.minimum(csgraph.dijkstra(graph, unweighted=True, indices=node), count)

    # Smoothing breaks the ties among nodes that are equally many hops away, and leads the next start to a corner.
    def smoothed(values: np.ndarray) -> np.ndarray:
        for _ in range(_SMOOTHING_ROUNDS):
            values = graph @ values / degrees
        return values

    degrees, fields = np.diff(graph.indptr), []
    nearest = hops_from(int(rng.integers(count)))
    for _ in range(_STARTS):
        hops = hops_from(int(np.argmax(nearest - degrees / degrees.max())))
        fields.append(smooth := smoothed(hops))
        nearest = hops if len(fields) == 1 else np.minimum(nearest, hops)
        yield from (hops + smooth / (count + 1), smooth)
    for one, other in combinations(fields, 2):
        yield from (one - other, other - one, one + other, -one - other)
    for signs in product((1, -1), repeat=0 if places is None else places.shape[1]):
        if places is not None:
            from_corner = places * signs - (places * signs).min(axis=0)
            along = from_corner.sum(axis=1) / (1 + from_corner.sum(axis=1).max()) / 1000
            yield from (axis + along for axis in (*from_corner.T, from_corner.max(axis=1)))


def _cut(
    graph: scipy.sparse.csr_array, weights: np.ndarray, order: np.ndarray, share: float, cuts: int
) -> tuple[np.ndarray, np.ndarray]:
    """The start of the order that has this share of what `cuts` such cuts would leave, and its neighbours."""
    ranks = np.argsort(order)
    first_neighbours = np.minimum.reduceat(ranks[graph.indices], graph.indptr[:-1])
    inside = np.cumsum(weights[order])
    between = np.cumsum(np.bincount(first_neighbours, weights, len(order))) - inside
    excess = inside - share * (weights.sum() - cuts * between)
    last = int(np.argmax(excess >= 0))
    if last and inside[last - 1] and -excess[last - 1] < excess[last]:
        last -= 1
    last = max(last, int(np.argmax(inside > 0)))
    return ranks <= last, (ranks > last) & (first_neighbours <= last)


def _lacking(content: scipy.sparse.csr_array, *sides: np.ndarray) -> float:
    """The share of the classes that some side lacks."""
    present = content.sum(axis=0) > 0
    everywhere = np.all([content.T @ side > 0 for side in sides], axis=0)
    return float((present & ~everywhere).sum() / max(1, present.sum()))


def separated(blocks: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The blocks, with nodes left out until no edge joins two. `weights` are whole numbers.

    For two blocks that is the least weight possible: a minimum vertex cover, found as a minimum cut. Where there is a
    choice, the earlier block loses its nodes.
    """
    blocks, count = blocks.copy(), len(blocks)
    source, sink = count, count + 1
    edges = np.where((blocks[edges[:, :1]] < blocks[edges[:, 1:]]), edges, edges[:, ::-1])
    for block in np.unique(blocks[blocks != LEFT_OUT]).tolist():
        crossing = np.unique(edges[(blocks[edges[:, 0]] == block) & (blocks[edges[:, 1]] > block)], axis=0)
        if not len(crossing):
            continue
        earlier, later = np.unique(crossing[:, 0]), np.unique(crossing[:, 1])
        starts = np.concatenate([np.full(len(earlier), source), crossing[:, 0], later])
        ends = np.concatenate([earlier, crossing[:, 1], np.full(len(later), sink)])
        capacities = np.concatenate(
            [weights[earlier], np.full(len(crossing), weights.sum() + 1), weights[later]]
        )
        cells = starts.astype(np.int32), ends.astype(np.int32)
        network = scipy.sparse.csr_array((capacities.astype(np.int32), cells), (count + 2, count + 2))
        unused = network - csgraph.maximum_flow(network, source, sink).flow
        reached = csgraph.breadth_first_order(unused > 0, source, return_predecessors=False)
        blocks[np.setdiff1d(earlier, reached)] = blocks[np.intersect1d(later, reached)] = LEFT_OUT
    return blocks
