"""Seconds and peak memory, of a function or of a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from unittest import mock

import torch

# A child starts from its parent's peak, so it is started by a small process. Linux counts in KiB.
_LAUNCHER = """
import resource, subprocess, sys
if subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode not in (0, 3):  # 3 is for a finding
    sys.exit(1)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float


@contextmanager
def empty_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, MISMATCH_AUDIT_CACHE=folder):
        yield


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median time of `work`. With repeats, a first run warms up and is not counted."""
    times, warm_ups = [], 1 if repeats > 1 else 0
    for _ in range(warm_ups + repeats):
        start = time.perf_counter()
        work()
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - start)
    return median(times[warm_ups:])


def spread(values: Collection[float]) -> dict[str, float]:
    return {"median": median(values), "least": min(values), "most": max(values)}


def python_cost(*arguments: object, checkout: Path | None = None) -> Cost:
    """The cost of `python ARGUMENTS`, from its start to its exit, with an empty cache."""
    with empty_cache():
        start = time.perf_counter()
        command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return Cost(time.perf_counter() - start, int(done.stdout) / 1e9)


def audit_cost(*arguments: object) -> Cost:
    return python_cost("-m", "mismatch_audit", *arguments)
