"""Whether samples copy, or hug, the training set more than real held-out images do."""

from dataclasses import dataclass

import numpy as np
import scipy.stats


@dataclass(frozen=True)
class Nearness:
    share_nearer: float  # the chance that a sample is nearer to train than a held-out image is; 0.5 is even
    p_value: float


def copying_p_value(samples: np.ndarray, held_out: np.ndarray) -> float:
    """Fisher's one-sided test. Each array says which of its images are copies of a train image."""
    table = [[each.sum(), (~each).sum()] for each in (samples, held_out)]
    return float(scipy.stats.fisher_exact(table, alternative="greater").pvalue)


def nearness(samples: np.ndarray, held_out: np.ndarray) -> Nearness:
    """The test of Meehan et al. (2020), in one cell. The arrays hold each image's distance to the nearest in train."""
    test = scipy.stats.mannwhitneyu(samples, held_out, alternative="less", method="asymptotic")
    return Nearness(1 - float(test.statistic) / (len(samples) * len(held_out)), float(test.pvalue))
