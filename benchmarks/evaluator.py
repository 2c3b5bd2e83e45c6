"""What a round of `Evaluator` costs beside extracting its samples alone, and whether its FID is `audit samples`'s."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.shifts import random_pool
from benchmarks.timing import empty_cache
from benchmarks.weights import save_random_inception
from mismatch_audit import Evaluator, audit_samples
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.runtime.options import ExtractorOptions

REAL, SAMPLES, BATCH = 4200, 2000, 100  # enough real images for a whole covariance, and for the floor
FEW = 200  # samples on which the two FIDs are compared
METRICS = ["fid", "kid", "precision", "recall", "density", "coverage"]


def cpu_seconds(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    outcome = work()
    return time.process_time() - start, outcome


def one_round(evaluator: Evaluator, samples: np.ndarray) -> dict[str, float]:
    """As a training loop has them: NCHW floats in -1..1, a batch at a time."""
    evaluator.reset()
    for batch in torch.tensor(samples).permute(0, 3, 1, 2).split(BATCH):
        evaluator.update(batch / 127.5 - 1)
    return evaluator.compute()


def compared(real: np.ndarray, samples: np.ndarray, **options: Any) -> dict[str, Any]:
    evaluator = Evaluator(real, METRICS, value_range=(-1, 1), **options)
    [entry] = audit_samples(real, samples=samples[:FEW], splits=1, **options).results
    source = FeatureSource(ExtractorOptions(**options))
    runner = source.runner(source.compute)
    list(runner.run(enumerate(samples[:8])))
    extraction, batches = cpu_seconds(lambda: [features for _, features in runner.run(enumerate(samples))])
    evaluator.update(np.concatenate(batches))  # so that the first round need not extract them again
    first, _ = cpu_seconds(evaluator.compute)
    later, figures = cpu_seconds(lambda: one_round(evaluator, samples))
    return {
        "precision": source.compute.precision,
        "extraction_cpu_seconds": extraction,
        "first_compute_cpu_seconds": first,
        "later_round_cpu_seconds": later,
        "later_round_over_extraction": later / extraction,
        "figures": figures,
        "fid_of_few": {
            "evaluator": one_round(evaluator, samples[:FEW])["fid"],
            "audit_samples": entry["fid"],
        },
    }


def measure(dataset: str, device: str) -> dict[str, Any]:
    real, samples = np.split(random_pool(dataset, 0, REAL + SAMPLES)[0], [REAL])
    with tempfile.TemporaryDirectory() as folder, empty_cache():
        weights = save_random_inception(Path(folder) / "weights.pth")
        return {
            "resnet18": compared(real, samples, extractor="resnet18", resolution=64, device=device),
            "inception": compared(real, samples, weights=weights, device=device),
        }
