"""Find every pair of copies among a set of images: shortlist, align, then compare."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from mismatch_audit.copies.aligning.align import align_details, align_sketches
from mismatch_audit.copies.aligning.candidates import Candidates, components
from mismatch_audit.copies.aligning.catalogue import Catalogue, take_catalogue
from mismatch_audit.copies.aligning.planes import Read
from mismatch_audit.copies.aligning.shortlist import Index, best_views, build_index, shortlist
from mismatch_audit.copies.aligning.standout import stands_out
from mismatch_audit.copies.aligning.transform import Transform, transforms_of
from mismatch_audit.runtime.devices import without_tf32
from mismatch_audit.runtime.executors import Cluster, on_threads
from mismatch_audit.runtime.progress import track

LARGEST_COMPLETED = 64  # in a cluster of up to this many images, every pair is compared
_LEAST_SKETCH_SCORE = 0.68
_CLOSE_LOOKS = 3
_LEAST_WHEN_SHRUNK = 0.94  # the similarity needed of a layer that has lost the detail that tells scans apart
_QUERIES_A_JOB, _SKETCHES_A_JOB, _DETAILS_A_JOB = 2048, 4096, 1024
_MOST_INDEX_JOBS = 64  # for a cluster, where each carries the whole index
_QUERIES_A_PASS = 2**14  # on one machine, only their shortlists are in memory together

Job = Callable[[], Any]


@dataclass(frozen=True)
class Copies:
    """Pairs of rows with a < b, in ascending order."""

    a: np.ndarray
    b: np.ndarray
    similarity: np.ndarray
    transforms: list[Transform]  # from a to b
    blank: np.ndarray  # for each row; a blank image is in no pair

    def clusters(self) -> np.ndarray:
        """For each row, a number that it shares with its copies, with theirs, and so on."""
        return components(len(self.blank), self.a, self.b)


def find_copies(
    count: int,
    read: Read,
    device: torch.device,
    *,
    extra: tuple[np.ndarray, np.ndarray] | None = None,
    cluster: Cluster | None = None,
) -> Copies:
    """Search all `count` images against all. `read` gives what measure.detail made of some ascending rows.

    `extra` holds the two rows of further pairs to compare, such as a network's nearest neighbours.
    `cluster` is the machines that do the work. Everywhere else here, a cluster is a connected set of copies.
    A cluster of over LARGEST_COMPLETED images comes out connected, but not with all of its pairs.
    `find_copies_between` finds those that are needed.
    """
    with without_tf32():
        catalogue = take_catalogue(count, read, device)
        firsts = catalogue.first_layers(count)
        if not len(catalogue):
            return Copies(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), [], firsts < 0)
        search = _Search(catalogue, device, cluster or Cluster())
        if extra is not None:
            a, b = (firsts[np.asarray(rows, np.int64)] for rows in extra)
            usable = (a >= 0) & (b >= 0) & (a != b)
            search.verify(search.with_views(a[usable], b[usable]))

        # Copies fill each other's shortlists. So whenever a cluster grows, its images look again, outside it.
        index = build_index(catalogue.sketches, device)
        queries, clusters = np.arange(len(catalogue)), np.arange(count)
        while len(queries):
            search.verify(search.look_up(index, queries, clusters[catalogue.rows]))
            before, found = clusters, catalogue.by_row(search.found)
            clusters = components(count, found.a, found.b)
            grown = np.bincount(clusters)[clusters] > np.bincount(before)[before]
            queries = np.flatnonzero(grown[catalogue.rows])

        a, b = _pairs_within(clusters)
        search.verify(search.with_views(firsts[a], firsts[b]))
    kept = stands_out(catalogue.by_row(search.found), catalogue.by_row(search.rejected), clusters)
    return _copies(search.found[kept], catalogue, firsts < 0)


def find_copies_between(n_queries: int, count: int, read: Read, device: torch.device) -> Copies:
    """Search the first `n_queries` of the `count` images against the others only. Each pair is judged by itself."""
    with without_tf32():
        catalogue = take_catalogue(count, read, device)
        search, is_query = _Search(catalogue, device, Cluster()), catalogue.rows < n_queries
        index = build_index(catalogue.sketches, device)
        search.verify(search.look_up(index, np.flatnonzero(is_query), is_query.astype(np.int64)))
    return _copies(search.found, catalogue, np.zeros(count, bool))


class _Search:
    """The steps of a search, and the pairs of layers that it has compared and found so far."""

    def __init__(self, catalogue: Catalogue, device: torch.device, workers: Cluster) -> None:
        self.catalogue, self.device, self.workers = catalogue, device, workers
        self.found = Candidates.joined([])
        self.rejected = Candidates.joined([])  # on a close look

    def look_up(self, index: Index, queries: np.ndarray, clusters: np.ndarray) -> Candidates:
        """The promising pairs in the queries' shortlists."""
        size = max(1, len(queries)) if self.workers.remote else _QUERIES_A_PASS
        passes = np.split(queries, range(size, len(queries), size))
        promising = []
        with track("Looking for copies", len(queries)) as advance:
            for some in passes:
                promising.append(self._promising(self._shortlists(index, some, clusters)))
                advance(len(some))
        return Candidates.joined(promising)

    def _shortlists(self, index: Index, queries: np.ndarray, clusters: np.ndarray) -> Candidates:
        def job(at: slice) -> Job:
            return partial(
                shortlist, index, queries[at], self.catalogue.sketches[queries[at]], clusters, self.device
            )

        size = _QUERIES_A_JOB * max(1, round(len(queries) / _MOST_INDEX_JOBS / _QUERIES_A_JOB))
        parts = dict(self._run("Shortlisting copies", job, len(queries), size))
        return Candidates.joined([parts[start] for start in sorted(parts)])

    def with_views(self, a: np.ndarray, b: np.ndarray) -> Candidates:
        """The promising ones among pairs that came without a warp, each tried both ways round."""
        keys = np.unique(np.concatenate([a << 32 | b, b << 32 | a]))
        pairs = Candidates(
            keys >> 32, keys & 0xFFFFFFFF, np.empty((len(keys), 3, 3), "f4"), np.zeros(len(keys), "f4")
        )
        pairs = self._new(pairs)
        sketches = self.catalogue.sketches

        def job(at: slice) -> Job:
            return partial(best_views, sketches[pairs.a[at]], sketches[pairs.b[at]], self.device)

        for start, warps in self._run("Orienting pairs", job, len(pairs), _DETAILS_A_JOB):
            pairs.warp[start : start + len(warps)] = warps
        return self._promising(pairs)

    def verify(self, pairs: Candidates) -> None:
        """Compare promising pairs closely, and add those that are copies to `found`.

        All of a simple image's look-alikes are promising. Only its best are compared, until it has a copy.
        """
        pairs = pairs[pairs.best_of_each_pair()]
        due = pairs.are_leading(_CLOSE_LOOKS)
        while due.any():
            first = (self.catalogue.depths[pairs.a] == 0) & (self.catalogue.depths[pairs.b] == 0)
            self._compare(self._new(pairs[due & first]))
            self._compare(self._new(pairs[due & ~first]))
            pairs, found = pairs[~due], self.catalogue.by_row(self.found)
            with_copies, rows = np.union1d(found.a, found.b), self.catalogue.by_row(pairs)
            due = np.isin(rows.a, with_copies) | np.isin(rows.b, with_copies)

    def _compare(self, pairs: Candidates) -> None:
        copies = np.zeros(len(pairs), bool)

        def job(at: slice) -> Job:
            squares = self.catalogue.squares(np.concatenate([pairs.a[at], pairs.b[at]]))
            half = len(squares) // 2
            return partial(align_details, squares[:half], squares[half:], pairs.warp[at], self.device)

        for start, outcome in self._run("Comparing pairs", job, len(pairs), _DETAILS_A_JOB):
            at = slice(start, start + _DETAILS_A_JOB)
            pairs.warp[at], pairs.score[at], copies[at] = outcome
        shrunk = self.catalogue.is_shrunk(pairs.a) | self.catalogue.is_shrunk(pairs.b)
        copies &= ~shrunk | (pairs.score >= _LEAST_WHEN_SHRUNK)
        self.found = Candidates.joined([self.found, pairs[copies]])
        pairs.score[shrunk & ~copies] = 0  # so that it raises no image's level of look-alikes
        self.rejected = Candidates.joined([self.rejected, pairs[~copies]])

    def _new(self, pairs: Candidates) -> Candidates:
        """The pairs that were not yet compared, and whose images are not yet known to be copies."""
        known = np.isin(self.catalogue.by_row(pairs).keys(), self.catalogue.by_row(self.found).keys())
        return pairs[~known & ~np.isin(pairs.keys(), self.rejected.keys())]

    def _promising(self, pairs: Candidates) -> Candidates:
        """The new pairs whose sketches agree once aligned."""
        # Two pages of text, shrunk with their margins, look alike. Their first layers can tell them apart.
        shrunk = self.catalogue.is_shrunk(pairs.a) & self.catalogue.is_shrunk(pairs.b)
        pairs, sketches = self._new(pairs[~shrunk]), self.catalogue.sketches

        def job(at: slice) -> Job:
            return partial(
                align_sketches, sketches[pairs.a[at]], sketches[pairs.b[at]], pairs.warp[at], self.device
            )

        for start, outcome in self._run("Aligning pairs", job, len(pairs), _SKETCHES_A_JOB):
            at = slice(start, start + _SKETCHES_A_JOB)
            pairs.warp[at], pairs.score[at] = outcome
        return pairs[pairs.score >= _LEAST_SKETCH_SCORE]

    def _run(
        self, label: str, job: Callable[[slice], Job], count: int, size: int
    ) -> Iterator[tuple[int, Any]]:
        """Cut `count` items into jobs. Gives each job's first item and its outcome, in the order that they end."""
        if not count:
            return
        if count > size and self.workers.remote:  # one job is not worth starting workers for
            completed = self.workers.completed
        else:
            completed = on_threads if count > size and self.device.type == "cpu" else Cluster().completed
        jobs = (job(slice(start, start + size)) for start in range(0, count, size))
        with track(label, count) as advance:
            for number, outcome in completed(_call, jobs):
                yield number * size, outcome
                advance(min(size, count - number * size))


def _call(job: Job) -> Any:
    with without_tf32():
        return job()


def _pairs_within(clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of rows in one cluster of up to LARGEST_COMPLETED."""
    sizes = np.bincount(clusters)[clusters]
    rows = np.flatnonzero((sizes > 2) & (sizes <= LARGEST_COMPLETED))
    rows = rows[np.argsort(clusters[rows], kind="stable")]
    pairs = []
    for gap in range(1, LARGEST_COMPLETED):
        a, b = rows[:-gap], rows[gap:]
        pairs.append(np.stack([a, b])[:, clusters[a] == clusters[b]])
    a, b = np.concatenate(pairs, axis=1)
    return a, b


def _copies(found: Candidates, catalogue: Catalogue, blank: np.ndarray) -> Copies:
    """The pairs of layers as pairs of rows. Where several layers of two rows match, the best pair counts."""
    rows = catalogue.by_row(found)
    best = rows.best_of_each_pair()
    found, rows = found[best], rows[best]
    transforms = transforms_of(found.warp, catalogue.frames[found.a], catalogue.frames[found.b])
    transforms = [
        one if forward else one.inverse() for one, forward in zip(transforms, rows.a < rows.b, strict=True)
    ]
    return Copies(
        np.minimum(rows.a, rows.b), np.maximum(rows.a, rows.b), found.score.astype(float), transforms, blank
    )
