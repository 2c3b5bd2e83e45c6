"""How long trainings will take on this device, from a few timed steps of each network."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from mismatch_audit.papers.training import ranks
from mismatch_audit.papers.training.loop import Learner, Run, Task, steps_done
from mismatch_audit.papers.training.recipe import Recipe
from mismatch_audit.papers.training.seeds import seeded
from mismatch_audit.runtime.devices import place_for_training, without_tf32
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.progress import Listener, expect, listening, say, stage

SAMPLE_ROWS = 64  # enough for a task that is only timed
TIMING_SECONDS = 15  # after which the remaining networks go by their FLOPs
_LONG_STEP_SECONDS = 0.4  # a step this long is not tried with more rows
_REPEATS_SECONDS, _MOST_REPEATS = 0.2, 5


@dataclass(frozen=True)
class Work:
    """What is left of one training."""

    network: str  # trainings of one network are timed once
    sample: Task  # it may hold only a few of the rows
    recipe: Recipe
    run: Run
    batch: int  # rows a step
    steps: int
    scored: int  # rows that only go forward


def work_left(
    network: str, sample: Task, recipe: Recipe, run: Run, *, rows: int, data: str, scored: int
) -> Work:
    """`rows` and `data` are those of the whole task, and `scored` is of the whole training."""
    total = recipe.total_steps(rows)
    steps = total - steps_done(replace(sample, rows=rows, data=data), recipe, run)
    return Work(network, sample, recipe, run, min(rows, recipe.batch_size), steps, scored * steps // total)


def announce(seconds: Callable[[], float], preset: str, run: Run, cluster: Cluster) -> None:
    """Say what the trainings will cost. Other processes cannot be timed from here, so they go by their progress."""
    if preset == "quick" and run.compute.device.type != "cpu":
        say(
            "The default preset is the quick one, with small models. On this GPU, try --preset standard, or "
            "--preset paper for the paper's."
        )
    if not cluster.remote and ranks.world_size() == 1:
        expect(seconds, faster=run.faster)


def seconds_for(works: Iterable[Work]) -> float:
    """One after another. The networks with most steps are timed first, since they weigh most."""
    by_network: dict[str, list[Work]] = {}
    for work in works:
        if work.steps:
            by_network.setdefault(work.network, []).append(work)
    total, deadline = 0.0, time.monotonic() + TIMING_SECONDS
    timed: list[tuple[Task, float]] = []  # with the seconds a row
    seconds_a_flop = None
    with stage("Timing a few steps"), listening(Listener()):
        for same in sorted(by_network.values(), key=lambda same: -sum(work.steps for work in same)):
            first = max(same, key=lambda work: work.batch)
            ours = first.sample.model is not None  # a user's network may not run without data
            with seeded(first.run.compute.device), without_tf32():
                if ours and timed and time.monotonic() > deadline:
                    seconds_a_flop = seconds_a_flop or median(each / _flops(task) for task, each in timed)
                    training = seconds_a_flop * _flops(first.sample)
                    scoring = training / 3
                else:
                    training, scoring = _seconds_a_row(first)
                    timed += [(first.sample, training)] * ours
            total += sum(work.steps * work.batch * training + work.scored * scoring for work in same)
    return total


def seconds_of(action: Callable[[], object]) -> float:
    """The median of a few calls, after one that warms up. The action must wait for its device."""
    action()
    times: list[float] = []
    while sum(times) < _REPEATS_SECONDS and len(times) < _MOST_REPEATS:
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return median(times)


def _seconds_a_row(work: Work) -> tuple[float, float]:
    """In training, and in scoring. The batch grows until it is whole, or a step is long enough to go by."""
    task, compute = work.sample, work.run.compute
    model = task.build()
    place_for_training(model, compute.device)
    learner = Learner(model, task, work.recipe, replace(work.run, compile=False))

    def batch(rows: int) -> list[Tensor]:
        return list(task.batch(torch.arange(rows, device=compute.device) % task.rows))

    def step(rows: int) -> None:
        learner.learn_from(batch(rows))
        learner.healthy()

    rows, took = 2, seconds_of(partial(step, 2))
    a_step = took * work.batch / rows
    while rows < work.batch and took < _LONG_STEP_SECONDS * (4 if rows == 2 else 1):
        more = min(work.batch, rows * max(4, min(32, math.ceil(_LONG_STEP_SECONDS / took))))
        longer = seconds_of(partial(step, more))
        # Part of a step, such as the optimiser's, does not grow with the batch.
        slope = max(longer - took, longer / 4) / (more - rows)
        rows, took, a_step = more, longer, longer + slope * (work.batch - more)

    inputs = batch(min(rows, learner.per_pass))
    with torch.no_grad(), compute.autocast():
        scoring = seconds_of(lambda: model.eval()(*inputs).sum().item())
    return a_step / work.batch, scoring / len(inputs[0])


def _flops(task: Task) -> int:
    """Of a forward pass of two rows, counted without computing it."""
    inputs = [tensor.to("meta") for tensor in task.batch(torch.zeros(2, dtype=torch.long))]
    with torch.device("meta"), torch.no_grad():
        model = task.build().to("meta").eval()
        with FlopCounterMode(display=False) as counter:
            model(*inputs)
    return max(1, counter.get_total_flops())
