"""How well one cue, such as an image's size, predicts each class, and whether chance would do as well.

A cue is cut into a few levels, and the classifier is a table of each level's classes. It can learn any shape, such as
one exact size amid the others, and is cheap enough to cross-validate again for every permutation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mismatch_audit.stats.labels.classifier import folds_of
from mismatch_audit.stats.numbering import codes

MATERIAL = 0.6  # an AUC
PERMUTATIONS = 499
_FOLDS, _QUANTILES, _MOST_LEVELS = 5, 8, 30
_OWN_LEVEL = 0.03  # the share of the images from which one number is a level by itself


@dataclass(frozen=True)
class Prediction:
    """Of the class that a cue predicts most surely."""

    label: int
    auc: float  # cross-validated, for that class against the rest
    p_value: float | None  # corrected for all cues and classes; None where no AUC is material


def levels_of(values: np.ndarray) -> np.ndarray:
    """Numbers are cut at quantiles and around their commonest values. Of texts, the rare ones share a level."""
    distinct, numbers, counts = np.unique(values, return_inverse=True, return_counts=True)
    if values.dtype.kind != "f":
        return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MOST_LEVELS)[numbers]
    common = np.flatnonzero(counts >= max(_OWN_LEVEL * len(values), 10))
    quantiles = np.quantile(numbers, np.arange(1, _QUANTILES) / _QUANTILES, method="lower")
    missing = np.flatnonzero(np.isnan(distinct))
    cuts = np.unique(np.concatenate([quantiles + 1, common, common + 1, missing]))
    return codes(np.searchsorted(cuts, numbers, side="right"))


def aucs(levels: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """By class: the AUC of its share among the other folds' images of the same level. Pairs lie within a fold."""
    shape = (folds.max() + 1, labels.max() + 1, levels.max() + 1)
    inside = np.bincount(np.ravel_multi_index((folds, labels, levels), shape), minlength=np.prod(shape))
    inside = inside.reshape(shape)
    learnt = inside.sum(axis=0) - inside
    usual = learnt.sum(axis=2, keepdims=True) / np.maximum(learnt.sum(axis=(1, 2), keepdims=True), 1)
    scores = (learnt + usual) / (learnt.sum(axis=1, keepdims=True) + 1)
    outside = inside.sum(axis=1, keepdims=True) - inside
    order = np.sign(scores[..., :, None] - scores[..., None, :])
    lead = np.einsum("fci,fcij,fcj->c", inside, order, outside)
    pairs = (inside.sum(axis=2) * outside.sum(axis=2)).sum(axis=0)
    return 0.5 + lead / np.maximum(2 * pairs, 1)


def predictions(
    cues: Sequence[np.ndarray], labels: np.ndarray, units: np.ndarray, rng: np.random.Generator
) -> list[Prediction]:
    """For each cue, given as levels. The rows must be unrelated, but for those of one unit with different labels.

    The p-values are by the largest standardised AUC of each permutation (Westfall and Young).
    """
    folds = folds_of(rng.permutation(units.max() + 1)[units], np.zeros_like(labels), _FOLDS)

    def table(labels: np.ndarray) -> np.ndarray:
        return np.array([aucs(levels, labels, folds) for levels in cues])

    seen = table(labels)
    if not (seen >= MATERIAL).any():
        return [Prediction(int(row.argmax()), float(row.max()), None) for row in seen]
    every = np.array([seen, *(table(rng.permutation(labels)) for _ in range(PERMUTATIONS))])
    z = (every - 0.5) / _null_sd(np.bincount(labels))
    p_values = (z.max(axis=(1, 2))[:, None, None] >= z[0]).mean(axis=0)
    surest = np.where(seen >= MATERIAL, z[0], seen - 1).argmax(axis=1)
    return [
        Prediction(int(label), float(seen[cue, label]), float(p_values[cue, label]))
        for cue, label in enumerate(surest)
    ]


def _null_sd(counts: np.ndarray) -> np.ndarray:
    """Of the AUC of a class of each size, by Mann and Whitney. It keeps small classes from setting the bar."""
    return np.sqrt((counts.sum() + 1) / (12 * counts * (counts.sum() - counts)))
