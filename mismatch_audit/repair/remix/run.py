"""`audit remix`: pool two splits, draw them again, and write the result."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.copies.related import joined_groups
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.draws import (
    draw_all,
    drawn_hashes,
    feature_provenance,
    require_subsets,
    wanted_by,
)
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.opening import files_named_by, open_audit, open_dataset, reading_only
from mismatch_audit.core.options.repair import RemixOptions
from mismatch_audit.core.options.shared import DEFAULT_SSIM
from mismatch_audit.core.result import Result, plain, provenance
from mismatch_audit.data.names import split_word
from mismatch_audit.data.table.assign import Assignment, draw_remix, pooled_labels, wanted_test_counts
from mismatch_audit.data.table.columns import column_named
from mismatch_audit.data.table.comparison import Comparison, main_comparison
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.table.groups import numbered_groups
from mismatch_audit.data.write.staging import Destination, plan_destination, write_dataset
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.papers.fid.entry import fid_entry
from mismatch_audit.repair.crossings import LEAK_CHECKS, checks_of_a_remix, crossings
from mismatch_audit.repair.manifest import manifest, read_indices
from mismatch_audit.repair.remix.keys import RemixEntry, RemixManifest, RemixOutcome
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import say
from mismatch_audit.stats.numbering import codes


@takes(RemixOptions)
def remix(options: RemixOptions) -> Result[RemixEntry, NoSummary]:
    """Redraw a dataset's train and test splits, and write it to `output` if that is given. Other splits go along.

    The options are the flags of `audit remix`. The new splits' rows, which count train followed by test, are in
    `result.arrays["indices"]["train"]` and `["test"]`.
    """
    source = FeatureSource(options)
    audit = open_audit(options.dataset, options, source)
    audit.checks = LEAK_CHECKS if options.keep_duplicates_together else checks_of_a_remix(audit)
    original, measurements = audit.dataset, audit.measurements
    pair = _pair_to_remix(original)
    compared = pair.dataset
    destination = _destination(original, options)
    if options.verify:
        # Now, so that too few images or missing weights stop it before it writes, and images are decoded once.
        draws = draw_all(compared, options, options.splits)
        require_subsets(draws[0].pair)
        measurements.prepare(wanted_by(draws))

    if options.keep_duplicates_together:
        pair = _with_copies_as_groups(pair, audit.search.clusters)
    if options.indices is None:
        assignment = draw_remix(pair, options.seed, options.counts)
    else:
        assignment = read_indices(Path(options.indices).expanduser(), pair, measurements)
    record = _record(pair, measurements, assignment, destination, options)
    if destination is not None:
        write_dataset(pair.dataset, assignment, destination, plain(record))
        say(written_text(options.output))

    output = None if options.output is None else str(options.output)
    entry: RemixEntry = {**record, "output": output, "before": None, "after": None}
    entry["crossings_before"], entry["crossings"] = crossings(audit, assignment)
    made = provenance(options)
    if options.verify:
        after = _remixed(audit.of(pair.dataset), assignment, options)
        (entry["before"], entry["after"]), hashes = _verify(audit.of(compared), after, options)
        made = feature_provenance(options, source, hashes)
    indices = {"train": assignment.rows[pair.reference], "test": assignment.rows[pair.query]}
    return Result("remix", made, [entry], {}, {"indices": indices})


def written_text(output: str | Path | None) -> str:
    return f"{output} is complete and ready to use. Now counting its leaks; Ctrl-C leaves it whole."


def _pair_to_remix(dataset: Dataset) -> Comparison:
    pair = main_comparison(dataset)
    if dataset.listed:
        raise AuditError(f"{dataset.name} is a list. Run `audit split` on its source with another --seed.")
    if dataset.split_by and split_word(pair.reference) != "train":
        raise AuditError(
            f"A remix would move images from one {dataset.split_by} to another, and make that column false.\n"
            "Leave out --split-by, or name a column that holds train and test."
        )
    stored_splits = set(dataset.origin.parts)
    if dataset.split_by and len(stored_splits) > 1 and stored_splits != set(dataset.split_names):
        raise AuditError(
            f"{dataset.name} is stored in other splits than --split-by gives. Leave out --split-by."
        )
    return replace(pair, dataset=_comparing_only(pair))


def _comparing_only(pair: Comparison) -> Dataset:
    return replace(pair.dataset, compared=(pair.reference, pair.query))


def _destination(dataset: Dataset, options: RemixOptions) -> Destination | None:
    if options.output is None:
        return None
    return plan_destination(dataset, options.output, options.format, options.force, files_named_by(options))


def _with_copies_as_groups(pair: Comparison, clusters: np.ndarray) -> Comparison:
    """The pair, with its copies joined into groups. A group that also has images in a third split keeps them."""
    dataset = pair.dataset
    given = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
    joined = codes(joined_groups(clusters, given)[pair.rows])
    if len(np.unique(joined)) == len(joined):
        return pair
    # Groups outside the pair take numbers beyond the joined ones.
    renumbered = joined.max() + 1 + np.arange(given.max() + 1)
    renumbered[given[pair.rows]] = joined
    grouping = numbered_groups(renumbered[given].astype(str), "copies")
    return replace(pair, dataset=replace(dataset, grouping=grouping))


def _record(
    pair: Comparison,
    measurements: Measurements,
    assignment: Assignment,
    destination: Destination | None,
    options: RemixOptions,
) -> RemixManifest:
    dataset, drawn = pair.dataset, options.indices is None
    notes = list(dataset.notes)
    if others := [split for split in dataset.split_sizes if split not in dataset.sides]:
        notes.append(
            f"Carried along unchanged: {listing(others)}. Run `audit leaks` on the remix for what they share with it."
        )
    return {
        **manifest(dataset, measurements, assignment, destination),
        "seed": options.seed if drawn else None,
        "counts": options.counts if drawn else None,
        "indices": None if drawn else str(options.indices),
        "ssim": (options.ssim or DEFAULT_SSIM) if options.keep_duplicates_together else None,
        "method": ("ssim" if options.ssim else "aligned") if options.keep_duplicates_together else None,
        **_outcome(pair, measurements, assignment, options.counts),
        "notes": notes,
    }


def _outcome(
    pair: Comparison, measurements: Measurements, assignment: Assignment, counts: str
) -> RemixOutcome:
    train, test, groups = assignment.rows[pair.reference], assignment.rows[pair.query], pair.dataset.groups
    labels = pooled_labels(pair)
    wanted = wanted_test_counts(labels, len(pair.reference_rows), counts)
    reached = np.bincount(labels[np.isin(pair.rows, test)], minlength=len(wanted))

    def exact_leaks(train: np.ndarray, test: np.ndarray) -> int:
        seen = set(measurements.hashes(train))
        return sum(key in seen for key in measurements.hashes(test))

    return {
        "test_from_train": int(np.isin(test, pair.reference_rows).sum()),
        "count_difference": int(np.abs(reached - wanted).sum()),
        "n_groups": None if groups is None else len(np.unique(groups[pair.rows])),
        "shared_groups": None if groups is None else len(np.intersect1d(groups[train], groups[test])),
        "exact_leaks": exact_leaks(train, test),
        "exact_leaks_before": exact_leaks(pair.reference_rows, pair.query_rows),
    }


def _remixed(audit: Audit, assignment: Assignment, options: RemixOptions) -> Audit:
    """The remix as it was written, so that writing is verified too."""
    if options.output is None:
        remixed = audit.reassigned(assignment)
        return remixed.of(replace(remixed.dataset, name="remix"))
    # Groups from a pattern or a file were written as a column of their own.
    parts = audit.dataset.origin.parts.values()
    column = options.groups and any(column_named(part, str(options.groups)) for part in parts)
    reading = reading_only(options, groups=options.groups if column else None, skip_unreadable=False)
    reading = replace(reading, layout=None, exclude=None, split_by=options.split_by, compare=options.compare)
    written, remeasured = open_dataset(Path(options.output), reading, audit.measurements.source)
    written = replace(_comparing_only(main_comparison(written)), name=str(options.output))
    return Audit(written, remeasured, options, audit.checks)


def _verify(before: Audit, after: Audit, options: RemixOptions) -> tuple[list[FidEntry], dict[str, str]]:
    """Both at one subset size, since groups may leave the two with different largest sizes."""
    draws = [draw_all(each.dataset, replace(options, size=None), 1)[0] for each in (before, after)]
    require_subsets(draws[1].pair)
    sizes = [len(draw.subsets[0].test) for draw in draws]
    if options.size is None and sizes[0] != sizes[1]:
        before.options = after.options = replace(options, size=min(sizes))
    entries, hashes = [], dict[str, str]()
    for audit in (before, after):
        entries.append(fid_entry(audit.verdicts, "probe", options.seed))
        hashes |= drawn_hashes(audit.draws, audit.measurements)
    return entries, hashes
