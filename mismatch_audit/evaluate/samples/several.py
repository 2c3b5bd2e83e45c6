"""Several sample sets side by side: a line and a row for each, how they differ, and their curve."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, cast

from mismatch_audit.checks.mismatch.words import p_cell, p_clause
from mismatch_audit.core.blocks import Block, Cell, Figure, Line, Outcomes, Table, Text, number, printable
from mismatch_audit.core.result import Result
from mismatch_audit.evaluate.samples.evidence import label_of
from mismatch_audit.evaluate.samples.findings import findings, side_names
from mismatch_audit.evaluate.samples.keys import SamplesEntry, SamplesSummary
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import capital, joined, short_name
from mismatch_audit.stats.metrics import METRICS
from mismatch_audit.stats.metrics.protocols import PROTOCOLS

if TYPE_CHECKING:
    import matplotlib.figure

Titles = Mapping[str, str]  # by a set's name
WITHOUT_REAL_IMAGES = Line(
    "skipped", "copies, classes, coverage, outliers, properties", "These need the real images, as --dataset."
)
_IN_THE_TABLE = ("kid", "precision", "recall", "coverage")
_IN_THE_CURVE = ("precision", "recall", "coverage")


def reference_text(summary: SamplesSummary) -> str:
    """What the headline distance was taken against."""
    if (statistics := summary.get("statistics")) and statistics["used"]:
        return f"the statistics in {short_name(statistics['file'])}"
    return f"all {summary['n_train']:,} {side_names(summary)[0]} images"


def conclusion(result: Result[SamplesEntry, SamplesSummary], titles: Titles) -> list[Block]:
    entries, alpha = result.results, result.provenance["options"]["alpha"]
    lines, clear = [], []
    for entry in entries:
        if faults := findings(entry, result.summary, alpha):
            text = f"{capital('; '.join(fault.brief for fault in faults))}."
            lines.append(Line(faults[0].finding.severity, titles[entry["samples"]], text))
        elif entry.get("outliers"):
            clear.append(titles[entry["samples"]])
    lines += [Line("passed", listing(clear))] * bool(clear)
    lines += [WITHOUT_REAL_IMAGES] * (not entries[0]["metrics"])
    notes: dict[str, list[str]] = {}
    for entry in entries:
        for note in entry["notes"]:
            notes.setdefault(note, []).append(titles[entry["samples"]])
    told = [Text(f"{listing(names, 3)}: {note}", "warning") for note, names in notes.items()]
    if len({entry["n_samples"] for entry in entries}) > 1:
        text = (
            "The sets differ in size, and fewer samples give a higher distance: read each against its floor."
        )
        told.append(Text(text, "warning"))
    return [
        Outcomes(lines),
        _table(result, titles),
        *_protocol(entries, titles),
        *_best(result, titles),
        *told,
    ]


def evidence(result: Result[SamplesEntry, SamplesSummary], titles: Titles) -> list[Block]:
    return [_curve(result.results, titles), _differences(result, titles)]


def _table(result: Result[SamplesEntry, SamplesSummary], titles: Titles) -> Table:
    first = result.results[0]
    names = [name for name in _IN_THE_TABLE if name in first["metrics"]]
    header = ["set", "samples", first["metric"], "its floor", *(METRICS[name].label for name in names)]
    rows: list[list[Cell]] = [
        [
            titles[entry["samples"]],
            entry["n_samples"],
            number(entry["fid"], ".3f"),
            number(entry.get("fid_floor"), ".3f"),
            *(number(entry["metrics"][name]["train"], METRICS[name].spec) for name in names),
        ]
        for entry in result.results
    ]
    title = f"{first['metric']} against {reference_text(result.summary)}"
    if names:
        title += f"; the rest on subsets of {first['size']:,}"
        rows.append(
            [
                "floor",
                None,
                None,
                None,
                *(number(first["metrics"][name]["floor"], METRICS[name].spec) for name in names),
            ]
        )
    return Table("sets", title, header, rows)


def _protocol(entries: Sequence[SamplesEntry], titles: Titles) -> list[Table]:
    found = {titles[entry["samples"]]: own for entry in entries if (own := entry.get("protocol"))}
    if not found:
        return []
    first = next(iter(found.values()))
    protocol = PROTOCOLS[first["name"]]
    rows: list[list[Cell]] = [
        [
            title,
            own["n_samples"],
            *(number(cast(dict[str, float], own)[name], ".3f") for name in protocol.figures),
        ]
        for title, own in found.items()
    ]
    title = f"By {protocol.title}'s protocol: k = {first['k']}, and {first['n_real']:,} real images"
    return [Table("sets_by_protocol", title, ["set", "samples", *protocol.figures], rows)]


def _best(result: Result[SamplesEntry, SamplesSummary], titles: Titles) -> list[Text]:
    """The set with the lowest distance, and those that cannot be told from it. A memorised one cannot be the best."""
    honest = [entry["samples"] for entry in result.results if not entry["memorised"]]
    pairs = [
        each
        for each in result.summary["differences"]
        if each["metric"] == "fid" and each["first"] in honest and each["second"] in honest
    ]
    if not pairs:
        return []
    lower = [
        each["first" if (each.get("tested_difference") or each["difference"]) < 0 else "second"]
        for each in pairs
    ]
    best, metric = max(honest, key=lower.count), result.results[0]["metric"]
    own = {
        name: each
        for each in pairs
        if best in (ends := (each["first"], each["second"]))
        for name in ends
        if name != best
    }
    beaten = {
        name: each for name, each in own.items() if each["exceeds_noise"] and lower[pairs.index(each)] == best
    }
    among = "Leaving out what is memorised, " if len(honest) < len(result.results) else ""
    text = f"{among}{titles[best]} has the lowest {metric}"
    if len({entry["n_samples"] for entry in result.results}) > 1:
        text += " at equal sizes"
    if rest := [name for name in own if name not in beaten]:
        untested = all(own[name]["p_value"] is None for name in rest)
        why = "there are too few samples to tell it from" if untested else "within the noise of"
        return [Text(f"{text}, but {why} {joined([titles[name] for name in rest])}.")]
    weakest = max(each["p_value"] or 0 for each in beaten.values())
    return [Text(f"{text}, beyond the noise ({p_clause(weakest)}{' or less' * (len(beaten) > 1)}).")]


def _differences(result: Result[SamplesEntry, SamplesSummary], titles: Titles) -> Table:
    rows: list[list[Cell]] = [
        [
            titles[each["first"]],
            titles[each["second"]],
            label_of(result.results[0], each["metric"]),
            number(each.get("tested_difference", each["difference"]), "+.3g"),
            number(each.get("standard_error"), ".2g"),
            p_cell(each["p_value"]),
            each["exceeds_noise"],
        ]
        for each in sorted(result.summary["differences"], key=lambda each: each["metric"] != "fid")
    ]
    header = ["first", "second", "figure", "first − second", "standard error", "p", "beyond the noise"]
    return Table(
        "differences", "Differences between the sets, each pair at its smaller size", header, rows, 36
    )


def steps_of(names: Sequence[str]) -> list[float] | None:
    """The one number that changes from name to name, as in `ckpt-500` and `ckpt-1000`. None without such a number."""
    pieces = [re.split(r"(\d+(?:\.\d+)?)", name) for name in names]
    if len({len(each) for each in pieces}) > 1:
        return None
    varying = [
        (place, column) for place, column in enumerate(zip(*pieces, strict=True)) if len(set(column)) > 1
    ]
    if len(varying) != 1 or varying[0][0] % 2 == 0:
        return None
    return list(map(float, varying[0][1]))


def _curve(entries: Sequence[SamplesEntry], titles: Titles) -> Figure:
    steps = steps_of([entry["samples"] for entry in entries])
    places = steps or list(map(float, range(len(entries))))
    points = sorted(zip(places, entries, strict=True), key=lambda point: point[0])
    x, ordered = [place for place, _ in points], [entry for _, entry in points]
    shares = [name for name in _IN_THE_CURVE if name in entries[0]["metrics"]]

    def draw(canvas: "matplotlib.figure.Figure") -> None:
        panels = canvas.subplots(1, 1 + bool(shares), squeeze=False)[0]
        panels[0].plot(x, [entry["fid"] for entry in ordered], "o-", label="samples")
        if floors := [(at, floor) for at, entry in points if (floor := entry.get("fid_floor")) is not None]:
            panels[0].plot(*zip(*floors, strict=True), "_--", color="grey", label="floor")
        panels[0].set_title(entries[0]["metric"])
        for name in shares:
            [line] = panels[1].plot(
                x, [entry["metrics"][name]["train"] for entry in ordered], "o-", label=name
            )
            panels[1].axhline(
                entries[0]["metrics"][name]["floor"], color=line.get_color(), linestyle="--", linewidth=0.8
            )
            panels[1].set(title="Shares, with their floors dashed", ylim=(-0.02, 1.02))
        for axes in panels:
            axes.legend()
            if steps is None or (len(x) <= 12 and all(b - a >= (x[-1] - x[0]) / 20 for a, b in pairwise(x))):
                axes.set_xticks(
                    x,
                    [printable(titles[entry["samples"]])[-24:] for entry in ordered],
                    rotation=30,
                    ha="right",
                )

    order = "by the number in their names" if steps else "in the order given"
    return Figure("curve", f"The sample sets, {order}.", draw, (8, 3.4) if shares else (5, 3.4))
