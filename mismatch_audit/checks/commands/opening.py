"""How a report opens: what is wrong, worst first, each with its size, its consequence and its repair."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mismatch_audit.checks.commands.gates import searches_of
from mismatch_audit.checks.copies.keys import LeaksEntry, OtherLeaks, ReportEntry
from mismatch_audit.checks.mismatch import impact_words as consequences
from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.checks.mismatch.keys import ExplainEntry, FidEntry
from mismatch_audit.checks.mismatch.story import story
from mismatch_audit.core.blocks import Block, Cell, Style, Table, Text
from mismatch_audit.core.naming import image_path, pairs_of, split_names
from mismatch_audit.evaluate.score import page as score
from mismatch_audit.repair.advice import repair
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import capital, counted
from mismatch_audit.stats.balance import FEWEST_GROUPS

# Findings are ranked by weight. A leak weighs the share of a split that it touches, and these are on that scale.
_DISTORTING, _OF_UNKNOWN_EFFECT = 0.3, 0.02  # a mismatch
_RELATED = 0.5  # times the share of the suggested groups that lie in two splits
_BETWEEN_HELD_OUT = 0.1  # times the weight of a leak, if neither of its splits is trained on


@dataclass(frozen=True)
class _Finding:
    weight: float
    text: str
    repaired: bool = True  # by the command that the report advises
    limit: str = ""  # why that command is not enough


def opening(entry: ReportEntry, options: Mapping[str, Any]) -> list[Block]:
    pairs, leaks = pairs_of(entry["fid"]), entry["leaks"]
    found = [*_leaks(entry), *_related(leaks)]
    for pair, explanation in zip(pairs, pairs_of(entry["explain"]), strict=True):
        found += _differences(pair, explanation, leaks, options)
    found.sort(key=lambda finding: -finding.weight)

    steps = repair(pairs, leaks, options)
    has_command = len(steps) > 1 and steps[1].style == "command"
    first_step = steps[:2] if has_command else steps[:1]
    page: list[Block] = [*score.numbering_warnings(entry.get("scores", []))]
    for place, finding in enumerate(found):
        again = " The same command repairs this." if place > 0 and finding.repaired and has_command else ""
        style: Style = "finding" if finding.repaired else "warning"
        page.append(Text(finding.text + (finding.limit or again), style))
        if place == 0 and finding.repaired:
            page += first_step
    if not any(finding.repaired for finding in found) and all(pair["mismatch"] is False for pair in pairs):
        text = "No leak and no mismatch was found. That is not proof of one distribution."
        if not leaks.get("grouped"):
            text += " No groups, such as patients, were given."
        page.append(Text(text, "clear"))
    return [*page, _overview(entry)]


def _leaks(entry: ReportEntry) -> Iterator[_Finding]:
    scores, summary = entry.get("scores", []), entry.get("score_summary")
    trained_on = split_names(entry["leaks"])[0]
    for pair in searches_of(entry["leaks"]):
        reference, query = split_names(pair)
        size = pair["n_test"]
        if reference == trained_on:
            weight = 1.0
            effect = f"A score on {query} partly measures memory, and is likely too high."
            if summary and summary["query"] == query and scores[0]["n_leaked"]:
                effect += f" {score.inflation_text(scores[0])}"
        else:
            weight = _BETWEEN_HELD_OUT
            effect = f"Choosing a model on {reference} then favours it on {query}."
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
    pair: FidEntry, explanation: ExplainEntry, leaks: LeaksEntry, options: Mapping[str, Any]
) -> Iterator[_Finding]:
    reference, query = split_names(pair)
    if pair["mismatch"]:
        causes = ", and ".join(verdict.causes(pair, with_p=False))
        sentences = [f"{capital(query)} does not match {reference}: {causes}."]
        if "images" in pair["reasons"]:
            sentences += [text.text for text in story(explanation, with_effects=False)[:1]]
        sentences.append(consequences.impact_text(pair))
        distorts = pair["reasons"] != ["images"] or consequences.distorts(pair)
        weight = _DISTORTING if distorts else _OF_UNKNOWN_EFFECT
        yield _Finding(weight, " ".join(sentences).strip(), limit=_limit(pair, leaks))
    elif pair["mismatch"] is None:
        sentences = [
            f"There is too little data to compare {query} with {reference}.",
            verdict.remedy(pair, options),
        ]
        sentences += [text.text for text in story(explanation)[:1]]
        yield _Finding(0, " ".join(sentences), repaired=False)
    if outliers := pair.get("outliers"):
        names = listing(map(image_path, outliers), 2)
        subject = counted(len(outliers), f"{query} image is", f"{query} images are")
        text = f"{subject} unlike anything in {reference}: {names}."
        yield _Finding(0, f"{text} A model has to guess on them; look at them below.", repaired=False)


def _limit(pair: FidEntry, leaks: LeaksEntry) -> str:
    if "repeats" in pair["reasons"]:
        return " No new split repairs that."
    fewest = min((each["n_groups"] for each in leaks.get("suggested_groups", [])), default=FEWEST_GROUPS)
    if fewest < FEWEST_GROUPS:
        return f" With only {fewest} related groups, any split will differ; that takes more data."
    return ""


def _overview(entry: ReportEntry) -> Table:
    verdicts = {split_names(pair): verdict.VERDICTS[pair["mismatch"]] for pair in pairs_of(entry["fid"])}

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
