"""Train one classifier, and keep its logits for every image it is asked about."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mismatch_audit.papers.models.classifiers import build_classifier
from mismatch_audit.papers.training.augment import augment, normalise
from mismatch_audit.papers.training.checkpoints import remembered
from mismatch_audit.papers.training.identity import digest
from mismatch_audit.papers.training.loop import Run, Task, train
from mismatch_audit.papers.training.recipe import Recipe
from mismatch_audit.papers.training.timing import SAMPLE_ROWS, Work, work_left
from mismatch_audit.runtime.devices import Compute
from mismatch_audit.runtime.errors import AuditError, first_line

Factory = Callable[[int, int, int], nn.Module]  # (classes, channels, resolution)

# Appendix B of the SVHN paper, which states no schedule and no augmentation.
SVHN_PAPER_RECIPE = Recipe(lr=0.001, epochs=14, batch_size=256, weight_decay=5e-4)
PIXELS_PER_SCORING_PASS = 128 * 32 * 32


@dataclass(frozen=True)
class Labelled:
    images: np.ndarray  # uint8 NHWC
    labels: np.ndarray  # integers below the job's `classes`


@dataclass(frozen=True, kw_only=True)
class ClassifierJob:
    """Picklable if `model` is. `predict` can change without the training being repeated."""

    label: str  # for progress, and the checkpoint's name in `run.folder`
    model: str | Factory  # one of our networks by name, or the user's own
    recipe: Recipe
    train: Labelled
    classes: int
    run: Run
    predict: Mapping[str, np.ndarray] = field(default_factory=dict)  # uint8 NHWC, by name
    monitor: Mapping[str, Labelled] = field(default_factory=dict)  # scored `points` times
    points: int = 0


@dataclass(frozen=True)
class Classified:
    logits: dict[str, np.ndarray]  # float32 (images, classes), under the names of `predict`
    curve: list[dict[str, Any]]  # `images_seen`, and NAME_loss and NAME_accuracy for `monitor`


class Classifier(nn.Module):
    """A network with its loss, in the faster memory layout if it can take it."""

    def __init__(self, network: nn.Module, shape: tuple[int, ...], classes: int) -> None:
        super().__init__()
        self.network = network.eval()
        height, width, channels = shape
        with torch.no_grad():
            blank = torch.zeros(2, channels, height, width)
            try:
                found = tuple(network(blank).shape)
            except (RuntimeError, AssertionError) as error:
                raise AuditError(
                    f"The model cannot take {width}x{height} images ({first_line(error)}). "
                    "Change --resolution or --model."
                ) from error
            if found != (2, classes):
                raise AuditError(f"The model must give {classes} logits an image, not {found[1:]}.")
            self.layout = torch.channels_last
            try:
                self._arrange()(blank)
            except RuntimeError:  # networks that flatten with .view()
                self.layout = torch.contiguous_format
                self._arrange()

    def _arrange(self) -> Callable[[Tensor], Tensor]:
        self.network.to(memory_format=self.layout)  # type: ignore[call-overload]
        return self.logits

    def logits(self, inputs: Tensor) -> Tensor:
        return self.network(inputs.contiguous(memory_format=self.layout)).float()

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.logits(inputs), labels, reduction="none")


def channel_statistics(images: np.ndarray, per_image_std: bool) -> tuple[Tensor, Tensor]:
    """Mean and standard deviation of each channel, in pixel levels."""
    moments = [
        torch.var_mean(torch.tensor(chunk, dtype=torch.float32), dim=(1, 2), correction=0)
        for chunk in np.array_split(images, min(len(images), 1 + images.size // 2**22))
    ]
    variances, means = (torch.cat(parts) for parts in zip(*moments, strict=True))
    pooled = (variances.mean(0) + means.var(0, correction=0)).sqrt()
    std = variances.sqrt().mean(0) if per_image_std else pooled
    return means.mean(0), std.clamp(min=1)


def _predictor(
    mean: Tensor, std: Tensor, classes: int, compute: Compute
) -> Callable[[Any, np.ndarray], Tensor]:
    @torch.no_grad()
    def predict(model: Classifier, images: np.ndarray) -> Tensor:
        size = max(1, PIXELS_PER_SCORING_PASS // (images.shape[1] * images.shape[2]))
        # In one block: small results between the network's freed buffers would keep those from being used again.
        logits = torch.empty(len(images), classes, device=compute.device)
        for start in range(0, len(images), size):
            part = torch.tensor(images[start : start + size], device=compute.device)
            with compute.autocast():
                logits[start : start + size] = model.logits(normalise(part, mean, std))
        return logits.cpu()

    return predict


def classifier_task(job: ClassifierJob) -> tuple[Task, Callable[[Any, np.ndarray], Tensor]]:
    """The job as the loop sees it, and a function from a model and images to logits."""
    device, augmentation = job.run.compute.device, job.recipe.augmentation
    images = torch.tensor(job.train.images, device=device)
    labels = torch.tensor(job.train.labels, dtype=torch.long, device=device)
    statistics = channel_statistics(job.train.images, augmentation.per_image_std)
    mean, std = (value.to(device) for value in statistics)
    predict = _predictor(mean, std, job.classes, job.run.compute)
    _, height, _, channels = images.shape

    def score(model: nn.Module) -> dict[str, float]:
        scores = {}
        for name, data in job.monitor.items():
            logits, truth = predict(model, data.images), torch.tensor(data.labels).long()
            scores[f"{name}_loss"] = nn.functional.cross_entropy(logits, truth).item()
            scores[f"{name}_accuracy"] = (logits.argmax(1) == truth).double().mean().item()
        return scores

    build = partial(build_classifier, job.model) if isinstance(job.model, str) else job.model
    task = Task(
        label=job.label,
        build=lambda: Classifier(build(job.classes, channels, height), images.shape[1:], job.classes),
        rows=len(images),
        batch=lambda rows: (augment(images[rows], augmentation, mean, std), labels[rows]),
        score=score,
        points=job.points,
        data=data_digest(job),
        model=job.model if isinstance(job.model, str) else None,
    )
    return task, predict


def data_digest(job: ClassifierJob) -> str:
    monitored = [part for name, data in job.monitor.items() for part in (name, data.images, data.labels)]
    return digest(job.train.images, job.train.labels, *monitored)


def classifier_work(network: str, job: ClassifierJob, data: str) -> Work:
    """What is left of the job. `data` is its `data_digest`, which many jobs share."""
    few = Labelled(job.train.images[:SAMPLE_ROWS].copy(), job.train.labels[:SAMPLE_ROWS])
    sample, _ = classifier_task(replace(job, train=few, predict={}, monitor={}))
    scored = job.points * sum(len(each.labels) for each in job.monitor.values())
    scored += sum(map(len, job.predict.values()))
    return work_left(
        network, sample, job.recipe, job.run, rows=len(job.train.labels), data=data, scored=scored
    )


def train_classifier(job: ClassifierJob) -> Classified:
    """Train, or find the finished training in the cache, and predict."""
    task, predict = classifier_task(job)
    trained = train(task, job.recipe, job.run)
    logits = {
        name: remembered(partial(predict, trained.model, images), trained.identity, images)
        for name, images in job.predict.items()
    }
    if not all(np.isfinite(values).all() for values in logits.values()):
        raise AuditError(f"{job.label} diverged. Try --precision fp32, or another --seed.")
    return Classified(logits, trained.curve)


def svhn_paper_logits(
    model: str, train: Labelled, classes: int, predict: Mapping[str, np.ndarray], run: Run
) -> dict[str, np.ndarray]:
    """Logits for each array of `predict`, from the classifier behind that paper's Inception Score."""
    job = ClassifierJob(
        label=model,
        model=model,
        recipe=SVHN_PAPER_RECIPE,
        train=train,
        classes=classes,
        run=run,
        predict=predict,
    )
    return train_classifier(job).logits
