"""One run on one dataset, with all that its checks share. Each part is made once, when it is first asked for."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mismatch_audit.copies.aligning.planes import layers_of
from mismatch_audit.copies.augmentations import Augmentations, find_augmentations
from mismatch_audit.copies.by_aligning import AlignedSearch
from mismatch_audit.copies.by_ssim import SsimSearch
from mismatch_audit.copies.dismissed import Mark, Pairs, among, read_marks
from mismatch_audit.copies.related import joined_groups, suggestions_for, with_groups
from mismatch_audit.copies.search import Search
from mismatch_audit.copies.suggestion import Suggestion
from mismatch_audit.core.draws import Draw, Judged, draw_all, judge_all, sample_of, wanted_for_verdicts
from mismatch_audit.core.keys import FileFault
from mismatch_audit.core.options.checks import CheckOptions, LeaksOptions
from mismatch_audit.core.options.shared import (
    DEFAULT_SSIM,
    CopyOptions,
    IgnoreOption,
    TableOptions,
    VerdictOptions,
)
from mismatch_audit.core.originals import on_originals
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.write.records import read_manifest
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.overlaps.by_row import LARGEST_KEPT_WHOLE, Overlaps, overlaps_in, row_pairs
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.options import DeviceOption, LongRunOptions, Options
from mismatch_audit.stats.balance import FEWEST_GROUPS
from mismatch_audit.stats.numbering import codes
from mismatch_audit.stats.verdict.sample import Sample

Kept = TypeVar("Kept")


@dataclass(eq=False)
class Audit:
    dataset: Dataset
    measurements: Measurements
    options: Options
    checks: frozenset[str] = frozenset()  # those that the command runs or must satisfy, less any --ignore
    against: Mapping[str, "Audit"] = field(default_factory=dict)  # other datasets, by name
    unreadable: Sequence[FileFault] = ()  # the images that were left out of `dataset`
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def once(self, compute: Callable[["Audit", Draw], Kept], draw: Draw) -> Kept:
        """`compute(self, draw)`, kept for the next check that asks."""
        if (compute, draw) not in self._kept:
            self._kept[compute, draw] = compute(self, draw)
        return self._kept[compute, draw]

    # Which images are related.

    @cached_property
    def marks(self) -> dict[Path, list[Mark]]:
        """By file of --not-copies: all of its pairs."""
        files = self.options.not_copies_files if isinstance(self.options, CopyOptions) else []
        return {file: read_marks(file) for file in files}

    @cached_property
    def dismissed(self) -> Pairs:
        """The pairs of --not-copies that are among these images, or those of --against."""
        if not self.marks:
            return []
        audits = self, *self.against.values()
        facts = np.concatenate([each.measurements.facts(np.arange(len(each.dataset))) for each in audits])
        # A repair may have dropped them.
        repaired = bool(self.dataset.origin.paths) and read_manifest(Path(self.dataset.name)) is not None
        return [
            pair
            for file, marks in self.marks.items()
            for pair in among(file, marks, facts, may_be_gone=repaired)
        ]

    @property
    def n_dismissed(self) -> int:
        return len(set(map(frozenset, self.dismissed)))

    @cached_property
    def search(self) -> Search:
        """The copies among all images, under the user's --ssim and --not-copies."""
        options = self.options
        copying = options if isinstance(options, CopyOptions) else CopyOptions()
        device_name = options.device if isinstance(options, DeviceOption) else "auto"
        device = resolve_compute(device_name, "fp32").statistics_device
        if copying.ssim is not None:
            return SsimSearch(self.dataset, self.measurements, copying.ssim, device)
        long_run = options if isinstance(options, LongRunOptions) else LongRunOptions()
        return AlignedSearch(
            self.dataset,
            self.measurements,
            DEFAULT_SSIM,
            device,
            Cluster(long_run.scheduler, long_run.workers, device_name),
            with_features=isinstance(options, LeaksOptions) and options.extractor is not None,
            dismissed=self.dismissed,
        )

    def copy_pairs(self) -> np.ndarray:
        """(n, 2) rows that join each cluster of copies. Where aligning found them, each pair is of direct copies."""
        if "copies" not in self.checks:
            return np.empty((0, 2), np.int64)
        if not isinstance(self.search, AlignedSearch):
            return row_pairs(self.search.clusters, np.empty((0, 2), np.int64))
        links = self.search.links
        return row_pairs(links.numbers[0], np.column_stack([links.pairs["a"], links.pairs["b"]]))

    @property
    def by_ssim(self) -> bool:
        return isinstance(self.options, CopyOptions) and self.options.ssim is not None

    @cached_property
    def overlaps(self) -> Overlaps:
        """Among all images. There are none unless that check is run, without --ssim."""
        if "overlaps" not in self.checks or self.by_ssim:
            return Overlaps.none(len(self.dataset))
        return overlaps_in(self.measurements, self.dismissed)

    @cached_property
    def blank(self) -> np.ndarray:
        """By row: whether the image has one colour throughout."""
        if "copies" in self.checks and isinstance(self.search, AlignedSearch):
            return self.search.blank
        hashes = self.measurements.facts(np.arange(len(self.dataset)))["hash"]
        _, distinct, numbers = np.unique(hashes, return_index=True, return_inverse=True)
        blank = [
            place for place, detail in self.measurements.stream_details(distinct) if not layers_of(detail)
        ]
        return np.isin(numbers, blank)

    @cached_property
    def suggestions(self) -> list[Suggestion]:
        """The groups that names and columns suggest, beyond the declared ones."""
        return suggestions_for(self.dataset, self.measurements) if "groups" in self.checks else []

    @cached_property
    def augmentations(self) -> Augmentations | None:
        if isinstance(self.options, IgnoreOption) and "groups" in self.options.ignored:
            return None
        decoded = np.arange(len(self.dataset)) if self.checks else wanted_for_verdicts(self.draws).all_rows
        clusters = self.search.clusters if "copies" in self.checks else None
        return find_augmentations(self.dataset, self.measurements, decoded, clusters)

    @property
    def group_sources(self) -> list[str]:
        """What `groups` were known from."""
        declared = [] if self.dataset.grouping is None else [self.dataset.grouping.source]
        return [*declared, *(each.description for each in self.suggestions)]

    @cached_property
    def groups(self) -> np.ndarray | None:
        """By row: the declared groups, joined with the suggested ones. None if there are neither."""
        if not self.suggestions:
            return self.dataset.groups
        declared = [] if self.dataset.groups is None else [self.dataset.groups]
        return joined_groups(*declared, *(each.groups for each in self.suggestions))

    @cached_property
    def units_without_overlaps(self) -> np.ndarray:
        """By row: a number that it shares with all that no split may part: its copies, its group and its scene."""
        copies = self.search.clusters if "copies" in self.checks else np.arange(len(self.dataset))
        return joined_groups(
            copies, self.overlaps.scene_groups(), *([] if self.groups is None else [self.groups])
        )

    @cached_property
    def units(self) -> np.ndarray:
        """By row: a number that it shares with all that it is related to, directly or through others."""
        return joined_groups(self.units_without_overlaps, self.overlaps.clusters())

    @cached_property
    def independent_units(self) -> np.ndarray:
        """As `units`, but without the overlaps that join much of the dataset, since its far ends are unrelated."""
        return self._with_small_overlaps(self.units_without_overlaps)

    def _with_small_overlaps(self, groups: np.ndarray) -> np.ndarray:
        joined = joined_groups(groups, self.overlaps.clusters(), self.overlaps.scene_groups())
        is_whole = np.bincount(joined)[joined] > LARGEST_KEPT_WHOLE * len(joined)
        return joined_groups(np.where(is_whole, len(joined) + codes(groups), joined))

    @property
    def n_units(self) -> int:
        return int(self.independent_units.max()) + 1

    # The verdicts.

    @cached_property
    def draws(self) -> list[Draw]:
        """For train against each other split, the main pair first."""
        assert isinstance(self.options, VerdictOptions)
        repeats = self.options.splits if isinstance(self.options, TableOptions) else 1
        return draw_all(self.dataset, self.options, repeats)

    @cached_property
    def verdicts(self) -> list[Judged]:
        assert isinstance(self.options, VerdictOptions)
        # Before augmentations are looked for, to decode once.
        self.measurements.prepare(wanted_for_verdicts(self.draws))
        return self.judge(on_originals(self.draws, self.augmentations, self.options))

    def judge(self, draws: Sequence[Draw]) -> list[Judged]:
        assert isinstance(self.options, VerdictOptions)
        return judge_all(draws, self.samples(draws), self.measurements, self.options)

    def samples(self, draws: Sequence[Draw]) -> list[Sample]:
        wanted = wanted_for_verdicts(draws)
        self.measurements.prepare(wanted)
        pictures = np.full(len(self.dataset), -1)
        pictures[wanted.properties] = self._pictures(wanted.properties)
        return [sample_of(draw, self.measurements, pictures, self._permuted_groups()) for draw in draws]

    def _permuted_groups(self) -> np.ndarray | None:
        """`check` permutes suggested groups and overlaps too, unless so few groups would silence the verdict.

        The commands with the paper's table keep to the declared groups, as its subsets do.
        """
        if not isinstance(self.options, CheckOptions):
            return self.dataset.groups
        apart = np.arange(len(self.dataset))
        related = self._with_small_overlaps(apart if self.groups is None else self.groups)
        for groups in (related if related.max() < apart[-1] else None, self.groups):
            if groups is not None and len(np.unique(groups)) >= FEWEST_GROUPS:
                return groups
        return self.dataset.groups

    def _pictures(self, rows: np.ndarray) -> np.ndarray:
        """For each of these rows, a number that its copies share. So do equal blank images."""
        if "copies" in self.checks:
            clusters = self.search.clusters[rows]
        else:  # nothing else needs a search, so only these rows get one
            clusters = self.of(self.dataset.take(rows), rows).search.clusters
        return joined_groups(
            clusters, np.unique(self.measurements.facts(rows)["hash"], return_inverse=True)[1]
        )

    # The same images, laid out otherwise.

    def of(self, dataset: Dataset, rows: np.ndarray | None = None) -> "Audit":
        """The audit of `dataset`, which holds these rows of ours, or all of them. What was found is kept."""
        rows = np.arange(len(self.dataset)) if rows is None else rows
        derived = replace(self, dataset=dataset, measurements=self.measurements.take(rows))
        derived.dismissed = self.dismissed
        if "search" in vars(self):
            derived.search = self.search.of(dataset, derived.measurements, rows)
        if "overlaps" in vars(self):
            derived.overlaps = self.overlaps.take(rows)
        if "suggestions" in vars(self):
            derived.suggestions = [each.take(rows) for each in self.suggestions]
        if "augmentations" in vars(self):
            derived.augmentations = self.augmentations and self.augmentations.take(rows)
        return derived

    def reassigned(self, assignment: Assignment) -> "Audit":
        return self.of(assignment.applied(self.dataset), np.concatenate(list(assignment.rows.values())))

    def afresh(self, assignment: Assignment) -> "Audit":
        """As `reassigned`, but it searches again: what stands out as a copy depends a little on the other images."""
        derived = self.reassigned(assignment)
        for found in ("search", "overlaps", "suggestions"):
            vars(derived).pop(found, None)
        return derived

    def with_units_as_groups(self, source: str) -> "Audit":
        """With copies and suggested groups declared, as `--groups auto` and a new split have them."""
        grouped = self.of(with_groups(self.dataset, self.units, source))
        grouped.suggestions = []
        return grouped
