"""The verdict's time beside dataeval's DriftMMD, and its memory, from features."""

from typing import Any

import numpy as np

from benchmarks.distances import synthetic_features
from benchmarks.timing import python_cost, seconds
from mismatch_audit.measure.properties import MEASURES
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.stats.verdict.judge import Rules, judge
from mismatch_audit.stats.verdict.sample import Sample

PERMUTATIONS = 999


def sample(a_side: int) -> Sample:
    rng, rows = np.random.default_rng(0), np.arange(2 * a_side)
    hashes, properties = [row.tobytes() for row in rows], rng.normal(size=(len(rows), len(MEASURES)))
    return Sample(rows >= a_side, rows % 10, None, rows, hashes, synthetic_features(len(rows), 0), properties)


def hold_or_judge(judged: bool, device: str) -> None:
    large = sample(10_000)
    if judged:
        judge(large, Rules(0.01, 1999), resolve_compute(device).statistics_device)


def measure(dataset: str, device: str) -> dict[str, Any]:
    from dataeval.shift import DriftMMD

    small, where = sample(2_000), resolve_compute(device).statistics_device
    train, test = np.split(small.features, 2)
    ours = seconds(lambda: judge(small, Rules(0.01, PERMUTATIONS), where), 3)
    peer = seconds(lambda: DriftMMD(n_permutations=PERMUTATIONS, device=where).fit(train).predict(test))
    held, judged = (
        python_cost("-c", f"from benchmarks.verdict import *; hold_or_judge({flag}, {device!r})")
        for flag in (False, True)
    )
    return {
        "2000": {"seconds": ours, "dataeval_seconds": peer, "speedup": peer / ours},
        "10000": {
            "seconds": judged.seconds - held.seconds,
            "gb_beyond_features": judged.peak_gb - held.peak_gb,
        },
    }
