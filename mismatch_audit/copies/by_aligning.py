"""A dataset's copies by aligning. All images are searched at once, so no new split changes which are copies."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from mismatch_audit.copies.dismissed import Pairs, without_dismissed
from mismatch_audit.copies.links import Links, find_links, links_between
from mismatch_audit.copies.search import Copy, Search
from mismatch_audit.copies.ssim import ssim
from mismatch_audit.data.images.decode import resize
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.thumbnails import PRINT_SIDE
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.stats.numbering import codes

_PAIRS_A_BATCH = 4096


class AlignedSearch(Search):
    method, thumbnail = "aligned", "overview"

    def __init__(
        self,
        dataset: Dataset,
        measurements: Measurements,
        ssim: float,
        device: torch.device,
        cluster: Cluster | None = None,
        with_features: bool = False,
        dismissed: Pairs | None = None,
    ) -> None:
        super().__init__(dataset, measurements, ssim, device)
        self.workers = cluster or Cluster()
        self.with_features, self.dismissed = with_features, dismissed
        self._joint: dict[Search, Links] = {}  # of this dataset together with another

    def _find(self, *searches: Search) -> Links:
        sets = [(each.measurements, np.arange(len(each.dataset))) for each in searches]
        links = find_links(sets, self.device, self.workers, with_features=self.with_features)
        return without_dismissed(links, self.dismissed) if self.dismissed else links

    @cached_property
    def links(self) -> Links:
        return self._find(self)

    @cached_property
    def blank(self) -> np.ndarray:
        """By row: whether the image is blank."""
        return self.links.blank[self.links.numbers[0]]

    @cached_property
    def clusters(self) -> np.ndarray:
        """By row: a number that it shares with its copies, with theirs, and so on."""
        return codes(self.links.clusters()[self.links.numbers[0]])

    def between(self, query: str, reference: str, other: Search | None = None) -> list[Copy]:
        if other is None:
            links, other = self.links, self
        else:
            if other not in self._joint:
                self._joint[other] = self._find(self, other)
            links = self._joint[other]
        rows, among = self.dataset.rows_of(query), other.dataset.rows_of(reference)
        return self._best(links, rows, other, among, earlier=False)

    def within(self, split: str) -> list[Copy]:
        rows = self.dataset.rows_of(split)
        return self._best(self.links, rows, self, rows, earlier=True)

    def of(self, dataset: Dataset, measurements: Measurements, rows: np.ndarray) -> "AlignedSearch":
        derived = AlignedSearch(
            dataset, measurements, self.ssim, self.device, self.workers, self.with_features, self.dismissed
        )
        derived.links = replace(
            self.links, numbers=[self.links.numbers[0][rows]], first_hashes=self.links.first_hashes[rows]
        )
        return derived

    def _best(
        self, links: Links, rows: np.ndarray, other: Search, among: np.ndarray, *, earlier: bool
    ) -> list[Copy]:
        """For each of `rows` that has one: its most similar copy `among` the other's rows."""
        ours, theirs = links.numbers[0][rows], links.numbers[-1][among]
        found = links.matches(ours, theirs, earlier=earlier)
        unmatched = np.delete(rows, list(found))
        if (completed := self._completed(links, unmatched, other, among, earlier=earlier)) is not links:
            found = completed.matches(ours, theirs, earlier=earlier)
        pairs = np.array([(rows[place], among[match.place]) for place, match in found.items()], np.int64)
        ssims = self._ssims(pairs.reshape(-1, 2), other)
        copies = []
        for (row, other_row), match, value in zip(pairs.tolist(), found.values(), ssims, strict=True):
            value = 1.0 if match.exact else value
            copies.append(Copy(row, other_row, match.exact, value, match.similarity, match.transform))
        return copies

    def _completed(
        self, links: Links, unmatched: np.ndarray, other: Search, among: np.ndarray, *, earlier: bool
    ) -> Links:
        """With links for the rows that have no copy `among` the others, though their cluster reaches there.

        A crowd of copies fills its members' shortlists, so they may have been paired only with each other.
        """
        clusters = links.clusters()
        if earlier:  # each cluster's first image precedes all of it
            among = among[np.unique(clusters[links.numbers[-1][among]], return_index=True)[1]]
            unmatched = np.setdiff1d(unmatched, among)
        ours, our_places = np.unique(links.numbers[0][unmatched], return_index=True)
        theirs, their_places = np.unique(links.numbers[-1][among], return_index=True)
        asking, asked = np.isin(clusters[ours], clusters[theirs]), np.isin(clusters[theirs], clusters[ours])
        if not asking.any():
            return links
        queries = self.measurements, unmatched[our_places[asking]]
        more = links_between(queries, (other.measurements, among[their_places[asked]]), self.device)
        more["a"], more["b"] = ours[asking][more["a"]], theirs[asked][more["b"]]
        more = more[clusters[more["a"]] == clusters[more["b"]]]
        links = replace(links, pairs=np.concatenate([links.pairs, more]))
        return without_dismissed(links, self.dismissed) if self.dismissed else links

    def _ssims(self, pairs: np.ndarray, other: Search) -> list[float]:
        ours = self.measurements.thumbnails(pairs[:, 0], "print")
        theirs = other.measurements.thumbnails(pairs[:, 1], "print")
        if len({image.shape for image in (*ours, *theirs)}) > 1:
            ours = [resize(image, PRINT_SIDE, PRINT_SIDE) for image in ours]
            theirs = [resize(image, PRINT_SIDE, PRINT_SIDE) for image in theirs]
        values = []
        for start in range(0, len(pairs), _PAIRS_A_BATCH):
            at = slice(start, start + _PAIRS_A_BATCH)
            values += ssim(np.stack(ours[at]), np.stack(theirs[at]), self.device).clip(max=1).tolist()
        return values
