"""SSIM as scikit-image computes it by default, and a search for the pairs above a threshold."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch.nn import functional

from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.runtime.progress import track

WINDOW = 7
SHORTLIST = 24  # candidates a query
_WIDE_SHORTLIST = 1024  # for unlike images, which the embedding ranks less well
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_UNBIASED = WINDOW**2 / (WINDOW**2 - 1)
_QUERY_TILE, _CORPUS_TILE = 1024, 8192
_PAIRS_A_BATCH = {"cpu": 64, "cuda": 8192}


@dataclass(frozen=True)
class SimilarPairs:
    """For each pair: a place among the queries, a place in the corpus, and the SSIM of the two images."""

    query: np.ndarray
    corpus: np.ndarray
    ssim: np.ndarray

    def best(self) -> "SimilarPairs":
        """Each query's most similar pair, in the order of the queries."""
        order = np.lexsort((self.corpus, -self.ssim, self.query))
        first = order[np.unique(self.query[order], return_index=True)[1]]
        return SimilarPairs(self.query[first], self.corpus[first], self.ssim[first])


@cache
def _band(size: int, device: torch.device, whole_windows: bool) -> torch.Tensor:
    """The matrix that gathers a window along one axis.

    With `whole_windows` it gives the sum at each position where a window fits; otherwise the mean at every position.
    """
    positions = torch.arange(size, device=device)
    band = ((positions[:, None] - positions).abs() <= WINDOW // 2).float()
    return band[WINDOW // 2 : size - WINDOW // 2] if whole_windows else band / band.sum(dim=1, keepdim=True)


def _windows(planes: torch.Tensor, whole_windows: bool = True) -> torch.Tensor:
    rows, columns = (_band(size, planes.device, whole_windows) for size in planes.shape[-2:])
    return rows @ (planes @ columns.T)


def _planes(images: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.tensor(images, device=device).permute(0, 3, 1, 2).contiguous().float()


@falls_back_to_cpu
def ssim(a: np.ndarray, b: np.ndarray, device: torch.device) -> np.ndarray:
    """The SSIM of each pair a[i], b[i] of uint8 NHWC images."""
    x, y, n = _planes(a, device), _planes(b, device), WINDOW**2
    # Sums of 49 products of bytes are exact in float32. The variances subtract them, so that is done in float64.
    sx, sy, squares, products = (_windows(planes).double() for planes in (x, y, x * x + y * y, x * y))
    cross, own = sx * sy / n**2, (sx * sx + sy * sy) / n**2
    luminance = (2 * cross + _C1) / (own + _C1)
    structure = (2 * _UNBIASED * (products / n - cross) + _C2) / (_UNBIASED * (squares / n - own) + _C2)
    return (luminance * structure).mean(dim=(1, 2, 3)).cpu().numpy()


def _embedding(images: np.ndarray, device: torch.device) -> torch.Tensor:
    """Vectors whose squared distance is near 1 - SSIM for similar images.

    In a window, 1 - SSIM is about the squared difference in contrast-normalised detail, plus half the squared
    differences in log contrast and log luminance.
    """
    parts = []
    for start in range(0, len(images), _QUERY_TILE):
        planes = _planes(images[start : start + _QUERY_TILE], device)
        grey = planes.mean(dim=1, keepdim=True)
        means = _windows(planes, whole_windows=False)
        mean = means.mean(dim=1, keepdim=True)
        energy = 2 * (_windows(grey**2, whole_windows=False) - mean**2).clamp(min=0) + _C2
        # A pixel counts as often as it lies in a window.
        rows, columns = (_band(size, device, True).sum(dim=0) for size in grey.shape[-2:])
        weight = (rows[:, None] * columns / (rows.sum() * columns.sum())).sqrt()
        smooth = [
            (_C2 / energy).sqrt(),
            (energy / 1e3).log() / 8**0.5,
            ((2 * means**2 + _C1) / 3e4).log() / 24**0.5,
        ]
        inner = torch.cat(smooth, dim=1)[..., 3:-3, 3:-3]
        coarse = functional.adaptive_avg_pool2d(inner, 6) / 6
        parts.append(
            torch.cat([(weight * (grey - mean) / energy.sqrt()).flatten(1), coarse.flatten(1)], dim=1)
        )
    return torch.cat(parts)


@falls_back_to_cpu
def similar_pairs(
    queries: np.ndarray,
    corpus: np.ndarray,
    threshold: float,
    device: torch.device,
    *,
    ranks: np.ndarray | None = None,
    label: str = "Comparing images",
) -> SimilarPairs:
    """Pairs with SSIM over the threshold, among each query's SHORTLIST nearest in the embedding.

    To search a set against itself give `ranks`, ascending: an image is compared with those of lower rank only.
    """
    found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    if not len(queries) or not len(corpus):
        return SimilarPairs(*found[0])
    reach = 2.5 * (1 - threshold) + 0.05  # generous, since the embedding adds up what SSIM multiplies
    limits = np.full(len(queries), len(corpus)) if ranks is None else np.searchsorted(ranks, ranks)
    batch = _PAIRS_A_BATCH[device.type]
    with without_tf32(), track(label, int(limits.sum())) as advance:
        keys = _embedding(corpus, device)
        norms = keys.square().sum(dim=1)
        for start in range(0, len(queries), _QUERY_TILE):
            tile = slice(start, start + _QUERY_TILE)
            vectors = _embedding(queries[tile], device) if ranks is None else keys[tile]
            rows, columns = _shortlist(vectors, keys, norms, limits[tile], reach)
            for at in range(0, len(rows), batch):
                i, j = start + rows[at : at + batch], columns[at : at + batch]
                values = ssim(queries[i], corpus[j], device)
                found.append((i[values > threshold], j[values > threshold], values[values > threshold]))
            advance(int(limits[tile].sum()))
    return SimilarPairs(*map(np.concatenate, zip(*found, strict=True)))


@falls_back_to_cpu
def most_similar(queries: np.ndarray, corpus: np.ndarray, count: int, device: torch.device) -> SimilarPairs:
    """For each of a few queries, the `count` with the highest SSIM among its nearest in the embedding."""
    found, batch = [], _PAIRS_A_BATCH[device.type]
    with without_tf32():
        vectors = _embedding(queries, device)
        distances = vectors.new_empty(len(queries), len(corpus))
        for start in range(0, len(corpus), _QUERY_TILE):
            tile = slice(start, start + _QUERY_TILE)
            distances[:, tile] = torch.cdist(vectors, _embedding(corpus[tile], device))
        shortlists = distances.topk(min(_WIDE_SHORTLIST, len(corpus)), largest=False).indices.cpu().numpy()
        for query, columns in enumerate(shortlists):
            parts = np.split(columns, range(batch, len(columns), batch))
            values = np.concatenate(
                [ssim(queries[[query] * len(each)], corpus[each], device) for each in parts]
            )
            best = np.argsort(-values, kind="stable")[:count]
            found.append((np.full(len(best), query), columns[best], values[best]))
    return SimilarPairs(*map(np.concatenate, zip(*found, strict=True)))


def _shortlist(
    vectors: torch.Tensor, keys: torch.Tensor, norms: torch.Tensor, limits: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each vector, its nearest among the first `limits` keys, if within `reach`."""
    distances = vectors.new_empty(len(vectors), 0)
    columns = distances.long()
    ends = torch.as_tensor(limits, device=keys.device)[:, None]
    for start in range(0, limits.max(), _CORPUS_TILE):
        stop = min(start + _CORPUS_TILE, limits.max())
        tile = torch.addmm(norms[start:stop], vectors, keys[start:stop].T, alpha=-2)
        if stop > limits.min():
            tile.masked_fill_(torch.arange(start, stop, device=keys.device) >= ends, torch.inf)
        near, where = tile.topk(min(SHORTLIST, stop - start), largest=False)
        distances, columns = torch.cat([distances, near], dim=1), torch.cat([columns, start + where], dim=1)
        distances, kept = distances.topk(min(SHORTLIST, distances.shape[1]), largest=False)
        columns = columns.gather(1, kept)
    rows, places = (distances + vectors.square().sum(dim=1, keepdim=True) <= reach).nonzero(as_tuple=True)
    return rows.cpu().numpy(), columns[rows, places].cpu().numpy()
