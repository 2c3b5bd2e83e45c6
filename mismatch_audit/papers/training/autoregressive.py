"""Train the autoregressive model on random pixels, and score whole images as they stream past."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from mismatch_audit.data.images.pixels import Pixels
from mismatch_audit.papers.models.autoregressive import (
    NEIGHBOURS,
    Autoregressive,
    AutoregressiveConfig,
    contexts,
)
from mismatch_audit.papers.training import ranks
from mismatch_audit.papers.training.checkpoints import remembered
from mismatch_audit.papers.training.density import SAMPLES, Density
from mismatch_audit.papers.training.identity import digest
from mismatch_audit.papers.training.loop import Run, Task, train
from mismatch_audit.papers.training.recipe import Recipe
from mismatch_audit.papers.training.seeds import seeded
from mismatch_audit.papers.training.timing import SAMPLE_ROWS, Work, work_left
from mismatch_audit.runtime.progress import track

_MOST_PIXELS = {"cpu": 2_000_000, "gpu": 20_000_000}  # that are kept to train on, at 100 bytes each
_PIXELS_A_PASS = {"cpu": 4096, "gpu": 262_144}
_LARGEST_SAMPLE = 32  # pixels a side


@dataclass(frozen=True, kw_only=True)
class AutoregressiveJob:
    label: str
    config: AutoregressiveConfig
    recipe: Recipe  # whose rows are pixels
    pixels: Pixels
    train: np.ndarray  # rows of `pixels`
    pairs: np.ndarray  # (2, N) rows
    points: int
    run: Run

    @property
    def device_kind(self) -> str:
        return "cpu" if self.run.compute.device.type == "cpu" else "gpu"


def _pixel_counts(job: AutoregressiveJob) -> tuple[np.ndarray, np.ndarray]:
    """The images that are trained on, and how many pixels of each."""
    wanted = _MOST_PIXELS[job.device_kind]
    if job.recipe.steps:
        wanted = min(wanted, job.recipe.steps * job.recipe.batch_size)
    rows = np.random.default_rng([job.run.seed, 0]).permutation(job.train)[:wanted]
    return rows, job.pixels.sizes[rows].prod(axis=1).clip(max=wanted // len(rows))


def training_pixels(job: AutoregressiveJob) -> np.ndarray:
    """The contexts of random pixels, equally many of each image, since each weighs equally in a split's BPD."""
    rows, counts = _pixel_counts(job)
    starts = np.cumsum([0, *counts])
    found = np.empty((starts[-1], NEIGHBOURS + 1, job.pixels.channels + 1), np.uint8)
    with track(f"{job.label}: drawing pixels", len(rows)) as advance:
        for place, image in job.pixels.stream(rows):
            rng, (height, width) = np.random.default_rng([job.run.seed, 1, place]), image.shape[:2]
            chosen = rng.choice(height * width, counts[place], replace=False)
            found[starts[place] : starts[place + 1]] = contexts(image, *np.divmod(chosen, width))
            advance(1)
    return found


def _passes(pixels: Pixels, rows: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The contexts of all pixels, about `size` at a time, each with its image's place in `rows`."""
    waiting: list[tuple[np.ndarray, np.ndarray]] = []

    def joined() -> tuple[np.ndarray, np.ndarray]:
        found, places = zip(*waiting, strict=True)
        waiting.clear()
        return np.concatenate(found), np.concatenate(places)

    count = 0
    for place, image in pixels.stream(rows):
        total = image.shape[0] * image.shape[1]
        for start in range(0, total, size):
            chosen = np.arange(start, min(start + size, total))
            waiting.append((contexts(image, *np.divmod(chosen, image.shape[1])), np.full(len(chosen), place)))
            count += len(chosen)
            if count >= size:
                yield joined()
                count = 0
    if waiting:
        yield joined()


@torch.no_grad()
def _score(model: nn.Module, job: AutoregressiveJob) -> Tensor:
    """The exact BPD of each image of the pairs."""
    device, rows = job.run.compute.device, job.pairs.ravel()
    own, sums = ranks.own_share(torch.arange(len(rows))).numpy(), np.zeros(len(rows))
    counts = job.pixels.sizes[rows].prod(axis=1)
    with track(f"{job.label}: scoring", int(counts[own].sum()), faster="a smaller --size") as advance:
        for found, places in _passes(job.pixels, rows[own], _PIXELS_A_PASS[job.device_kind]):
            with job.run.compute.autocast():
                bits = model(torch.as_tensor(found, device=device))
            sums += np.bincount(own[places], bits.cpu().numpy(), len(rows))
            advance(len(places))
    return ranks.summed(torch.tensor(sums / counts, dtype=torch.float32, device=device)).cpu().view(2, -1)


def _task(job: AutoregressiveJob, drawn: np.ndarray) -> Task:
    on_device = torch.as_tensor(drawn, device=job.run.compute.device)
    return Task(
        label=job.label,
        build=lambda: Autoregressive(job.config, job.pixels.channels),
        rows=len(drawn),
        batch=lambda rows: (on_device.index_select(0, rows),),
        score=lambda model: {"bpd": _score(model, job)},
        points=job.points,
        data=digest(job.pixels.content, job.train, job.pairs),
        model="autoregressive",
        config=job.config,
    )


def autoregressive_work(job: AutoregressiveJob) -> Work:
    sample = _task(job, np.zeros((SAMPLE_ROWS, NEIGHBOURS + 1, job.pixels.channels + 1), np.uint8))
    rows = int(_pixel_counts(job)[1].sum())
    scored = job.points * int(job.pixels.sizes[job.pairs.ravel()].prod(axis=1).sum())
    return work_left(
        "autoregressive", sample, job.recipe, job.run, rows=rows, data=sample.data, scored=scored
    )


def train_autoregressive(job: AutoregressiveJob) -> Density:
    device = job.run.compute.device
    trained = train(_task(job, training_pixels(job)), job.recipe, job.run)
    sizes = job.pixels.sizes[job.train]

    def sample() -> Tensor:
        height, width = sizes.min(axis=0).clip(max=_LARGEST_SAMPLE).tolist()
        with seeded(device, job.run.seed):
            return cast(Autoregressive, trained.model).sample(SAMPLES, height, width)

    # The loop's "images" are pixels here.
    seen = [max(1, round(point["images_seen"] / sizes.prod(axis=1).mean())) for point in trained.curve]
    return Density(
        images_seen=seen,
        bpd=[point["bpd"].numpy() for point in trained.curve],
        importance_weighted=None,
        samples=remembered(sample, trained.identity, "samples"),
    )
