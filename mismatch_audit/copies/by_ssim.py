"""Exact and near copies among images: exact by the hash of all pixels, near by SSIM at up to 32 px."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.copies.search import Copy, Search, searched_rows
from mismatch_audit.copies.ssim import SimilarPairs, most_similar, similar_pairs
from mismatch_audit.data.images.decode import resize
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.thumbnails import PRINT_SIDE as SIDE
from mismatch_audit.stats.numbering import codes


@dataclass(frozen=True)
class Prints:
    """What is compared of each image of a set."""

    hashes: list[bytes]
    small: np.ndarray  # uint8 NHWC

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are first of their kind, and for every row the first that equals it."""
        firsts: dict[bytes, int] = {}
        first = np.array([firsts.setdefault(key, row) for row, key in enumerate(self.hashes)], np.int64)
        return np.unique(first), first

    def at_full_side(self) -> "Prints":
        return replace(self, small=_stack([resize(image, SIDE, SIDE) for image in self.small]))


def take_prints(measurements: Measurements, rows: np.ndarray) -> Prints:
    """Small images of one size are compared as they are, and any others at SIDE pixels."""
    small = measurements.thumbnails(rows, "print")
    if len({image.shape for image in small}) > 1:
        small = [resize(image, SIDE, SIDE) for image in small]
    return Prints(measurements.hashes(rows), _stack(small))


def _stack(images: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack(images) if images else np.empty((0, SIDE, SIDE, 3), np.uint8)


def _merged(exact: dict[int, int], near: dict[int, tuple[int, float]]) -> SimilarPairs:
    """By row, `exact` has a match, and `near` a match and its SSIM. Where both have one, the exact match wins."""
    best = near | {row: (match, 1.0) for row, match in exact.items()}
    rows = sorted(best)
    matches, ssims = [best[row][0] for row in rows], [best[row][1] for row in rows]
    return SimilarPairs(np.array(rows, np.int64), np.array(matches, np.int64), np.array(ssims))


def _by_row(near: SimilarPairs, queries: np.ndarray, corpus: np.ndarray) -> dict[int, tuple[int, float]]:
    """Each query's match and SSIM. `queries` and `corpus` are the rows of the images that were searched."""
    return {
        queries[i]: (corpus[j], value) for i, j, value in zip(near.query, near.corpus, near.ssim, strict=True)
    }


def copies_in(
    queries: Prints, corpus: Prints, threshold: float, device: torch.device, label: str
) -> SimilarPairs:
    """The best match in the corpus of each query that has one."""
    kept = corpus.distinct()[0]
    known = {corpus.hashes[row]: row for row in kept}
    exact = {row: known[key] for row, key in enumerate(queries.hashes) if key in known}
    if threshold == 1:
        return _merged(exact, {})
    if queries.small.shape[1:] != corpus.small.shape[1:]:
        queries, corpus = queries.at_full_side(), corpus.at_full_side()
    rest = np.setdiff1d(np.arange(len(queries.hashes)), list(exact))
    near = similar_pairs(queries.small[rest], corpus.small[kept], threshold, device, label=label).best()
    return _merged(exact, _by_row(near, rest, kept))


def nearest_by_ssim(search: Search, rows: np.ndarray, other: Search, count: int) -> SimilarPairs:
    """For each of our rows, the `count` most similar images of the other dataset, as its rows."""
    their_rows = searched_rows(other.dataset)
    queries, corpus = take_prints(search.measurements, rows), take_prints(other.measurements, their_rows)
    if queries.small.shape[1:] != corpus.small.shape[1:]:
        queries, corpus = queries.at_full_side(), corpus.at_full_side()
    near = most_similar(queries.small, corpus.small, count, search.device)
    return replace(near, corpus=their_rows[near.corpus])


def copies_within(prints: Prints, threshold: float, device: torch.device, label: str) -> SimilarPairs:
    """The best earlier match of each image that has one. Dropping those images leaves one of each."""
    kept, first = prints.distinct()
    exact = {row: match for row, match in enumerate(first) if match != row}
    if threshold == 1:
        return _merged(exact, {})
    small = prints.small[kept]
    near = similar_pairs(small, small, threshold, device, ranks=np.arange(len(small)), label=label).best()
    return _merged(exact, _by_row(near, kept, kept))


def copy_clusters(prints: Prints, threshold: float, device: torch.device) -> np.ndarray:
    """For each image, a number that it shares with its copies, with theirs, and so on."""
    kept, first = prints.distinct()
    rows = np.arange(len(first))
    groups = _joined(rows, rows, first)
    # A crowd of copies fills its members' shortlists, so search again between groups until none are joined.
    while threshold < 1:
        order = kept[np.argsort(groups[kept], kind="stable")]
        small = prints.small[order]
        near = similar_pairs(small, small, threshold, device, ranks=groups[order], label="Grouping copies")
        if not len(near.query):
            break
        groups = _joined(groups, order[near.query], order[near.corpus])
    return groups


def _joined(groups: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The groups, with that of each row of `a` joined to that of its row of `b`."""
    return components(groups.max() + 1, groups[a], groups[b])[groups]


class SsimSearch(Search):
    """The filter of the CIFAR-10.2 paper."""

    method, thumbnail = "ssim", "print"

    def __init__(
        self, dataset: Dataset, measurements: Measurements, ssim: float, device: torch.device
    ) -> None:
        super().__init__(dataset, measurements, ssim, device)
        self._prints: dict[str, Prints] = {}  # by split

    def between(self, query: str, reference: str, other: Search | None = None) -> list[Copy]:
        other = other or self
        assert isinstance(other, SsimSearch)
        queries, corpus = self._prints_of(query), other._prints_of(reference)
        matches = copies_in(queries, corpus, self.ssim, self.device, f"{query} against {reference}")
        return self._copies(matches, query, other, reference)

    def within(self, split: str) -> list[Copy]:
        matches = copies_within(self._prints_of(split), self.ssim, self.device, f"Within {split}")
        return self._copies(matches, split, self, split)

    @cached_property
    def clusters(self) -> np.ndarray:
        rows, clusters = searched_rows(self.dataset), -1 - np.arange(len(self.dataset))
        clusters[rows] = copy_clusters(self._take(rows), self.ssim, self.device)
        return codes(clusters)

    def of(self, dataset: Dataset, measurements: Measurements, rows: np.ndarray) -> "SsimSearch":
        return SsimSearch(dataset, measurements, self.ssim, self.device)

    def _prints_of(self, split: str) -> Prints:
        if split not in self._prints:
            self._prints[split] = self._take(self.dataset.rows_of(split))
        return self._prints[split]

    def _take(self, rows: np.ndarray) -> Prints:
        if self.ssim == 1:  # only hashes are compared, so a large dataset's pixels need not fit in memory
            return Prints(self.measurements.hashes(rows), _stack([]))
        return take_prints(self.measurements, rows)

    def _copies(self, matches: SimilarPairs, query: str, other: "SsimSearch", reference: str) -> list[Copy]:
        rows = self.dataset.rows_of(query)[matches.query]
        other_rows = other.dataset.rows_of(reference)[matches.corpus]
        exact = self.measurements.facts(rows)["hash"] == other.measurements.facts(other_rows)["hash"]
        columns = (rows.tolist(), other_rows.tolist(), exact.tolist(), matches.ssim.clip(max=1.0).tolist())
        return [
            Copy(row, other_row, is_exact, ssim=value, similarity=value)
            for row, other_row, is_exact, value in zip(*columns, strict=True)
        ]
