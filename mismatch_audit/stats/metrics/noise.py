"""Whether two sets of samples differ in a metric by more than the choice of their images would give."""

from collections.abc import Mapping

import numpy as np
import scipy.stats
import torch

from mismatch_audit.runtime.devices import falls_back_to_cpu
from mismatch_audit.stats.metrics import METRICS
from mismatch_audit.stats.metrics.sets import FeatureSet

_MOST_BLOCKS, _FEWEST_BLOCKS, _SMALLEST_BLOCK = 10, 3, 10
Blocks = Mapping[str, np.ndarray]  # by metric: its value in each block


def block_count(size: int) -> int:
    """How many blocks sets of this size are cut into, or 0 if they are too small for that."""
    count = min(_MOST_BLOCKS, size // _SMALLEST_BLOCK)
    return count if count >= _FEWEST_BLOCKS else 0


@falls_back_to_cpu
def in_blocks(real: np.ndarray, generated: np.ndarray, device: torch.device) -> Blocks:
    """Each metric on disjoint parts of two shuffled sets of one size.

    Random subsets of one sample set overlap, so their spread hides most of its noise. Disjoint parts are independent.
    """
    count = block_count(len(real))
    pairs = [
        (FeatureSet(a, device), FeatureSet(b, device))
        for a, b in zip(np.array_split(real, count), np.array_split(generated, count), strict=True)
    ]
    return {name: np.array([metric.compute(*pair) for pair in pairs]) for name, metric in METRICS.items()}


def p_value_of(differences: np.ndarray) -> float:
    """The p-value of a paired t test over the blocks."""
    if np.ptp(differences) == 0:
        return 1.0 if differences[0] == 0 else 2.0 ** (1 - len(differences))  # the sign test's
    return float(scipy.stats.ttest_1samp(differences, 0).pvalue)
