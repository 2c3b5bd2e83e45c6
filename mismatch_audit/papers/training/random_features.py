"""Fit random features by ridge regression: the testbed's only models without gradient steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from mismatch_audit.papers.models.classifiers import random_features as patches
from mismatch_audit.papers.training.checkpoints import cached_path, remembered
from mismatch_audit.papers.training.classify import Labelled
from mismatch_audit.papers.training.identity import digest
from mismatch_audit.papers.training.loop import Run
from mismatch_audit.papers.training.seeds import stream_seed
from mismatch_audit.papers.training.timing import seconds_of
from mismatch_audit.runtime.devices import Compute, falls_back_to_cpu, without_tf32
from mismatch_audit.runtime.progress import say, track
from mismatch_audit.stats.ridge import PENALTIES, fit_ridge

FILTERS_AT_ONCE = 128
IMAGES_AT_ONCE = {"cpu": 8, "cuda": 1024, "mps": 256}  # on a CPU, what stays in its cache


@dataclass(frozen=True)
class RidgeJob:
    label: str
    filters: int
    train: Labelled
    classes: int
    run: Run
    predict: dict[str, np.ndarray]


def _identity(job: RidgeJob) -> str:
    train = job.train
    return digest("ridge", job.filters, train.images, train.labels, job.run.seed, job.run.compute.device.type)


def is_fitted(job: RidgeJob) -> bool:
    return cached_path(_identity(job)).exists()


@cache
def _rates(compute: Compute, channels: int) -> tuple[float, float]:
    """Seconds for one image and one block of filters, and for a FLOP of a float64 matrix product."""
    images, side = IMAGES_AT_ONCE[compute.device.type], 2048 if compute.device.type == "cuda" else 512
    pixels = torch.ones(images, channels, patches.SIDE, patches.SIDE, device=compute.device)
    filters = torch.ones(FILTERS_AT_ONCE, channels, patches.PATCH, patches.PATCH, device=compute.device)
    matrix = torch.ones(side, side, dtype=torch.float64, device=compute.statistics_device)
    with without_tf32():
        a_batch = seconds_of(lambda: patches.patch_features(pixels, filters).sum().item())
    return a_batch / images, seconds_of(lambda: (matrix @ matrix).sum().item()) / (2 * side**3)


def ridge_seconds(job: RidgeJob) -> float:
    """An estimate of the fit and the scoring."""
    rows, width = len(job.train.labels), job.filters * patches.FEATURES_PER_FILTER
    a_block, a_flop = _rates(job.run.compute, job.train.images.shape[3])
    passes = rows * (1 if width <= rows else 2) + sum(map(len, job.predict.values()))
    order = min(rows, width)  # of the system, which is solved once for each penalty and once more
    flops = 2 * order * rows * width + (len(PENALTIES) + 1) * order**3 / 3
    return passes * a_block * job.filters / FILTERS_AT_ONCE + flops * a_flop


def ridge_scores(job: RidgeJob) -> dict[str, np.ndarray]:
    """Fit, or find the fit in the cache, and score each class for the images of `predict`."""
    device, train = job.run.compute.device, job.train
    generator = torch.Generator().manual_seed(stream_seed(job.run.seed))
    order = torch.randperm(len(train.labels), generator=generator)
    pixels = patches.unit_pixels(torch.tensor(train.images)[order])
    labels = torch.tensor(train.labels, dtype=torch.long)[order]
    filters = patches.draw_filters(pixels, job.filters, generator)
    identity = _identity(job)
    fit = partial(_fit, job, pixels, labels, filters, job.run.compute.statistics_device)
    weights = torch.tensor(remembered(fit, identity), device=device)

    def score(images: np.ndarray) -> Tensor:
        blocks = _feature_blocks(job, patches.unit_pixels(torch.tensor(images)), filters)
        parts = weights.split(FILTERS_AT_ONCE * patches.FEATURES_PER_FILTER)
        return torch.stack([block @ part for block, part in zip(blocks, parts, strict=True)]).sum(dim=0)

    return {name: remembered(partial(score, x), identity, x) for name, x in job.predict.items()}


@falls_back_to_cpu
def _fit(job: RidgeJob, pixels: Tensor, labels: Tensor, filters: Tensor, device: torch.device) -> Tensor:
    weights, penalty = fit_ridge(
        lambda: (block.to(device).double() for block in _feature_blocks(job, pixels, filters)),
        width=job.filters * patches.FEATURES_PER_FILTER,
        targets=torch.nn.functional.one_hot(labels, job.classes).to(device, torch.float64),
        held_out=max(1, len(labels) // 10),
    )
    say(f"{job.label}: penalty {penalty:g}, chosen on a tenth of the training images.")
    return weights.float()


def _feature_blocks(job: RidgeJob, pixels: Tensor, filters: Tensor) -> Iterator[Tensor]:
    device = job.run.compute.device
    batches = pixels.to(device).split(IMAGES_AT_ONCE[device.type])
    with track(f"{job.label}, features", len(filters), faster=job.run.faster) as advance:
        for block in filters.to(device).split(FILTERS_AT_ONCE):
            with without_tf32():
                features = torch.cat([patches.patch_features(batch, block) for batch in batches])
            yield features
            advance(len(block))
