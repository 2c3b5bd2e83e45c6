"""The page of `audit samples`: how the samples fail first, then each figure beside its floor."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.core.blocks import Block, Fold, Line, Outcomes, Text
from mismatch_audit.core.naming import dataset_titles, numbered_suffix, opening_lines, what_was_read
from mismatch_audit.core.result import Result
from mismatch_audit.core.suggest import DATA_OPTIONS, FEATURE_OPTIONS, suggest
from mismatch_audit.evaluate.samples import several
from mismatch_audit.evaluate.samples.evidence import evidence, figures, label_of
from mismatch_audit.evaluate.samples.findings import findings, is_far, side_names
from mismatch_audit.evaluate.samples.keys import SamplesEntry, SamplesSummary
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import capital, joined, short_name
from mismatch_audit.stats.metrics import METRICS


def blocks(result: Result[SamplesEntry, SamplesSummary]) -> list[Block]:
    summary, entries, options = result.summary, result.results, result.provenance["options"]
    titles = dataset_titles([entry["samples"] for entry in entries])
    top: list[Block] = [*opening_lines(summary)]
    top += [line for entry in entries for line in what_was_read(entry, titles[entry["samples"]])]
    if not entries:
        return [*top, *_saved(summary)]
    below: list[Block] = []
    for place, entry in enumerate(entries):
        title, suffix = titles[entry["samples"]], numbered_suffix(place)
        own: list[Block] = [_outcomes(entry, summary, options["alpha"]), _headline(entry, summary, title)]
        own += [*(Text(note, "warning") for note in entry["notes"]), *figures(entry, summary, title, suffix)]
        if len(entries) == 1:
            top += own
        else:
            below += [Text(title, "heading"), *own]
        below += evidence(entry, summary, suffix)
    if len(entries) > 1:
        top += several.conclusion(result, titles)
        below = [*several.evidence(result, titles), *below]
    top += [*_on_the_splits(summary, options), *_published(result), *_saved(summary)]
    return [*top, Fold(), *_legend(entries[0]), *below]


def _outcomes(entry: SamplesEntry, summary: SamplesSummary, alpha: float) -> Outcomes:
    """The findings, then what was looked at without one, then what could not be."""
    found = [fault.finding for fault in findings(entry, summary, alpha)]
    lines = [Line(each.severity, each.check, each.message) for each in found]
    unsure = entry.get("unsure_classes", [])
    far = is_far(entry)
    looked = {
        "copies": entry["memorised"] is False,
        "distinct": "distinct" in entry,
        "classes": bool(entry.get("classes_from")) and not unsure,
        **dict.fromkeys(["distance", "coverage", "outliers"], bool(entry.get("outliers")) and not far),
        "properties": bool(entry.get("properties")),
    }
    if passed := [name for name, did in looked.items() if did and all(each.check != name for each in found)]:
        lines.append(Line("passed", ", ".join(passed)))
    if unsure and not far:
        why = (
            "too few samples"
            if entry["classes_from"] == "labels"
            else "too few images, or features too weak,"
        )
        lines.append(
            Line(
                "skipped", "classes", f"There are {why} to tell whether these are made: {listing(unsure, 4)}."
            )
        )
    if not entry["metrics"]:
        lines.append(several.WITHOUT_REAL_IMAGES)
    return Outcomes(lines)


def _headline(entry: SamplesEntry, summary: SamplesSummary, title: str) -> Text:
    sides = f"{entry['n_samples']:,} samples against {several.reference_text(summary)}"
    text = f"{title}: {entry['metric']} is {entry['fid']:.3f}, for {sides}."
    if (floor := entry.get("fid_floor")) is not None:
        text += f" As many real images get {floor:.3f}."
    return Text(text)


def _on_the_splits(summary: SamplesSummary, options: Mapping[str, Any]) -> list[Text]:
    if (found := summary["verdict"]) is None or not found["mismatch"]:
        return []
    reference, query = side_names(summary)
    text = (
        f"{short_name(summary['dataset'])} has a mismatch: {', and '.join(verdict.causes(found))}. That distorts "
        f"every figure against {query}, since even a perfect model of {reference} would miss their floors, and makes "
        f"samples seem nearer to {reference}. The figures against {reference} stand."
    )
    command = suggest("explain", summary["dataset"], options, DATA_OPTIONS + FEATURE_OPTIONS)
    return [Text(text, "finding"), Text("See how the splits differ:"), command]


def _published(result: Result[SamplesEntry, SamplesSummary]) -> list[Text]:
    """For the smallest set, which has the most caveats. Figures with one answer share a sentence."""
    entry = min(result.results, key=lambda each: each["n_samples"])
    if "published" not in entry:
        official = entry["metric"] == "FID" and result.provenance["official_weights"]
        text = "The network is not the official Inception, so no figure compares with a published one."
        return [] if official else [Text(text, "note")]
    alike = defaultdict(list)
    for name, each in entry["published"].items():
        alike[each["compares_with"], each["caveat"]].append(label_of(entry, name))
    told = []
    for (theirs, caveat), labels in alike.items():
        ours, ending = joined(labels), "s" * (len(labels) == 1)
        if theirs is None and len(alike) == 1:
            told.append(f"No figure compares with published ones: {caveat}.")
        elif theirs is None:
            told.append(f"{ours} compare{ending} with no published figures: {caveat}.")
        elif caveat:
            told.append(f"{ours} would compare with {theirs}, but {caveat}.")
        else:
            told.append(f"{ours} compare{ending} with {theirs}.")
    return [Text(" ".join(map(capital, told)), "note")]


def _saved(summary: SamplesSummary) -> list[Text]:
    file = summary.get("saved_statistics")
    return (
        [Text(f"The statistics of {short_name(summary['dataset'])} are in {file}, for --reference-stats.")]
        if file
        else []
    )


def _legend(entry: SamplesEntry) -> list[Text]:
    terms = "; ".join(f"{label_of(entry, name)} is {METRICS[name].meaning}" for name in entry["metrics"])
    return (
        [Text(f"{terms}. The floor is what other real train images get in the place of the samples.", "note")]
        if terms
        else []
    )
