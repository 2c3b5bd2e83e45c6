"""Which device computes, and in which precision."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import torch

from mismatch_audit.runtime.errors import AuditError, check_choice

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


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
    """Make float32 mean float32: by default CUDA convolutions keep only 10 bits of the mantissa."""
    backends = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision


def out_of_memory(error: RuntimeError) -> bool:
    """MPS raises a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


def available_devices() -> list[str]:
    """Best first."""
    devices = []
    if torch.cuda.is_available():
        devices += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        devices.append("mps")
    return [*devices, "cpu"]


def fastest_precision(device: torch.device) -> str:
    """Half precision only where the hardware has it: emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        return "bf16" if features.get("avx512_bf16") or features.get("amx_bf16") else "fp32"
    return "fp32"


def resolve_compute(device: str = "auto", precision: str = "auto") -> Compute:
    check_choice("--precision", precision, ["auto", *DTYPES])
    present = available_devices()
    name = present[0] if device == "auto" else str(device).lower()
    if name not in present:
        raise AuditError(f"Device '{device}' is not available here. Choose from: auto, {', '.join(present)}.")
    chosen = torch.device(name)
    return Compute(chosen, fastest_precision(chosen) if precision == "auto" else precision)
