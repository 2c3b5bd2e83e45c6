"""How many copies and groups lie on two sides of a split, before and after it is drawn again."""

from dataclasses import replace

import numpy as np

from mismatch_audit.checks.copies.pairs import in_two_splits
from mismatch_audit.copies.by_aligning import joined_groups
from mismatch_audit.copies.related import suggestions_for
from mismatch_audit.core.options.shared import CopyOptions
from mismatch_audit.core.searching import search_of
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.comparison import every_pair
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.repair.remix.keys import Crossings

# With more images than this, a remix counts exact copies only, since aligning would take many times as long.
ALIGNED_UP_TO = 50_000


def leaked_images(dataset: Dataset, measurements: Measurements, options: CopyOptions) -> int:
    """How many images have a copy in an earlier split, as `audit leaks` finds them."""
    search = search_of(dataset, measurements, options)
    return len(
        {copy.row for pair in every_pair(dataset) for copy in search.between(pair.query, pair.reference)}
    )


def crossings(
    dataset: Dataset,
    measurements: Measurements,
    assignment: Assignment,
    options: CopyOptions,
    *,
    always_align: bool = False,
) -> tuple[Crossings, Crossings]:
    """Before and after the assignment, among all splits.

    The groups are the dataset's own, joined with those that its names and columns suggest.
    """
    dataset = replace(dataset, compared=None)
    groupings = []
    if len(dataset) > ALIGNED_UP_TO and options.ssim is None and not always_align:
        options = CopyOptions(device=options.device, ssim=1)
    else:
        groupings += [each.groups for each in suggestions_for(dataset, measurements)]
    if dataset.groups is not None:
        groupings.append(dataset.groups)
    groups = joined_groups(*groupings) if groupings else None

    def count(state: Dataset, measured: Measurements, source_rows: np.ndarray) -> Crossings:
        return {
            "leaks": leaked_images(state, measured, options),
            "exact_only": options.ssim == 1,
            "shared_groups": None if groups is None else in_two_splits(groups[source_rows], state.splits),
        }

    rows = np.concatenate(list(assignment.rows.values()))
    before = count(dataset, measurements, np.arange(len(dataset)))
    return before, count(assignment.applied(dataset), measurements.take(rows), rows)
