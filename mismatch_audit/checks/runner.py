"""Running checks on an audit."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from mismatch_audit.checks.registry import CHECKS
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.check import Check, Skipped
from mismatch_audit.measure.measurements import Wanted


class Runner:
    """Runs checks on an audit, and keeps why any could not run."""

    def __init__(self, names: Collection[str]) -> None:
        self.checks = [check for check in CHECKS if check.name in names]
        self.skipped: dict[str, str] = {}

    def wanted(self, audit: Audit) -> Wanted:
        """What all of them need measured."""
        each = [Wanted(), *self._each(lambda check: check.wanted(audit)).values()]
        parts = zip(*((one.rows, one.properties, one.features) for one in each), strict=True)
        return Wanted(*(np.unique(np.concatenate(rows)) for rows in parts))

    def run(self, audit: Audit) -> dict[str, Any]:
        """By check: its entry."""
        audit.measurements.prepare(self.wanted(audit))
        return self._each(lambda check: check.run(audit))

    def _each(self, step: Callable[[Check[Any]], Any]) -> dict[str, Any]:
        outcomes = {}
        for check in self.checks:
            try:
                if check.name not in self.skipped:
                    outcomes[check.name] = step(check)
            except Skipped as reason:
                self.skipped[check.name] = str(reason)
        return outcomes
