"""What a new split must keep on one side, and which of those ties it may cut by leaving images out."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.copies.augmentations import Augmentations
from mismatch_audit.copies.related import joined_groups
from mismatch_audit.core.audit import Audit
from mismatch_audit.data.table.assign import Assignment

NO_PAIRS = np.empty((0, 2), np.int64)
_PHOTOS_IN_A_MOSAIC = 4
_ORIGINALS_PRESENT = 0.25  # the share of augmentations that must be tied to an original


@dataclass(frozen=True)
class Relations:
    """Pairs are (n, 2) rows, and the other arrays are by row."""

    bound: np.ndarray  # a number shared by what is never parted: a patient's images, or a photo's versions
    copies: np.ndarray
    overlaps: np.ndarray
    neighbours: np.ndarray  # in a video, a burst or a scene
    places: np.ndarray | None  # (rows, axes): where each image lies among its neighbours
    augmentations: Augmentations | None
    found_later: np.ndarray = field(default_factory=NO_PAIRS.copy)  # by a search of a draw's images alone

    def without_overlaps(self) -> "Relations":
        return replace(self, overlaps=NO_PAIRS)

    @cached_property
    def augmented(self) -> np.ndarray:
        return np.zeros(len(self.bound), bool) if self.augmentations is None else self.augmentations.augmented

    @cached_property
    def mosaic(self) -> np.ndarray:
        return np.zeros(len(self.bound), bool) if self.augmentations is None else self.augmentations.mosaic

    @cached_property
    def pairs(self) -> np.ndarray:
        """All that must not lie in two splits."""
        return np.concatenate([self.copies, self.overlaps, self.found_later, self.neighbours])

    @cached_property
    def ties(self) -> np.ndarray:
        """The pairs that join their images. Mosaics would join all photos, so they are left out instead."""
        alike = np.concatenate([self.copies, self.overlaps, self.found_later])
        return np.concatenate([alike[~self.mosaic[alike].any(axis=1)], self.neighbours])

    @cached_property
    def units(self) -> np.ndarray:
        return self.units_among(np.ones(len(self.bound), bool))

    def units_among(self, kept: np.ndarray) -> np.ndarray:
        """A number shared by all that is bound, or tied by way of the kept images."""
        return joined_groups(self.bound, components(len(kept), *self.ties[kept[self.ties].all(axis=1)].T))

    @cached_property
    def has_original(self) -> np.ndarray:
        """Whether an original is in its unit."""
        return np.isin(self.units, self.units[~self.augmented])

    @cached_property
    def originals_are_present(self) -> bool:
        """Whether the photos that were augmented are in the dataset themselves, as far as that can be seen."""
        return bool(self.augmented.any() and self.has_original[self.augmented].mean() >= _ORIGINALS_PRESENT)

    @cached_property
    def mosaic_parts(self) -> np.ndarray:
        """(n, 2): a mosaic, and an image that it shows a part of."""
        pairs = np.concatenate([self.pairs, self.pairs[:, ::-1]])
        return pairs[self.mosaic[pairs[:, 0]] & ~self.mosaic[pairs[:, 1]]]

    def untraced(self, old_splits: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """The rows of the augmentations that could have been made of one of these, for all that is known."""
        assert self.augmentations is not None
        mosaics, parts = self.mosaic_parts.T
        photos = np.unique(np.column_stack([mosaics, self.units[parts]]), axis=0)
        partly_traced = self.mosaic & (
            np.bincount(photos[:, 0], minlength=len(self.mosaic)) < _PHOTOS_IN_A_MOSAIC
        )
        unknown = partly_traced | (self.augmented & ~self.has_original & ~self.augmentations.has_source)
        # An augmentation was made of the photos of its own split.
        exposed = old_splits[np.isin(self.units, self.units[held_out])]
        return np.flatnonzero(unknown & np.isin(old_splits, exposed))

    @cached_property
    def counts(self) -> np.ndarray:
        """Whether it counts towards a split's share: each original, and one version of each photo that has none."""
        counts = ~self.augmented
        if (found := self.augmentations) is not None:
            stand_ins = found.stand_ins(np.arange(len(counts)))
            if self.originals_are_present:
                stand_ins = stand_ins[found.has_source[stand_ins] & ~found.mosaic[stand_ins]]
            counts[stand_ins] = True
        return counts


def pairs_among(audit: Audit, assignment: Assignment) -> np.ndarray:
    """The copies, overlaps and neighbours that a check of the assigned images alone will find, as our rows."""
    fresh = audit.afresh(assignment)
    adjacent = (each.neighbours.adjacent for each in fresh.suggestions if each.neighbours is not None)
    pairs = np.concatenate([fresh.copy_pairs(), fresh.overlaps.row_pairs(), *adjacent])
    return np.concatenate(list(assignment.rows.values()))[pairs]


def relations_of(audit: Audit) -> Relations:
    dataset, found = audit.dataset, audit.augmentations
    chains = [each.neighbours for each in audit.suggestions if each.neighbours is not None]
    bound = [
        dataset.partners,
        audit.overlaps.scene_groups(),
        *([] if dataset.groups is None else [dataset.groups]),
        *([] if found is None else [found.sources]),
        *(each.groups for each in audit.suggestions if each.neighbours is None),
    ]
    return Relations(
        joined_groups(*bound),
        audit.copy_pairs(),
        audit.overlaps.row_pairs(),
        np.concatenate([NO_PAIRS, *(each.near for each in chains)]),
        np.hstack([each.places for each in chains]) if chains else None,
        found,
    )
