"""A split of a dataset whose images hang together, as the tiles of one scene do: by cutting it into blocks."""

import numpy as np
import scipy.sparse

from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.repair.split.relations import Relations
from mismatch_audit.repair.split.request import class_content, draw_groups
from mismatch_audit.stats.cutting import LEFT_OUT, cut_blocks
from mismatch_audit.stats.numbering import codes, first_rows


def draw_with_blocks(
    dataset: Dataset,
    rows: np.ndarray,
    relations: Relations,
    shares: np.ndarray,
    seed: int,
    *,
    copies_too: bool,
) -> np.ndarray | None:
    """By row: its place in `shares`, or LEFT_OUT. None if nothing can be cut.

    Each unit that is larger than the smallest split gets a block in every split, and the others are drawn whole. One
    that only copies join is cut only with `copies_too`.
    """
    units, counts, rng = relations.units, relations.counts, np.random.default_rng([seed, 2])
    sizes = np.bincount(units[rows], counts[rows])
    oversized = np.flatnonzero(sizes > shares.min() * sizes.sum())
    parts = np.bincount(units[rows[first_rows(codes(relations.bound[rows]))]])
    large = oversized[parts[oversized] > 1]
    if not copies_too:
        large = np.intersect1d(large, units[np.concatenate([relations.overlaps, relations.neighbours])])
    sides, whole = np.zeros(len(dataset), np.int64), rows
    of_blocks = _shares_beside(sizes[np.setdiff1d(oversized, large)], shares, sizes.sum())
    for unit in large.tolist():
        own = rows[units[rows] == unit]
        blocks = _cut(dataset, own, relations, of_blocks, rng)
        if len(np.setdiff1d(blocks[counts[own]], LEFT_OUT)) == len(shares):
            sides[own], whole = blocks, np.setdiff1d(whole, own)
    if len(whole) == len(rows):
        return None
    cut = np.setdiff1d(rows[counts[rows] & (sides[rows] != LEFT_OUT)], whole)
    if len(drawn := whole[counts[whole]]):
        room = shares * (len(cut) + len(drawn)) - np.bincount(sides[cut], minlength=len(shares))
        by_unit = np.zeros(units.max() + 1, np.int64)
        by_unit[units[drawn]] = _fill(dataset, drawn, units, room, seed)
        sides[whole] = by_unit[units[whole]]
    return sides


def _shares_beside(uncut: np.ndarray, shares: np.ndarray, total: float) -> np.ndarray:
    """The shares of the blocks, if large units of these sizes go whole to the splits with most room."""
    if not len(uncut):
        return shares
    room = shares * total
    for size in np.sort(uncut)[::-1]:
        room[room.argmax()] -= size
    room = np.maximum(room, shares.min() * total / 4)  # each split gets a block
    return room / room.sum()


def _cut(
    dataset: Dataset, rows: np.ndarray, relations: Relations, shares: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The block of each of these rows. Images that are bound together are one node of the graph."""
    nodes = np.full(len(dataset), -1)
    nodes[rows] = own = codes(relations.bound[rows])
    edges = nodes[relations.ties]
    members = scipy.sparse.csr_array((np.ones(len(rows)), (own, np.arange(len(rows)))))
    blocks = cut_blocks(
        np.bincount(own, relations.counts[rows]),
        edges[(edges >= 0).all(axis=1)],
        shares,
        rng,
        None if relations.places is None else relations.places[rows[first_rows(own)]],
        members @ class_content(dataset, rows)[0],
    )
    return blocks[own]


def _fill(dataset: Dataset, rows: np.ndarray, units: np.ndarray, room: np.ndarray, seed: int) -> np.ndarray:
    """The split of each of these rows, drawn among those with most `room` left. Units may be fewer than splits."""
    most_room = np.argsort(-room, kind="stable")[: len(np.unique(units[rows]))]
    open_splits = most_room[room[most_room] > 0]
    if len(open_splits) == 1:
        return np.full(len(rows), open_splits[0])
    return open_splits[draw_groups(dataset, rows, units, room[open_splits] / room[open_splits].sum(), seed)]
