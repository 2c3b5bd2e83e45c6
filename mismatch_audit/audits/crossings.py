"""How many copies and groups lie on two sides of a split, before and after it is drawn again."""

from dataclasses import replace

import numpy as np

from mismatch_audit.audits.copy_keys import in_two_splits
from mismatch_audit.audits.options import CopyOptions
from mismatch_audit.audits.results.remix import Crossings
from mismatch_audit.audits.searching import search_of
from mismatch_audit.copies.by_aligning import joined_groups
from mismatch_audit.copies.related import suggestions_for
from mismatch_audit.data.assign import Assignment
from mismatch_audit.data.comparison import every_pair
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements

ALIGNED_UP_TO = (
    50_000  # images. Past it a remix counts exact copies only, since aligning would take many times as long
)


def leaked_images(dataset: Dataset, measurements: Measurements, options: CopyOptions) -> int:
    """Those that have a copy in an earlier split, as `audit leaks` finds them."""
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
    """Among all splits. The groups are the dataset's own, joined with those that its names and columns suggest."""
    dataset, rows = replace(dataset, compared=None), np.concatenate(list(assignment.rows.values()))
    if len(dataset) > ALIGNED_UP_TO and options.ssim is None and not always_align:
        options, suggested = CopyOptions(device=options.device, ssim=1), []
    else:
        suggested = [each.groups for each in suggestions_for(dataset, measurements)]
    groupings = [*suggested, *([] if dataset.groups is None else [dataset.groups])]
    groups = joined_groups(*groupings) if groupings else None

    def count(split: Dataset, measured: Measurements, own: np.ndarray) -> Crossings:
        return {
            "leaks": leaked_images(split, measured, options),
            "exact_only": options.ssim == 1,
            "shared_groups": None if groups is None else in_two_splits(groups[own], split.splits),
        }

    before = count(dataset, measurements, np.arange(len(dataset)))
    return before, count(assignment.applied(dataset), measurements.take(rows), rows)
