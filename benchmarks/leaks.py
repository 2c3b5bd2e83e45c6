"""`audit leaks` from start to exit: aligning, beside its own SSIM filter and scikit-image's SSIM of every pair."""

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
        command = ("leaks", "--dataset", Path(scratch) / "data", "--device", device)
        aligning, by_ssim = audit_cost(*command), audit_cost(*command, "--ssim", 0.8)
    return {
        "aligning": asdict(aligning),
        "ssim": asdict(by_ssim),
        "times_ssim": aligning.seconds / by_ssim.seconds,
        "scikit_image_seconds_extrapolated": peer,
    }
