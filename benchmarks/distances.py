"""The two Fréchet distances of one split, from features, beside torch-fidelity."""

from typing import Any

import numpy as np
import torch
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric

from benchmarks.timing import seconds
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.stats.metrics.frechet import fit_gaussian, frechet_terms

DIMENSIONS = 2048


def synthetic_features(count: int, seed: int) -> np.ndarray:
    """Correlated, non-negative and of full rank, as Inception's are. The time taken does not depend on more."""
    mixing = np.random.default_rng(0).standard_normal((64, DIMENSIONS), np.float32) / 8
    rng = np.random.default_rng([1, seed])
    features = rng.standard_normal((count, DIMENSIONS), np.float32)
    for block in np.array_split(features, max(1, count // 1000)):
        block += rng.standard_normal((len(block), 64), np.float32) @ mixing
    return features.clip(min=0, out=features)


def compare(count: int, device: torch.device) -> dict[str, float]:
    reference, *others = (synthetic_features(count, seed) for seed in range(3))
    found = {}

    def ours() -> None:
        fitted = fit_gaussian(reference, device)
        found["ours"] = [sum(frechet_terms(fitted, fit_gaussian(other, device))) for other in others]

    def peer() -> None:
        fitted, *rest = (fid_features_to_statistics(torch.from_numpy(x)) for x in (reference, *others))
        found["peer"] = [
            fid_statistics_to_metric(fitted, x, False)["frechet_inception_distance"] for x in rest
        ]

    own, theirs = seconds(ours, 3), seconds(peer)
    return {
        "seconds": own,
        "torch_fidelity_seconds": theirs,
        "share_of_its_time": own / theirs,
        "relative_difference": float(np.abs(np.divide(found["ours"], found["peer"]) - 1).max()),
    }


def measure(dataset: str, device: str) -> dict[str, Any]:
    return {str(n): compare(n, resolve_compute(device).statistics_device) for n in (1_000, 10_000)}
