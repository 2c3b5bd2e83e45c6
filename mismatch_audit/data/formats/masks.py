"""Segmentation masks, in a folder beside the images' or among them. `layout/masks.py` tells them from images."""

from mismatch_audit.data.formats.base import Beside, Format, Parts
from mismatch_audit.data.layout.inventory import Inventory


def _annotate(stock: Inventory, parts: Parts) -> Parts | None:
    """Masks are carried, and not compared."""
    masked = any(path in stock.masks for paths in stock.side_files.values() for path in paths)
    return parts if masked else None


FORMAT = Format("masks", beside=Beside("masks", _annotate))
