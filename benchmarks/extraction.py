"""Inception features a second, resize included, beside torch-fidelity, OpenVINO and the rate of matrix products."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torch_fidelity.utils import get_featuresdict_from_dataset

from benchmarks import openvino_peer
from benchmarks.fidelity_script import Images
from benchmarks.shifts import random_pool
from benchmarks.timing import seconds, spread
from benchmarks.weights import save_random_inception
from mismatch_audit import frechet_distance
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.runner import Runner
from mismatch_audit.runtime.devices import Compute, resolve_compute
from mismatch_audit.runtime.options import ExtractorOptions

GFLOP_AN_IMAGE = 11.4
PEER_BATCH = 64  # torch-fidelity's default
ROUNDS = 3
Extract = Callable[[np.ndarray], np.ndarray]  # from images to features


def product_rate(compute: Compute) -> float:
    """GFLOP a second. A 1 x 1 convolution is the same product by another library, and on some CPUs a faster one."""
    n = 2048 if compute.device.type == "cpu" else 8192
    matrix = torch.randn(n, n, device=compute.device, dtype=compute.dtype)
    pixels, kernel = matrix.view(8, -1, 16, n).permute(0, 3, 1, 2), matrix.view(n, n, 1, 1)
    with compute.autocast():
        times = [seconds(lambda: matrix @ matrix, 7), seconds(lambda: torch.conv2d(pixels, kernel), 7)]
    return 2 * n**3 / 1e9 / min(times)


def by_torch_fidelity(weights: Path, device: torch.device) -> Extract:
    network = FeatureExtractorInceptionV3("inception", ["2048"], feature_extractor_weights_path=weights)
    network.to(device).eval()

    def extract(images: np.ndarray) -> np.ndarray:
        cuda = device.type == "cuda"
        found = get_featuresdict_from_dataset(Images(images), network, PEER_BATCH, cuda, False, False)
        return found["2048"].numpy()

    return extract


def our_runner(weights: Path, compute: Compute) -> Runner:
    options = ExtractorOptions(weights=weights, device=str(compute.device), precision=compute.precision)
    return FeatureSource(options).runner(compute)


def openvino_runner(weights: Path, precision: str) -> Runner:
    """Our own batches and resize, with OpenVINO in the place of the network."""
    runner = our_runner(weights, resolve_compute("cpu", "fp32"))
    network = openvino_peer.compiled(runner.extractor.network, precision, runner.batch_size)
    runner.network = lambda x: torch.from_numpy(network(x.permute(0, 2, 3, 1).numpy()))
    return runner


def by_runner(runner: Runner) -> Extract:
    return lambda images: np.concatenate([features for _, features in runner.run(enumerate(images))])


def measure(dataset: str, device: str) -> dict[str, Any]:
    """The contenders take turns, so that a slow spell of the machine falls on all."""
    fastest = resolve_compute(device)
    on_cpu = fastest.device.type == "cpu"
    images = random_pool(dataset, 0, 128 if on_cpu else 10_240)[0]
    computes = {name: resolve_compute(device, name) for name in ("fp32", fastest.precision)}
    no_openvino = openvino_peer.why_absent() if on_cpu else "a peer on CPUs only"
    with tempfile.TemporaryDirectory() as folder:
        weights = save_random_inception(Path(folder) / "weights.pth")
        contenders = {"torch_fidelity": by_torch_fidelity(weights, fastest.device)}
        for precision, compute in computes.items():
            contenders[precision] = by_runner(our_runner(weights, compute))
            if not no_openvino:
                contenders[f"openvino_{precision}"] = by_runner(openvino_runner(weights, precision))
    features = {name: extract(images) for name, extract in contenders.items()}  # which also warms them up
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, extract in contenders.items():
            rates[name].append(len(images) / seconds(partial(extract, images)))

    expected = features["torch_fidelity"]
    distance = frechet_distance(*np.array_split(expected, 2))
    figures: dict[str, Any] = {"images": len(images)} | ({"openvino": no_openvino} if no_openvino else {})
    for name, found in features.items():
        figures[name] = {
            "images_per_second": spread(rates[name]),
            "speedup": spread(np.divide(rates[name], rates["torch_fidelity"])),
            "feature_error": float(np.linalg.norm(found - expected) / np.linalg.norm(expected)),
            "distance_error": abs(frechet_distance(*np.array_split(found, 2)) / distance - 1),
        }
    for precision, compute in computes.items():
        ours, peak = figures[precision], product_rate(compute)
        ours["matrix_product_gflops"] = peak
        ours["share_of_matrix_product_rate"] = median(rates[precision]) * GFLOP_AN_IMAGE / peak
        if not no_openvino:
            ours["share_of_openvino"] = spread(np.divide(rates[precision], rates[f"openvino_{precision}"]))
    return figures
