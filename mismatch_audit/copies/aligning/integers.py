"""Products of int8 matrices. They are exact, so every device shortlists the same pairs from the same sketches."""

from functools import cache

import torch

LARGEST = 127


def quantised(values: torch.Tensor) -> torch.Tensor:
    """Values from -1 to 1, as int8."""
    return (values * LARGEST).round_().to(torch.int8)


def products(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Of each row of `a` with each row of `b`. Up to 1,040 columns, float32 holds every sum exactly."""
    if a.device.type == "cpu" and _has_integer_products():
        return torch._int_mm(a, b.T)
    return a.float() @ b.float().T


@cache
def _has_integer_products() -> bool:
    """With these instructions they are several times as fast as float32. Without, torch uses a plain loop."""
    return bool(torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx512_vnni"))
