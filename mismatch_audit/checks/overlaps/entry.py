"""The overlaps between splits, as an entry of a result."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from mismatch_audit.checks.overlaps.keys import BackdropKeys, OverlapKeys, OverlapsEntry, ReviewedOverlap
from mismatch_audit.checks.review import marked_earlier, reviewed_images, share_out
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.outlines import Outline, outlined
from mismatch_audit.core.shown import place_of
from mismatch_audit.data.table.comparison import every_pair
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.overlaps.by_row import Overlap, SharedBackdrop
from mismatch_audit.overlaps.pairs import GRID, masks_of

MOST_PAIRS = 100  # with pictures


def run(audit: Audit) -> OverlapsEntry:
    dataset, overlaps = audit.dataset, audit.overlaps
    between = {}
    for pair in every_pair(dataset):
        copies = audit.search.between(pair.query, pair.reference) if _tells_copies(audit) else []
        rows = np.setdiff1d(pair.query_rows, [copy.row for copy in copies])
        between[pair.reference, pair.query] = overlaps.between(rows, pair.reference_rows)
    within = [_within(audit, dataset.rows_of(split)) for split in dataset.split_sizes]
    doubtful_first = [sorted(found, key=lambda each: each.share) for found in (between.values() or within)]
    pictured = share_out(list(map(len, doubtful_first)), MOST_PAIRS)
    return {
        "split_sizes": dataset.split_sizes,
        "by_ssim": audit.by_ssim,
        "n_searched": int(overlaps.searched.sum()),
        "between": [
            {"reference": reference, "query": query, "overlaps": [_keys(each, dataset) for each in found]}
            for (reference, query), found in between.items()
        ],
        "n_within": sum(map(len, within)),
        "backdrops": [
            _backdrop(audit, each) for each in overlaps.backdrops() if not _are_copies(audit, each.rows)
        ],
        "review": _reviewed(audit, list(chain(*doubtful_first)), np.concatenate(pictured)),
        "marked": [] if "copies" in audit.checks else marked_earlier(audit),
    }


def _tells_copies(audit: Audit) -> bool:
    """A copy shares all of its parts, and is told once."""
    return "copies" in audit.checks and bool(audit.overlaps.searched.any())


def _are_copies(audit: Audit, rows: np.ndarray) -> bool:
    return _tells_copies(audit) and len(np.unique(audit.search.clusters[rows])) == 1


def _within(audit: Audit, rows: np.ndarray) -> list[Overlap]:
    found = audit.overlaps.between(rows, rows)
    return [each for each in found if not _are_copies(audit, np.array([each.row, each.other_row]))]


def _keys(overlap: Overlap, dataset: Dataset) -> OverlapKeys:
    query, reference = place_of(dataset, overlap.row), place_of(dataset, overlap.other_row)
    return {
        "query_index": int(dataset.index_in_split[overlap.row]),
        "query_path": query["path"],
        "reference_index": int(dataset.index_in_split[overlap.other_row]),
        "reference_path": reference["path"],
        "share": round(overlap.share, 3),
        "reference_share": round(float(overlap.pair["shares"][1]), 3),
        "mirror": bool(overlap.pair["mirrored"]),
    }


def _backdrop(audit: Audit, backdrop: SharedBackdrop) -> BackdropKeys:
    dataset, rows, scenes = audit.dataset, backdrop.rows, audit.overlaps.scene_groups()
    counts = Counter(dataset.splits[rows].tolist())
    leaks = backdrop.is_scene and any(
        np.isin(scenes[np.intersect1d(rows, pair.query_rows)], scenes[pair.reference_rows]).any()
        for pair in every_pair(dataset)
    )
    return {
        "scene": backdrop.is_scene,
        "leaks": leaks,
        "split_sizes": {dataset.split_names[split]: counts[split] for split in sorted(counts)},
        "images": [place_of(dataset, row) for row in rows.tolist()] if backdrop.is_scene else [],
        "example": _reviewed(audit, [backdrop.example], np.ones(1, bool))[0],
    }


def _reviewed(audit: Audit, overlaps: Sequence[Overlap], pictured: np.ndarray) -> list[ReviewedOverlap]:
    rows = [row for each in overlaps for row in (each.row, each.other_row)]
    images = reviewed_images(audit.dataset, audit.measurements, rows, pictured.repeat(2))
    for image, mask in zip(
        images, (mask for each in overlaps for mask in masks_of(each.pair["parts"])), strict=True
    ):
        if image["picture"]:
            image["picture"] = outlined(image["picture"], _edges_of(mask))
    return [
        {"images": images[2 * k : 2 * k + 2], "shares": each.pair["shares"].astype(float).round(3).tolist()}
        for k, each in enumerate(overlaps)
    ]


def _edges_of(mask: np.ndarray) -> list[Outline]:
    """A line along each side of a cell that has the mask on one side only."""
    across = np.argwhere(np.diff(mask, axis=0, prepend=False, append=False)) / GRID
    down = np.argwhere(np.diff(mask, axis=1, prepend=False, append=False)) / GRID
    lines = [[(x, y), (x + 1 / GRID, y)] for y, x in across] + [[(x, y), (x, y + 1 / GRID)] for y, x in down]
    return list(map(Outline, lines))
