"""How a device computes: its precision, its memory layout, and what happens when it is full."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import nn

from mismatch_audit.runtime.errors import check_choice
from mismatch_audit.runtime.gpus import best_device, named_device
from mismatch_audit.runtime.progress import say

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_IMAGE_LAYERS = (
    nn.Conv2d,
    nn.ConvTranspose2d,
    nn.BatchNorm2d,
    nn.MaxPool2d,
    nn.AvgPool2d,
    nn.AdaptiveAvgPool2d,
)


@dataclass(frozen=True)
class Compute:
    device: torch.device
    precision: str  # a key of DTYPES; `auto` has been resolved

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    @property
    def statistics_device(self) -> torch.device:
        """Where float64 work goes: MPS has no float64."""
        return torch.device("cpu") if self.device.type == "mps" else self.device

    def autocast(self) -> AbstractContextManager[object]:
        if self.precision == "fp32":
            return without_tf32()
        return torch.autocast(self.device.type, dtype=self.dtype)

    def __str__(self) -> str:
        return f"{self.device} in {self.precision}"


@contextmanager
def without_tf32() -> Iterator[None]:
    """Make float32 mean float32: by default CUDA convolutions keep only 10 bits of the mantissa.

    torch has old switches for this and new ones. Reading an old one raises unless the two agree, and users' models
    do read them, so both are set.
    """
    backends: Any = torch.backends
    switches = (backends.cuda.matmul, backends.mkldnn.matmul, backends.cudnn.conv, backends.cudnn.rnn)

    def set_all(cudnn_tf32: bool, matmul: str, precisions: Sequence[str]) -> None:
        backends.cudnn.allow_tf32 = cudnn_tf32
        torch.set_float32_matmul_precision(matmul)
        for switch, precision in zip(switches, precisions, strict=True):
            switch.fp32_precision = precision

    # If an old switch cannot be read, the caller has used only the new ones, and it is still at its default.
    cudnn_tf32, matmul = True, "highest"
    with suppress(RuntimeError):
        cudnn_tf32 = backends.cudnn.allow_tf32
    with suppress(RuntimeError):
        matmul = torch.get_float32_matmul_precision()
    precisions = [switch.fp32_precision for switch in switches]
    set_all(False, "highest", ["ieee"] * len(switches))
    try:
        yield
    finally:
        set_all(cudnn_tf32, matmul, precisions)


@contextmanager
def without_autocast() -> Iterator[None]:
    """Leave the autocast of a training loop that calls us, which would round our statistics to half precision."""
    with ExitStack() as stack:
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield


def place_for_training(model: nn.Module, device: torch.device) -> None:
    """Move the model to the device. On MPS, also keep the channels-last layout away from its layers.

    Their backward pass crashes or is wrong in that layout (pytorch#175189, pytorch#175190). A hook covers any model,
    since a mere permute of NHWC images gives that layout.
    """
    model.to(device)
    if device.type == "mps":
        model.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        for layer in model.modules():
            if isinstance(layer, _IMAGE_LAYERS):
                layer.register_forward_pre_hook(_contiguous)


def _contiguous(layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return inputs[0].contiguous(), *inputs[1:]


def out_of_memory(error: RuntimeError) -> bool:
    """MPS, cuBLAS and cuSOLVER raise a plain RuntimeError. MPS also limits the size of one buffer."""
    signs = ("out of memory", "STATUS_ALLOC_FAILED", "Invalid buffer size")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def falls_back_to_cpu(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """For a function that takes a device as a positional argument: if that GPU is full, run it again on the CPU."""

    @wraps(function)
    def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
        [device] = [each for each in arguments if isinstance(each, torch.device)]
        try:
            return function(*arguments, **keywords)
        except RuntimeError as error:
            if device.type == "cpu" or not out_of_memory(error):
                raise
        say(f"Out of memory on {device}; the CPU takes over this step.")
        on_cpu: Any = [torch.device("cpu") if each is device else each for each in arguments]
        return function(*on_cpu, **keywords)

    return guarded


def fastest_precision(device: torch.device, *, training: bool) -> str:
    """Half precision only where the hardware has it: emulated, it is several times slower than fp32.

    fp16 moves features a tenth as much as bf16 does. Gradients need bf16's range more than that accuracy.
    """
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        if major < 7:
            return "fp32"
        return "bf16" if training and major >= 8 else "fp16"
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        return "bf16" if features.get("avx512_bf16") or features.get("amx_bf16") else "fp32"
    return "fp32"


def resolve_compute(device: str = "auto", precision: str = "auto", *, training: bool = False) -> Compute:
    check_choice("--precision", precision, ["auto", *DTYPES])
    chosen = best_device() if device == "auto" else named_device(str(device).lower())
    return Compute(chosen, fastest_precision(chosen, training=training) if precision == "auto" else precision)
