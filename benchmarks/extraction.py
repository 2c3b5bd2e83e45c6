"""Inception features a second, resize included, beside torch-fidelity and the machine's rate of matrix products."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torch_fidelity.utils import get_featuresdict_from_dataset

from benchmarks.fidelity_script import Images
from benchmarks.shifts import random_pool
from benchmarks.timing import seconds
from benchmarks.weights import save_random_inception
from mismatch_audit import frechet_distance
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.runtime.devices import Compute, resolve_compute
from mismatch_audit.runtime.options import ExtractorOptions

GFLOP_AN_IMAGE = 11.4
PEER_BATCH = 64  # torch-fidelity's default


def product_rate(compute: Compute) -> float:
    """GFLOP a second. A 1 x 1 convolution is the same product by another library, and on some CPUs a faster one."""
    n = 2048 if compute.device.type == "cpu" else 8192
    matrix = torch.randn(n, n, device=compute.device, dtype=compute.dtype)
    pixels, kernel = matrix.view(8, -1, 16, n).permute(0, 3, 1, 2), matrix.view(n, n, 1, 1)
    with compute.autocast():
        times = [seconds(lambda: matrix @ matrix, 7), seconds(lambda: torch.conv2d(pixels, kernel), 7)]
    return 2 * n**3 / 1e9 / min(times)


def peer_run(images: np.ndarray, weights: Path, device: torch.device) -> tuple[float, np.ndarray]:
    network = FeatureExtractorInceptionV3("inception", ["2048"], feature_extractor_weights_path=weights)
    network.to(device).eval()
    found = []

    def extract(some: np.ndarray) -> None:
        cuda = device.type == "cuda"
        found.append(get_featuresdict_from_dataset(Images(some), network, PEER_BATCH, cuda, False, False))

    extract(images[:8])
    return len(images) / seconds(partial(extract, images)), found[-1]["2048"].numpy()


def our_run(images: np.ndarray, weights: Path, compute: Compute) -> tuple[float, np.ndarray]:
    options = ExtractorOptions(weights=weights, device=str(compute.device), precision=compute.precision)
    runner, found = FeatureSource(options).runner(compute), []

    def extract(some: np.ndarray) -> None:
        found.append(np.concatenate([features for _, features in runner.run(enumerate(some))]))

    extract(images[:8])
    return len(images) / seconds(partial(extract, images)), found[-1]


def measure(dataset: str, device: str) -> dict[str, Any]:
    fastest = resolve_compute(device)
    images = random_pool(dataset, 0, 256 if fastest.device.type == "cpu" else 10_240)[0]
    with tempfile.TemporaryDirectory() as folder:
        weights = save_random_inception(Path(folder) / "weights.pth")
        peer, expected = peer_run(images, weights, fastest.device)
        distance = frechet_distance(*np.array_split(expected, 2))
        figures: dict[str, Any] = {"images": len(images), "torch_fidelity_images_per_second": peer}
        for precision in dict.fromkeys(["fp32", fastest.precision]):
            compute = resolve_compute(device, precision)
            (rate, features), peak = our_run(images, weights, compute), product_rate(compute)
            figures[precision] = {
                "images_per_second": rate,
                "speedup": rate / peer,
                "matrix_product_gflops": peak,
                "share_of_matrix_product_rate": rate * GFLOP_AN_IMAGE / peak,
                "feature_error": float(np.linalg.norm(features - expected) / np.linalg.norm(expected)),
                "distance_error": abs(frechet_distance(*np.array_split(features, 2)) / distance - 1),
            }
    return figures
