"""Each image's new split, or why it is left out."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.repair.split.blocks import draw_with_blocks
from mismatch_audit.repair.split.keys import Reason
from mismatch_audit.repair.split.periods import periods_of
from mismatch_audit.repair.split.relations import NO_PAIRS, Relations
from mismatch_audit.repair.split.request import Request, beyond_one_per_group, draw_groups, named_splits
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.words import counted
from mismatch_audit.stats.balance import SIZE_TOLERANCE
from mismatch_audit.stats.cutting import LEFT_OUT, separated
from mismatch_audit.stats.numbering import codes

TRAIN = 0  # the place of train among the shares
_LEAST_OF_A_SHARE = 0.75  # if whole units give a split less, they are cut
# The kept images are searched again at most so often, or more often while all searches cover at most so many.
_MOST_SEARCHES, _MOST_SEARCHED = 4, 10_000
_IN_THE_RECORDS: dict[Reason, str] = {
    "between": "it lies between two splits",
    "augmentation": "an augmentation of a held-out photo",
    "untraced": "an augmentation that may show a held-out photo",
    "other period": "most of its group is in another period",
    "no time": "it has no time",
}


class NoSplit(AuditError):
    """Related images leave no room for the splits that were asked for."""


@dataclass(frozen=True)
class Drawn:
    assignment: Assignment
    groups: np.ndarray  # by row: its unit, or its block of one
    left_out: dict[Reason, np.ndarray]
    in_blocks: bool
    fits: bool  # whether each split has about its share of what is kept
    too_costly: int | None  # what blocks would have left out, where that is why none were cut
    unsettled: bool  # whether the last search still found leaks, so that what it left was not searched


@dataclass
class Drawer:
    dataset: Dataset
    request: Request
    relations: Relations
    seed: int
    in_folds: bool = False
    one_per_group: bool = False
    keeps_mosaics: bool = False  # even where not all their parts were traced
    times: np.ndarray | None = None  # by row, for --by-time
    search_again: Callable[[Assignment], np.ndarray] | None = None  # gives the related pairs among those rows

    def __post_init__(self) -> None:
        self.rows, self.units = self.request.rows, self.relations.units
        self.shares = np.array(list(self.request.whole_shares.values()))
        self.counted = self.rows[self.relations.counts[self.rows]]
        self.sides = np.full(len(self.dataset), LEFT_OUT)  # by row: a place among the shares
        self.left_out: dict[Reason, np.ndarray] = {}
        self.may_hold_out, self.found_again, self.in_blocks = self.counted, NO_PAIRS, False
        self.too_costly: int | None = None

    def draw(self, searched: int = 0) -> Drawn:
        """`searched` counts the searches that an earlier draw has spent."""
        if self.times is not None:
            self._draw_periods(self.times)
        elif self.request.sites is not None:
            self._draw_sites(self.request.sites)
        else:
            self._draw_at_random()
        self._leave_out_augmentations()
        self._separate(self.relations.pairs)
        # An image is compared with its best candidates only, so new pairs can show once others are left out.
        most = max(_MOST_SEARCHES, _MOST_SEARCHED // max(1, int((self.sides != LEFT_OUT).sum())))
        for attempt in range(most - searched):
            if not len(crossing := self._crossing_when_searched_again()):
                return self._finished(unsettled=False)
            if not searched and not self._is_cut:
                known = replace(self.relations, found_later=self.found_again)
                return replace(self, relations=known).draw(searched=1)
            self._separate(crossing, both_ends=attempt > 0)
        return self._finished(unsettled=True)

    @property
    def _is_cut(self) -> bool:
        return self.in_blocks or self.times is not None

    def _place(self, sides: np.ndarray, reason: Reason) -> None:
        self.sides[self.rows] = sides[self.rows]
        self.left_out[reason] = self.rows[sides[self.rows] == LEFT_OUT]

    def _leave_out(self, rows: np.ndarray, reason: Reason) -> None:
        self.left_out[reason] = np.union1d(self.left_out.get(reason, rows), rows)
        self.sides[rows] = LEFT_OUT

    def _too_few_units(self) -> NoSplit:
        wanted = f"{len(self.shares)} folds" if self.in_folds else listing(self.request.whole_shares)
        return NoSplit(
            f"Related images form {counted(len(np.unique(self.units[self.counted])), 'group')}, "
            f"too few for {wanted}.\n"
            "Ask for fewer splits, or pass finer --groups, or --ssim 1 to join exact copies only."
        )

    # The three ways to split.

    def _draw_sites(self, sites: np.ndarray) -> None:
        """A group that spans sites goes to that of most of its images."""
        units = codes(self.units[self.rows])
        if units.max() + 1 < len(self.shares):
            raise self._too_few_units()
        by_site = scipy.sparse.csr_array((np.ones(len(units)), (units, sites)))
        self.sides[self.rows] = np.asarray(by_site.argmax(axis=1)).ravel()[units]

    def _draw_periods(self, times: np.ndarray) -> None:
        undated = self.counted[np.isnan(times[self.counted])]
        if (distinct := len(np.unique(times[np.setdiff1d(self.counted, undated)]))) < len(self.shares):
            raise AuditError(
                f"--by-time: the images have {counted(distinct, 'different time')}, too few for {len(self.shares)} "
                "periods. Name another column, or ask for fewer splits."
            )
        sides = periods_of(times, np.setdiff1d(self.counted, undated), self.relations, self.shares)
        sides[undated] = TRAIN
        self._place(sides, "other period")
        self._leave_out(undated, "no time")

    def _draw_at_random(self) -> None:
        """Whole units, unless they leave a split far from its share and blocks do not cost most of the data."""
        whole, blocks = self._whole_units(), None
        if whole is None or not self._fits(*whole):
            blocks = draw_with_blocks(
                self.dataset, self.rows, self.relations, self.shares, self.seed, copies_too=whole is None
            )
        lost = 0 if blocks is None else int((blocks[self.counted] == LEFT_OUT).sum())
        if blocks is not None and (whole is None or 2 * lost <= len(self.counted)):
            self._place(blocks, "between")
            self.in_blocks = True
        elif whole is not None:
            self._place(whole[0], "between")
            self.may_hold_out, self.too_costly = whole[1], lost or None
        else:
            raise self._too_few_units()

    def _whole_units(self) -> tuple[np.ndarray, np.ndarray] | None:
        """By row its side, and the rows that may be held out. None if there are too few units."""
        rows, shares, first = self._to_draw_from(), self.shares, 0
        if len(rows) < len(self.counted):  # the others are train's already
            shares = self.shares * len(self.counted) / len(rows)
            shares[TRAIN] = 1 - shares[1:].sum()
            first = int(shares[TRAIN] * len(rows) < 1)
            shares = shares[first:] / shares[first:].sum()
        if len(np.unique(self.units[rows])) < len(shares):
            return None
        by_unit = np.full(self.units.max() + 1, TRAIN)
        by_unit[self.units[rows]] = first + (
            draw_groups(self.dataset, rows, self.units, shares, self.seed) if len(shares) > 1 else 0
        )
        sides = by_unit[self.units]
        return (sides, rows) if (sides[self.counted] == TRAIN).any() else None

    def _to_draw_from(self) -> np.ndarray:
        """The originals; and if those are too few for the held-out splits, versions of photos that have none."""
        is_original = ~self.relations.augmented[self.counted]
        if self.in_folds or is_original.all():
            return self.counted
        originals, wanted = self.counted[is_original], self.shares[1:].sum() * len(self.counted)
        if len(originals) >= (1 - SIZE_TOLERANCE) * wanted:
            return originals
        others = self.counted[~self.relations.has_original[self.counted]]
        turns = np.random.default_rng([self.seed, 3]).permutation(self.units.max() + 1)[self.units[others]]
        last_turn = np.sort(turns)[: round(wanted) - len(originals)].max(initial=-1)
        return np.union1d(originals, others[turns <= last_turn])

    def _fits(self, sides: np.ndarray, may_hold_out: np.ndarray) -> bool:
        sizes = np.bincount(sides[may_hold_out], minlength=len(self.shares))
        sizes[TRAIN] = (sides[self.counted] == TRAIN).sum()
        return bool((sizes + 1 >= _LEAST_OF_A_SHARE * self.shares * sizes.sum()).all())

    # What follows any of them.

    def _leave_out_augmentations(self) -> None:
        relations = self.relations
        if relations.augmentations is None:
            return
        held_out = np.flatnonzero(self.sides >= (TRAIN if self.in_folds else TRAIN + 1))
        mosaics, parts = relations.mosaic_parts.T
        showing = mosaics[np.isin(parts, held_out) & (self.sides[mosaics] == TRAIN)]
        self._leave_out(np.union1d(np.setdiff1d(held_out, self.may_hold_out), showing), "augmentation")
        if relations.originals_are_present:  # otherwise the augmentations are all that train has
            untraced = relations.untraced(self.dataset.splits, held_out)
            spared = relations.mosaic[untraced] & self.keeps_mosaics
            self._leave_out(untraced[(self.sides[untraced] == TRAIN) & ~spared], "untraced")

    def _crossing_when_searched_again(self) -> np.ndarray:
        if self.search_again is None or not (self.sides[self.rows] == LEFT_OUT).any():
            return NO_PAIRS
        self.found_again = self.search_again(Assignment(named_splits(self.dataset, self.request, self.sides)))
        ends = self.sides[self.found_again]
        return self.found_again[(ends != LEFT_OUT).all(axis=1) & (ends[:, 0] != ends[:, 1])]

    def _separate(self, pairs: np.ndarray, *, both_ends: bool = False) -> None:
        """Leave out the fewest images that part these pairs. `both_ends` leaves out more, to save searches."""
        parted = pairs if both_ends else separated(self.sides, 1 + self.relations.counts, pairs) != self.sides
        with_partners = np.isin(self.dataset.partners, self.dataset.partners[parted])
        self._leave_out(np.flatnonzero(with_partners & (self.sides != LEFT_OUT)), "between")

    def _finished(self, *, unsettled: bool) -> Drawn:
        groups = self.relations.units_among(self.sides != LEFT_OUT) if self._is_cut else self.units
        fits = self._fits(self.sides, self.counted[self.sides[self.counted] != LEFT_OUT])
        if self.one_per_group:
            drawn = named_splits(self.dataset, self.request, self.sides)
            held_out = [drawn[name] for name in self.request.held_out if name in drawn]
            self._leave_out(beyond_one_per_group(self.dataset, held_out, groups, self.seed), "one per group")
        left_out = {reason: rows for reason, rows in self.left_out.items() if len(rows)}
        reasons = {
            int(row): why for reason, why in _IN_THE_RECORDS.items() for row in left_out.get(reason, ())
        }
        if self._is_cut and (
            empty := [name for place, name in enumerate(self.request.whole_shares) if place not in self.sides]
        ):
            raise NoSplit(
                f"No image is left for {listing(empty)}, since too many share a time or are related to others.\n"
                "Ask for fewer splits, or pass finer --groups."
            )
        assignment = Assignment(named_splits(self.dataset, self.request, self.sides), reasons)
        return Drawn(assignment, groups, left_out, self.in_blocks, fits, self.too_costly, unsettled)
