"""Which devices work here, and why a GPU that the machine has does not."""

import os
import shutil
import subprocess
from functools import cache

import torch

from mismatch_audit.runtime.errors import AuditError, first_line
from mismatch_audit.runtime.progress import say

_INSTALL = "Install a build of torch for this GPU and driver: https://pytorch.org/get-started/locally/"


def available_devices() -> list[str]:
    """The devices that torch sees, best first."""
    devices = []
    if torch.cuda.is_available():
        devices += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        devices.append("mps")
    return [*devices, "cpu"]


@cache
def best_device() -> torch.device:
    """What `auto` means. Cached, so that a process says only once why it is not the GPU."""
    name = available_devices()[0]
    if name == "cuda" and _local_rank() is not None:
        return named_device(name)  # if one process took the CPU, those on GPUs would wait for it in vain
    if fault := (_unseen_gpu() if name == "cpu" else _failed_trial(name)):
        say(f"Using the CPU. {fault}")
        return torch.device("cpu")
    return torch.device(name)


def named_device(name: str) -> torch.device:
    present = available_devices()
    if name not in present:
        unseen = _unseen_gpu() if name.startswith("cuda") and "cuda" not in present else None
        remedy = unseen or f"Choose from: auto, {', '.join(present)}."
        raise AuditError(f"Device '{name}' is not available here. {remedy}")
    if name != "cpu" and (fault := _failed_trial(name)):
        raise AuditError(f"{fault}\nOr pass --device cpu.")
    return torch.device(name)


def _local_rank() -> str | None:
    """This process's number on this machine, if it is one of several that torchrun started."""
    return os.environ.get("LOCAL_RANK") if int(os.environ.get("WORLD_SIZE", "1")) > 1 else None


def _failed_trial(name: str) -> str | None:
    """Why a tiny computation fails on the device, or None if it works.

    torch lists a GPU even if its wheel holds no kernels for it, as with a V100, a P100 or a GTX 10xx.
    """
    if name == "cuda" and (rank := _local_rank()) is not None:  # or every process would occupy the first GPU
        name = f"cuda:{rank}"
    try:
        torch.ones(2, device=name).add(1).cpu()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        remedy = f" {_INSTALL}" if "kernel image" in str(error) else ""
        return f"torch {torch.__version__} cannot compute on {name}: {first_line(error)}.{remedy}"
    return None


def _unseen_gpu() -> str | None:
    """Why torch does not see the machine's NVIDIA GPU, if there is one that the user has not hidden."""
    program = shutil.which("nvidia-smi")
    if program is None or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    query = [program, "--query-gpu=name", "--format=csv,noheader"]
    try:
        names = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None
    if not names:
        return None
    if torch.version.cuda is None:
        cause = "is a build for the CPU alone"
    else:
        cause = f"cannot start CUDA {torch.version.cuda} on it, perhaps because the driver is older"
    return (
        f"This machine has a GPU ({names.splitlines()[0]}), but torch {torch.__version__} {cause}. {_INSTALL}"
    )
