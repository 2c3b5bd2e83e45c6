"""`audit check`: every check that applies, on one screen."""

from dataclasses import replace
from typing import Any, NotRequired

import numpy as np

from mismatch_audit.checks.commands.issues import Paths, issues_table, paths_of
from mismatch_audit.checks.judgement import Judgement, evidence_of, judge
from mismatch_audit.checks.registry import check_names
from mismatch_audit.checks.runner import Runner
from mismatch_audit.core.blocks import Block, Figure, Fold, Gallery, Table
from mismatch_audit.core.check import Given
from mismatch_audit.core.description import pair_keys
from mismatch_audit.core.draws import feature_provenance
from mismatch_audit.core.finding import FindingsKey, Status
from mismatch_audit.core.keys import FileFault, NoSummary, PairKeys
from mismatch_audit.core.naming import features_note, opening_lines
from mismatch_audit.core.opening import checks_to_run, open_audit
from mismatch_audit.core.options.checks import CHECK_EXTRACTOR, CHECK_RESOLUTION, CheckOptions
from mismatch_audit.core.result import Result, data_hash, provenance
from mismatch_audit.data.table.comparison import every_pair
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.runtime.options import takes


class CheckEntry(PairKeys, FindingsKey):
    others: list[PairKeys]
    checks: NotRequired[dict[str, Status]]
    skipped: dict[str, str]  # by check: why
    details: dict[str, Any]  # by check: its own entry
    unreadable: list[FileFault]
    paths: Paths


@takes(CheckOptions)
def audit_check(options: CheckOptions) -> Result[CheckEntry, NoSummary]:
    """Can the figures on this dataset's held-out splits be trusted? It may have no splits yet.

    The one result has `checks`, with the status of each, and `findings`. The options are the flags of `audit check`.
    """
    if options.extractor == CHECK_EXTRACTOR and options.resolution is None:
        options = replace(options, resolution=CHECK_RESOLUTION)
    checks, source = checks_to_run(options, check_names()), FeatureSource(options, options)
    runner = Runner(checks)
    audit = open_audit(options.dataset, replace(options, skip_unreadable=True), source, checks, runner.wanted)
    dataset, details = audit.dataset, runner.run(audit)

    pairs = [(pair.reference, pair.query) for pair in every_pair(dataset)]
    entry: CheckEntry = {
        **pair_keys(dataset, *dataset.sides),
        "others": [pair_keys(dataset, *pair) for pair in pairs if pair != dataset.sides],
        "skipped": runner.skipped | dict.fromkeys(options.ignored, "left out by --ignore"),
        "n_units": audit.n_units,
        "details": details,
        "unreadable": list(audit.unreadable),
        "paths": {},
    }
    hashes = {dataset.name: data_hash(audit.measurements.hashes(np.arange(len(dataset))))}
    made = (
        feature_provenance(options, source, hashes)
        if details.keys() & {"mismatch", "labels"}
        else provenance(options)
    )
    made["data"] = hashes
    made["options"]["found_unreadable"] = any(each.unreadable for each in (audit, *audit.against.values()))
    judgement = _judgement(entry, made["options"])
    entry |= {"checks": judgement.checks, "findings": judgement.finding_keys(), "skipped": judgement.skipped}
    entry["paths"] = paths_of(dataset, judgement.findings)
    return Result("check", made, [entry], {})


def _judgement(entry: CheckEntry, options: Given) -> Judgement:
    pairs: list[PairKeys] = [entry, *entry["others"]]
    return judge(entry["details"], pairs, options, not_run=entry["skipped"])


def blocks(result: Result[CheckEntry, NoSummary]) -> list[Block]:
    """The evidence is on the page alone. The only table with a file is `issues`."""
    [entry] = result.results
    judgement = _judgement(entry, result.provenance["options"])
    evidence = [
        replace(block, saved=False) if isinstance(block, Table | Figure | Gallery) else block
        for block in evidence_of(entry["details"])
    ]
    return [
        *opening_lines(entry),
        *judgement.conclusion(),
        Fold(),
        *judgement.alternative.blocks(),
        *evidence,
        *features_note(result.provenance),
        issues_table(judgement.findings, entry["paths"], entry["unreadable"]),
    ]
