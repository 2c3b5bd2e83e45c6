"""The pairs of copies that a page shows large, for a reader to judge."""

from collections.abc import Sequence

from mismatch_audit.checks.copies.keys import ReviewedPair
from mismatch_audit.checks.copies.pairs import transform_keys
from mismatch_audit.checks.review import reviewed_images, share_out
from mismatch_audit.copies.search import Copy, Search

MOST_PAIRS = 300  # at up to about 30 KB each, in the page and in the result
Found = tuple[Sequence[Copy], Search]  # copies, and the search that holds their matches


def review_keys(search: Search, leaks: Sequence[Found], duplicates: Sequence[Found]) -> list[ReviewedPair]:
    """Leaks come before duplicates. Within each list, the least alike come first, since those may be false."""
    keys: list[ReviewedPair] = []
    for lists, most in ((leaks, MOST_PAIRS), (duplicates, MOST_PAIRS // 5)):
        ordered = [sorted(copies, key=lambda copy: (copy.exact, copy.similarity)) for copies, _ in lists]
        chosen = share_out(ordered, min(most, MOST_PAIRS - len(keys)))
        for copies, (_, other) in zip(chosen, lists, strict=True):
            keys += _pairs(copies, search, other)
    return keys


def _pairs(copies: Sequence[Copy], search: Search, other: Search) -> list[ReviewedPair]:
    ours = reviewed_images(search.dataset, search.measurements, [copy.row for copy in copies])
    elsewhere = "" if other is search else f"{other.dataset.title} "
    theirs = reviewed_images(
        other.dataset, other.measurements, [copy.other_row for copy in copies], elsewhere
    )
    return [
        {
            "images": [a, b],
            "exact": copy.exact,
            "similarity": copy.similarity,
            "transform": transform_keys(copy.transform),
        }
        for copy, a, b in zip(copies, ours, theirs, strict=True)
    ]
