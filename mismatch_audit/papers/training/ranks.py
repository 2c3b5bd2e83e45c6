"""The processes of one torchrun launch. Without torchrun there is one, and all of this is a no-op."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from mismatch_audit.runtime.errors import AuditError

T = TypeVar("T")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Join torchrun's process group, if torchrun started this process."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or dist.is_initialized():
        yield
        return
    if device.type == "mps" or device.index is not None:
        raise AuditError("Under torchrun, use --device cpu or --device cuda, with no index.")
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        dist.destroy_process_group()


def own_share(rows: Tensor) -> Tensor:
    return rows.tensor_split(world_size())[rank()]


def summed(values: Tensor) -> Tensor:
    if world_size() > 1:
        dist.all_reduce(values)
    return values


def on_first(function: Callable[[], T]) -> T:
    """Call a function in the first process only; all of them get its value, or its refusal."""
    if world_size() == 1:
        return function()
    box: list[Any] = [None]
    if rank() == 0:
        try:
            box = [function()]
        except AuditError as error:
            box = [error]
    dist.broadcast_object_list(box)
    if isinstance(box[0], AuditError):
        raise box[0]
    return box[0]


def share_buffers(model: nn.Module) -> None:
    """Give every process the BatchNorm statistics of the first, which are the ones it saves."""
    if world_size() > 1:
        for buffer in model.buffers():
            dist.broadcast(buffer, 0)
