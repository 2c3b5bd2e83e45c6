"""The results of `bpd` and `classifier`."""

from typing import NotRequired, TypedDict

from mismatch_audit.core.keys import Contents, Interval, PairKeys
from mismatch_audit.repair.remix.keys import Crossings


class VariantSummary(PairKeys):
    shape: list[int | None]  # a side is None if it varies
    grouped: NotRequired[bool]
    crossings_before: NotRequired[Crossings]
    crossings: NotRequired[Crossings]  # of the remix


class VariantKeys(Contents):
    model: str
    variant: str  # original or remix


class Gap(TypedDict):
    train_bpd: float
    test_bpd: float
    gap: float
    gap_ci: Interval


class GapPoint(Gap):
    images_seen: int


class BpdEntry(VariantKeys, Gap):
    flipped: bool | None
    size: int
    importance_weighted: Gap | None
    curve: list[GapPoint]
    samples: list[str]
    n_scored: NotRequired[list[int]]  # the train and test images behind the means; `size` counts pairs
    train_se: NotRequired[float | None]  # standard errors, for independent images
    test_se: NotRequired[float | None]
    png_bpd: NotRequired[float]  # of the same images, both splits together
    gap_from_png: NotRequired[float]  # the gap that their PNG sizes predict
    inconclusive: NotRequired[bool]  # not flipped, but it fits worse than PNG


class Scores(TypedDict):
    """Means over the seeds, and their standard deviations."""

    train_loss: float
    test_loss: float
    train_accuracy: float
    test_accuracy: float
    train_loss_sd: float | None
    test_loss_sd: float | None
    train_accuracy_sd: float | None
    test_accuracy_sd: float | None


class ScorePoint(Scores):
    images_seen: int


class ClassifierEntry(VariantKeys, Scores):
    curve: list[ScorePoint]
