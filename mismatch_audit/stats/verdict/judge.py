"""The verdict: one permutation test on the images within classes, and tests on the labels and annotations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mismatch_audit.runtime.devices import without_tf32
from mismatch_audit.stats.linear import codes, standardised
from mismatch_audit.stats.verdict.annotation_shift import AnnotationShift, Objects, annotation_shift
from mismatch_audit.stats.verdict.label_shift import LabelShift, label_shift
from mismatch_audit.stats.verdict.permutation import Pool, combined_p_value, make_pool, rank_p_values
from mismatch_audit.stats.verdict.two_sample import image_statistics

LABEL_SHARE = 0.1  # of alpha; the images get the rest
_MANY_COPIES = 0.01
_LARGE_GROUP = 9  # images; groups this large are hardly ever left whole by a split of images


@dataclass(frozen=True)
class Sample:
    """Two splits laid end to end, and what was measured on the rows that the test uses."""

    in_test: np.ndarray  # of all those rows, as are labels and groups
    labels: np.ndarray | None
    groups: np.ndarray | None
    rows: np.ndarray
    hashes: Sequence[bytes]  # of `rows`, as are features and properties
    features: np.ndarray
    properties: np.ndarray
    objects: Objects | None = None  # the annotations of all rows


@dataclass(frozen=True)
class Rules:
    alpha: float
    permutations: int
    seed: int = 0
    comparisons: int = 1  # that will be corrected for, so that p-values must be able to get that much smaller


@dataclass(frozen=True)
class Selection:
    """What is left of a sample once copies count once and leaked groups are out."""

    pool: Pool
    positions: np.ndarray  # in the sample's `rows`, of each row of `pool`
    label_rows: np.ndarray  # of all those rows
    copies: int
    copies_across: int  # distinct images that are in both splits
    shared_groups: int


@dataclass(frozen=True)
class Verdict:
    mismatch: bool | None  # None: too little data
    reasons: tuple[str, ...]
    p_value: float | None
    image_alpha: float
    smallest_p: float
    statistics: dict[str, float]  # each one's own p-value, not corrected for the others
    label_shift: LabelShift | None
    selection: Selection
    annotation_shift: AnnotationShift | None = None
    label_share: float = 0.0  # of alpha, for each of those two tests

    @property
    def smallest_alpha(self) -> float:
        """All tests as one p-value: the smallest alpha at which any would reject with its share of it."""
        alphas = [1.0]
        if self.p_value is not None:
            alphas.append(max(self.p_value, self.smallest_p) / (1 - LABEL_SHARE if self.label_share else 1))
        for shift in (self.label_shift, self.annotation_shift):
            if shift is not None and shift.material:
                alphas.append(shift.p_value / self.label_share)
        return min(alphas)


def select(sample: Sample, seed: int) -> Selection:
    in_test, labels, groups, rows = sample.in_test, sample.labels, sample.groups, sample.rows
    # The copy that stays is a random one: always keeping train's would sort much-copied images into train.
    order = np.random.default_rng([seed, 1, 0]).permutation(len(rows))
    kept = np.sort(np.fromiter({sample.hashes[position]: position for position in order}.values(), np.int64))
    copies = len(rows) - len(kept)
    sides = [
        {sample.hashes[p] for p in np.flatnonzero(in_test[rows] == side).tolist()} for side in (False, True)
    ]

    # Labels cost nothing, so all are used, unless the rows that were not read must hold many copies too.
    label_rows = rows[kept]
    if copies <= _MANY_COPIES * len(rows):
        label_rows = np.concatenate([label_rows, np.setdiff1d(np.arange(len(in_test)), rows)])

    shared, tiers = np.array([]), None
    if groups is not None and len(shared := np.intersect1d(groups[in_test], groups[~in_test])):
        # A large group escapes a leak more often in the larger split, so only groups of one size are exchangeable.
        kept = kept[~np.isin(groups[rows[kept]], shared)]
        numbers = codes(groups)
        tiers = np.bincount(numbers).clip(max=_LARGE_GROUP)[numbers]
    pool, pooled = make_pool(
        in_test[rows[kept]], *(None if x is None else x[rows[kept]] for x in (labels, groups, tiers))
    )
    return Selection(pool, kept[pooled], label_rows, copies, len(sides[0] & sides[1]), len(shared))


def judge(sample: Sample, rules: Rules, device: torch.device) -> Verdict:
    selection = select(sample, rules.seed)
    pool, positions = selection.pool, selection.positions
    shift, annotated, label_share = _label_tests(sample, selection.label_rows, rules)
    image_alpha = rules.alpha * (1 - LABEL_SHARE if label_share else 1)

    p_value, smallest, each = None, 1.0, {}
    if len(positions):
        permutations = _enough_permutations(rules, image_alpha)
        smallest = pool.smallest_p(permutations)
        contrasts = pool.contrasts(permutations, np.random.default_rng([rules.seed, 1, 1]), device)
        features = torch.as_tensor(sample.features[positions], dtype=torch.float32, device=device)
        with without_tf32():
            statistics = image_statistics(features, sample.properties[positions], pool, contrasts)
        table = torch.stack(list(statistics.values()), dim=1)
        p_value = combined_p_value(table)
        each = dict(zip(statistics, rank_p_values(standardised(table.double()))[0].tolist(), strict=True))

    level = image_alpha * (1 + 1e-9)  # so that rounding cannot lose a p-value equal to it
    found = {
        "images": p_value is not None and max(p_value, smallest) <= level,
        "labels": any(test.material for test in (shift, annotated) if test),
    }
    reasons = tuple(reason for reason, holds in found.items() if holds)
    mismatch = True if reasons else False if smallest <= level else None
    return Verdict(
        mismatch, reasons, p_value, image_alpha, smallest, each, shift, selection, annotated, label_share
    )


def _enough_permutations(rules: Rules, image_alpha: float) -> int:
    """If those asked for could reject at alpha, enough to reject after the correction too."""
    if (rules.permutations + 1) * image_alpha < 1 - 1e-9:
        return rules.permutations
    return max(rules.permutations, math.ceil(rules.comparisons / image_alpha - 1e-9) - 1)


def _label_tests(
    sample: Sample, rows: np.ndarray, rules: Rules
) -> tuple[LabelShift | None, AnnotationShift | None, float]:
    """The tests of class proportions and of annotations, and the share of alpha that each got."""
    in_test, objects = sample.in_test[rows], sample.objects
    labels = None if sample.labels is None else sample.labels[rows]
    if (labels is None and objects is None) or len(np.unique(in_test)) < 2:
        return None, None, 0.0
    both = objects is not None and labels is not None and len(np.unique(labels)) > 1
    share = LABEL_SHARE / 2 if both else LABEL_SHARE
    alpha, smallest_p = share * rules.alpha, share * rules.alpha / rules.comparisons
    # A leaked group counts as one group a side, which can only make the tests more cautious.
    groups = None if sample.groups is None else 2 * sample.groups[rows] + in_test
    shift = annotated = None
    if labels is not None:
        shift = label_shift(
            labels, in_test, groups, alpha, np.random.default_rng([rules.seed, 1, 2]), smallest_p
        )
    if objects is not None:
        rng = np.random.default_rng([rules.seed, 1, 3])
        annotated = annotation_shift(
            objects.of(rows, len(sample.in_test)), in_test, groups, alpha, rng, smallest_p
        )
    return shift, annotated, share
