"""Segmentation masks, in a folder beside the images' or among them. `layout/masks.py` tells them from images."""

from itertools import filterfalse

from mismatch_audit.data.formats.base import Beside, Format, Parts
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.masks import is_output
from mismatch_audit.data.options import NONE


def _annotate(stock: Inventory, parts: Parts) -> Parts | None:
    """Unless --masks named the masks, they are a guess, which is said."""
    found = [path for paths in stock.side_files.values() for path in paths if path in stock.masks]
    if not found:
        return None
    kinds = {
        "masks": list(filterfalse(is_output, found)),
        "a model's outputs": list(filter(is_output, found)),
    }
    notes = [
        f"Files such as {paths[0]} ({len(paths):,} in all) were taken as {kind}. "
        f"If they are images, pass --masks {NONE}."
        for kind, paths in kinds.items()
        if paths and stock.source_of(paths[0]).options.masks is None
    ]
    return {split: part.with_notes(*notes) for split, part in parts.items()}


FORMAT = Format("masks", beside=Beside("masks", _annotate))
