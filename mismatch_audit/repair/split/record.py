"""The manifest of a new split."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from mismatch_audit.copies.by_aligning import AlignedSearch
from mismatch_audit.copies.search import Search
from mismatch_audit.copies.stems import ROBOFLOW
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.options.repair import NewSplitOptions
from mismatch_audit.data.named import NAMED
from mismatch_audit.data.table.assign import Assignment, unchanged
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.write.assignment_list import LISTED_OPTIONS
from mismatch_audit.data.write.records import LEFT_OUT_FORMAT, MANIFEST_FORMAT
from mismatch_audit.data.write.staging import Destination
from mismatch_audit.repair.crossings import crossings
from mismatch_audit.repair.manifest import manifest
from mismatch_audit.repair.split.draw import Drawer, Drawn, NoSplit
from mismatch_audit.repair.split.keys import Augmented, LargeGroup, SplitManifest, WithoutOverlaps
from mismatch_audit.repair.split.request import (
    Request,
    class_content,
    imbalance,
)

_GROUPS_SHOWN = 5
_LEAST_TURN = 3  # degrees, over which a copy counts as turned


def without_carried(assignment: Assignment, request: Request) -> dict[str, np.ndarray]:
    return {name: rows for name, rows in assignment.rows.items() if name not in request.carried}


def split_record(
    audit: Audit,
    drawer: Drawer,
    outcome: Drawn,
    destination: Destination | None,
    options: NewSplitOptions,
) -> SplitManifest:
    dataset, measurements, search, groups = audit.dataset, audit.measurements, audit.search, outcome.groups
    request, assignment, counts = drawer.request, outcome.assignment, drawer.relations.counts
    drawn, pooled = without_carried(assignment, request), without_carried(unchanged(dataset), request)
    before, after = crossings(audit, assignment)
    kept = np.concatenate(list(drawn.values()))
    sizes = np.bincount(
        groups[np.union1d(kept[counts[kept]], outcome.left_out.get("one per group", kept[:0]))]
    )
    held_out = [drawn[name] for name in request.held_out if name in drawn]
    smallest_split = min(request.shares.values()) * sizes.sum()
    left_out = {reason: len(rows) for reason, rows in outcome.left_out.items()}
    return {
        **manifest(dataset, measurements, assignment, destination),
        "format": LEFT_OUT_FORMAT if assignment.why_left_out else MANIFEST_FORMAT,
        "seed": options.seed,
        "folds": options.in_folds,
        "list_only": options.only_a_list,
        "source_path": _absolute(options.dataset),
        "read_options": {
            name: _absolute(value) if name in ("train", "test", "data_dir") else value
            for name in LISTED_OPTIONS
            if (value := getattr(options, name)) is not None
        },
        "method": search.method,
        "asked_shares": request.shares,
        "carried": request.carried,
        "n_groups": int(np.count_nonzero(sizes)),
        "largest_groups": _largest_groups(dataset, drawn, groups),
        "forced": request.sites is None
        and options.by_time is None
        and bool(outcome.in_blocks or sizes.max() > max(1, smallest_split)),
        "missing_classes": _missing_classes(dataset, drawn),
        "moved_from_site": _moved_from_site(dataset, request, assignment),
        "several_versions": 0 if options.in_folds else _several_versions(search, held_out),
        "dropped": left_out.get("one per group", 0),
        "left_out_for": left_out,
        "reached_shares": {
            name: float(counts[rows].sum() / counts[kept].sum()) for name, rows in drawn.items()
        },
        "in_blocks": outcome.in_blocks,
        "unsettled": outcome.unsettled,
        "by_time": options.by_time,
        "augmented": _augmented(drawer, kept, list(drawn.values()) if options.in_folds else held_out),
        "without_overlaps": without_overlaps(drawer, outcome),
        "suggested_groups": [],
        "dismissed": audit.n_dismissed,
        "before": {**before, "split_sizes": dataset.split_sizes, "imbalance": imbalance(dataset, pooled)},
        "after": {
            **after,
            "split_sizes": {name: len(rows) for name, rows in assignment.rows.items()},
            "imbalance": imbalance(dataset, drawn),
        },
        "notes": list(dataset.notes),
    }


def _augmented(drawer: Drawer, kept: np.ndarray, held_out: list[np.ndarray]) -> Augmented | None:
    relations, dataset = drawer.relations, drawer.dataset
    if relations.augmentations is None:
        return None
    scored = np.concatenate([kept[:0], *held_out])
    return {
        "images": int(relations.augmented[drawer.request.rows].sum()),
        "held_out": int(relations.augmented[scored].sum()),
        "untraced_in_train": len(np.intersect1d(kept, relations.untraced(dataset.splits, scored))),
    }


def without_overlaps(drawer: Drawer, outcome: Drawn | None) -> WithoutOverlaps | None:
    """None unless overlaps made the `outcome` a poor one, or left none."""
    relations, pooled = drawer.relations, len(drawer.request.rows)
    lost = 0 if outcome is None else sum(map(len, outcome.left_out.values()))
    if not len(relations.overlaps) or (outcome and outcome.fits and 2 * lost <= pooled):
        return None
    try:
        otherwise = replace(
            drawer, relations=relations.without_overlaps(), keeps_mosaics=True, search_again=None
        ).draw()
    except NoSplit:
        return None
    if (
        outcome
        and otherwise.fits <= outcome.fits
        and sum(map(len, otherwise.left_out.values())) >= 0.9 * lost
    ):
        return None
    sides = np.full(len(drawer.dataset), -1)
    for place, rows in enumerate(without_carried(otherwise.assignment, drawer.request).values()):
        sides[rows] = place
    ends = sides[relations.overlaps]
    crossing = (ends.min(axis=1) >= 0) & (ends[:, 0] != ends[:, 1])
    later = np.take_along_axis(relations.overlaps, ends.argmax(axis=1)[:, None], axis=1)
    return {
        "too_costly": outcome.too_costly if outcome else None,
        "split_sizes": {name: len(rows) for name, rows in otherwise.assignment.rows.items()},
        "overlapping": len(np.unique(later[crossing])),
    }


def _absolute(source: object) -> str | None:
    """A path made absolute, a dataset's name as it is, and None for objects in memory."""
    if not isinstance(source, str | os.PathLike):
        return None
    if isinstance(source, str) and source.lower() in NAMED:
        return source
    return str(Path(source).expanduser().absolute())


def _moved_from_site(dataset: Dataset, request: Request, assignment: Assignment) -> int:
    """How many images `--hold-out` put in another fold than their site's, with the rest of their group."""
    if request.sites is None:
        return 0
    folds = np.full(len(dataset), -1)
    for place, name in enumerate(request.shares):
        folds[assignment.rows.get(name, [])] = place
    return int(((folds[request.rows] != request.sites) & (folds[request.rows] >= 0)).sum())


def _largest_groups(dataset: Dataset, drawn: dict[str, np.ndarray], groups: np.ndarray) -> list[LargeGroup]:
    found: list[LargeGroup] = []
    for name, rows in drawn.items():
        _, first, sizes = np.unique(groups[rows], return_index=True, return_counts=True)
        for place in np.argsort(-sizes, kind="stable")[:_GROUPS_SHOWN]:
            row = int(rows[first[place]])
            found.append(
                {
                    "first_image": dataset.images.name_or_row(row),
                    "images": int(sizes[place]),
                    "split": name,
                }
            )
    joined = [each for each in found if each["images"] > 1]
    return sorted(joined, key=lambda each: -each["images"])[:_GROUPS_SHOWN]


def _missing_classes(dataset: Dataset, drawn: dict[str, np.ndarray]) -> dict[str, list[str]]:
    content, names = class_content(dataset, np.concatenate(list(drawn.values())))
    present, starts = content.sum(axis=0) > 0, np.cumsum([0, *map(len, drawn.values())])
    missing = {
        name: np.flatnonzero(present & (content[start:end].sum(axis=0) == 0))
        for name, start, end in zip(drawn, starts, starts[1:], strict=False)
    }
    return {name: [names[label] for label in labels] for name, labels in missing.items() if len(labels)}


def _several_versions(search: Search, held_out: list[np.ndarray]) -> int:
    """Held-out images beyond the first of their source photo: by Roboflow's names, or as flipped or turned copies."""
    aligned = search if isinstance(search, AlignedSearch) else None
    augmented = np.zeros(len(search.dataset), bool)
    if aligned is not None:
        pairs = aligned.links.pairs
        changed = pairs[pairs["mirror"] | (np.abs(pairs["turn"]) > _LEAST_TURN)]
        augmented = np.isin(aligned.links.numbers[0], [changed["a"], changed["b"]])
    count = 0
    for rows in held_out:
        names = search.dataset.images.take(rows).names()
        sources = [match[1] for name in names if (match := re.search(ROBOFLOW, name))]
        clusters = [] if aligned is None else aligned.clusters[rows[augmented[rows]]].tolist()
        count += max(len(each) - len(set(each)) for each in (sources, clusters))
    return count
