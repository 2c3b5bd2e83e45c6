"""The training loop of every model.

Every step reseeds torch from the seed and its own number. So a checkpoint needs no generator
state, and all processes of a torchrun launch draw the same global batch, then take their share.
"""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from mismatch_audit.papers.training import ranks
from mismatch_audit.papers.training.checkpoints import Checkpoint, stored_step
from mismatch_audit.papers.training.identity import Identity, as_format_1, code_digest, settings_of
from mismatch_audit.papers.training.memory import SMALLEST_PASS, images_per_pass
from mismatch_audit.papers.training.recipe import Recipe
from mismatch_audit.papers.training.seeds import DROPOUT, INITIAL, ORDER, STEP, reseed, seeded, stream_seed
from mismatch_audit.runtime.devices import Compute, out_of_memory, place_for_training, without_tf32
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.progress import say, track

SECONDS_BETWEEN_SAVES = 30
STEPS_BETWEEN_GPU_CHECKS = 50  # reading the loss makes the host wait for the device


@dataclass(frozen=True)
class Run:
    """Where a training runs, and where its checkpoint goes (the cache, without a folder)."""

    compute: Compute
    seed: int = 0
    folder: Path | None = None
    compile: bool = False
    faster: str | None = None  # options to suggest if this turns out slow


@dataclass(frozen=True, kw_only=True)
class Task:
    """What is trained. The model maps the tensors of a batch to one loss an image."""

    label: str
    build: Callable[[], nn.Module]
    rows: int
    batch: Callable[[Tensor], Sequence[Tensor]]  # row numbers to tensors, both on the device
    score: Callable[[nn.Module], dict[str, Any]]  # one point of the curve
    points: int
    data: str  # a digest of all that is trained on and scored
    model: str | None  # the name of one of our networks. A user's has none, and is known by its code
    config: Any = None  # a dataclass of the model's settings


@dataclass(frozen=True)
class Trained:
    model: nn.Module  # in eval mode; the moving average if the recipe keeps one
    curve: list[dict[str, Any]]  # `step`, `images_seen` and what `Task.score` gave
    identity: str


def _prepare(task: Task, recipe: Recipe, run: Run) -> tuple[nn.Module, Checkpoint]:
    if min(task.rows, recipe.batch_size) < 2 * ranks.world_size():
        raise AuditError(
            f"Training needs 2 images a process in every batch, and {task.label} would have "
            f"{min(task.rows, recipe.batch_size)} in all. Use more images or a larger --batch-size."
        )
    with seeded(run.compute.device, run.seed, INITIAL):
        model = task.build()
    identity = _identity(task, recipe, run, model)
    format_1_key = as_format_1(identity, model, task.config, recipe)
    return model, Checkpoint(task.label, identity, run.folder, model, format_1_key)


def _identity(task: Task, recipe: Recipe, run: Run, model: nn.Module | None = None) -> Identity:
    if task.model is None and model is None:
        with seeded(run.compute.device, run.seed, INITIAL):
            model = task.build()
    return Identity(
        data=task.data,
        model=task.model or code_digest(cast(nn.Module, model).get_submodule("network")),
        model_options={} if task.config is None else settings_of(task.config),
        training_options=settings_of(recipe) | {"points": task.points},
        seed=int(run.seed),
        device_or_precision=f"{run.compute.device.type} {run.compute.precision}",
    )


def steps_done(task: Task, recipe: Recipe, run: Run) -> int:
    """How far an earlier run came with this training."""
    return stored_step(task.label, _identity(task, recipe, run), run.folder)


def check_folder(task: Task, recipe: Recipe, run: Run) -> None:
    """Refuse a folder that holds another training, so that a command can do so before its first job."""
    _, checkpoint = _prepare(task, recipe, run)
    ranks.on_first(checkpoint.load)


def train(task: Task, recipe: Recipe, run: Run) -> Trained:
    """Train to the end, starting from the checkpoint if there is one."""
    model, checkpoint = _prepare(task, recipe, run)
    total = recipe.total_steps(task.rows)
    # Only the first process reads and writes, so the others need no shared disk.
    state = ranks.on_first(checkpoint.load)
    place_for_training(model, run.compute.device)
    if state and state["step"] == total:
        say(f"{task.label}: already trained.")
        model.load_state_dict(state["model"])
        if ranks.rank() == 0 and not checkpoint.path.exists():
            checkpoint.save(state)
        return Trained(model.eval(), state["curve"], str(checkpoint.identity))
    with seeded(run.compute.device, run.seed), _repeatable_convolutions(), without_tf32():
        learner = Learner(model, task, recipe, run)
        if state and state["step"]:
            say(f"{task.label}: resuming at step {state['step']:,} of {total:,}.")
            learner.restore(state)
        _finish(learner, checkpoint)
    return Trained(learner.result.eval(), learner.curve, str(checkpoint.identity))


@contextmanager
def _repeatable_convolutions() -> Iterator[None]:
    before, torch.backends.cudnn.deterministic = torch.backends.cudnn.deterministic, True
    try:
        yield
    finally:
        torch.backends.cudnn.deterministic = before


def _finish(learner: Learner, checkpoint: Checkpoint) -> None:
    task, run, total = learner.task, learner.run, learner.total
    scored = {math.ceil(total * (k + 1) / task.points) for k in range(task.points)}
    check_every = 1 if run.compute.device.type == "cpu" else STEPS_BETWEEN_GPU_CHECKS
    first = ranks.rank() == 0
    if first:  # a folder that cannot be written should fail now, not after the work
        checkpoint.save(learner.state())
    saved_at = time.monotonic()
    with track(task.label, total - learner.step, faster=run.faster) as advance:
        while learner.step < total:
            learner.update()
            advance(1)
            scoring = learner.step in scored or learner.step == total
            if learner.step % check_every and not scoring:
                continue
            if learner.step in scored:
                learner.score()
            if not learner.healthy():
                raise AuditError(
                    f"{task.label} diverged by step {learner.step:,}; the last good checkpoint is "
                    f"kept in {checkpoint.path}.\nTry --precision fp32, or another --seed."
                )
            if first and (scoring or time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES):
                checkpoint.save(learner.state(), finished=learner.step == total)
                saved_at = time.monotonic()


@lru_cache(maxsize=1)
def _epoch_order(rows: int, seed: int, epoch: int, device: torch.device) -> Tensor:
    generator = torch.Generator().manual_seed(stream_seed(seed, ORDER, epoch))
    return torch.randperm(rows, generator=generator).to(device)


class Learner:
    """Everything that changes during a training."""

    def __init__(self, model: nn.Module, task: Task, recipe: Recipe, run: Run) -> None:
        self.model, self.task, self.recipe, self.run = model.train(), task, recipe, run
        self.device = run.compute.device
        self.total = recipe.total_steps(task.rows)
        self.step = 0
        self.curve: list[dict[str, Any]] = []
        self.losses = torch.zeros((), device=self.device)
        self.result = copy.deepcopy(model) if recipe.ema else model
        self.optimizer = recipe.build_optimizer(model.parameters())
        self.scaler = torch.GradScaler(self.device.type, enabled=run.compute.precision == "fp16")
        self.per_pass = images_per_pass(model, task.batch, run.compute)
        if self.per_pass * ranks.world_size() < min(recipe.batch_size, task.rows):
            say(f"{task.label}: accumulating gradients, {self.per_pass} images at a time.")
        self.parallel = DistributedDataParallel(model) if ranks.world_size() > 1 else None
        self.forward: Callable[..., Tensor] = self.parallel or model
        if run.compile:
            self.forward = torch.compile(self.forward)

    def update(self) -> None:
        recipe, seed = self.recipe, self.run.seed
        epoch, position = divmod(self.step, recipe.steps_per_epoch(self.task.rows))
        order = _epoch_order(self.task.rows, seed, epoch, self.device)
        reseed(self.device, seed, STEP, self.step)
        batch = self.task.batch(order[position * recipe.batch_size :][: recipe.batch_size])
        reseed(self.device, seed, DROPOUT, self.step, ranks.rank())
        self.learn_from(batch)

    def learn_from(self, batch: Sequence[Tensor]) -> None:
        recipe = self.recipe
        while not self._backpropagate(batch):
            self.per_pass = max(SMALLEST_PASS, min(self.per_pass, len(batch[0])) // 2)
            say(f"{self.task.label}: out of memory; now {self.per_pass} images at a time.")
        if recipe.clip:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.model.parameters(), recipe.clip)
        self.optimizer.param_groups[0]["lr"] = recipe.learning_rate(self.step, self.total)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.step += 1
        if recipe.ema:
            # The ramp keeps the initial weights from dominating a short run.
            self._average(min(recipe.ema, self.step / (self.step + 9)))

    def _backpropagate(self, batch: Sequence[Tensor]) -> bool:
        """Leave the gradient of the batch's mean loss in the model. False if memory ran out and passes can shrink."""
        share = [ranks.own_share(tensor) for tensor in batch]
        passes = math.ceil(len(share[0]) / self.per_pass)
        weight = ranks.world_size() / len(batch[0])  # DistributedDataParallel averages over ranks
        self.optimizer.zero_grad()
        try:
            for k, part in enumerate(zip(*(t.tensor_split(passes) for t in share), strict=True)):
                last = k == passes - 1  # processes exchange gradients after the last pass only
                with self.parallel.no_sync() if self.parallel and not last else nullcontext():
                    with self.run.compute.autocast():
                        loss = self.forward(*part).sum() * weight
                    self.scaler.scale(loss).backward()
                self.losses += loss.detach()
        except RuntimeError as error:
            if not out_of_memory(error):
                raise
            if self.parallel or self.per_pass <= SMALLEST_PASS:
                raise AuditError(
                    f"{self.task.label} does not fit in the memory of {self.device}. "
                    "Free some, or use a smaller --resolution or --preset."
                ) from error
            return False
        return True

    @torch.no_grad()
    def _average(self, decay: float) -> None:
        torch._foreach_lerp_(_floats(self.result), _floats(self.model), 1 - decay)

    def healthy(self) -> bool:
        """Whether losses, weights and scores are all finite; every process gives the same answer."""
        size = nn.utils.get_total_norm(_floats(self.model))
        scores = self.curve[-1].values() if self.curve else []
        finite = bool(ranks.summed(self.losses + size).isfinite())
        return finite and all(torch.as_tensor(score).isfinite().all() for score in scores)

    @torch.no_grad()
    def score(self) -> None:
        ranks.share_buffers(self.result)
        seen = self.recipe.images_seen(self.step, self.task.rows)
        scores = self.task.score(self.result.eval())
        self.curve.append({"step": self.step, "images_seen": seen, **scores})
        self.model.train()

    def state(self) -> dict[str, Any]:
        state = {"step": self.step, "curve": self.curve, "model": self.result.state_dict()}
        if self.step == self.total:
            return state
        return state | {
            "live_model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.step, self.curve = state["step"], state["curve"]
        self.result.load_state_dict(state["model"])
        self.model.load_state_dict(state["live_model"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.scaler.load_state_dict(state["scaler"])


def _floats(model: nn.Module) -> list[Tensor]:
    tensors = (*model.parameters(), *model.buffers())
    return [tensor.detach() for tensor in tensors if tensor.is_floating_point()]
