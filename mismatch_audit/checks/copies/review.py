"""The pairs of copies that a page shows large, for a reader to judge."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from mismatch_audit.checks.copies.keys import ReviewedPair
from mismatch_audit.checks.copies.pairs import transform_keys
from mismatch_audit.checks.review import reviewed_images, share_out
from mismatch_audit.copies.by_aligning import AlignedSearch
from mismatch_audit.copies.search import Copy, Search

MOST_PAIRS = 300  # at up to about 30 KB each, in the page and in the result
Found = tuple[Sequence[Copy], Search]  # copies, and the search that holds their matches


def review_keys(
    search: Search, leaks: Sequence[Found], duplicates: Sequence[Found]
) -> tuple[list[ReviewedPair], list[ReviewedPair]]:
    """The pairs with pictures, and the others that can be marked.

    Leaks come before duplicates. Within each list, the least alike come first, since those may be false.
    """
    shown: list[ReviewedPair] = []
    rest: list[ReviewedPair] = []
    for lists, most in ((leaks, MOST_PAIRS), (duplicates, MOST_PAIRS // 5)):
        chosen = share_out([len(copies) for copies, _ in lists], min(most, MOST_PAIRS - len(shown)))
        for pictured, (copies, other) in zip(chosen, lists, strict=True):
            ordered = sorted(copies, key=lambda copy: (copy.exact, copy.similarity))
            pairs = _pairs(ordered, pictured, search, other)
            shown += compress(pairs, pictured)
            if isinstance(search, AlignedSearch):
                rest += (pair for pair in compress(pairs, ~pictured) if not pair["exact"])
    return shown, rest


def _pairs(copies: Sequence[Copy], pictured: np.ndarray, search: Search, other: Search) -> list[ReviewedPair]:
    ours = reviewed_images(search.dataset, search.measurements, [copy.row for copy in copies], pictured)
    elsewhere = "" if other is search else f"{other.dataset.title} "
    rows = [copy.other_row for copy in copies]
    theirs = reviewed_images(other.dataset, other.measurements, rows, pictured, elsewhere)
    return [
        {
            "images": [a, b],
            "exact": copy.exact,
            "similarity": copy.similarity,
            "transform": transform_keys(copy.transform),
        }
        for copy, a, b in zip(copies, ours, theirs, strict=True)
    ]
