"""An interval for the mean of paired differences, whose two sides may each come in groups."""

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
