"""The page of `audit report`: the findings first, then their evidence."""

from mismatch_audit.checks.commands import methods
from mismatch_audit.checks.commands import opening as findings
from mismatch_audit.checks.copies import evidence as leaks
from mismatch_audit.checks.copies.keys import ReportEntry
from mismatch_audit.checks.mismatch import evidence as explain
from mismatch_audit.checks.mismatch import impact_words as consequences
from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.checks.mismatch.story import story
from mismatch_audit.core.blocks import Block, Text
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.naming import pairs_of, what_was_read
from mismatch_audit.core.result import Result
from mismatch_audit.evaluate.score import page as score
from mismatch_audit.papers.fid import page as fid
from mismatch_audit.repair.advice import repair
from mismatch_audit.runtime.words import short_name


def blocks(result: Result[ReportEntry, NoSummary]) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    pairs, explained = pairs_of(entry["fid"]), pairs_of(entry["explain"])
    steps = repair(pairs, entry["leaks"], options)
    if not steps:
        undecided = any(pair["mismatch"] is None for pair in pairs)
        steps = [Text("Audit it again with more data." if undecided else "Nothing was found to repair.")]
    stories = [
        text
        for pair, explanation in zip(pairs, explained, strict=True)
        if pair["mismatch"] is not False or len(pairs) == 1
        for text in story(explanation)
    ]
    return [
        *findings.opening(entry, options),
        *what_was_read(entry, short_name(entry["dataset"])),
        *_scores(entry),
        Text("Are there copies?", "heading"),
        *(text for text in leaks.sentences(entry["leaks"]) if text.style != "finding"),  # those came first
        *leaks.evidence(entry["leaks"]),
        Text("Is there a mismatch?", "heading"),
        Text(verdict.P_EXPLAINED, "note"),
        *(fid.sentence(pair, options) for pair in pairs),
        *verdict.reservations(pairs, options),
        *verdict.cautions(pairs),
        *filter(None, map(consequences.outlier_text, pairs)),
        *fid.evidence(pairs, result.provenance),
        Text("How do the splits differ?", "heading"),
        *stories,
        *explain.evidence(entry["explain"]),
        Text("For a paper's methods", "heading"),
        Text(methods.paragraph(entry, result.provenance), "quote"),
        Text("What next", "heading"),
        *steps,
    ]


def _scores(entry: ReportEntry) -> list[Block]:
    if not (scores := entry.get("scores")) or not (summary := entry.get("score_summary")):
        return []
    page: list[Block] = [Text("How much of a score is real?", "heading")]
    if scores[0]["probe"]:
        text = "These are probes: simple classifiers on the features, and not your model. Pass --predictions for yours."
        page.append(Text(" ".join([text, *scores[0]["notes"]]), "note"))
    else:
        page += score.sentences(scores, summary)
        page += [Text(note, "warning") for note in summary["notes"] if note not in entry["leaks"]["notes"]]
    return [*page, *score.evidence(scores, summary)]
