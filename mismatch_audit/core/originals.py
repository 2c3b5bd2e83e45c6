"""Augmentation in train alone is normal, so the verdict compares train's originals with the held-out splits."""

from collections.abc import Sequence
from dataclasses import replace

from mismatch_audit.copies.augmentations import Augmentations
from mismatch_audit.core.draws import Draw, draw_pair
from mismatch_audit.core.options.shared import VerdictOptions


def on_originals(draws: Sequence[Draw], found: Augmentations | None, options: VerdictOptions) -> list[Draw]:
    """Each draw as it is, unless its train is augmented much more than the other split."""
    return [draw if found is None else _narrowed(draw, found, options) for draw in draws]


def _narrowed(draw: Draw, found: Augmentations, options: VerdictOptions) -> Draw:
    pair = draw.pair
    if not found.are_in_train_alone(pair.reference_rows, pair.query_rows):
        return draw
    rows, are_originals = found.to_compare(pair.reference_rows)
    narrowed = draw_pair(replace(pair, reference_among=rows), options, 1)
    return replace(narrowed, with_augmentations=draw, of_originals=are_originals)
