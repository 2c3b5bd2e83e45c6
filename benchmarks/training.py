"""Images a second in training: our loop against a plain fp32 loop with a DataLoader, on the same networks.

python -m benchmarks.training --dataset cifar10
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision import transforms

from benchmarks.timing import empty_cache
from mismatch_audit import load_dataset
from mismatch_audit.data.images.sets import to_array
from mismatch_audit.papers.models.classifiers import build_classifier
from mismatch_audit.papers.models.vdm import antithetic_times
from mismatch_audit.papers.training.classify import ClassifierJob, Labelled, classifier_task
from mismatch_audit.papers.training.density import DensityJob, density_task
from mismatch_audit.papers.training.density_presets import DENSITY_MODELS
from mismatch_audit.papers.training.loop import Run, Task, train
from mismatch_audit.papers.training.recipe import Recipe
from mismatch_audit.papers.training.testbed import PAPER_RECIPES
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.runtime.progress import Advance, Listener, listening

IMAGES = 4096
WARM_UP = 4  # steps, not timed
RESNET = "resnet_basic_32"


class Stopwatch(Listener):
    """Times the steps after the warm-up."""

    def __init__(self, device: torch.device, recipe: Recipe) -> None:
        self.device, self.batch_size, self.total = device, recipe.batch_size, recipe.total_steps(IMAGES)
        self.done, self.marks = 0, list[float]()

    def advance(self, steps: int) -> None:
        self.done += steps
        if self.done in (WARM_UP, self.total):
            torch.get_device_module(self.device).synchronize()
            self.marks.append(time.perf_counter())

    @contextmanager
    def track(self, label: str, total: int, faster: str | None) -> Iterator[Advance]:
        yield self.advance

    @property
    def rate(self) -> float:
        return (self.total - WARM_UP) * self.batch_size / (self.marks[1] - self.marks[0])


class Transformed(Dataset):
    def __init__(self, data: Labelled, transform: Callable[[Any], Any]) -> None:
        self.data, self.transform = data, transform

    def __len__(self) -> int:
        return len(self.data.images)

    def __getitem__(self, row: int) -> tuple[Any, int]:
        return self.transform(self.data.images[row]), self.data.labels[row]


def our_rate(task: Task, recipe: Recipe, run: Run) -> float:
    watch = Stopwatch(run.compute.device, recipe)
    with empty_cache(), listening(watch):
        train(task, recipe, run)
    return watch.rate


def plain_rate(
    model: nn.Module, loss: Callable[..., Tensor], data: Dataset, recipe: Recipe, device: torch.device
) -> float:
    watch, gpu = Stopwatch(device, recipe), device.type == "cuda"
    sampler = RandomSampler(range(IMAGES), num_samples=watch.total * recipe.batch_size)
    workers = 4 if gpu else 0
    loader = DataLoader(data, recipe.batch_size, sampler=sampler, num_workers=workers, pin_memory=gpu)
    parameters = [*model.to(device).parameters()]
    optimizer: torch.optim.Optimizer
    if recipe.optimizer == "sgd":
        optimizer = torch.optim.SGD(parameters, recipe.lr, recipe.momentum, nesterov=True)
    else:
        optimizer = torch.optim.AdamW(parameters, recipe.lr)
    for images, labels in islice(loader, watch.total):
        optimizer.zero_grad()
        loss(images.to(device, non_blocking=True), labels.to(device, non_blocking=True)).backward()
        optimizer.step()
        watch.advance(1)
    return watch.rate


def resnet_rates(data: Labelled, run: Run, steps: int) -> Sequence[float]:
    classes, channels = int(data.labels.max()) + 1, data.images.shape[3]
    recipe = replace(PAPER_RECIPES[RESNET], epochs=None, steps=steps)
    build = partial(build_classifier, RESNET)
    job = ClassifierJob(label=RESNET, model=build, recipe=recipe, train=data, classes=classes, run=run)
    model = build(classes, channels, 32)
    transform = transforms.Compose(
        [
            np.squeeze,
            Image.fromarray,
            transforms.RandomCrop(32, padding=4),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(0.5, 0.25),
        ]
    )

    def loss(inputs: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(model(inputs), labels)

    plain = plain_rate(model, loss, Transformed(data, transform), recipe, run.compute.device)
    return our_rate(classifier_task(job)[0], recipe, run), plain


def vdm_rates(data: Labelled, run: Run, steps: int) -> Sequence[float]:
    """The VDM keeps its channels-last layout in the plain loop too, which there has no clipping or EMA."""
    quick, shape, device = DENSITY_MODELS["vdm"]["quick"], data.images.shape[1:], run.compute.device
    recipe, model = replace(quick.recipe, steps=steps), quick.config.build(shape)
    job = DensityJob(
        label="vdm",
        config=quick.config,
        recipe=recipe,
        train=data.images,
        pairs=data.images[:0],
        points=0,
        run=run,
    )

    def loss(images: Tensor, _: Tensor) -> Tensor:
        noise = torch.randn(len(images), *quick.config.noise_shape(shape), device=device)
        return model(images, antithetic_times(len(images), device), noise).mean()

    plain = plain_rate(model, loss, Transformed(data, torch.tensor), recipe, device)
    return our_rate(density_task(job), recipe, run), plain


def measure(dataset: str, device: str, *, compile: bool = False) -> dict[str, Any]:
    split = load_dataset(dataset).train
    split = split.take(np.random.default_rng(0).integers(len(split), size=IMAGES))
    labels = np.arange(IMAGES) % 10 if split.labels is None else split.labels
    data = Labelled(to_array(split.images, 32), labels)
    run = Run(resolve_compute(device, training=True), compile=compile)
    longer = 1 if run.compute.device.type == "cpu" else 20
    figures: dict[str, Any] = {"precision": run.compute.precision, "threads": torch.get_num_threads()}
    for name, rates, steps in (("resnet32", resnet_rates, 20), ("quick_vdm", vdm_rates, 50)):
        ours, plain = rates(data, run, WARM_UP + longer * steps)
        figures[name] = {"images_per_second": ours, "plain_images_per_second": plain, "speedup": ours / plain}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--compile", action="store_true")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=1))


if __name__ == "__main__":
    main()
