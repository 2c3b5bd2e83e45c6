"""Pairs of layers that might be copies, as they pass from one step of the search to the next."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse


@dataclass(frozen=True)
class Candidates:
    """Pairs of layers, each with a warp from positions in `b` to positions in `a`, and how well it fits."""

    a: np.ndarray
    b: np.ndarray
    warp: np.ndarray
    score: np.ndarray

    def __len__(self) -> int:
        return len(self.a)

    def __getitem__(self, rows: np.ndarray | slice) -> "Candidates":
        return Candidates(self.a[rows], self.b[rows], self.warp[rows], self.score[rows])

    @staticmethod
    def joined(parts: "list[Candidates]") -> "Candidates":
        none = (np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 3, 3), "f4"), np.empty(0, "f4"))
        columns = zip(none, *((part.a, part.b, part.warp, part.score) for part in parts), strict=True)
        return Candidates(*map(np.concatenate, columns))

    def keys(self) -> np.ndarray:
        """One number for each pair, whichever way round it is."""
        return np.minimum(self.a, self.b) << 32 | np.maximum(self.a, self.b)

    def best_of_each_pair(self) -> np.ndarray:
        """Where each pair has its highest score, in the order of the keys."""
        order = np.argsort(-self.score, kind="stable")
        return order[np.unique(self.keys()[order], return_index=True)[1]]

    def are_leading(self, count: int) -> np.ndarray:
        """Whether each pair is among the best `count` of its `a` or of its `b`."""
        ends, pairs = np.concatenate([self.a, self.b]), np.tile(np.arange(len(self)), 2)
        order = np.lexsort((-self.score[pairs], ends))
        return np.isin(np.arange(len(self)), pairs[order][ranks(ends[order]) < count])

    def best(self, count: int) -> "Candidates":
        """The best `count` of each `a`."""
        order = np.lexsort((-self.score, self.a))
        return self[order[ranks(self.a[order]) < count]]


def ranks(ascending: np.ndarray) -> np.ndarray:
    """The place of each value among its equals."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)


def components(count: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each of `count` items, the number of its connected component."""
    links = scipy.sparse.coo_array((np.ones(len(a)), (a, b)), shape=(count, count))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1].astype(np.int64)
