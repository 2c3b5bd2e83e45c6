"""Fit random features by ridge regression: the testbed's only models without gradient steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mismatch_audit.papers.models.classifiers import random_features as patches
from mismatch_audit.papers.training.checkpoints import remembered
from mismatch_audit.papers.training.classify import Labelled
from mismatch_audit.papers.training.identity import digest
from mismatch_audit.papers.training.loop import Run
from mismatch_audit.papers.training.seeds import stream_seed
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.runtime.progress import say, track
from mismatch_audit.stats.ridge import fit_ridge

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


def ridge_scores(job: RidgeJob) -> dict[str, np.ndarray]:
    """Fit, or find the fit in the cache, and score each class for the images of `predict`."""
    device, train = job.run.compute.device, job.train
    generator = torch.Generator().manual_seed(stream_seed(job.run.seed))
    order = torch.randperm(len(train.labels), generator=generator)
    pixels = patches.unit_pixels(torch.tensor(train.images)[order])
    labels = torch.tensor(train.labels, dtype=torch.long)[order]
    filters = patches.draw_filters(pixels, job.filters, generator)
    identity = digest("ridge", job.filters, train.images, train.labels, job.run.seed, device.type)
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
