"""Pairs of copies, large enough to judge, which the reader can filter and mark."""

from mismatch_audit.checks.copies.keys import LeaksEntry, ReviewedPair
from mismatch_audit.checks.copies.words import is_aligned, transform_text
from mismatch_audit.checks.review import HEADER, shown_pair
from mismatch_audit.core.blocks import Review, ShownPair


def review(entry: LeaksEntry, total: int) -> Review:
    pairs, aligned = entry["review"], is_aligned(entry)
    title = "The pairs" if len(pairs) == total else f"{len(pairs):,} of the {total:,} pairs"
    note = "Similarity is 1 for equal images. For each pair of splits, the least alike come first."
    if len(pairs) < total:
        note += " The rest of those shown are spread over all similarities."
    return Review(
        title, note, HEADER, [_shown(pair, aligned) for pair in (*pairs, *entry.get("review_rest", []))]
    )


def _shown(pair: ReviewedPair, aligned: bool) -> ShownPair:
    likeness = [f"similarity {pair['similarity']:.3f}", transform_text(pair["transform"])]
    text = "exact copy" if pair["exact"] else ", ".join(filter(None, likeness))
    return shown_pair(pair["images"], text, pair["similarity"], can_be_marked=aligned and not pair["exact"])
