"""`audit split`: draw new splits or folds in which copies and groups stay together, and write them."""

from dataclasses import replace
from functools import partial

import numpy as np

from mismatch_audit.checks.mismatch.keys import FidEntry
from mismatch_audit.copies.related import AUTO, with_groups
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.draws import drawn_hashes, feature_provenance, require_subsets
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.opening import checks_to_run, files_named_by, open_audit
from mismatch_audit.core.options.repair import NewSplitOptions
from mismatch_audit.core.result import Result, plain, provenance
from mismatch_audit.data.names import split_word
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.table.times import times_of
from mismatch_audit.data.write.staging import Destination, plan_destination, write_dataset
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.papers.fid.entry import fid_entry
from mismatch_audit.repair.split.draw import Drawer, Drawn, NoSplit
from mismatch_audit.repair.split.keys import SplitEntry
from mismatch_audit.repair.split.page import without_overlaps_text
from mismatch_audit.repair.split.record import split_record, without_carried, without_overlaps
from mismatch_audit.repair.split.relations import pairs_among, relations_of
from mismatch_audit.repair.split.request import (
    request_of,
)
from mismatch_audit.runtime.errors import AuditError, first_line
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import say
from mismatch_audit.stats.balance import FEWEST_GROUPS


@takes(NewSplitOptions)
def split(options: NewSplitOptions) -> Result[SplitEntry, NoSummary]:
    """Draw new splits or folds of a dataset, and write them to `output` if that is given.

    The options are the flags of `audit split`. `result.arrays["indices"]` holds each new split's rows, which count the
    source's train, then its test, then its other splits.
    """
    source = FeatureSource(options)
    audit = _opened(options, source)
    dataset = audit.dataset
    if dataset.split_by and not any(map(split_word, dataset.split_names)):
        raise AuditError(
            f"New splits would make {dataset.split_by} false. For one fold of each, pass --hold-out {dataset.split_by}"
        )
    pooled = request_of(
        dataset, options, np.ones(len(dataset), bool)
    ).rows  # its refusals come before the work
    destination, times = _destination(dataset, options), _times(dataset, pooled, options)
    if options.verify:
        source.load()

    relations = relations_of(audit)
    request = request_of(dataset, options, relations.counts)
    drawer = Drawer(
        dataset,
        request,
        relations,
        options.seed,
        options.in_folds,
        options.one_per_group,
        keeps_mosaics="overlaps" in options.ignored,
        times=times,
        search_again=partial(pairs_among, audit),
    )
    drawn = _draw(audit, drawer)
    assignment, grouped = drawn.assignment, _with_groups(audit, drawn.groups)
    record = split_record(audit, drawer, drawn, destination, options)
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
        after = grouped.reassigned(Assignment(without_carried(assignment, request)))
        after = after.of(replace(after.dataset, name=output or "split", notes=(), split_by=None))
        entry["verdict_after"] = _verdict(after, options.seed, hashes)
        if entry["verdict_after"] is None:
            entry["no_verdict"] = entry["no_verdict"] or "its splits have too few images or groups"
        made = feature_provenance(options, source, hashes)
    return Result("split", made, [entry], {}, {"indices": dict(assignment.rows)})


def _opened(options: NewSplitOptions, source: FeatureSource) -> Audit:
    checks = checks_to_run(options, ["overlaps", "groups"], always=["copies"])
    if options.groups == AUTO:  # a split keeps those together anyway, and could not cut them once declared
        ignored = [check for check in options.ignored if check != "groups"]
        options, checks = replace(options, groups=None, ignore=ignored), checks | {"groups"}
    return open_audit(options.dataset, options, source, checks)


def _times(dataset: Dataset, rows: np.ndarray, options: NewSplitOptions) -> np.ndarray | None:
    if options.by_time is None:
        return None
    times = times_of(dataset, options.by_time)
    if np.isnan(times[rows]).all():
        raise AuditError(f"--by-time {options.by_time}: no image has a time. Name a column that holds them.")
    return times


def _draw(audit: Audit, drawer: Drawer) -> Drawn:
    try:
        return drawer.draw()
    except NoSplit as error:
        if (otherwise := without_overlaps(drawer, None)) is not None:
            remedy = f"Overlaps are too widespread to cut. {without_overlaps_text(otherwise)}"
        elif audit.suggestions:
            coarsest = min(audit.suggestions, key=lambda each: each.groups.max())
            remedy = f"Images seem related by {coarsest.description}. If they are not, pass --ignore groups."
        else:
            raise
        raise AuditError(f"{first_line(error)}.\n{remedy}") from error


def _with_groups(audit: Audit, groups: np.ndarray) -> Audit:
    if groups.max() + 1 == len(groups):
        return audit
    grouped = audit.of(with_groups(audit.dataset, groups, "copies and groups"))
    grouped.suggestions = []
    return grouped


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
