"""Copies in words: how one became the other, their clusters, and what the search did and did not look for."""

import math
from collections.abc import Mapping
from typing import Any

from mismatch_audit.checks.copies.keys import (
    Example,
    LeakCounts,
    LeaksEntry,
    Likeness,
    OtherLeaks,
    TransformKeys,
)
from mismatch_audit.core.blocks import Cell
from mismatch_audit.core.naming import split_names
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted

_LOOKED_FOR = (
    "The search finds copies that were flipped, turned, cropped by up to a fifth, shifted, padded, resized, "
    "recoloured, recompressed or captioned. It does not find another photo of the same thing."
)
_LOOKED_FOR_BY_SSIM = (
    "SSIM compares pixels where they lie. It does not find flipped, turned or cropped copies: "
    "leave out --ssim for those."
)


def searches_of(entry: LeaksEntry) -> list[LeaksEntry | OtherLeaks]:
    """The entry of each pair of splits, the main pair first."""
    return [entry, *entry.get("others", [])]


def split_of_side(entry: LeaksEntry, side: str) -> str:
    """The keys "train" and "test" stand for the main pair, whatever its splits are called."""
    return dict(zip(("train", "test"), split_names(entry), strict=True)).get(side, side)


def is_aligned(entry: LeakCounts) -> bool:
    return entry.get("method") == "aligned"


def similarity_of(pair: Likeness | Example) -> float:
    return pair.get("similarity", pair["ssim"])  # release 0.1.0 stored only SSIM


def change_text(pair: Likeness | Example) -> str:
    return transform_text(pair.get("transform"))


def transform_text(transform: TransformKeys | None) -> str:
    """Such as "mirrored, turned 90°". Nothing if the two lie on each other."""
    if not transform:
        return ""
    shift = math.hypot(*transform["shift"])
    changes = {
        "mirrored": transform["mirror"],
        f"turned {transform['turn']:.0f}°": abs(transform["turn"]) >= 2,
        f"scaled {transform['scale']:.2f}×": abs(transform["scale"] - 1) >= 0.03,
        f"shifted {shift:.0%}": shift >= 0.03,
    }
    return ", ".join(text for text, holds in changes.items() if holds)


def flattened(pair: Mapping[str, Any]) -> dict[str, Cell]:
    """A pair as a row of a CSV."""
    cells = {key: value for key, value in pair.items() if key != "transform"}
    if transform := pair.get("transform"):
        cells |= {key: transform[key] for key in ("mirror", "turn", "scale")}
        cells["shift_right"], cells["shift_down"] = transform["shift"]
    return cells


def clusters_text(entry: LeaksEntry) -> str:
    if not (clusters := entry.get("clusters")) or not clusters["count"]:
        return ""
    sizes = listing((f"{count:,} of {size}" for size, count in reversed(clusters["sizes"].items())), 6)
    return (
        f"In all splits together, {clusters['images']:,} images form {counted(clusters['count'], 'cluster')} "
        f"of copies, {clusters['in_two_splits']:,} of them in more than one split. By size: {sizes}."
    )


def scope_text(entry: LeaksEntry) -> str:
    """Which kinds of copy were looked for."""
    return _LOOKED_FOR if is_aligned(entry) else _LOOKED_FOR_BY_SSIM


def dismissed_text(count: int) -> str:
    return f"{counted(count, 'pair was', 'pairs were')} dismissed by hand, with --not-copies."
