"""How the splits differ, in words, tables and pictures. Where the verdict found nothing, there is no story."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mismatch_audit.audits.result import Result
from mismatch_audit.report import verdict
from mismatch_audit.report.blocks import COLOURS, Block, Cell, Figure, Gallery, Table, Text, Tile, number
from mismatch_audit.report.verdict import Entry, p_cell
from mismatch_audit.runtime.errors import listing

if TYPE_CHECKING:
    import matplotlib.figure

_ROWS_SHOWN = 10
_FINDINGS_TOLD = 3
_COVERAGE = {  # by (outside, narrower)
    (
        False,
        True,
    ): "Test covers a narrower part of train: recall is below its baseline, and precision is not.",
    (True, False): "Test lies partly outside train: precision is below its baseline, and recall is not.",
    (
        True,
        True,
    ): "Test lies partly outside train, and misses a part of it: precision and recall are both low.",
    (False, False): "Precision and recall do not show that test is narrower than train, or outside it.",
}


def blocks(result: Result) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    return [
        *evidence(entry),
        *verdict.cautions(entry),
        verdict.sentence(entry, options),
        *story(entry),
        *verdict.independence(entry),
        *verdict.next_steps(entry, options, explained=True),
    ]


def story(entry: Entry) -> list[Text]:
    if entry["mismatch"] is None:
        return []
    if not entry["mismatch"]:
        return [Text("No difference between the splits was found, so there is nothing to explain.")]
    told = (
        _images_story(entry) if "images" in entry["reasons"] else ["Within classes, no difference was found."]
    )
    if "labels" in entry["reasons"]:
        name, train, test = _class_shares(entry["label_shift"])[0]
        told.append(f"The largest change in proportion is {name}: {train:.1%} of train, {test:.1%} of test.")
    return [Text(sentence) for sentence in told]


def _images_story(entry: Entry) -> list[str]:
    properties, traces = ([p for p in entry[key] if p["significant"]] for key in ("properties", "traces"))
    found, classes, told = properties or traces, entry["classes"], []
    if found:
        first, *rest = dict.fromkeys(p["wording"] for p in found)
        agreeing = found[0]["classes_agreeing"]
        where = (
            ", in every class" if agreeing == len(classes) else f", in {agreeing} of {len(classes)} classes"
        )
        told.append(f"Test images {first}{where * (len(classes) > 1)} (effect {found[0]['effect']:+.2f}).")
        told += [f"They also {'; '.join(rest[: _FINDINGS_TOLD - 1])}."] * bool(rest)
    apart = [c for c in classes if c["significant"] or c["properties"][0]["significant"]]
    if 0 < len(apart) < len(classes):
        own = apart[0]["properties"][0]
        there = f": there, test images {own['wording']} (effect {own['effect']:+.2f})" * own["significant"]
        others = f" These differ too: {listing(c['name'] for c in apart[1:])}." * (len(apart) > 1)
        sentence = f"The class that differs most is {apart[0]['name']}{there}.{others}"
        # A change in one class shows weakly in the whole, and is then the cause and not a detail.
        told.insert(0 if not found or own["z"] > found[0]["z"] else len(told), sentence)
    if not told:
        told.append("No single property or class accounts for it. The galleries of -o may show what does.")
    if covered := entry["coverage"]:
        told.append(_COVERAGE[covered["outside"], covered["narrower"]])
    return told


def evidence(entry: Entry) -> list[Block]:
    found: list[Block] = []
    if entry["properties"]:
        found += [*_properties(entry), *_classes(entry["classes"]), *_geometry(entry)]
    if shift := entry["label_shift"]:
        rows: list[list[Cell]] = [
            [name, number(train, ".1%"), number(test, ".1%")] for name, train, test in _class_shares(shift)
        ]
        title, shown = "Class proportions, largest change first", _ROWS_SHOWN * ("labels" in entry["reasons"])
        found.append(Table("labels", title, ["class", "train", "test"], rows, shown))
    for key, caption in (
        ("most_test_like", "The test images that the classifier finds most like test."),
        ("most_train_like", "The train images that it finds most like train."),
    ):
        tiles = [
            Tile([image["thumbnail"]], f"#{image['index']}\n{image['label'] or ''}") for image in entry[key]
        ]
        found.append(Gallery(key, caption, tiles))
    return found


def _class_shares(shift: Mapping[str, Any]) -> list[tuple[str, float, float]]:
    train, test = (np.divide(shift[key], sum(shift[key])).tolist() for key in ("train_counts", "test_counts"))
    return sorted(zip(shift["classes"], train, test, strict=True), key=lambda row: -abs(row[1] - row[2]))


def _properties(entry: Entry) -> list[Block]:
    properties = entry["properties"]
    traces, header = entry["traces"], ["property", "effect", "p", "test images…"]

    def rows(entries: Sequence[Entry]) -> list[list[Cell]]:
        return [[p["name"], number(p["effect"], "+.2f"), p_cell(p["p_value"]), p["wording"]] for p in entries]

    within = " of its class" * bool(entry["classes"])
    return [
        Table("properties", "Image properties", header, rows(properties), _ROWS_SHOWN),
        Table("traces", "Traces of processing", header, rows(traces), _ROWS_SHOWN * traces[0]["significant"]),
        Text(
            f"An effect is the chance that a test image has more of a property than a train image{within}, minus "
            f"the chance that it has less. p is corrected for all {len(properties) + len(traces)}. Properties move "
            "together, so one cause can show in several.",
            "note",
        ),
        Figure(
            "properties",
            "Left, every property's effect; filled bars are significant. Right, the first one's distribution.",
            partial(_draw, properties),
            (7.0, 3.8),
        ),
    ]


def _classes(classes: Sequence[Entry]) -> list[Block]:
    if len(classes) < 2:
        return []
    rows: list[list[Cell]] = [
        [c["name"], number(c["effect"], ".2f"), p_cell(c["p_value"]), c["properties"][0]["wording"]]
        for c in classes
    ]
    keys = ("name", "effect", "p_value")
    cells: list[list[Cell]] = [[c["name"], *map(p.get, keys)] for c in classes for p in c["properties"]]
    title = "Classes: the distance between train and test means, in standard deviations"
    return [
        Table("classes", title, ["class", "distance", "p", "test images…"], rows, _ROWS_SHOWN),
        Table("class_properties", "", ["class", "property", *keys[1:]], cells, shown=0),
    ]


def _geometry(entry: Entry) -> list[Block]:
    rows: list[list[Cell]] = [
        ["train-or-test classifier, AUC", number(0.5, ".3f"), number(entry["auc"], ".3f")]
    ]
    notes = ["The AUC is on held-out images, and its baseline is chance."]
    if covered := entry["coverage"]:
        rows += [
            [name, number(covered[f"baseline_{name}"], ".3f"), number(covered[name], ".3f")]
            for name in ("precision", "recall")
        ]
    if distance := entry["distance"]:
        mean, covariance = distance["mean"], distance["covariance"]
        rows += [
            [f"distance, {name} term", number(term["within"], ".3f"), number(term["across"], ".3f")]
            for name, term in (("mean", mean), ("covariance", covariance))
        ]
        notes.append("The other rows compare sets that have equal class counts.")
        if mean["share"] is not None:
            notes.append(
                f"Of the excess distance, {mean['share']:.0%} is in the mean and {covariance['share']:.0%} in the "
                "covariance."
            )
    header = ["", "baseline: train against train", "test against train"]
    return [Table("geometry", "Test as a whole", header, rows), Text(" ".join(notes), "note")]


def _draw(properties: Sequence[Entry], figure: "matplotlib.figure.Figure") -> None:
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
    bars.set(xlim=(-reach, reach), ylim=(len(properties) - 0.3, -0.7), xlabel="effect (over 0: more in test)")
    bars.tick_params(axis="y", labelsize=7.5)
    for side, style in (("train", "--"), ("test", "-")):
        values = properties[0][f"{side}_quantiles"]
        curves.plot(values, np.arange(1, len(values) + 1) / (len(values) + 1), style, label=side)
    curves.set(xlabel=properties[0]["name"], ylabel="share of images below", ylim=(0, 1))
    curves.legend(loc="upper left")
