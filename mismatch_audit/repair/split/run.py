"""`audit split`: draw new splits or folds in which copies and groups stay together, and write them."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.copies.by_aligning import AlignedSearch
from mismatch_audit.copies.search import Search
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.draws import drawn_hashes, feature_provenance, require_subsets
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.opening import checks_to_run, files_named_by, open_audit
from mismatch_audit.core.options.repair import NewSplitOptions
from mismatch_audit.core.result import Result, plain, provenance
from mismatch_audit.data.named import NAMED
from mismatch_audit.data.names import split_word
from mismatch_audit.data.table.assign import Assignment, unchanged
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.write.assignment_list import LISTED_OPTIONS
from mismatch_audit.data.write.staging import Destination, plan_destination, write_dataset
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.papers.fid.entry import fid_entry
from mismatch_audit.repair.crossings import crossings
from mismatch_audit.repair.manifest import manifest
from mismatch_audit.repair.split.keys import LargeGroup, SplitEntry, SplitManifest
from mismatch_audit.repair.split.request import (
    Request,
    assign,
    class_content,
    imbalance,
    one_per_group,
    request_of,
)
from mismatch_audit.runtime.errors import AuditError, first_line
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import say
from mismatch_audit.stats.balance import FEWEST_GROUPS

_GROUPS_SHOWN = 5
_LEAST_TURN = 3  # degrees, over which a copy counts as turned
_ROBOFLOW_SOURCE = re.compile(r"([^/]+)\.rf\.")  # it names each version SOURCE.rf.HASH.jpg


@takes(NewSplitOptions)
def split(options: NewSplitOptions) -> Result[SplitEntry, NoSummary]:
    """Draw new splits or folds of a dataset, and write them to `output` if that is given.

    The options are the flags of `audit split`. `result.arrays["indices"]` holds each new split's rows, which count the
    source's train, then its test, then its other splits.
    """
    source = FeatureSource(options)
    audit = open_audit(
        options.dataset, options, source, checks_to_run(options, ["groups"], always=["copies"])
    )
    dataset = audit.dataset
    if dataset.split_by and not any(map(split_word, dataset.split_names)):
        raise AuditError(
            f"New splits would make {dataset.split_by} false. For one fold of each, pass --hold-out {dataset.split_by}"
        )
    request, destination = request_of(dataset, options), _destination(dataset, options)
    if options.verify:
        source.load()

    assignment = _assignment(audit, request, options)
    any_joined = audit.n_units < len(dataset)
    grouped = audit.with_units_as_groups("copies and groups") if any_joined else audit
    record = _record(audit, request, assignment, destination, options)
    if destination is not None:
        write_dataset(grouped.dataset, assignment, destination, plain(record))

    output = None if options.output is None else str(options.output)
    entry: SplitEntry = {
        **record,
        "output": output,
        "verdict_before": None,
        "verdict_after": None,
        "no_verdict": None,
    }
    if record["n_groups"] < FEWEST_GROUPS and record["n_groups"] < len(request.rows):
        entry["no_verdict"] = f"its images form only {record['n_groups']} independent groups"
    made = provenance(options)
    if options.verify:
        hashes: dict[str, str] = {}
        entry["verdict_before"] = _verdict(audit, options.seed, hashes)
        after = grouped.reassigned(Assignment(_without_carried(assignment, request)))
        after = after.of(replace(after.dataset, name=output or "split", notes=(), split_by=None))
        entry["verdict_after"] = _verdict(after, options.seed, hashes)
        if entry["verdict_after"] is None:
            entry["no_verdict"] = entry["no_verdict"] or "its splits have too few images or groups"
        made = feature_provenance(options, source, hashes)
    return Result("split", made, [entry], {}, {"indices": dict(assignment.rows)})


def _assignment(audit: Audit, request: Request, options: NewSplitOptions) -> Assignment:
    try:
        assignment = assign(audit.dataset, request, audit.units, options.seed)
    except AuditError as error:
        if not audit.suggestions:
            raise
        coarsest = min(audit.suggestions, key=lambda each: each.groups.max())
        raise AuditError(
            f"{first_line(error)}.\nImages seem related by {coarsest.description}. "
            "If they are not, pass --ignore groups."
        ) from error
    if options.one_per_group:
        return one_per_group(audit.dataset, assignment, request, audit.units, options.seed)
    return assignment


def _destination(dataset: Dataset, options: NewSplitOptions) -> Destination | None:
    if options.output is None:
        return None
    planned = plan_destination(
        dataset,
        options.output,
        options.format,
        options.force,
        files_named_by(options),
        list_only=options.only_a_list,
        link=options.link,
    )
    return replace(planned, list_column="fold" if options.in_folds else "split")


def _without_carried(assignment: Assignment, request: Request) -> dict[str, np.ndarray]:
    return {name: rows for name, rows in assignment.rows.items() if name not in request.carried}


def _record(
    audit: Audit,
    request: Request,
    assignment: Assignment,
    destination: Destination | None,
    options: NewSplitOptions,
) -> SplitManifest:
    dataset, measurements, search, groups = audit.dataset, audit.measurements, audit.search, audit.units
    drawn, pooled = _without_carried(assignment, request), _without_carried(unchanged(dataset), request)
    before, after = crossings(audit, assignment)
    sizes = np.bincount(groups[request.rows])
    held_out = [drawn[name] for name in request.held_out if name in drawn]
    smallest_split = min(request.shares.values()) * len(request.rows)
    return {
        **manifest(dataset, measurements, assignment, destination),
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
        "forced": request.sites is None and bool(sizes.max() > max(1, smallest_split)),
        "missing_classes": _missing_classes(dataset, drawn),
        "moved_from_site": _moved_from_site(dataset, request, assignment),
        "several_versions": 0 if options.in_folds else _several_versions(search, held_out),
        "dropped": len(dataset) - sum(map(len, assignment.rows.values())),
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
    return int((folds[request.rows] != request.sites).sum())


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
        sources = [match[1] for name in names if (match := _ROBOFLOW_SOURCE.search(name))]
        clusters = [] if aligned is None else aligned.clusters[rows[augmented[rows]]].tolist()
        count += max(len(each) - len(set(each)) for each in (sources, clusters))
    return count


def _verdict(audit: Audit, seed: int, hashes: dict[str, str]) -> FidEntry | None:
    """None if it has one split, or too few images. The hashes of the drawn images are added to `hashes`."""
    try:
        require_subsets(audit.draws[0].pair)
    except AuditError as error:
        say(f"No verdict on {audit.dataset.title}: {first_line(error)}.")
        return None
    entry = fid_entry(audit.verdicts, "none", seed)
    hashes |= drawn_hashes(audit.draws, audit.measurements)
    return entry
