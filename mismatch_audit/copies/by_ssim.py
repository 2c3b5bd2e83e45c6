"""Exact and near copies among images: exact by the hash of all pixels, near by SSIM at up to 32 px."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse
import torch

from mismatch_audit.copies.search import Copy, Search, searched_rows
from mismatch_audit.copies.ssim import Matches, similar_pairs
from mismatch_audit.data.decode import resize
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.thumbnails import PRINT_SIDE as SIDE
from mismatch_audit.stats.linear import codes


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


def _merged(exact: dict[int, int], near: dict[int, tuple[int, float]]) -> Matches:
    best = dict(sorted((near | {row: (match, 1.0) for row, match in exact.items()}).items()))
    rows, matches = (
        np.fromiter(values, np.int64) for values in (best, (match for match, _ in best.values()))
    )
    return Matches(rows, matches, np.array([value for _, value in best.values()]))


def copies_in(queries: Prints, corpus: Prints, threshold: float, device: torch.device, label: str) -> Matches:
    """The best match in the corpus of each query that has one."""
    if queries.small.shape[1:] != corpus.small.shape[1:]:
        queries, corpus = queries.at_full_side(), corpus.at_full_side()
    kept = corpus.distinct()[0]
    known = {corpus.hashes[row]: row for row in kept}
    exact = {row: known[key] for row, key in enumerate(queries.hashes) if key in known}
    if threshold == 1:
        return _merged(exact, {})
    rest = np.setdiff1d(np.arange(len(queries.hashes)), list(exact))
    near = similar_pairs(queries.small[rest], corpus.small[kept], threshold, device, label=label).best()
    return _merged(
        exact, {rest[i]: (kept[j], s) for i, j, s in zip(near.query, near.corpus, near.ssim, strict=True)}
    )


def copies_within(prints: Prints, threshold: float, device: torch.device, label: str) -> Matches:
    """The best earlier match of each image that has one. Dropping those images leaves one of each."""
    kept, first = prints.distinct()
    exact = {row: match for row, match in enumerate(first) if match != row}
    if threshold == 1:
        return _merged(exact, {})
    small = prints.small[kept]
    near = similar_pairs(small, small, threshold, device, ranks=np.arange(len(small)), label=label).best()
    return _merged(
        exact, {kept[i]: (kept[j], s) for i, j, s in zip(near.query, near.corpus, near.ssim, strict=True)}
    )


def copy_groups(
    prints: Prints, groups: np.ndarray | None, threshold: float, device: torch.device
) -> np.ndarray:
    """The given groups, joined wherever an image of one is a copy of an image of another."""
    kept, first = prints.distinct()
    rows = np.arange(len(first))
    groups = _joined(rows if groups is None else codes(groups), rows, first)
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
    links = scipy.sparse.coo_array((np.ones(len(a)), (groups[a], groups[b])), shape=(groups.max() + 1,) * 2)
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1][groups].astype(np.int64)


class SsimSearch(Search):
    """The filter of the CIFAR-10.2 paper."""

    method, thumbnail = "ssim", "print"

    @cached_property
    def _prints(self) -> dict[str, Prints]:
        return {}

    def between(self, query: str, reference: str, other: Search | None = None) -> list[Copy]:
        other = other or self
        assert isinstance(other, SsimSearch)
        matches = copies_in(
            self._prints_of(query),
            other._prints_of(reference),
            self.ssim,
            self.device,
            f"{query} against {reference}",
        )
        return self._copies(matches, query, other, reference)

    def within(self, split: str) -> list[Copy]:
        matches = copies_within(self._prints_of(split), self.ssim, self.device, f"Within {split}")
        return self._copies(matches, split, self, split)

    def groups(self) -> np.ndarray:
        rows, given = searched_rows(self.dataset), self.dataset.groups
        return copy_groups(
            take_prints(self.measurements, rows),
            None if given is None else given[rows],
            self.ssim,
            self.device,
        )

    def _prints_of(self, split: str) -> Prints:
        if split not in self._prints:
            self._prints[split] = take_prints(self.measurements, self.dataset.rows_of(split))
        return self._prints[split]

    def _copies(self, matches: Matches, query: str, other: "SsimSearch", reference: str) -> list[Copy]:
        rows, other_rows = (
            self.dataset.rows_of(query)[matches.query],
            other.dataset.rows_of(reference)[matches.corpus],
        )
        exact = self.measurements.facts(rows)["hash"] == other.measurements.facts(other_rows)["hash"]
        columns = (rows, other_rows, exact, matches.ssim.clip(max=1.0), matches.ssim.clip(max=1.0))
        return [Copy(*each) for each in zip(*(column.tolist() for column in columns), strict=True)]
