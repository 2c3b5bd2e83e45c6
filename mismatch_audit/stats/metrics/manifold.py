"""Metrics from the ball around each image that reaches its k-th nearest neighbour.

Precision and recall are those of Kynkäänniemi et al. (2019), and density and coverage those of Naeem et al. (2020).
"""

from dataclasses import dataclass

import torch

from mismatch_audit.stats.metrics.sets import FeatureSet
from mismatch_audit.stats.neighbours import nearest, squared_distances

PRECISION_NEIGHBOURS, DENSITY_NEIGHBOURS = 3, 5


@dataclass(frozen=True)
class Overlap:
    precision: float
    recall: float
    density: float
    coverage: float


def precision(real: FeatureSet, generated: FeatureSet) -> float:
    return generated.once(_usual_overlap, real).precision


def recall(real: FeatureSet, generated: FeatureSet) -> float:
    return generated.once(_usual_overlap, real).recall


def density(real: FeatureSet, generated: FeatureSet) -> float:
    return generated.once(_usual_overlap, real).density


def coverage(real: FeatureSet, generated: FeatureSet) -> float:
    return generated.once(_usual_overlap, real).coverage


def _usual_overlap(generated: FeatureSet, real: FeatureSet) -> Overlap:
    return overlap(real, generated)


def squared_radii(each: FeatureSet) -> torch.Tensor:
    """Column k is the squared distance to the k-th nearest other row."""
    return nearest(each.rows, each.rows, DENSITY_NEIGHBOURS + 1)[0].square()


def overlap(real: FeatureSet, generated: FeatureSet, k: int = PRECISION_NEIGHBOURS) -> Overlap:
    """`k`, up to 5, is that of precision and recall. Density and coverage always take 5."""
    radii, own = real.once(squared_radii), generated.once(squared_radii)[:, k, None]
    recalled, covered = torch.zeros(2, len(real), dtype=torch.bool, device=real.device)
    inside, balls = torch.zeros(2, dtype=torch.int64, device=real.device)
    for at, squares in squared_distances(generated.rows, real.rows):
        inside += (squares <= radii[:, k]).any(dim=1).sum()
        recalled |= (squares <= own[at]).any(dim=0)
        within = squares < radii[:, DENSITY_NEIGHBOURS]
        balls += within.count_nonzero()
        covered |= within.any(dim=0)
    return Overlap(
        precision=int(inside) / len(generated),
        recall=int(recalled.sum()) / len(real),
        density=int(balls) / (DENSITY_NEIGHBOURS * len(generated)),
        coverage=int(covered.sum()) / len(real),
    )
