"""Figures that compare two sets of features. To add one to the table of `audit fid`, give it a line in METRICS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mismatch_audit.stats.metrics.frechet import frechet_distances


@dataclass(frozen=True)
class Metric:
    label: str
    # From reference features and other sets of features to one figure for each of the others.
    compute: Callable[[np.ndarray, Sequence[np.ndarray], torch.device], list[float]]


METRICS = {"fid": Metric("FID", frechet_distances)}
