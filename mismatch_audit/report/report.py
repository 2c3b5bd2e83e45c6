"""The page of `audit report`: the findings first, then their evidence."""

from mismatch_audit.audits.result import Result
from mismatch_audit.report import explain, fid, leaks, verdict
from mismatch_audit.report.blocks import Block, Text


def blocks(result: Result) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    table = entry["fid"]
    repair = table["mismatch"] or table["shared_groups"]
    steps = [
        *(verdict.next_steps(table, options, explained=True) if repair else []),
        *leaks.next_steps(entry["leaks"], options),
    ]
    idle = "Audit it again with more data." if table["mismatch"] is None else "Nothing was found to repair."
    return [
        verdict.sentence(table, options),
        *explain.story(entry["explain"]),
        *verdict.independence(table),
        *leaks.sentences(entry["leaks"]),
        *verdict.cautions(table),
        Text("Is there a mismatch?", "heading"),
        *fid.evidence([table], result.provenance),
        Text("How do the splits differ?", "heading"),
        *explain.evidence(entry["explain"]),
        Text("Are there copies?", "heading"),
        *leaks.evidence(entry["leaks"]),
        Text("What next", "heading"),
        *(steps or [Text(idle)]),
    ]
