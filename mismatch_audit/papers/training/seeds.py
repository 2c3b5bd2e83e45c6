"""Independent streams of random numbers, each named by a key such as (seed, DROPOUT, step)."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

INITIAL, ORDER, STEP, DROPOUT, SCORING = range(5)  # what a stream is for


def stream_seed(*key: int) -> int:
    return int(np.random.SeedSequence([k % 2**64 for k in key]).generate_state(1)[0])


@contextmanager
def seeded(device: torch.device, *key: int) -> Iterator[None]:
    """Seed torch for a block, and give the caller's generators back after it."""
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type):
        reseed(device, *key)
        yield


def reseed(device: torch.device, *key: int) -> None:
    seed = stream_seed(*key)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
