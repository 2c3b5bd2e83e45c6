"""The page of `audit gaps`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from mismatch_audit.audits.gaps_analysis import ACCURACIES
from mismatch_audit.audits.result import Result
from mismatch_audit.report.blocks import (
    Block,
    Cell,
    Figure,
    Gallery,
    Number,
    Table,
    Text,
    Tile,
    counted,
    number,
)
from mismatch_audit.report.gap_figures import GAP_NAMES, draw_accuracies, draw_gaps, slope_text


def blocks(result: Result) -> list[Block]:
    summary = result.summary
    opening = [
        Text("Harder or different?", "heading"),
        Text(_setting(result)),
        *(Text(note, "note") for note in summary["notes"]),
    ]
    warnings = [Text(warning, "warning") for warning in summary["warnings"]]
    if not result.results:
        return [*opening, _jobs(summary["jobs"]), *warnings]
    return [
        *opening,
        _accuracies(result.results),
        *_gaps(result),
        *_fits(result),
        Text(_coverage(result), "note"),
        *(block for k, check in enumerate(summary["label_check"]) for block in _label_check(check, k)),
        *warnings,
        Text("Conclusion", "heading"),
        Text(summary["conclusion"]),
    ]


def _setting(result: Result) -> str:
    options, summary = result.provenance["options"], result.summary
    if "from_table" in options:
        return f"Accuracies of {counted(len(result.results), 'model')} from {options['from_table']}."
    source, target = (
        f"{name} ({summary['n_test'][name]:,} test images)" for name in map(summary.get, ("source", "target"))
    )
    flips = "" if options["flips"] else ", without flips"
    resized = f", resized to {options['resolution']} px" if options["resolution"] else ""
    epochs = f" at {options['epochs']:g} epochs" if options["epochs"] else ""
    paper = " The paper's models and recipes are --preset paper." * (options["preset"] != "paper")
    return (
        f"Source: {source}. Target: {target}.\n"
        f"Training sets of {options['size']:,} class-balanced images{resized}; preset {options['preset']}"
        f"{epochs}{flips}; {counted(options['seeds'], 'seed')}.{paper}"
    )


def _jobs(jobs: Sequence[Mapping[str, Any]]) -> Table:
    keys = ("model", "trained_on", "seed", "images", "epochs", "steps")
    title = f"{counted(len(jobs), 'job')}; a run skips those that are finished"
    return Table("jobs", title, keys, [[job[key] for key in keys] for job in jobs])


def _accuracies(results: Sequence[Mapping[str, Any]]) -> Table:
    cells = [cell for cell in ACCURACIES if results[0][cell] is not None]
    rows = [
        [
            entry["model"],
            *(number(value, ".1f") for value in [*map(entry.get, cells), *entry["also_test"].values()]),
        ]
        for entry in results
    ]
    title = "Accuracy in percent (a_to_b: trained on a, tested on b)"
    return Table("accuracies", title, ["model", *cells, *results[0]["also_test"]], rows)


def _estimate(value: float, reach: Sequence[float] | None, digits: int = 1) -> Number:
    return Number(value, f"{value:.{digits}f}" + (" [{:.1f}, {:.1f}]".format(*reach) if reach else ""))


def _gaps(result: Result) -> list[Block]:
    lines = {gap: result.summary[gap] for gap in GAP_NAMES if result.summary[gap]}
    rows: list[list[Cell]] = [
        [entry["model"], *(_estimate(entry[gap], entry[f"{gap}_ci"]) for gap in lines)]
        for entry in result.results
    ]
    intervals = [
        [entry["model"], gap, entry[gap], *(entry[f"{gap}_ci"] or (None, None))]
        for entry in result.results
        for gap in lines
    ]
    trends: list[list[Cell]] = [
        [GAP_NAMES[gap], _estimate(line["mean"], line["mean_ci"], 2), _slope(line)]
        for gap, line in lines.items()
    ]
    return [
        Table("gaps", "Gaps in points", ["model", *lines], rows),
        Table("gap_intervals", "", ["model", "gap", "value", "low", "high"], intervals, shown=0),
        Table("trends", "Across the models", ["gap", "mean", "slope on src_to_src"], trends),
        Figure(
            "gaps",
            "The gaps against accuracy, one point a model. The accuracy gap is the sum of the other two.",
            partial(draw_gaps, result),
            (6.4, 4.2),
        ),
    ]


def _slope(line: Mapping[str, Any]) -> Number | None:
    text = slope_text(line)
    return Number(line["slope"], text) if text else None


def _fits(result: Result) -> list[Block]:
    fits = result.summary["fits"]
    trained = "all of the source" if fits[0]["trained_on"] == "full" else "the source"
    title = f"Accuracy against source accuracy, for models trained on {trained}"
    rows = [[fit["dataset"], _slope(fit), number(fit["intercept"], ".2f")] for fit in fits]
    return [
        Table("fits", title, ["test set", "slope", "intercept"], rows),
        Figure("accuracies", f"{title}.", partial(draw_accuracies, result), (6.4, 4.2)),
    ]


def _coverage(result: Result) -> str:
    level = f"{100 * (1 - result.provenance['options']['alpha']):g}%"
    if covers := result.summary["intervals_cover"]:
        more = " --seeds 3 adds the variation between trainings." * covers.endswith("only")
        return f"Intervals are {level}, for these models, and cover {covers}.{more}"
    return f"The gaps have no intervals. Those of the slopes are {level}, from the models' scatter about the line."


def _label_check(check: Mapping[str, Any], position: int) -> list[Block]:
    name = "label_check_" + {0: "source", 1: "target"}.get(position, f"also{position - 1}")
    images, keys = check["images"], ("index", "file", "label", "predicted", "wrong", "agreeing")
    tiles = [
        Tile(
            [image["thumbnail"]], f"#{image['index']}\nlabel: {image['label']}\nmodels: {image['predicted']}"
        )
        for image in images
        if image["thumbnail"]
    ]
    return [
        Text(
            f"Label check: most of {counted(check['trainings'], 'training')} get "
            f"{counted(len(images), 'test image')} of {check['dataset']} wrong; -o lists them in {name}.csv.",
            "note",
        ),
        Table(name, "", keys, [[image[key] for key in keys] for image in images], shown=0),
        Gallery(name, "Those with most agreement on one wrong class: mislabelled, or only hard.", tiles),
    ]
