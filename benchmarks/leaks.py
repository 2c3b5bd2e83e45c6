"""`audit leaks` from start to exit, beside scikit-image's SSIM of every pair, extrapolated from a sample of pairs."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from skimage.metrics import structural_similarity

from benchmarks.shifts import random_pool
from benchmarks.timing import audit_cost, seconds
from benchmarks.whole_audit import write_sample

N_TRAIN, N_TEST, SAMPLE = 20_000, 10_000, 50  # the peer compares SAMPLE images with SAMPLE others


def measure(dataset: str, device: str) -> dict[str, Any]:
    images = random_pool(dataset, 0, 2 * SAMPLE)[0]
    pairs = [(a, b) for a in images[:SAMPLE] for b in images[SAMPLE:]]
    peer = seconds(lambda: [structural_similarity(*pair, channel_axis=-1, data_range=255) for pair in pairs])
    peer *= N_TRAIN * N_TEST / len(pairs)
    with tempfile.TemporaryDirectory() as scratch:
        write_sample(dataset, Path(scratch) / "data", N_TRAIN, N_TEST)
        ours = audit_cost("leaks", "--dataset", Path(scratch) / "data", "--device", device)
    return {**asdict(ours), "scikit_image_seconds_extrapolated": peer, "speedup": peer / ours.seconds}
