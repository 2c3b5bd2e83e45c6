"""Intervals for the gap between the means of two sides, paired or not, which may each come in groups."""

import numpy as np
from scipy import stats

FEWEST_UNITS = 10  # below this the interval would rest on normality alone


def paired_interval(
    differences: np.ndarray, groups_a: np.ndarray | None, groups_b: np.ndarray | None, alpha: float
) -> tuple[float, float] | None:
    """A 1 - alpha interval, or None with too few pairs or groups.

    Two differences are dependent if they share a group on either side, so this is the two-way
    leave-one-group-out jackknife. Without groups it is exactly the paired t interval.
    """
    n = len(differences)
    a, b = (
        np.arange(n) if groups is None else np.unique(groups, return_inverse=True)[1]
        for groups in (groups_a, groups_b)
    )
    units = int(min(a.max(), b.max())) + 1
    if units < FEWEST_UNITS:
        return None
    mean = float(differences.mean(dtype=np.float64))
    both = np.unique(a * n + b, return_inverse=True)[1]
    by_a, by_b, by_both = (_jackknife_variance(differences - mean, g) for g in (a, b, both))
    # The two-way estimate can fall below a one-way one, or below zero, by chance.
    variance = max(by_a + by_b - by_both, by_a, by_b)
    half_width = float(stats.t.isf(alpha / 2, units - 1) * np.sqrt(variance))
    return mean - half_width, mean + half_width


def unpaired_interval(
    a: np.ndarray, b: np.ndarray, groups_a: np.ndarray | None, groups_b: np.ndarray | None, alpha: float
) -> tuple[float, float] | None:
    """A 1 - alpha interval for the mean of `b` less that of `a`, or None with too few values or groups.

    It is the jackknife that leaves out one group, from both sides if both have it. Without groups the variance is
    Welch's. The degrees of freedom are the smaller side's.
    """
    both = np.arange(len(a) + len(b)) if groups_a is None else np.concatenate([groups_a, groups_b])
    names, numbers = np.unique(both, return_inverse=True)
    sides = np.split(numbers, [len(a)])
    units = [len(np.unique(groups)) for groups in sides]
    if min(units) < FEWEST_UNITS:
        return None
    shifts = []
    for values, groups, count in zip((a, b), sides, units, strict=True):
        sums, sizes = (np.bincount(groups, each, len(names)) for each in (values - values.mean(), None))
        shifts.append(sums / (len(values) - sizes) * np.sqrt((count - 1) / count))
    half_width = float(stats.t.isf(alpha / 2, min(units) - 1) * np.linalg.norm(shifts[1] - shifts[0]))
    gap = float(b.mean() - a.mean())
    return gap - half_width, gap + half_width


def predicted_gap(values: np.ndarray, covariate: np.ndarray) -> float:
    """The gap in `values` between two sides that the covariate alone would give. Both are shaped (2, N).

    It is the covariate's own gap, times the slope of the values on it within the sides.
    """
    centred = covariate - covariate.mean(axis=1, keepdims=True)
    slope = (centred * values).sum() / max(np.square(centred).sum(), 1e-12)
    return float(slope * (covariate[1] - covariate[0]).mean())


def _jackknife_variance(centred: np.ndarray, groups: np.ndarray) -> float:
    sizes = np.bincount(groups)
    shifts = np.bincount(groups, centred) / (len(centred) - sizes)
    return float((len(sizes) - 1) * np.mean(shifts**2))
