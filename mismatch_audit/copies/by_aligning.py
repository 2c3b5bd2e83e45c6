"""A dataset's copies by aligning. All images are searched at once, so no new split changes which are copies."""

from functools import cached_property

import numpy as np
import torch

from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.copies.dismissed import Pairs, without_dismissed
from mismatch_audit.copies.links import Links, find_links
from mismatch_audit.copies.search import Copy, Search, searched_rows
from mismatch_audit.copies.ssim import ssim
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.data.decode import resize
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.thumbnails import PRINT_SIDE
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.stats.linear import codes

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
        self.cluster, self.with_features, self.dismissed = cluster or Cluster(), with_features, dismissed
        self._joint: dict[Search, Links] = {}

    def _find(self, *searches: Search) -> Links:
        sets = [(each.measurements, np.arange(len(each.dataset))) for each in searches]
        links = find_links(sets, self.device, self.cluster, with_features=self.with_features)
        return without_dismissed(links, self.dismissed) if self.dismissed else links

    @cached_property
    def links(self) -> Links:
        return self._find(self)

    @cached_property
    def blank(self) -> np.ndarray:
        """By row."""
        return self.links.blank[self.links.numbers[0]]

    @cached_property
    def clusters(self) -> np.ndarray:
        """By row: a number that it shares with its copies, with theirs, and so on. A blank image has its own."""
        joined = self.links.clusters()[self.links.numbers[0]]
        return codes(np.where(self.blank, -1 - np.arange(len(joined)), joined))

    def between(self, query: str, reference: str, other: Search | None = None) -> list[Copy]:
        if other is not None and other not in self._joint:
            self._joint[other] = self._find(self, other)
        links, other = (self.links, self) if other is None else (self._joint[other], other)
        return self._best(
            links, self.dataset.rows_of(query), other, other.dataset.rows_of(reference), earlier=False
        )

    def within(self, split: str) -> list[Copy]:
        rows = self.dataset.rows_of(split)
        return self._best(self.links, rows, self, rows, earlier=True)

    def groups(self) -> np.ndarray:
        rows, given = searched_rows(self.dataset), self.dataset.groups
        return codes(joined_groups(self.clusters, *([] if given is None else [given]))[rows])

    def _best(
        self, links: Links, rows: np.ndarray, other: Search, among: np.ndarray, *, earlier: bool
    ) -> list[Copy]:
        """For each of `rows` that has one: its most similar copy `among` the other's rows."""
        found = links.matches(links.numbers[0][rows], links.numbers[-1][among], earlier=earlier)
        pairs = np.array([(rows[place], among[match.place]) for place, match in found.items()], np.int64)
        ssims = self._ssims(pairs.reshape(-1, 2), other)
        return [
            Copy(
                row, other_row, match.exact, 1.0 if match.exact else value, match.similarity, match.transform
            )
            for (row, other_row), match, value in zip(pairs.tolist(), found.values(), ssims, strict=True)
        ]

    def _ssims(self, pairs: np.ndarray, other: Search) -> list[float]:
        ours, theirs = (
            each.measurements.thumbnails(rows, "print")
            for each, rows in zip((self, other), pairs.T, strict=True)
        )
        if len({image.shape for image in (*ours, *theirs)}) > 1:
            ours, theirs = (
                [resize(image, PRINT_SIDE, PRINT_SIDE) for image in side] for side in (ours, theirs)
            )
        batches = (slice(start, start + _PAIRS_A_BATCH) for start in range(0, len(pairs), _PAIRS_A_BATCH))
        return [
            value
            for at in batches
            for value in ssim(np.stack(ours[at]), np.stack(theirs[at]), self.device).clip(max=1).tolist()
        ]


def joined_groups(*groupings: np.ndarray) -> np.ndarray:
    """By row: one group wherever any of these groupings has two rows together."""
    rows = np.arange(len(groupings[0]))
    firsts = [np.unique(each, return_index=True)[1][codes(each)] for each in groupings]
    return components(len(rows), np.tile(rows, len(firsts)), np.concatenate(firsts))
