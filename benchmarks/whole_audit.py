"""`audit fid --splits 5` from start to exit with an empty cache, beside a script that uses torch-fidelity."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.shifts import random_pool
from benchmarks.timing import Cost, audit_cost, python_cost, spread
from benchmarks.weights import save_random_inception
from mismatch_audit.runtime.devices import resolve_compute

SVHN = (73_257, 26_032, 10_000)  # train, test, and the size of a subset


def write_sample(dataset: str, folder: Path, n_train: int, n_test: int) -> None:
    """A dataset too small is repeated, each round with other bits of one pixel flipped, so that no image is a copy."""
    images, labels = random_pool(dataset, 0, n_train + n_test)
    rounds, rows = np.divmod(np.arange(n_train + n_test), len(images))
    images, labels = images[rows], labels[rows]
    images[:, 0, 0, 0] ^= rounds.astype(np.uint8)
    folder.mkdir()
    for side, part in (("train", slice(n_train)), ("test", slice(n_train, None))):
        np.savez(folder / f"{side}.npz", images=images[part], labels=labels[part])


def measure(dataset: str, device: str, rounds: int = 3) -> dict[str, Any]:
    """On a CPU, at a fiftieth of SVHN's size. The contenders take turns, so that a slow spell falls on all."""
    fastest = resolve_compute(device)
    n_train, n_test, size = (count // (50 if fastest.device.type == "cpu" else 1) for count in SVHN)
    precisions = ["fp32"] if fastest.precision == "fp32" else ["fp32", "auto"]
    costs: dict[str, list[Cost]] = {name: [] for name in ("torch_fidelity", *precisions)}
    with tempfile.TemporaryDirectory() as scratch:
        folder, weights = Path(scratch) / "data", save_random_inception(Path(scratch) / "weights.pth")
        write_sample(dataset, folder, n_train, n_test)
        peer = ("-m", "benchmarks.fidelity_script", folder, weights, size, fastest.device)
        ours = ("fid", "--dataset", folder, "--weights", weights, "--size", size, "--splits", 5)
        for _ in range(rounds):
            costs["torch_fidelity"].append(python_cost(*peer))
            for precision in precisions:
                costs[precision].append(audit_cost(*ours, "--device", device, "--precision", precision))

    figures: dict[str, Any] = {"n_train": n_train, "n_test": n_test, "size": size}
    for name, runs in costs.items():
        figures[name] = {
            "seconds": spread([run.seconds for run in runs]),
            "peak_gb": max(run.peak_gb for run in runs),
        }
    for precision in precisions:
        turns = zip(costs["torch_fidelity"], costs[precision], strict=True)
        figures[precision]["speedup"] = spread([theirs.seconds / own.seconds for theirs, own in turns])
    return figures
