"""How a model is trained: optimiser, schedule, length and augmentation."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import torch

from mismatch_audit.papers.training.augment import Augmentation
from mismatch_audit.runtime.errors import AuditError


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Give `epochs` or `steps`. The schedule is in shares of the run, so it stretches with either."""

    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    lr: float
    batch_size: int = 128
    epochs: float | None = None
    steps: int | None = None
    momentum: float = 0.9  # Adam's first beta
    nesterov: bool = False
    beta2: float = 0.999
    weight_decay: float = 0.0  # on every parameter, BatchNorm included
    schedule: Literal["constant", "step", "cosine", "linear"] = "constant"
    milestones: tuple[float, ...] = ()  # where "step" multiplies the rate by `decay`
    decay: float = 0.1
    warmup: float = 0.0
    clip: float | None = None  # largest gradient norm
    ema: float | None = None
    drop_last: bool = False
    augmentation: Augmentation = field(default_factory=Augmentation)

    def __post_init__(self) -> None:
        if (self.epochs is None) == (self.steps is None):
            raise ValueError("A recipe needs either epochs or steps.")
        if self.epochs is not None and not 0 < self.epochs < math.inf:
            raise AuditError(f"--epochs must be a positive number, not {self.epochs}.")
        if self.batch_size < 2:
            raise AuditError(f"--batch-size must be at least 2, not {self.batch_size}.")

    def overridden(self, *, epochs: float | None = None, batch_size: int | None = None) -> Recipe:
        """This recipe under the user's --epochs and --batch-size."""
        recipe = self if epochs is None else replace(self, epochs=epochs, steps=None)
        return recipe if batch_size is None else replace(recipe, batch_size=batch_size)

    def steps_per_epoch(self, rows: int) -> int:
        full, rest = divmod(rows, self.batch_size)
        if rest > 1 and not self.drop_last:  # BatchNorm cannot train on a last batch of one image
            return full + 1
        return max(1, full)

    def total_steps(self, rows: int) -> int:
        return self.steps or max(1, round((self.epochs or 0) * self.steps_per_epoch(rows)))

    def images_seen(self, step: int, rows: int) -> int:
        per_epoch = self.steps_per_epoch(rows)
        epochs, rest = divmod(step, per_epoch)
        return epochs * min(rows, per_epoch * self.batch_size) + rest * self.batch_size

    def learning_rate(self, step: int, total: int) -> float:
        """The rate of the update that follows `step` finished ones."""
        done = step / total
        if done < self.warmup:
            return self.lr * min(1, (step + 1) / (self.warmup * total))
        after_warmup = (done - self.warmup) / (1 - self.warmup)
        factors = {
            "constant": 1.0,
            "step": self.decay ** sum(step >= round(share * total) for share in self.milestones),
            "cosine": (1 + math.cos(math.pi * after_warmup)) / 2,
            "linear": 1 - after_warmup,
        }
        return self.lr * factors[self.schedule]

    def build_optimizer(self, parameters: Iterable[torch.nn.Parameter]) -> torch.optim.Optimizer:
        if self.optimizer == "sgd":
            sgd = torch.optim.SGD(
                parameters,
                self.lr,
                momentum=self.momentum,
                nesterov=self.nesterov,
                weight_decay=self.weight_decay,
                fused=True,
            )
            # Fused SGD leaves the momentum uninitialised if fp16's scaler skips the first step.
            for parameter in sgd.param_groups[0]["params"]:
                sgd.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
            return sgd
        adam = torch.optim.AdamW if self.optimizer == "adamw" else torch.optim.Adam
        betas = (self.momentum, self.beta2)
        return adam(parameters, self.lr, betas, weight_decay=self.weight_decay, fused=True)
