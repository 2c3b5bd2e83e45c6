"""A problem, decided once. The terminal, the page, the JSON, the advice and the exit status all read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NotRequired, TypedDict

from mismatch_audit.core.keys import PlacedImage

Severity = Literal["fail", "warn", "note"]
Status = Literal["failed", "warned", "passed", "skipped"]  # of a check
SEVERITIES: tuple[Severity, ...] = ("fail", "warn", "note")  # worst first


class Cure(Enum):
    """What would remove a finding. The advice turns the cures of all findings into one command."""

    SEPARATE = auto()  # related images must not lie in two splits
    REDRAW = auto()  # the splits must be drawn at random
    DROP = auto()  # the images must leave the dataset
    FOLDS = auto()  # more of the images must be scored


@dataclass(frozen=True)
class Row:
    """One image of a finding, as a line of issues.csv."""

    image: PlacedImage
    other: PlacedImage | None = None  # such as the image that it is a copy of
    detail: str = ""


class FindingKeys(TypedDict):
    check: str
    severity: Severity
    message: str
    count: int
    splits: list[str]
    repair: str | None


class FindingsKey(TypedDict):
    findings: NotRequired[list[FindingKeys]]


@dataclass(frozen=True)
class Finding:
    check: str
    severity: Severity
    message: str
    count: int
    splits: Sequence[str] = ()
    rows: Sequence[Row] = ()
    repair: str | None = None  # a command, which the advice fills in
    # The rest is for the advice.
    cure: Cure | None = None
    flags: Sequence[str] = ()  # that the advised command needs
    by_hand: str | None = None  # what to do first, where a new split would only hide the cause
    why_no_cure: str | None = None  # said if no command is advised
    why_splits_differ: str | None = None  # however they are drawn, so that no split is advised for a mismatch
    can_be_cut: bool = False  # whether a split can part its related images, by leaving out those between
    rules_out_folds: bool = False
    caveat: str | None = None  # said with the command that cures it

    def keys(self) -> FindingKeys:
        return {
            "check": self.check,
            "severity": self.severity,
            "message": self.message,
            "count": self.count,
            "splits": list(self.splits),
            "repair": self.repair,
        }
