"""The checks, in the order in which they are run and told."""

from importlib import import_module
from typing import Any

from mismatch_audit.core.check import Check

# Each is a module of this package with a `CHECK`.
_MODULES = [
    "files",
    "copies.check",
    "overlaps.check",
    "groups.check",
    "mismatch.check",
    "labels.check",
    "annotations.check",
    "shortcuts.check",
    "size",
]
CHECKS: list[Check[Any]] = [import_module(f"{__package__}.{module}").CHECK for module in _MODULES]


def check_names() -> list[str]:
    return [check.name for check in CHECKS]
