"""Pairs of images that share a part, as one array of records."""

import numpy as np

GRID = 24  # a part of an image is a mask with this many cells a side
_MASKS = ("u1", (2, GRID * GRID // 8))  # as bits
PAIR = np.dtype(
    [
        ("images", "<i8", 2),
        ("shares", "<f4", 2),
        ("mirrored", "?"),
        ("whole", "?"),  # whether they agree wherever both have pixels, as tiles and crops do
        ("enough", "?"),  # for an overlap. Lesser pairs only help to tell a backdrop
        ("in_place", "?"),  # whether the part lies at the same place in both
        ("step", "<f4", 2),  # from the first to the second, in their sides, if they are tiles. Else NaN
        ("parts", *_MASKS),
        (
            "proof",
            *_MASKS,
        ),  # where they agree in detail. Any two images may share a plain area or a straight edge
    ]
)


def masks_of(bits: np.ndarray) -> np.ndarray:
    """A pair's `parts` or `proof`, or those of one of its images, as (..., GRID, GRID) bool."""
    return np.unpackbits(bits, axis=-1).astype(bool).reshape(*bits.shape[:-1], GRID, GRID)
