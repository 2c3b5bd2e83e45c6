"""What a perfect model gets as its Fréchet distance from a whole reference set. Few images make that well over 0."""

from collections.abc import Mapping

import numpy as np
import torch

from mismatch_audit.runtime.devices import falls_back_to_cpu
from mismatch_audit.stats.metrics.frechet import fit_gaussian, frechet_terms
from mismatch_audit.stats.subsets import shuffled

_SMALLEST = 8  # samples, in a table of floors


@falls_back_to_cpu
def frechet_floor(
    features: np.ndarray, count: int, groups: np.ndarray | None, seed: int, device: torch.device
) -> float | None:
    """The distance of `count` real images from all these `features`, or None if those are too few to tell.

    It is measured between `count` of the rows, or half of them, and the rest, and scaled to the asked sizes by
    1 / samples + 1 / reference. `groups` are by row.
    """
    total, width = features.shape
    taken = min(count, total // 2)
    if taken < 2 or (taken < count and taken < width):
        return None
    order = shuffled(np.arange(total), groups, np.random.default_rng([seed, 9]))
    rest, stand_ins = (fit_gaussian(features[rows], device) for rows in (order[taken:], order[:taken]))
    return sum(frechet_terms(rest, stand_ins)) * _bias(count, total) / _bias(taken, total - taken)


def floor_table(
    features: np.ndarray, groups: np.ndarray | None, seed: int, device: torch.device
) -> dict[int, float]:
    """By number of samples, doubling up to half of the rows: enough for `interpolated_floor` without the features."""
    half = len(features) // 2
    counts = [*(_SMALLEST << step for step in range(half.bit_length()) if _SMALLEST << step < half), half]
    floors = {count: frechet_floor(features, count, groups, seed, device) for count in counts}
    return {count: floor for count, floor in floors.items() if floor}


def interpolated_floor(table: Mapping[int, float], count: int, total: int, width: int) -> float | None:
    """`frechet_floor`, from the `floor_table` of `total` rows of `width` features."""
    if not table or count < min(table):
        return None
    if count > (most := max(table)):
        return table[most] * _bias(count, total) / _bias(most, total) if most >= width else None
    counts, floors = np.log(sorted(table.items())).T
    return float(np.exp(np.interp(np.log(count), counts, floors)))


def _bias(first: int, second: int) -> float:
    """With more rows than features, the distance between two samples of one distribution is in proportion to this."""
    return 1 / first + 1 / second
