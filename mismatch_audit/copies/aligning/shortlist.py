"""Which images might be copies: an inverted index of descriptors, searched with every view of an image.

The index has cells around k-means centres. An image is filed in whichever of its eight orientations lies nearest
to a centre, and a view is looked up in its nearest (cell, orientation) pairs. A search takes time n^1.5.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from mismatch_audit.copies.aligning.candidates import Candidates
from mismatch_audit.copies.aligning.integers import products, quantised
from mismatch_audit.copies.aligning.views import (
    FLIP_SIGNS,
    FLIPS,
    TRANSPOSED,
    VIEWS,
    describe,
    flipped,
    unflipped,
)

CANDIDATES = 12  # for each image
PROBES = 3  # cells searched for each view
_EXHAUSTIVE = 1000  # up to this many images share one cell, which is searched in all eight orientations
_PROBED_WIDELY = 4000  # up to this many images, whose cells are few and coarse, each view gets eight probes
_TILE = 2**20  # scores at a time: on a CPU they should stay in its cache
_QUERIES = 2048
_NO_MATCH = -(2**24)  # under any score


@dataclass(frozen=True)
class Index:
    centres: np.ndarray
    starts: np.ndarray  # where each cell starts in the arrays below, and where the last ends
    images: np.ndarray
    flips: np.ndarray  # the orientation in which each image is filed
    descriptors: np.ndarray  # in that orientation


def build_index(sketches: np.ndarray, device: torch.device) -> Index:
    """The sketches must be in no meaningful order, since the first ones place the centres."""
    count = 1 if len(sketches) <= _EXHAUSTIVE else round((PROBES * len(sketches) / 8) ** 0.5)
    centres = _centres(describe(sketches[: 100 * count], device, views=1)[:, 0], count)
    places = np.empty(len(sketches), np.int64)
    descriptors = np.empty((len(sketches), centres.shape[1]), np.int8)
    for start in range(0, len(sketches), _QUERIES):
        at = slice(start, start + _QUERIES)
        plain = describe(sketches[at], device, views=1)[:, 0]
        nearest = _nearest_cells(plain, centres, 1)[:, 0]
        places[at], descriptors[at] = nearest.cpu().numpy(), flipped(plain, nearest % 8).cpu().numpy()
    cells, flips = np.divmod(places, 8)
    order = np.argsort(cells, kind="stable")
    starts = np.searchsorted(cells[order], np.arange(count + 1))
    return Index(centres.cpu().numpy(), starts, order, flips[order], descriptors[order])


def _centres(sample: torch.Tensor, count: int) -> torch.Tensor:
    """Spherical k-means, in which each image takes its best orientation."""
    centres = sample[:count]
    for _ in range(6):
        nearest = _nearest_cells(sample, centres, 1)[:, 0]
        sums = centres.float().index_add(0, nearest // 8, flipped(sample, nearest % 8).float())
        centres = quantised(functional.normalize(sums, dim=1))
    return centres


def _argmax(scores: torch.Tensor) -> torch.Tensor:
    if scores.device.type == "cpu":
        return torch.from_numpy(scores.numpy().argmax(axis=1))  # several times faster than torch's
    return scores.argmax(dim=1)


def _tile_rows(columns: torch.Tensor) -> int:
    return max(64, (_TILE if columns.device.type == "cpu" else 64 * _TILE) // len(columns))


def _nearest_cells(vectors: torch.Tensor, centres: torch.Tensor, count: int) -> torch.Tensor:
    """For each vector, the `count` best values of 8 * cell + flip."""
    oriented = unflipped(centres).flatten(0, 1)
    # Filled in place: small results that outlive each tile's scores would keep gigabytes of heap from being reused.
    nearest = torch.empty(len(vectors), count, dtype=torch.int64, device=vectors.device)
    rows = _tile_rows(oriented)
    for tile, best in zip(vectors.split(rows), nearest.split(rows), strict=True):
        scores = products(tile, oriented)
        for rank in range(count):
            best[:, rank] = _argmax(scores)
            scores.scatter_(1, best[:, rank, None], _NO_MATCH)
    return nearest


def shortlist(
    index: Index, queries: np.ndarray, sketches: np.ndarray, clusters: np.ndarray, device: torch.device
) -> Candidates:
    """The best CANDIDATES of each query, outside its own cluster. `sketches` are those of the queries."""
    batches = [slice(start, start + _QUERIES) for start in range(0, len(queries), _QUERIES)]
    return Candidates.joined([_look_up(index, queries[at], sketches[at], clusters, device) for at in batches])


def _look_up(
    index: Index, queries: np.ndarray, sketches: np.ndarray, clusters: np.ndarray, device: torch.device
) -> Candidates:
    vectors = describe(sketches, device).flatten(0, 1)
    probes = 8 if len(index.images) <= _PROBED_WIDELY else PROBES
    cells = _nearest_cells(vectors, torch.tensor(index.centres, device=device), probes).flatten()
    own = torch.tensor(clusters[queries], device=device).repeat_interleave(len(VIEWS))
    scores, places = _best_in_cells(index, vectors, cells, own, clusters)

    scores, lookups = scores.view(len(queries), -1).topk(4 * CANDIDATES)
    found = places.view(len(queries), -1).gather(1, lookups).flatten().cpu().numpy()
    flips = (cells.view(len(queries), -1).gather(1, lookups) % 8).flatten().cpu().numpy()
    views = (lookups // probes).flatten().cpu().numpy()
    a, b, score = queries.repeat(4 * CANDIDATES), index.images[found], scores.flatten().cpu().numpy()
    first = np.unique(a << 32 | b, return_index=True)[1]  # a pair's best view comes first
    first = first[score[first] > _NO_MATCH]
    warps = VIEWS[views[first]] @ FLIPS[flips[first]] @ FLIPS[index.flips[found[first]]].transpose(0, 2, 1)
    return Candidates(a[first], b[first], warps, score[first]).best(CANDIDATES)


def _best_in_cells(
    index: Index, vectors: torch.Tensor, cells: torch.Tensor, own: torch.Tensor, clusters: np.ndarray
) -> tuple[torch.Tensor, torch.Tensor]:
    """For each lookup, the best score in its cell outside the vector's `own` cluster, and its place in the index."""
    device, probes = vectors.device, len(cells) // len(vectors)
    signs = FLIP_SIGNS.to(device)
    best = torch.full(cells.shape, _NO_MATCH, dtype=torch.float32, device=device)
    places = torch.zeros_like(cells)
    halves = cells // 4  # a cell is searched twice: as it is, and transposed
    for half, lookups in enumerate(halves.int().argsort(stable=True).split(halves.bincount().tolist())):
        start, stop = index.starts[half // 2 : half // 2 + 2]
        if start == stop or not len(lookups):
            continue
        keys = torch.tensor(index.descriptors[start:stop], device=device)
        if half % 2:
            keys = keys[:, TRANSPOSED]
        theirs = torch.tensor(clusters[index.images[start:stop]], device=device)
        for tile in lookups.split(_tile_rows(keys)):
            rows = tile // probes
            scores = products(
                vectors.index_select(0, rows).mul_(signs.index_select(0, cells[tile] % 8)), keys
            )
            where = _argmax(scores)
            again = (theirs[where] == own[rows]).nonzero()[:, 0]
            if len(again):
                others = scores[again].masked_fill_(theirs == own[rows[again], None], _NO_MATCH)
                scores[again], where[again] = others, _argmax(others)
            best[tile], places[tile] = scores.gather(1, where[:, None])[:, 0].float(), start + where
    return best, places


def best_views(a: np.ndarray, b: np.ndarray, device: torch.device) -> np.ndarray:
    """For pairs of sketches that were proposed without a warp, the view and flip of `a` that is most like `b`."""
    scores = describe(a, device).float() @ unflipped(describe(b, device, views=1)[:, 0]).float().mT
    views, flips = np.divmod(scores.flatten(1).argmax(dim=1).cpu().numpy(), 8)
    return VIEWS[views] @ FLIPS[flips]
