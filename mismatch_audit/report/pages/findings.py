"""How a report opens: what is wrong, worst first, each with its size, its consequence and its repair."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mismatch_audit.audits.findings import searches_of
from mismatch_audit.audits.results.leaks import LeaksEntry, OtherLeaks, ReportEntry
from mismatch_audit.audits.results.mismatch import ExplainEntry, FidEntry
from mismatch_audit.report.blocks import Block, Cell, Table, Text
from mismatch_audit.report.pages import consequences, explain, fid, score, verdict
from mismatch_audit.report.pages.advice import repair
from mismatch_audit.report.pages.pairs import split_names
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import capital, counted
from mismatch_audit.stats.balance import FEWEST_GROUPS

# How a finding ranks, as the share of a split that leaks would have to touch to be as bad.
_DISTORTING, _RELATED, _OF_UNKNOWN_EFFECT = 0.3, 0.5, 0.02


@dataclass(frozen=True)
class _Finding:
    weight: float
    text: str
    repaired: bool = True  # by the command that the report advises
    limit: str = ""  # why that command is not enough


def opening(entry: ReportEntry, options: Mapping[str, Any]) -> list[Block]:
    tables, leaks = fid.pairs_of(entry["fid"]), entry["leaks"]
    found = [*_leaks(entry), *_related(leaks)]
    for table, explanation in zip(tables, explain.pairs_of(entry["explain"]), strict=True):
        found += _differences(table, explanation, leaks, options)
    found.sort(key=lambda finding: -finding.weight)

    steps, page = (
        repair(tables, leaks, options),
        list[Block](score.numbering_warnings(entry.get("scores", []))),
    )
    first_step = steps[:2] if steps[1:2] and steps[1].style == "command" else steps[:1]
    for place, finding in enumerate(found):
        again = (
            " The same command repairs this." if place and finding.repaired and len(first_step) > 1 else ""
        )
        page.append(
            Text(finding.text + (finding.limit or again), "finding" if finding.repaired else "warning")
        )
        if place == 0 and finding.repaired:
            page += first_step
    if not any(finding.repaired for finding in found) and all(table["mismatch"] is False for table in tables):
        text = "No leak and no mismatch was found. That is not proof of one distribution."
        page.append(
            Text(
                text if leaks.get("grouped") else f"{text} No groups, such as patients, were given.", "clear"
            )
        )
    return [*page, _grid(entry)]


def _leaks(entry: ReportEntry) -> Iterator[_Finding]:
    scores, summary = entry.get("scores", []), entry.get("score_summary")
    for pair in searches_of(entry["leaks"]):
        (reference, query), size = split_names(pair), pair["n_test"]
        effect = f"A score on {query} partly measures memory, and is likely too high."
        if reference != split_names(entry["leaks"])[0]:
            effect = f"Choosing a model on {reference} then favours it on {query}."
        elif summary and summary["query"] == query and scores[0]["n_leaked"]:
            effect += f" {score.inflation_text(scores[0])}"
        weight = 1 if reference == split_names(entry["leaks"])[0] else 0.1
        if count := len(pair["pairs"]):
            copies = (
                f"is a copy of a {reference} image" if count == 1 else f"are copies of {reference} images"
            )
            text = f"{count:,} of {size:,} {query} images ({count / size:.1%}) {copies}."
            if conflicts := pair["n_conflicting"]:
                text += f" {counted(conflicts, 'pair has', 'pairs have')} two different labels."
            yield _Finding(weight * count / size, f"{text} {effect}")
            effect = "That is a leak too."
        if groups := pair.get("groups"):
            images = sum(group["n_query"] for group in groups)
            text = (
                f"{images:,} of {size:,} {query} images ({images / size:.1%}) share a group with {reference}: "
                f"{counted(len(groups), 'group lies', 'groups lie')} in both."
            )
            yield _Finding(weight * images / size, f"{text} {effect}")


def _related(leaks: LeaksEntry) -> Iterator[_Finding]:
    for each in leaks.get("suggested_groups", []):
        if shared := each["shared_groups"]:
            yield _Finding(
                _RELATED * shared / each["n_groups"],
                f"Images are related by {each['description']}, as frames of one video are, and {shared:,} of "
                f"{each['n_groups']:,} such groups lie in more than one split. A model can recognise a group that it "
                "has seen, so held-out scores are likely too high.",
            )


def _differences(
    table: FidEntry, explanation: ExplainEntry, leaks: LeaksEntry, options: Mapping[str, Any]
) -> Iterator[_Finding]:
    reference, query = split_names(table)
    if table["mismatch"]:
        causes = ", and ".join(verdict.causes(table, with_p=False))
        how = [
            text.text
            for text in explain.story(explanation, with_effects=False)[:1]
            if "images" in table["reasons"]
        ]
        effect = consequences.impact_text(table)
        distorts = table["reasons"] != ["images"] or consequences.distorts(table)
        text = " ".join([f"{capital(query)} does not match {reference}: {causes}.", *how, effect])
        yield _Finding(
            _DISTORTING if distorts else _OF_UNKNOWN_EFFECT, text.strip(), limit=_limit(table, leaks)
        )
    elif table["mismatch"] is None:
        text = (
            f"There is too little data to compare {query} with {reference}. {verdict.remedy(table, options)}"
        )
        yield _Finding(
            0, " ".join([text, *(each.text for each in explain.story(explanation)[:1])]), repaired=False
        )
    if outliers := table.get("outliers"):
        names = listing((each["path"] or f"row {each['index']}" for each in outliers), 2)
        subject = counted(len(outliers), f"{query} image is", f"{query} images are")
        text = f"{subject} unlike anything in {reference}: {names}."
        yield _Finding(0, f"{text} A model has to guess on them; look at them below.", repaired=False)


def _limit(table: FidEntry, leaks: LeaksEntry) -> str:
    if "repeats" in table["reasons"]:
        return " No new split repairs that."
    fewest = min((each["n_groups"] for each in leaks.get("suggested_groups", [])), default=FEWEST_GROUPS)
    return (
        f" With only {fewest} related groups, any split will differ; that takes more data."
        if fewest < FEWEST_GROUPS
        else ""
    )


def _grid(entry: ReportEntry) -> Table:
    verdicts = {
        split_names(table): verdict.VERDICTS[table["mismatch"]] for table in fid.pairs_of(entry["fid"])
    }

    def row(pair: LeaksEntry | OtherLeaks) -> list[Cell]:
        (reference, query), count = split_names(pair), len(pair["pairs"])
        return [
            f"{query} and {reference}",
            f"{count:,} ({count / pair['n_test']:.1%})",
            pair.get("shared_groups", 0) if pair.get("grouped") else None,
            verdicts.get((reference, query), "not tested"),
        ]

    header = ["splits", "copies", "shared groups", "distribution"]
    return Table("overview", "Every pair of splits", header, list(map(row, searches_of(entry["leaks"]))))
