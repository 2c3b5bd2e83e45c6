"""One picture that fills much of a split, such as the placeholder of a failed download.

The test on images counts copies once, and so cannot see it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.stats

from mismatch_audit.stats.verdict.sample import Sample

SHARE = 0.1  # of its split, which the picture must exceed
ALPHA_SHARE = 0.01
_RARER = 5  # its share of the other split must be this many times smaller
_MOST_PICTURES = 20  # that can exceed SHARE in two splits
_TIGHT = 0.2  # the spread of one picture's copies, at most, as a share of that of all images


@dataclass(frozen=True)
class Repeat:
    position: int  # of one of its copies, in the sample's rows
    in_test: bool  # the split that it fills
    share: float
    other_share: float
    p_value: float  # of Fisher's test, corrected for the choice of the picture


def repeated_picture(sample: Sample, alpha: float) -> Repeat | None:
    """The one with the largest share, if any is common in one split and rare in the other."""
    found = (
        each
        for in_test in (False, True)
        for each in _common_pictures(sample, in_test)
        if each.share > max(SHARE, _RARER * each.other_share) and each.p_value <= ALPHA_SHARE * alpha
    )
    return max(found, key=lambda each: each.share, default=None)


def _common_pictures(sample: Sample, in_test: bool) -> Iterator[Repeat]:
    drawn = sample.positions(sample.at_random)
    own = sample.in_test[sample.rows[drawn]] == in_test
    for numbers, exact in ((sample.images[drawn], True), (sample.pictures[drawn], False)):
        for number in np.flatnonzero(np.bincount(numbers[own]) > SHARE * own.sum()):
            copies = numbers == number
            grouped = sample.groups is not None and np.ptp(sample.groups[sample.rows[drawn[copies]]]) == 0
            # Frames of a video are near copies too. The groups may say so; if not, they drift apart.
            if not exact and (grouped or not _is_tight(sample.features, drawn[copies])):
                continue
            count = int(copies[own].sum())
            total = (sample.in_test == in_test).sum() if grouped else own.sum()  # a group is drawn whole
            p_value = scipy.stats.hypergeom.sf(count - 1, len(drawn), copies.sum(), own.sum())
            yield Repeat(
                position=int(drawn[copies & own][0]),
                in_test=in_test,
                share=float(count / total),
                other_share=float(copies[~own].mean()),
                p_value=_MOST_PICTURES * p_value,
            )


def _is_tight(features: np.ndarray, copies: np.ndarray) -> bool:
    return bool(features[copies].var(axis=0).sum() <= _TIGHT**2 * features.var(axis=0).sum())
