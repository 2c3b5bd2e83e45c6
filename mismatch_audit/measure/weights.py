"""Reading a network's weights, and the hash by which its features are kept."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
import torch

from mismatch_audit.runtime.errors import AuditError, WeightsUnavailable, reading
from mismatch_audit.runtime.progress import stage


@contextmanager
def downloading(own_weights: Path | None) -> Iterator[None]:
    """Tell a failed download from a bad file of the user's. The hub's line for each retry is left out."""
    hub = logging.getLogger("huggingface_hub.utils._http")
    level = hub.level
    hub.setLevel(logging.ERROR)
    try:
        with stage("Loading the network's weights"):
            yield
    except AuditError as error:
        if own_weights is not None:
            raise
        raise WeightsUnavailable(str(error)) from error
    finally:
        hub.setLevel(level)


def read_weights(file: Path) -> dict[str, torch.Tensor]:
    with reading(file, "Give a state dict of plain tensors, as .pth or .safetensors"):
        if file.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(file)
        return dict(torch.load(file, map_location="cpu", weights_only=True))


def state_hash(state: Mapping[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for name, tensor in state.items():
        digest.update(name.encode() + tensor.float().numpy().tobytes())
    return digest.hexdigest()
