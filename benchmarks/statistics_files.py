"""Statistics files pass between `audit samples` and pytorch-fid, floors are right, and samples are streamed.

pytorch-fid runs its own code from folder to distance, with our ResNet-18 in the place of its Inception.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from PIL import Image

from benchmarks.shifts import random_pool
from benchmarks.timing import audit_cost
from mismatch_audit import audit_samples, extract_features
from mismatch_audit.stats.metrics.floor import frechet_floor

NETWORK: dict[str, Any] = {"extractor": "resnet18", "resolution": 64}
WIDTH, COUNT, LARGE_SIDE = 512, 1000, 512


class StandIn(torch.nn.Module):
    BLOCK_INDEX_BY_DIM = {WIDTH: 0}  # noqa: RUF012

    def __init__(self, blocks: list[int]) -> None:
        super().__init__()

    def forward(self, batch: torch.Tensor) -> list[torch.Tensor]:
        features = extract_features((batch * 255).round().byte().permute(0, 2, 3, 1).numpy(), **NETWORK)
        return [torch.from_numpy(features)[:, :, None, None]]


def interchange(images: np.ndarray, folder: Path) -> dict[str, float]:
    from pytorch_fid import fid_score

    real, samples, ours, theirs = (
        str(folder / name) for name in ("real", "samples", "ours.npz", "theirs.npz")
    )
    for side, own in zip((real, samples), np.split(images[: 2 * COUNT], 2), strict=True):
        Path(side).mkdir()
        for number, image in enumerate(own):
            Image.fromarray(image).save(f"{side}/{number}.png")
    found = {"ours_from_images": audit_samples(real, samples, save_stats=ours, **NETWORK).results[0]["fid"]}
    with mock.patch.object(fid_score, "InceptionV3", StandIn):
        fid_score.save_fid_stats([real, theirs], COUNT, "cpu", WIDTH, 0)
        found["theirs_from_our_file"] = fid_score.calculate_fid_given_paths(
            [ours, samples], COUNT, "cpu", WIDTH, 0
        )
    [entry] = audit_samples(samples=samples, reference_stats=theirs, **NETWORK).results
    return found | {"ours_from_their_file": entry["fid"]}


def floors(images: np.ndarray, folder: Path) -> dict[int, Any]:
    """By number of samples: what held-out images get, and the floor from the features and from their file."""
    (train, held_out), file = np.split(extract_features(images, **NETWORK), 2), folder / "floors.npz"
    audit_samples(train, save_stats=file)
    found = {}
    for count in (50, 300, 2000, len(held_out)):
        [entry] = audit_samples(samples=held_out[:count], reference_stats=file).results
        floor = frechet_floor(train, count, None, 0, torch.device("cpu"))
        found[count] = {"held_out": entry["fid"], "floor": floor, "floor_from_the_file": entry["fid_floor"]}
    return found


def streaming(images: np.ndarray, folder: Path) -> dict[str, Any]:
    """The peak memory of the whole command, by the size of its sample file."""
    statistics, file, found = folder / "pixels.npz", folder / "large.npz", {}
    audit_samples(images[:COUNT], save_stats=statistics, extractor="pixels")
    for count in (250, 2000):
        large = np.empty((count, LARGE_SIDE, LARGE_SIDE, 3), np.uint8)
        for row in range(count):
            large[row] = Image.fromarray(images[row]).resize((LARGE_SIDE, LARGE_SIDE))
        np.savez(file, large)
        cost = audit_cost(
            "samples", "--samples", file, "--reference-stats", statistics, "--extractor", "pixels"
        )
        found[f"peak_gb_for_{file.stat().st_size / 1e9:.2f}_gb"] = cost.peak_gb
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    images = random_pool(parser.parse_args().dataset, 2026, 12_000)[0]
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(interchange(images, Path(scratch))))
        print(json.dumps(floors(images, Path(scratch))))
        print(json.dumps(streaming(images, Path(scratch))))


if __name__ == "__main__":
    main()
