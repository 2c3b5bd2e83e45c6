"""Which value of a column, such as a site or a year, is much more common in test than in train."""

from dataclasses import dataclass

import numpy as np
import scipy.stats

MATERIAL = 0.1  # the least excess of test's share over train's
_MOST_LEVELS = 20  # a column of numbers with more is cut at its quartiles


@dataclass(frozen=True)
class Excess:
    value: str
    train: float
    test: float
    p_value: float  # corrected for the column's other values


def excesses(
    values: np.ndarray, in_test: np.ndarray, groups: np.ndarray | None, *, are_names: bool = False
) -> list[Excess]:
    """The values whose share of test is materially above that of train, the largest excess first. They are text.

    Fisher's test counts a group once, unless the column is what gives the groups. Numbers that `are_names`
    have no order, and so are not cut into ranges.
    """
    names, numbers = np.unique(values, return_inverse=True)
    conditions = None if are_names else _ranges(names)
    if conditions is None:
        train, test = (
            np.bincount(numbers[side], minlength=len(names)) / side.sum() for side in (~in_test, in_test)
        )
        conditions = {str(name): names == name for name in names[test - train >= MATERIAL]}
        comparisons = len(names)
    else:
        comparisons = len(conditions)
    counted = np.arange(len(values))
    if groups is not None and len(np.unique(groups)) > len(names):
        counted = np.unique(2 * groups + in_test, return_index=True)[1]  # one row of a group in each split
    found = []
    for name, holds in conditions.items():
        has = holds[numbers]
        marked, drawn = has[counted], in_test[counted]
        p_value = scipy.stats.hypergeom.sf(marked[drawn].sum() - 1, len(counted), marked.sum(), drawn.sum())
        corrected = min(1.0, float(p_value) * comparisons)
        shares = float(has[~in_test].mean()), float(has[in_test].mean())
        found.append(Excess(name or "empty", *shares, corrected))
    material = [each for each in found if each.test - each.train >= MATERIAL]
    return sorted(material, key=lambda each: each.train - each.test)


def _ranges(names: np.ndarray) -> dict[str, np.ndarray] | None:
    """For a column of many numbers: which of them lie on either side of each quartile."""
    if len(names) <= _MOST_LEVELS:
        return None
    try:
        numbers = np.where(names == "", "nan", names).astype(float)
    except ValueError:
        return None
    cuts = np.nanquantile(numbers, [0.25, 0.5, 0.75], method="lower")
    lower = {f"up to {cut:g}": numbers <= cut for cut in cuts}
    upper = {f"over {cut:g}": numbers > cut for cut in cuts}
    return lower | upper
