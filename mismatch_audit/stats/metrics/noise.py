"""Whether two sets of samples differ in a metric by more than the choice of their images would give.

Each metric is taken on a whole set. Its noise is the grouped jackknife's: how it moves as each part is left out.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import scipy.stats
import torch

from mismatch_audit.stats.metrics.sets import FeatureSet

FEWEST_SAMPLES = 30
_PARTS, _PARTS_OF_A_LARGE_SET, _LARGE = 20, 10, 2000
Measures = Mapping[str, Callable[[FeatureSet], float]]  # by metric, against a fixed reference


@dataclass(frozen=True)
class Jackknife:
    whole: float
    without_each_part: np.ndarray


@dataclass(frozen=True)
class Contrast:
    difference: float
    standard_error: float
    p_value: float


def jackknife(features: np.ndarray, measures: Measures, device: torch.device) -> dict[str, Jackknife]:
    """The `features` must be in random order."""
    count = _PARTS if len(features) <= _LARGE else _PARTS_OF_A_LARGE_SET
    parts = np.arange(len(features)) % count

    def measured(rows: np.ndarray) -> list[float]:
        each = FeatureSet(rows, device)
        return [measure(each) for measure in measures.values()]

    whole, without = measured(features), np.array([measured(features[parts != k]) for k in range(count)])
    return {name: Jackknife(whole[k], without[:, k]) for k, name in enumerate(measures)}


def contrast(first: Jackknife, second: Jackknife) -> Contrast:
    """A t test, for two sets of one size.

    The parts are paired. That is right for independent sets, and gains power where both came from the same latents.
    """
    difference, each = first.whole - second.whole, first.without_each_part - second.without_each_part
    error = float(np.sqrt((len(each) - 1) * each.var()))
    if np.ptp(each) < 1e-12:  # no part moves it, so it is as sure as the sign test can be
        return Contrast(difference, 0.0, 1.0 if abs(difference) < 1e-9 else 2.0 ** (1 - len(each)))
    return Contrast(difference, error, float(2 * scipy.stats.t.sf(abs(difference) / error, len(each) - 1)))
