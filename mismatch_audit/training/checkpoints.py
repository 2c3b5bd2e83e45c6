"""Versioned checkpoints, and the identity that says which training one belongs to."""

from __future__ import annotations

import hashlib
import io
import pickle
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.files import atomic, cache_dir
from mismatch_audit.runtime.progress import say
from mismatch_audit.training import ranks

FORMAT = 1


def digest(*parts: object) -> str:
    """A hash of arrays, by their shape and content, and of anything else, by its repr."""
    sha = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            sha.update(f"{part.dtype}{part.shape}".encode())
            sha.update(np.ascontiguousarray(part).data)
        else:
            sha.update(repr(part).encode())
    return sha.hexdigest()[:24]


def model_digest(model: nn.Module) -> str:
    """Layers, initial weights and forward code: a user's edited factory must not meet its old result."""
    weights = [value.detach().cpu().double().numpy() for value in model.state_dict().values()]
    forwards = [
        (code.co_code, code.co_names, [c for c in code.co_consts if isinstance(c, int | float)])
        for kind in dict.fromkeys(type(module) for module in model.modules())
        if not kind.__module__.startswith("torch.") and (code := getattr(kind.forward, "__code__", None))
    ]
    return digest(model, *weights, forwards)


def read(path: Path) -> dict[str, Any] | None:
    """What `write` stored; None if the file is missing or damaged."""
    if not path.exists():
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch.load does not look at the checksums
                raise zipfile.BadZipFile
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, OSError):
        say(f"{path} is damaged and will be computed again.")
        return None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise AuditError(
            f"{path} is not a checkpoint of format {FORMAT}. "
            "Use the version that wrote it, or delete it to train again."
        )
    return stored


def write(path: Path, content: dict[str, Any]) -> None:
    # torch.save reports a full disk as a RuntimeError that does not name the cause.
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, **content}, buffer)
    with atomic(path) as temporary:
        temporary.write_bytes(buffer.getbuffer())


def _write_if_possible(path: Path, content: dict[str, Any]) -> None:
    """For what only saves time later: a full cache must not cost the user a finished result."""
    try:
        write(path, content)
    except OSError as error:
        say(f"Cannot write to the cache, {path.parent}: {error.strerror}. Going on without it.")


def cached_path(*key: object) -> Path:
    return cache_dir() / "trainings" / f"{digest(FORMAT, *key)}.pt"


def remembered(compute: Callable[[], Tensor], *key: object) -> np.ndarray:
    """What a finished model gave for some input, computed once."""
    path = cached_path(*key)
    stored = ranks.on_first(lambda: read(path))
    if stored is None:
        stored = {"values": compute().cpu()}
        if ranks.rank() == 0:
            _write_if_possible(path, stored)
    return stored["values"].numpy()


@dataclass(frozen=True)
class Checkpoint:
    """One training's file: in the user's folder if there is one, else in the cache."""

    label: str
    identity: dict[str, str]
    folder: Path | None

    @property
    def cached(self) -> Path:
        return cached_path(self.identity)

    @property
    def path(self) -> Path:
        if self.folder is None:
            return self.cached
        return self.folder / "checkpoints" / (re.sub(r"[^\w.]+", "-", self.label) + ".pt")

    def load(self) -> dict[str, Any] | None:
        """The furthest state known, so that adding or dropping -o repeats no work."""
        found = [state for path in {self.path, self.cached} if (state := read(path))]
        for state in found:
            if changed := [k for k, v in self.identity.items() if state["identity"].get(k) != v]:
                # A seed also changes the initial weights and the scored images.
                cause = "seed" if "seed" in changed else ", ".join(changed)
                raise AuditError(
                    f"{self.path} belongs to a training with different {cause}.\n"
                    "Repeat that command, choose another -o folder, or delete the file."
                )
        return max(found, key=lambda state: state["step"], default=None)

    def save(self, state: dict[str, Any], *, finished: bool = False) -> None:
        content = {"identity": self.identity, **state}
        try:
            write(self.path, content)
        except OSError as error:
            raise AuditError(
                f"Cannot write the checkpoint {self.path}: {error.strerror}.\n"
                "Free some space, or choose another place with -o or MISMATCH_AUDIT_CACHE."
            ) from error
        if finished and self.folder is not None:
            _write_if_possible(self.cached, content)
