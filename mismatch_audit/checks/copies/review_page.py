"""Pairs of copies, large enough to judge, which the reader can filter and mark."""

from mismatch_audit.checks.copies.keys import LeaksEntry, ReviewedPair
from mismatch_audit.checks.copies.words import is_aligned, transform_text
from mismatch_audit.core.blocks import Cell, Review, ShownPair
from mismatch_audit.core.naming import image_path
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.ownership import NOT_COPIES_FORMAT

_HEADER = ["format", "split", "file", "id", "other_split", "other_file", "other_id"]


def review(entry: LeaksEntry, total: int) -> Review:
    pairs, aligned = entry["review"], is_aligned(entry)
    title = "The pairs" if len(pairs) == total else f"{len(pairs):,} of the {total:,} pairs"
    note = "Similarity is 1 for equal images. For each pair of splits, the least alike come first."
    if len(pairs) < total:
        note += " The rest of those shown are spread over all similarities, and result.json has every pair."
    if aligned:
        note += " Mark false pairs, save the list, and pass it to any audit or repair as --not-copies FILE."
    return Review(title, note, _HEADER, [_shown(pair, aligned) for pair in pairs])


def _shown(pair: ReviewedPair, aligned: bool) -> ShownPair:
    ours, theirs = images = pair["images"]
    likeness = [f"similarity {pair['similarity']:.3f}", transform_text(pair["transform"])]
    record: list[Cell] = [
        cell for image in images for cell in (image["split"], image_path(image), image["id"])
    ]
    return ShownPair(
        images=[image["picture"] for image in images],
        captions=[
            f"{listing([image['split'], *image['classes']], 4)}\n{image_path(image)}" for image in images
        ],
        likeness="exact copy" if pair["exact"] else ", ".join(filter(None, likeness)),
        labels=tuple(name for image in images for name in image["classes"]),
        splits=f"{ours['split']} in {theirs['split']}",
        similarity=round(pair["similarity"], 3),
        record=[NOT_COPIES_FORMAT, *record] if aligned and not pair["exact"] else [],
    )
