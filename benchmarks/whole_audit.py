"""`audit fid --splits 5` from start to exit with an empty cache, beside a script that uses torch-fidelity."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.shifts import random_pool
from benchmarks.timing import audit_cost, python_cost
from benchmarks.weights import save_random_inception
from mismatch_audit.runtime.devices import resolve_compute

SVHN = (73_257, 26_032, 10_000)  # train, test, and the size of a subset


def write_sample(dataset: str, folder: Path, n_train: int, n_test: int) -> None:
    """A dataset too small is repeated, each round with one other bit flipped, so that no image is a copy."""
    images, labels = random_pool(dataset, 0, n_train + n_test)
    rounds, rows = np.divmod(np.arange(n_train + n_test), len(images))
    images, labels = images[rows], labels[rows]
    images[:, 0, 0, 0] ^= rounds.astype(np.uint8)
    folder.mkdir()
    for side, part in (("train", slice(n_train)), ("test", slice(n_train, None))):
        np.savez(folder / f"{side}.npz", images=images[part], labels=labels[part])


def measure(dataset: str, device: str) -> dict[str, Any]:
    """On a CPU, at a fiftieth of SVHN's size."""
    fastest = resolve_compute(device)
    n_train, n_test, size = (count // (50 if fastest.device.type == "cpu" else 1) for count in SVHN)
    with tempfile.TemporaryDirectory() as scratch:
        folder, weights = Path(scratch) / "data", save_random_inception(Path(scratch) / "weights.pth")
        write_sample(dataset, folder, n_train, n_test)
        peer = python_cost("-m", "benchmarks.fidelity_script", folder, weights, size, fastest.device)
        figures = {"n_train": n_train, "n_test": n_test, "size": size, "torch_fidelity": asdict(peer)}
        for precision in ["fp32"] if fastest.precision == "fp32" else ["fp32", "auto"]:
            ours = audit_cost(
                *("fid", "--dataset", folder, "--weights", weights, "--size", size, "--splits", 5),
                *("--device", device, "--precision", precision),
            )
            figures[precision] = {**asdict(ours), "speedup": peer.seconds / ours.seconds}
    return figures
