"""What a check is: a run that gives an entry of the result, and the findings and evidence that the entry holds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from weakref import WeakSet

import numpy as np

from mismatch_audit.core.audit import Audit
from mismatch_audit.core.blocks import Block
from mismatch_audit.core.finding import Finding
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Wanted
from mismatch_audit.runtime.errors import WeightsUnavailable

Entry = TypeVar("Entry")
Given = Mapping[str, Any]  # the options of the run, as its provenance holds them


class Skipped(Exception):
    """Why a check could not look. `wanted` and `run` raise it; `findings` yields it, if the entry shows that."""


# Reasons to skip that leave nothing unchecked, since the dataset has nothing of the kind.
NO_CLASSES, ONE_CLASS, NO_ANNOTATIONS = NOTHING_TO_CHECK = (
    "it has no classes",
    "there is one class",
    "no boxes or masks were read",
)
_WITHOUT_WEIGHTS = WeakSet[FeatureSource]()  # so that a second check does not wait for the download again


def require_weights(audit: Audit) -> None:
    """Skips a check that needs features, if the network cannot be had."""
    source = audit.measurements.source
    assert source is not None
    try:
        if source not in _WITHOUT_WEIGHTS:
            source.load()
            return
    except WeightsUnavailable:
        _WITHOUT_WEIGHTS.add(source)
    raise Skipped(
        f"the weights of {source.options.extractor} could not be downloaded; "
        "connect to the internet, or pass --weights FILE or --extractor pixels"
    )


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
