"""The page of `audit report`: the findings first, then their evidence."""

from mismatch_audit.audits.findings import verdicts_of
from mismatch_audit.audits.result import Result
from mismatch_audit.audits.results.common import NoSummary
from mismatch_audit.audits.results.leaks import ReportEntry
from mismatch_audit.report.blocks import Block, Text
from mismatch_audit.report.pages import consequences, explain, fid, leaks, verdict
from mismatch_audit.report.pages.advice import repair
from mismatch_audit.report.pages.pairs import what_was_read
from mismatch_audit.runtime.words import short_name


def blocks(result: Result[ReportEntry, NoSummary]) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    tables, explained = fid.pairs_of(entry["fid"]), explain.pairs_of(entry["explain"])
    findings: list[Block] = []
    for table, explanation in zip(tables, explained, strict=True):
        findings.append(fid.sentence(table, options))
        if table["mismatch"] is not False or len(tables) == 1:
            findings += explain.story(explanation)
        findings += filter(None, [consequences.outlier_text(table)])
    steps = repair(tables, entry["leaks"], options)
    if not steps:
        undecided = any(table["mismatch"] is None for table in tables)
        steps = [Text("Audit it again with more data." if undecided else "Nothing was found to repair.")]
    return [
        *findings,
        *verdict.reservations(tables, options),
        *leaks.sentences(entry["leaks"]),
        *verdict.cautions(verdicts_of(entry["fid"])),
        *what_was_read(entry, short_name(entry["dataset"])),
        Text("Is there a mismatch?", "heading"),
        *fid.evidence(tables, result.provenance),
        Text("How do the splits differ?", "heading"),
        *explain.evidence(entry["explain"]),
        Text("Are there copies?", "heading"),
        *leaks.evidence(entry["leaks"]),
        Text("What next", "heading"),
        *steps,
    ]
