"""`audit report`: every check, the paper's table and the score of a model, from one decoding of each image."""

from dataclasses import replace
from typing import Any, NotRequired

from mismatch_audit.checks.commands.leaks import leak_checks, leaks_entry
from mismatch_audit.checks.commands.methods import methods_paragraph
from mismatch_audit.checks.copies.keys import LeaksEntry, OtherLeaks
from mismatch_audit.checks.copies.words import searches_of
from mismatch_audit.checks.judgement import Judgement, evidence_of, judge
from mismatch_audit.checks.mismatch.check import as_entry, tested
from mismatch_audit.checks.mismatch.evidence import differences, worth_showing
from mismatch_audit.checks.mismatch.explanation import explain_entry
from mismatch_audit.checks.mismatch.keys import ExplainEntry, FidEntry
from mismatch_audit.checks.mismatch.words import VERDICTS
from mismatch_audit.checks.registry import check_names
from mismatch_audit.checks.runner import Runner
from mismatch_audit.copies.search import searched_rows
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.blocks import Block, Cell, Fold, Table, Text, section
from mismatch_audit.core.check import Given
from mismatch_audit.core.description import contents
from mismatch_audit.core.draws import drawn_hashes, feature_provenance, wanted_by
from mismatch_audit.core.finding import FindingsKey
from mismatch_audit.core.keys import Contents, NoSummary
from mismatch_audit.core.naming import features_note, modes_note, opening_lines, pairs_of, split_names
from mismatch_audit.core.opening import checks_to_run, open_audit
from mismatch_audit.core.options.checks import ReportOptions
from mismatch_audit.core.result import Result
from mismatch_audit.data.table.comparison import every_pair
from mismatch_audit.evaluate.score import page as score
from mismatch_audit.evaluate.score.figures import score_models
from mismatch_audit.evaluate.score.keys import ScoreEntry, ScoreSummary
from mismatch_audit.evaluate.score.models import Models, probe_models, users_models
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Wanted
from mismatch_audit.papers.fid import table
from mismatch_audit.papers.fid.entry import fid_entry, split_indices
from mismatch_audit.papers.fid.inception_scores import choose_model
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import takes

_OWN_KEYS = ("copies", "overlaps", "groups", "mismatch")  # the checks that `leaks`, `fid` and `explain` hold


class ReportEntry(Contents, FindingsKey):
    dataset: str
    fid: FidEntry
    explain: ExplainEntry
    leaks: LeaksEntry
    details: NotRequired[dict[str, Any]]  # the entry of each further check
    skipped: NotRequired[dict[str, str]]
    scores: NotRequired[list[ScoreEntry]]
    score_summary: NotRequired[ScoreSummary | None]


@takes(ReportOptions)
def audit_report(options: ReportOptions) -> Result[ReportEntry, NoSummary]:
    """The results of `audit_fid`, `audit_explain` and `audit_leaks`, and those of `audit_score` under `scores`.

    The options are the flags of `audit report`.
    """
    source, always = FeatureSource(options, options), ("copies", "mismatch")
    checks = checks_to_run(options, [name for name in check_names() if name not in always], always)
    audit = open_audit(options.dataset, options, source, checks, _wanted)
    dataset, wanted = audit.dataset, _wanted(audit)
    choose_model(options.is_model, audit.draws[0].pair, source.name)
    models = None if options.predictions is None else users_models(dataset, options)
    audit.measurements.prepare(wanted)

    leaks, runner = leaks_entry(audit), Runner(checks.difference(_OWN_KEYS))
    entry: ReportEntry = {
        "dataset": dataset.name,
        **contents(dataset),
        "modes": leaks["modes"],
        "fid": fid_entry(audit.verdicts, options.is_model, options.seed),
        "explain": explain_entry(audit),
        "leaks": leaks,
        "details": runner.run(audit),
        "skipped": runner.skipped,
        "scores": [],
        "score_summary": None,
    }
    if models := models or probe_models(audit.draws[0], audit.search):
        entry["scores"], entry["score_summary"] = _score(models, audit, entry["fid"], options.seed)
    made = feature_provenance(options, source, drawn_hashes(audit.draws, audit.measurements))
    entry["findings"] = _judgement(entry, made["options"]).finding_keys()
    return Result("report", made, [entry], {}, {"splits": split_indices(audit.draws)})


def _wanted(audit: Audit) -> Wanted:
    if not every_pair(audit.dataset):
        raise AuditError(
            f"Found no train and test splits in {audit.dataset.name}, and a report compares two.\n"
            "`audit check` takes it as it is. Or pass --train PATH --test PATH, or --split-by COLUMN."
        )
    return replace(wanted_by(audit.draws), rows=searched_rows(audit.dataset))


def _score(models: Models, audit: Audit, fid: FidEntry, seed: int) -> tuple[list[ScoreEntry], ScoreSummary]:
    pair = models.pair
    tables = (each for each in pairs_of(fid) if split_names(each) == (pair.reference, pair.query))
    outliers = pair.query_rows[[outlier["index"] for each in tables for outlier in each["outliers"]]]
    return score_models(models, audit, outliers, seed)


def _judgement(entry: ReportEntry, options: Given) -> Judgement:
    entries = {**leak_checks(entry["leaks"], options), **entry.get("details", {})}
    entries["mismatch"] = as_entry(entry["fid"], entry["explain"])
    return judge(entries, searches_of(entry["leaks"]), options, not_run=entry.get("skipped"))


def blocks(result: Result[ReportEntry, NoSummary]) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    judgement, pairs, explained = _judgement(entry, options), pairs_of(entry["fid"]), entry["explain"]
    scores, summary = entry.get("scores", []), entry.get("score_summary")
    differing = (
        block for pair in worth_showing(explained) for block in differences(pair, is_main=pair is explained)
    )
    return [
        *opening_lines(entry["leaks"]),
        *judgement.conclusion(),
        *(score.conclusion(scores, summary) if summary and not scores[0]["probe"] else []),
        *table.main_table(pairs, result.provenance),
        Fold(),
        *judgement.alternative.blocks(),
        *(_scores(scores, summary) if summary else []),
        *evidence_of({**leak_checks(entry["leaks"], options), **entry.get("details", {})}),
        *section("Is there a mismatch?", "mismatch", [*table.further(pairs), *differing, *tested(pairs)]),
        Text("For a paper's methods", "heading"),
        Text(methods_paragraph(entry["leaks"], entry["fid"], scores, result.provenance), "quote"),
        *modes_note(entry),
        *features_note(result.provenance),
        _overview(entry),
    ]


def _scores(scores: list[ScoreEntry], summary: ScoreSummary) -> list[Block]:
    page: list[Block] = [Text("How much of a score is real?", "heading")]
    if scores[0]["probe"]:
        text = "These are probes: simple classifiers on the features, and not your model. Pass --predictions for yours."
        page.append(Text(" ".join([text, *scores[0]["notes"]]), "note"))
        page += [Text(score.inflation_text(scores[0]))] if scores[0]["n_leaked"] else []
    return [*page, score.main_table(scores, summary), *score.further(scores, summary)]


def _overview(entry: ReportEntry) -> Table:
    """The findings say all of this, so it is only written to files."""
    verdicts = {split_names(pair): VERDICTS[pair["mismatch"]] for pair in pairs_of(entry["fid"])}

    def row(pair: LeaksEntry | OtherLeaks) -> list[Cell]:
        (reference, query), count = split_names(pair), len(pair["pairs"])
        return [
            f"{query} and {reference}",
            f"{count:,} ({count / pair['n_test']:.1%})",
            pair.get("shared_groups", 0) if pair.get("grouped") else None,
            verdicts.get((reference, query), "not tested"),
        ]

    header = ["splits", "copies", "shared groups", "distribution"]
    rows = list(map(row, searches_of(entry["leaks"])))
    return Table("overview", "Every pair of splits", header, rows, hidden=True)
