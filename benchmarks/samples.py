"""`audit samples` from start to exit, beside torch-fidelity's FID, IS, KID, precision and recall of the same images.

python -m benchmarks.samples memory measures the metrics on 50,000 features against 50,000.
"""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import audit_cost, python_cost

COUNT = 500  # samples, and train images; test has half as many


def by_torch_fidelity(folder: str, weights: str, device: str) -> None:
    from torch_fidelity import calculate_metrics

    from benchmarks.fidelity_script import Images

    samples, train = (
        Images(np.load(Path(folder, name))["images"]) for name in ("samples.npz", "data/train.npz")
    )
    calculate_metrics(
        input1=samples,
        input2=train,
        **dict.fromkeys(["fid", "isc", "kid", "prc"], True),
        feature_extractor="inception-v3-compat",
        feature_extractor_weights_path=weights,
        kid_subset_size=len(samples) // 2,
        cuda=device.startswith("cuda"),
        cache=False,
        verbose=False,
    )


def all_metrics(count: int) -> None:
    import torch

    from benchmarks.distances import synthetic_features
    from mismatch_audit.stats.metrics import METRICS
    from mismatch_audit.stats.metrics.sets import FeatureSet

    real, generated = (FeatureSet(synthetic_features(count, seed), torch.device("cpu")) for seed in (0, 1))
    for metric in METRICS.values():
        metric.compute(real, generated)


def measure(dataset: str, device: str) -> dict[str, Any]:
    from benchmarks.shifts import random_pool
    from benchmarks.weights import save_random_inception
    from benchmarks.whole_audit import write_sample
    from mismatch_audit.runtime.devices import resolve_compute

    with tempfile.TemporaryDirectory() as scratch:
        folder, weights = Path(scratch), save_random_inception(Path(scratch) / "weights.pth")
        write_sample(dataset, folder / "data", COUNT, COUNT // 2)
        np.savez(folder / "samples.npz", images=random_pool(dataset, 0, 3 * COUNT)[0][-COUNT:])
        given = ("--dataset", folder / "data", "--samples", folder / "samples.npz", "--weights", weights)
        ours = audit_cost("samples", *given, "--device", device)
        peer = python_cost("-m", "benchmarks.samples", folder, weights, resolve_compute(device).device)
    return {**asdict(ours), "torch_fidelity": asdict(peer), "share_of_its_time": ours.seconds / peer.seconds}


if __name__ == "__main__":
    if sys.argv[1:] == ["memory"]:
        cost = python_cost("-c", "from benchmarks.samples import all_metrics; all_metrics(50_000)")
        print(json.dumps(asdict(cost)))
    else:
        by_torch_fidelity(*sys.argv[1:])
