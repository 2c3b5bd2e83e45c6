"""Figures that compare generated features with real ones. To add one to `audit samples`, give it a line in METRICS."""

from collections.abc import Callable
from dataclasses import dataclass

from mismatch_audit.stats.metrics import manifold
from mismatch_audit.stats.metrics.frechet import frechet_terms
from mismatch_audit.stats.metrics.kid import kernel_distance
from mismatch_audit.stats.metrics.sets import FeatureSet


@dataclass(frozen=True)
class Metric:
    label: str
    compute: Callable[[FeatureSet, FeatureSet], float]  # of the real features and the generated ones
    meaning: str
    spec: str = ".3f"
    in_fid_table: bool = False


def _frechet(real: FeatureSet, generated: FeatureSet) -> float:
    return sum(frechet_terms(real.gaussian, generated.gaussian))


METRICS = {
    "fid": Metric("FID", _frechet, "a distance between Gaussians fitted to the features", in_fid_table=True),
    "kid": Metric("KID", kernel_distance, "a kernel distance that the size does not bias", ".4g"),
    "precision": Metric("precision", manifold.precision, "the share of samples that lie among real images"),
    "recall": Metric("recall", manifold.recall, "the share of real images that lie among samples"),
    "density": Metric("density", manifold.density, "how densely real images lie around a sample"),
    "coverage": Metric("coverage", manifold.coverage, "the share of real images with a sample close by"),
}
