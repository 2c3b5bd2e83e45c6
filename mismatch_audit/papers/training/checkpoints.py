"""Versioned checkpoints, in the user's folder or in the cache."""

from __future__ import annotations

import io
import os
import pickle
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mismatch_audit.papers.training import ranks
from mismatch_audit.papers.training.identity import Identity, digest, from_format_1
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.files import atomic, cache_dir
from mismatch_audit.runtime.progress import say

FORMAT = 2
_READABLE = (1, 2)  # they differ in their identity only
_CACHE_VERSION = 1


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
    if not isinstance(stored, dict) or stored.get("format") not in _READABLE:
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
    return cache_dir() / "trainings" / f"{digest(_CACHE_VERSION, *key)}.pt"


def remembered(compute: Callable[[], Tensor], *key: object) -> np.ndarray:
    """What a finished model gave for some input, computed once."""
    path = cached_path(*key)
    stored = ranks.on_first(lambda: read(path))
    if stored is None:
        stored = {"values": compute().cpu()}
        if ranks.rank() == 0:
            _write_if_possible(path, stored)
    return stored["values"].numpy()


def _in_folder(folder: Path, label: str) -> Path:
    return folder / "checkpoints" / (re.sub(r"[^\w.]+", "-", label) + ".pt")


def stored_step(label: str, identity: Identity, folder: Path | None) -> int:
    """The furthest step of this training's checkpoints, without reading their weights."""
    steps = [0]
    for path in [cached_path(str(identity)), *([_in_folder(folder, label)] if folder else [])]:
        with suppress(pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, TypeError):
            state = torch.load(path, map_location="meta", weights_only=True)
            if not identity.differences(state["identity"]):
                steps.append(state["step"])
    return max(steps)


@dataclass(frozen=True)
class Checkpoint:
    """One training's file: in the user's folder if there is one, else in the cache."""

    label: str
    identity: Identity
    folder: Path | None
    model: nn.Module  # as it was built
    format_1_key: dict[str, str]

    @property
    def cached(self) -> Path:
        return cached_path(str(self.identity))

    @property
    def path(self) -> Path:
        return self.cached if self.folder is None else _in_folder(self.folder, self.label)

    def load(self) -> dict[str, Any] | None:
        """The furthest state known, so that adding or dropping -o repeats no work."""
        if self.folder is not None and os.path.lexists(self.path) and not _began_as_ours(self.path):
            raise AuditError(f"{self.path} is not our checkpoint. Move it, or choose another -o folder.")
        paths = {self.path, self.cached, cached_path(self.format_1_key)}
        found = [state for path in paths if (state := read(path))]
        for state in found:
            self._check(state)
        return max(found, key=lambda state: state["step"], default=None)

    def _check(self, state: dict[str, Any]) -> None:
        stored = state["identity"]
        if state["format"] == 1:
            stored = from_format_1(state, self.model, self.identity.model)
        if changed := self.identity.differences(stored):
            # A seed also changes the scored images.
            cause = "seed" if "seed" in changed else ", ".join(changed)
            raise AuditError(
                f"{self.path} belongs to a training with different {cause}.\n"
                "Repeat that command, choose another -o folder, or delete the file."
            )

    def save(self, state: dict[str, Any], *, finished: bool = False) -> None:
        progress = {key: value for key, value in state.items() if key not in ("format", "identity")}
        content = {"identity": asdict(self.identity), **progress}
        try:
            write(self.path, content)
        except OSError as error:
            raise AuditError(
                f"Cannot write the checkpoint {self.path}: {error.strerror}.\n"
                "Free some space, or choose another place with -o or MISMATCH_AUDIT_CACHE."
            ) from error
        if finished and self.folder is not None:
            _write_if_possible(self.cached, content)


def _began_as_ours(path: Path) -> bool:
    """Even a checkpoint that was cut short opens with our first two keys."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.search(rb"(?s)data\.pkl.*format.{1,16}identity", file.read(256)) is not None
