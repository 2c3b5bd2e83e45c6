"""The tables and pictures of how two splits differ."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mismatch_audit.checks.mismatch import words as verdict
from mismatch_audit.checks.mismatch.keys import ExplainEntry, OverallEffect, VerdictKeys
from mismatch_audit.checks.mismatch.kinds import gallery, kinds_evidence
from mismatch_audit.checks.mismatch.story import headline, story
from mismatch_audit.checks.mismatch.words import class_shares
from mismatch_audit.core.blocks import COLOURS, Block, Cell, Figure, Gallery, Table, Text, number
from mismatch_audit.core.naming import (
    file_suffix,
    split_names,
)
from mismatch_audit.runtime.words import capital

if TYPE_CHECKING:
    import matplotlib.figure

_ROWS_SHOWN, _LEAST_SHOWN, _SHARES_SHOWN = 10, 3, 6


def worth_showing(entry: ExplainEntry) -> list[ExplainEntry]:
    """The main pair, and each other pair that is a mismatch."""
    return [entry, *(pair for pair in entry.get("others", []) if pair["mismatch"])]


def differences(pair: ExplainEntry, *, is_main: bool) -> list[Block]:
    """The files of a further pair are named after it."""
    reference, query = split_names(pair)
    told = [sentence for sentence in story(pair) if sentence not in headline(pair)]  # the finding has those
    found: list[Block] = [Text(f"{capital(query)} against {reference}", "heading")]
    found += [Text(" ".join(told))] if told else []
    for block in _pair_evidence(pair):
        if not is_main and isinstance(block, Table | Figure | Gallery):
            block = replace(block, name=block.name + file_suffix(pair))
        if isinstance(block, Table) and not (query in block.title.lower() and reference in block.title):
            block = replace(block, title=f"{block.title}: {query} against {reference}")
        found.append(block)
    return found


def annotation_table(entry: VerdictKeys, suffix: str) -> list[Table]:
    if not (shift := entry.get("annotation_shift")) or not shift["shares"]:
        return []
    rows: list[list[Cell]] = [
        [
            share["name"],
            *(number(value, ".1%") for value in (share["train"], share["test"], share["lower_bound"])),
        ]
        for share in shift["shares"]
    ]
    names = split_names(entry)
    title = "Annotations, with copies counted once"
    if counts := shift.get("n_images"):
        title = f"Annotations of {counts[0]:,} {names[0]} and {counts[1]:,} {names[1]} images, with copies counted once"
    header = ["share of", *names, "differ by at least"]
    return [Table(f"annotations{suffix}", title, header, rows, _SHARES_SHOWN, hidden=not shift["material"])]


def _pair_evidence(entry: ExplainEntry) -> list[Block]:
    found: list[Block] = []
    reference, query = split_names(entry)
    if columns := entry.get("columns"):
        shares: list[list[Cell]] = [
            [each["column"], each["value"], number(each["train"], ".1%"), number(each["test"], ".1%")]
            for each in columns
        ]
        title = f"What {query} has more of, by the dataset's columns and file names"
        found.append(Table("columns", title, ["by", "value", reference, query], shares, _ROWS_SHOWN))
    found += kinds_evidence(entry)
    if entry["properties"]:
        found += [*_properties(entry), *_classes(entry), *_geometry(entry)]
    if shift := entry["label_shift"]:
        rows: list[list[Cell]] = [
            [name, number(a, ".1%"), number(b, ".1%")] for name, a, b in class_shares(shift)
        ]
        shown = _ROWS_SHOWN if "labels" in entry["reasons"] else 0
        title = "Class proportions, by largest change"
        found.append(
            Table(
                "labels",
                title,
                ["class", reference, query],
                rows,
                shown,
                hidden=not verdict.classes_differ(entry),
            )
        )
    return [
        *found,
        gallery(
            "most_test_like",
            f"The {query} images that the classifier finds most like {query}.",
            entry["most_test_like"],
        ),
        gallery(
            "most_train_like",
            f"The {reference} images that it finds most like {reference}.",
            entry["most_train_like"],
        ),
    ]


def _properties(entry: ExplainEntry) -> list[Block]:
    properties, traces = entry["properties"], entry["traces"]
    reference, query = split_names(entry)
    header = ["property", "effect", "p", f"{query} images…"]

    def rows(effects: Sequence[OverallEffect]) -> list[list[Cell]]:
        return [
            [p["name"], number(p["effect"], "+.2f"), verdict.p_cell(p["p_value"]), p["wording"]]
            for p in effects
        ]

    significant = sum(each["significant"] for each in properties)
    other = f"a {reference} image of its class" if entry["classes"] else f"a {reference} image"
    return [
        Table(
            "properties",
            "Image properties",
            header,
            rows(properties),
            min(_ROWS_SHOWN, max(_LEAST_SHOWN, significant)),
        ),
        Table(
            "traces",
            "Traces of processing",
            header,
            rows(traces),
            _ROWS_SHOWN if traces[0]["significant"] else 0,
        ),
        Text(
            f"An effect is the chance that a {query} image has more of a property than {other}, minus "
            f"the chance that it has less. p is corrected for all {len(properties) + len(traces)}. Properties move "
            "together, so one cause can show in several.",
            "note",
        ),
        Figure(
            "properties",
            "Left, every property's effect; filled bars are significant. Right, the first one's distribution.",
            partial(_draw, properties, reference, query),
            (7.0, 3.8),
        ),
    ]


def _classes(entry: ExplainEntry) -> list[Block]:
    classes, (reference, query) = entry["classes"], split_names(entry)
    if len(classes) < 2:
        return []
    rows: list[list[Cell]] = [
        [c["name"], number(c["effect"], ".2f"), verdict.p_cell(c["p_value"]), c["properties"][0]["wording"]]
        for c in classes
    ]
    cells: list[list[Cell]] = [
        [c["name"], p["name"], p["effect"], p["p_value"]] for c in classes for p in c["properties"]
    ]
    title = f"Classes: the distance between {reference} and {query} means, in standard deviations"
    return [
        Table("classes", title, ["class", "distance", "p", f"{query} images…"], rows, _ROWS_SHOWN),
        Table("class_properties", "", ["class", "property", "effect", "p_value"], cells, shown=0),
    ]


def _geometry(entry: ExplainEntry) -> list[Block]:
    reference, query = split_names(entry)
    figures: list[tuple[str, float, float | None]] = [
        (f"{reference}-or-{query} classifier, AUC", 0.5, entry["auc"])
    ]
    notes = [
        "The AUC is the chance that a classifier ranks a held-out pair of images by their splits; 0.5 is guessing."
    ]
    if covered := entry["coverage"]:
        notes.append(
            f"Precision is the share of {query} that lies among {reference}, and recall the reverse."
        )
        figures.append(("precision", covered["baseline_precision"], covered["precision"]))
        figures.append(("recall", covered["baseline_recall"], covered["recall"]))
    if distance := entry["distance"]:
        mean, covariance = distance["mean"], distance["covariance"]
        figures.append(("distance, mean term", mean["within"], mean["across"]))
        figures.append(("distance, covariance term", covariance["within"], covariance["across"]))
        notes.append("The other rows compare sets that have equal class counts.")
        if mean["share"] is not None:
            notes.append(
                f"Of the excess distance, {mean['share']:.0%} is in the mean and "
                f"{covariance['share']:.0%} in the covariance."
            )
    rows: list[list[Cell]] = [
        [name, number(baseline, ".3f"), number(value, ".3f")] for name, baseline, value in figures
    ]
    header = ["", f"baseline: {reference} against {reference}", f"{query} against {reference}"]
    return [Table("geometry", f"{capital(query)} as a whole", header, rows), Text(" ".join(notes), "note")]


def _draw(
    properties: Sequence[OverallEffect], reference: str, query: str, figure: "matplotlib.figure.Figure"
) -> None:
    bars, curves = figure.subplots(1, 2, width_ratios=[5, 4])
    bars.barh(
        [p["name"] for p in properties],
        [p["effect"] for p in properties],
        color=[COLOURS[1] if p["significant"] else "white" for p in properties],
        edgecolor=COLOURS[1],
        linewidth=0.8,
    )
    reach = max(0.2, 1.1 * abs(properties[0]["effect"]), *(abs(p["effect"]) for p in properties))
    bars.axvline(0, color="grey", linewidth=0.8)
    bars.set(
        xlim=(-reach, reach), ylim=(len(properties) - 0.3, -0.7), xlabel=f"effect (over 0: more in {query})"
    )
    bars.tick_params(axis="y", labelsize=7.5)
    first = properties[0]
    for side, values, style in (
        (reference, first["train_quantiles"], "--"),
        (query, first["test_quantiles"], "-"),
    ):
        curves.plot(values, np.arange(1, len(values) + 1) / (len(values) + 1), style, label=side)
    curves.set(xlabel=first["name"], ylabel="share of images below", ylim=(0, 1))
    curves.legend(loc="upper left")
