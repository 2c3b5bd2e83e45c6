"""What a check is: a run that gives an entry of the result, and the findings and evidence that the entry holds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from mismatch_audit.core.audit import Audit
from mismatch_audit.core.blocks import Block
from mismatch_audit.core.finding import Finding
from mismatch_audit.measure.measurements import Wanted

Entry = TypeVar("Entry")
Given = Mapping[str, Any]  # the options of the run, as its provenance holds them


class Skipped(Exception):
    """Why a check could not look. `wanted` and `run` raise it; `findings` yields it, if the entry shows that."""


def every_image(audit: Audit) -> Wanted:
    return Wanted(np.arange(len(audit.dataset)))


@dataclass(frozen=True)
class Check(Generic[Entry]):
    """`findings` and `evidence` see only the entry, so that a stored result can be drawn again."""

    name: str
    question: str  # the heading of its evidence
    run: Callable[[Audit], Entry]
    findings: Callable[[Entry, Given], Iterable[Finding | Skipped]]
    evidence: Callable[[Entry], Iterable[Block]] = lambda entry: []
    wanted: Callable[[Audit], Wanted] = every_image  # measured for all checks together, in one decoding
