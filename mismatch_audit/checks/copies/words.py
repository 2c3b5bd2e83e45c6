"""Copies in words: how one became the other, their clusters, and what the search did and did not look for."""

import math
import shlex
from collections.abc import Mapping
from typing import Any

from mismatch_audit.checks.copies.keys import Example, LeakCounts, LeaksEntry, Likeness, TransformKeys
from mismatch_audit.core.blocks import Cell, Text
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted

_LOOKED_FOR = (
    "The search finds copies that were flipped, turned, cropped by up to a fifth, shifted, padded, resized, "
    "recoloured, recompressed or captioned. It does not find another photo of the same thing, or a tile of a mosaic."
)
_LOOKED_FOR_BY_SSIM = (
    "SSIM compares pixels where they lie. It does not find flipped, turned or cropped copies: "
    "leave out --ssim for those."
)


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


def scope(entry: LeaksEntry, name: str) -> list[Text]:
    """Related and blank images, which are not copies, and which kinds of copy were looked for."""
    found = []
    for each in entry.get("suggested_groups", []):
        text = (
            f"{name}: images are related by {each['description']}. {each['shared_groups']:,} of "
            f"{counted(each['n_groups'], 'such group')} lie in more than one split. "
            f"Pass --groups {shlex.quote(each['groups'])}"
        )
        found.append(Text(text, "warning"))
    if blank := entry.get("blank"):
        counts = listing(f"{len(indices):,} in {split}" for split, indices in blank.items())
        found.append(Text(f"{name}: some images are blank, and do not count as copies: {counts}.", "warning"))
    return [*found, Text(_LOOKED_FOR if is_aligned(entry) else _LOOKED_FOR_BY_SSIM, "note")]
