"""Train one density model, and score train and test images in pairs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from mismatch_audit.papers.models.vae import VAE, VAEConfig
from mismatch_audit.papers.models.vdm import VDM, VDMConfig, antithetic_times
from mismatch_audit.papers.training import ranks
from mismatch_audit.papers.training.checkpoints import remembered
from mismatch_audit.papers.training.identity import digest
from mismatch_audit.papers.training.loop import Run, Task, train
from mismatch_audit.papers.training.recipe import Recipe
from mismatch_audit.papers.training.seeds import SCORING, seeded, stream_seed
from mismatch_audit.papers.training.timing import SAMPLE_ROWS, Work, work_left
from mismatch_audit.runtime.progress import say, track

SAMPLES = 16
PIXELS_PER_PASS = {"cpu": 16 * 32 * 32, "gpu": 128 * 32 * 32}  # on a CPU, what stays in its cache


@dataclass(frozen=True, kw_only=True)
class DensityJob:
    label: str
    config: VDMConfig | VAEConfig
    recipe: Recipe
    train: np.ndarray  # uint8 NHWC
    pairs: np.ndarray  # uint8 (2, N, H, W, C): random train images, then as many test images
    points: int
    run: Run
    importance_samples: int | None = None


@dataclass(frozen=True)
class Density:
    """Bits a dimension are kept per image, shaped (2, N) like the job's pairs."""

    images_seen: list[int]
    bpd: list[np.ndarray]  # at each point of `images_seen`
    importance_weighted: np.ndarray | None
    samples: np.ndarray  # uint8 NHWC


def untrained(bpd: np.ndarray) -> Density:
    """The result of a model that is only scored: one point, and no samples."""
    return Density([0], [bpd], None, np.empty((0, 1, 1, 1), np.uint8))


@torch.no_grad()
def score_pairs(
    bound: Callable[[Tensor, Tensor, Tensor], Tensor],
    pairs: np.ndarray,
    noise_shape: tuple[int, ...],
    run: Run,
    label: str = "Scoring",
) -> Tensor:
    """`bound(images, times, noise)` of every image, the two of a pair under the same draws.

    The draws belong to the pair, not to the batch, so that neither the size of a pass nor the
    number of processes changes a figure.
    """
    device, n = run.compute.device, pairs.shape[1]
    cpu = torch.device("cpu")
    with seeded(cpu, run.seed, SCORING):
        times = antithetic_times(n, cpu)

    def noise_of(pair: int) -> Tensor:
        generator = torch.Generator().manual_seed(stream_seed(run.seed, SCORING, 1 + pair))
        return torch.randn(noise_shape, generator=generator)

    pixels = PIXELS_PER_PASS["cpu" if device.type == "cpu" else "gpu"]
    per_pass = max(1, pixels // (pairs.shape[2] * pairs.shape[3]))
    values = torch.zeros(2, n, device=device)
    own = ranks.own_share(torch.arange(n))
    with track(label, len(own), faster="a smaller --size") as advance:
        for start in range(0, len(own), per_pass):
            rows = own[start : start + per_pass]
            noise = torch.stack([noise_of(pair) for pair in rows.tolist()]).to(device)
            for side, images in enumerate(torch.tensor(pairs[:, rows.numpy()], device=device)):
                with run.compute.autocast():
                    values[side, rows] = bound(images, times[rows].to(device), noise)
            advance(len(rows))
    return ranks.summed(values).cpu()


def density_task(job: DensityJob) -> Task:
    device, shape = job.run.compute.device, job.train.shape[1:]
    images = torch.as_tensor(job.train, device=device)
    noise_shape = job.config.noise_shape(shape)

    def batch(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        noise = torch.randn(len(rows), *noise_shape, device=device)
        return images[rows], antithetic_times(len(rows), device), noise

    def score(model: nn.Module) -> dict[str, Any]:
        return {"bpd": score_pairs(model, job.pairs, noise_shape, job.run)}

    return Task(
        label=job.label,
        build=lambda: job.config.build(shape),
        rows=len(images),
        batch=batch,
        score=score,
        points=job.points,
        data=digest(job.train, job.pairs),
        model="vdm" if isinstance(job.config, VDMConfig) else "vae",
        config=job.config,
    )


def density_work(network: str, job: DensityJob) -> Work:
    sample = density_task(replace(job, train=job.train[:SAMPLE_ROWS], pairs=job.pairs[:, :1]))
    data, scored = digest(job.train, job.pairs), job.points * 2 * job.pairs.shape[1]
    return work_left(network, sample, job.recipe, job.run, rows=len(job.train), data=data, scored=scored)


def train_density(job: DensityJob) -> Density:
    trained = train(density_task(job), job.recipe, job.run)
    model = cast("VDM | VAE", trained.model)

    def sample() -> Tensor:
        with seeded(job.run.compute.device, job.run.seed), job.run.compute.autocast():
            return model.sample(SAMPLES)

    weighted = None
    if job.importance_samples and isinstance(model, VAE):
        shape = (job.importance_samples, model.latents)
        say(f"{job.label}: the importance-weighted bound, {shape[0]:,} draws an image.")
        weighted = remembered(
            lambda: score_pairs(
                lambda x, _, noise: model.importance_weighted(x, noise), job.pairs, shape, job.run
            ),
            trained.identity,
            shape,
        )
    return Density(
        images_seen=[point["images_seen"] for point in trained.curve],
        bpd=[point["bpd"].numpy() for point in trained.curve],
        importance_weighted=weighted,
        samples=remembered(sample, trained.identity, "samples"),
    )
