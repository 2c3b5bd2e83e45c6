"""The verdict: one permutation test on the images within classes, and tests on the labels and annotations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.stats.linear import standardised
from mismatch_audit.stats.verdict.annotation_shift import AnnotationShift, annotation_shift
from mismatch_audit.stats.verdict.kinds import Kind, search_kinds
from mismatch_audit.stats.verdict.label_shift import LabelShift, label_shift
from mismatch_audit.stats.verdict.neighbourhoods import neighbourhoods
from mismatch_audit.stats.verdict.permutation import combined_p_value, rank_p_values
from mismatch_audit.stats.verdict.repeats import ALPHA_SHARE, Repeat, repeated_picture
from mismatch_audit.stats.verdict.sample import Sample, Selection, select
from mismatch_audit.stats.verdict.two_sample import image_statistics

LABEL_SHARE = 0.1  # of alpha; the images get the rest
# Independent images a side. Fewer can show a mismatch, but cannot speak for a whole split.
FEWEST_TO_CLEAR = 5
# A shift of tone or sharpness moves many statistics at once, and a missing kind hardly more than one.
_WEIGHTS = {"kinds: all": 1.85, "kinds: one": 1.2}
# These mostly repeat another, so they count only from two standard deviations up. A large one is still enough.
_DISCOUNTS = dict.fromkeys(
    ("features: kernel", "properties: largest", "properties: one class", "label fit: mean"), 2
)


@dataclass(frozen=True)
class Rules:
    alpha: float
    permutations: int
    seed: int = 0
    comparisons: int = 1  # that will be corrected for, so that p-values must be able to get that much smaller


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
    label_share: float = 0.0  # of alpha, for each of the tests of labels and of annotations
    repeat: Repeat | None = None
    kinds: Sequence[Kind] = ()  # none unless the images differ

    @property
    def smallest_alpha(self) -> float:
        """All tests as one p-value: the smallest alpha at which any would reject with its share of it."""
        alphas = [1.0]
        if self.p_value is not None:
            alphas.append(max(self.p_value, self.smallest_p) / _image_share(self.label_share))
        for shift in (self.label_shift, self.annotation_shift):
            if shift is not None and shift.material:
                alphas.append(shift.p_value / self.label_share)
        if self.repeat is not None:
            alphas.append(self.repeat.p_value / ALPHA_SHARE)
        return min(alphas)


@falls_back_to_cpu
def judge(sample: Sample, rules: Rules, device: torch.device) -> Verdict:
    selection = select(sample, rules.seed)
    pool, positions = selection.pool, selection.positions
    shift, annotated, label_share = _label_tests(sample, selection.label_rows, rules)
    image_alpha = rules.alpha * _image_share(label_share)

    p_value, smallest, own_p_values, search = None, 1.0, {}, None
    if len(positions):
        permutations = _enough_permutations(rules, image_alpha)
        smallest = pool.smallest_p(permutations)
        contrasts = pool.contrasts(permutations, np.random.default_rng([rules.seed, 1, 1]), device)
        features = torch.as_tensor(sample.features[positions], dtype=torch.float32, device=device)
        properties, rng = sample.properties[positions], np.random.default_rng([rules.seed, 1, 5])
        with without_tf32():
            statistics = image_statistics(features, properties, pool, contrasts)
            search = search_kinds(neighbourhoods(features, properties, pool, rng), contrasts)
        statistics |= {"kinds: all": search.unevenness, "kinds: one": search.largest}
        table = torch.stack(list(statistics.values()), dim=1)
        weights = [_WEIGHTS.get(name, 1) for name in statistics]
        p_value = combined_p_value(table, weights, [_DISCOUNTS.get(name, 0) for name in statistics])
        observed = rank_p_values(standardised(table.double()))[0]
        own_p_values = dict(zip(statistics, observed.tolist(), strict=True))

    level = image_alpha * (1 + 1e-9)  # so that rounding cannot lose a p-value equal to it
    repeat = repeated_picture(sample, rules.alpha)
    found = {
        "images": p_value is not None and max(p_value, smallest) <= level,
        "labels": any(test.material for test in (shift, annotated) if test),
        "repeats": repeat is not None,
    }
    could_reject = smallest <= level and min(pool.groups_a_side) >= FEWEST_TO_CLEAR
    reasons = tuple(reason for reason, holds in found.items() if holds)
    return Verdict(
        mismatch=bool(reasons) if reasons or could_reject else None,
        reasons=reasons,
        p_value=p_value,
        image_alpha=image_alpha,
        smallest_p=smallest,
        statistics=own_p_values,
        label_shift=shift,
        selection=selection,
        annotation_shift=annotated,
        label_share=label_share,
        repeat=repeat,
        kinds=search.kinds(pool.in_test) if search and found["images"] else (),
    )


def _image_share(label_share: float) -> float:
    """The share of alpha that the test on images gets: all of it, if no labels were tested."""
    return 1 - LABEL_SHARE if label_share else 1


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
        rng = np.random.default_rng([rules.seed, 1, 2])
        shift = label_shift(labels, in_test, groups, alpha, rng, smallest_p)
    if objects is not None:
        rng, objects = np.random.default_rng([rules.seed, 1, 3]), objects.of(rows, len(sample.in_test))
        annotated = annotation_shift(objects, in_test, groups, alpha, rng, smallest_p)
    return shift, annotated, share
