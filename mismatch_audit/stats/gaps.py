"""Accuracy, hardness and difference gaps (Lu et al. 2020), with intervals.

A cell is one accuracy of every model, such as `src_to_tgt`: trained on the source, tested on the
target. It is held as a (1 + resamples, models) array whose first row is the observed value, so
whatever is computed from cells is computed inside every resample too.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

GAPS = {
    "accuracy_gap": ("src_to_src", "src_to_tgt"),
    "hardness_gap": ("src_to_src", "tgt_to_tgt"),
    "difference_gap": ("tgt_to_tgt", "src_to_tgt"),
}
RESAMPLES = 4000
WEIGHTS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Marked:
    """One test set: for each cell, which images were right, as bool (models, seeds, images)."""

    correct: Mapping[str, np.ndarray]
    groups: np.ndarray | None = None


@dataclass(frozen=True)
class Line:
    slope: float
    intercept: float
    slope_ci: list[float] | None


def gaps_of(cells: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Those of the three gaps that the cells determine."""
    return {gap: cells[a] - cells[b] for gap, (a, b) in GAPS.items() if a in cells and b in cells}


def resampled_cells(
    test_sets: list[Marked], rng: np.random.Generator, resamples: int = RESAMPLES
) -> dict[str, np.ndarray]:
    """Accuracies in percent. Test sets are resampled independently, each once for all its cells."""
    seeds = next(iter(test_sets[0].correct.values())).shape[1]
    seed_weights = _seed_weights(seeds, rng, resamples)
    cells: dict[str, np.ndarray] = {}
    for test_set in test_sets:
        correct = np.stack(list(test_set.correct.values()))
        by_seed = correct.mean(axis=-1)
        observed = by_seed.mean(axis=-1)
        drawn = _bootstrap_means(correct.mean(axis=2), test_set.groups, rng, resamples)
        drawn += np.einsum("rs,cms->rcm", seed_weights, by_seed - observed[..., None])
        both = 100 * np.concatenate([observed[None], drawn])
        cells.update(zip(test_set.correct, both.swapaxes(0, 1), strict=True))
    return cells


def _bootstrap_means(
    scores: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator, resamples: int
) -> np.ndarray:
    """Means over the last axis, as (resamples, ...), drawing whole groups if there are any."""
    images = scores.shape[-1]
    _, unit = np.unique(np.arange(images) if groups is None else groups, return_inverse=True)
    sizes = np.bincount(unit).astype(float)
    totals = np.stack([np.bincount(unit, row) for row in scores.reshape(-1, images)], axis=1)
    units, means = len(sizes), []
    at_once = max(1, WEIGHTS_AT_ONCE // units)
    for start in range(0, resamples, at_once):
        picks = rng.integers(units, size=(min(at_once, resamples - start), units))
        weights = np.stack([np.bincount(row, minlength=units) for row in picks]).astype(float)
        means.append(weights @ totals / (weights @ sizes)[:, None])
    return np.concatenate(means).reshape(resamples, *scores.shape[:-1])


def _seed_weights(seeds: int, rng: np.random.Generator, resamples: int) -> np.ndarray:
    """Multipliers of the seeds' deviations that give any mean over seeds Student's t law.

    Drawing three seeds with replacement could never leave their range, so it would cover the
    truth in three runs out of four at best.
    """
    if seeds == 1:
        return np.zeros((resamples, 1))
    scale = np.sqrt(seeds * rng.chisquare(seeds - 1, (resamples, 1)))
    return rng.standard_normal((resamples, seeds)) / scale


def interval(values: np.ndarray, alpha: float) -> list[float] | None:
    """The percentile interval of a (1 + resamples,) array; None if there are no resamples."""
    return np.quantile(values[1:], [alpha / 2, 1 - alpha / 2]).tolist() if values[1:].size else None


def mean_interval(values: np.ndarray, alpha: float) -> list[float] | None:
    """Student's interval of the mean; None if the values have no scatter to go by."""
    if np.ptp(values) < 1e-9:
        return None
    reach = stats.t.ppf(1 - alpha / 2, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))
    return [float(values.mean() - reach), float(values.mean() + reach)]


def fit_line(x: np.ndarray, y: np.ndarray, alpha: float) -> Line | None:
    """Least squares over the models; None unless their x differ.

    The slope is refitted inside each resample. Without resamples its interval is the usual
    t interval, which measures the scatter of the models about the line instead.
    """
    varied = np.ptp(x, axis=1) > 1e-9
    if not varied[0]:
        return None
    centred = x[varied] - x[varied].mean(axis=1, keepdims=True)
    slopes = (centred * y[varied]).sum(axis=1) / (centred**2).sum(axis=1)
    slope, intercept = float(slopes[0]), float(y[0].mean() - slopes[0] * x[0].mean())
    freedom = x.shape[1] - 2
    if len(x) > 1 or freedom == 0:
        return Line(slope, intercept, interval(slopes, alpha))
    residuals = y[0] - intercept - slope * x[0]
    error = np.sqrt((residuals**2).sum() / freedom / (centred**2).sum())
    reach = float(stats.t.ppf(1 - alpha / 2, freedom) * error)
    return Line(slope, intercept, [slope - reach, slope + reach])
