"""The page of `audit gaps`."""

from collections.abc import Sequence
from functools import partial
from pathlib import PurePath

from mismatch_audit.core.blocks import (
    Block,
    Cell,
    Figure,
    Fold,
    Gallery,
    Number,
    Table,
    Text,
    Tile,
    confidence_level,
    number,
)
from mismatch_audit.core.naming import dataset_titles, what_was_read
from mismatch_audit.core.result import Result
from mismatch_audit.papers.gaps.figures import GAP_NAMES, draw_accuracies, draw_gaps, slope_text
from mismatch_audit.papers.gaps.keys import (
    ACCURACIES,
    INTERVALS,
    GapsEntry,
    GapsSummary,
    JobKeys,
    LabelCheck,
    Line,
    Suspect,
)
from mismatch_audit.papers.published.lu2020 import accuracies_beside, beside_gaps
from mismatch_audit.runtime.words import counted, duration, short_name

GapsResult = Result[GapsEntry, GapsSummary]


def blocks(result: GapsResult) -> list[Block]:
    summary = result.summary
    read = summary.get("datasets", {})
    titles = dataset_titles(list(read))
    opening = [text for name, contents in read.items() for text in what_was_read(contents, titles[name])]
    cautions = [Text(warning, "warning") for warning in summary["warnings"]]
    cautions += [Text(_setting(result), "note"), *(Text(note, "note") for note in summary["notes"])]
    if not result.results:
        return [*opening, *cautions, _jobs(summary["jobs"]), *_time(summary)]
    gaps, *across_models = _gaps(result)
    coverage = Text(_coverage(result), "note")
    return [
        *opening,
        Text(summary["conclusion"]),
        *cautions,
        gaps,
        *beside_gaps(result),
        # The intervals of a table leave out the test sets' error, which the reader of its conclusion must know.
        *((coverage, Fold()) if summary["n_test"] is None else (Fold(), coverage)),
        _accuracies(result.results),
        *accuracies_beside(result),
        *across_models,
        *_fits(result),
        *(block for k, check in enumerate(summary["label_check"]) for block in _label_check(check, k)),
    ]


def _setting(result: GapsResult) -> str:
    options, summary = result.provenance["options"], result.summary
    if summary["n_test"] is None:
        return (
            f"Accuracies of {counted(len(result.results), 'model')} from {short_name(options['from_table'])}."
        )
    sizes, titles = summary["n_test"], dataset_titles([summary["source"], summary["target"]])
    source, target = (
        f"{titles[name]} ({sizes[name]:,} test images)" for name in (summary["source"], summary["target"])
    )
    flips = "" if options["flips"] else ", without flips"
    resized = f", resized to {options['resolution']} px" if options["resolution"] else ""
    epochs = f" at {options['epochs']:g} epochs" if options["epochs"] else ""
    paper = "" if options["preset"] == "paper" else " The paper's models and recipes are --preset paper."
    return (
        f"Source: {source}. Target: {target}.\n"
        f"Training sets of {options['size']:,} class-balanced images{resized}; preset {options['preset']}"
        f"{epochs}{flips}; {counted(options['seeds'], 'seed')}.{paper}"
    )


def _jobs(jobs: Sequence[JobKeys]) -> Table:
    keys = ("model", "trained_on", "seed", "images", "epochs", "steps")
    title = f"{counted(len(jobs), 'job')}; a run skips those that are finished"
    rows: list[list[Cell]] = [
        [job["model"], job["trained_on"], job["seed"], job["images"], job["epochs"], job["steps"]]
        for job in jobs
    ]
    return Table("jobs", title, keys, rows)


def _time(summary: GapsSummary) -> list[Text]:
    if "estimate" not in summary:
        return []
    estimate, jobs = summary["estimate"], len(summary["jobs"])
    if not estimate["trainings"]:
        return [Text(f"{counted(jobs, 'training')}, all finished already.")]
    finished = f", of which {estimate['trainings']:,} are still to do" if estimate["trainings"] < jobs else ""
    return [
        Text(
            f"{counted(jobs, 'training')}{finished}: an estimated {duration(estimate['seconds'])} in all on "
            f"{estimate['device']}, one after another."
        )
    ]


def _accuracies(results: Sequence[GapsEntry]) -> Table:
    keys = [key for key in ACCURACIES if results[0][key] is not None]
    rows: list[list[Cell]] = []
    for entry in results:
        values = [*(entry[key] for key in keys), *entry["also_test"].values()]
        rows.append([entry["model"], *(number(value, ".1f") for value in values)])
    title = "Accuracy in percent (a_to_b: trained on a, tested on b)"
    return Table("accuracies", title, ["model", *keys, *results[0]["also_test"]], rows)


def _estimate(value: float | None, interval: Sequence[float] | None, digits: int = 1) -> Number | None:
    if value is None:
        return None
    span = f" [{interval[0]:z.1f}, {interval[1]:z.1f}]" if interval else ""
    return Number(value, f"{value:z.{digits}f}{span}")


def _gaps(result: GapsResult) -> list[Block]:
    lines = {gap: line for gap in GAP_NAMES if (line := result.summary[gap])}
    rows: list[list[Cell]] = [
        [entry["model"], *(_estimate(entry[gap], entry[INTERVALS[gap]]) for gap in lines)]
        for entry in result.results
    ]
    intervals: list[list[Cell]] = [
        [entry["model"], gap, entry[gap], *(entry[INTERVALS[gap]] or (None, None))]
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


def _slope(line: Line) -> Number | None:
    text = slope_text(line)
    return Number(line["slope"], text) if text and line["slope"] is not None else None


def _fits(result: GapsResult) -> list[Block]:
    fits = result.summary["fits"]
    trained = "all of the source" if fits[0]["trained_on"] == "full" else "the source"
    title = f"Accuracy against source accuracy, for models trained on {trained}"
    titles = dataset_titles([fit["dataset"] for fit in fits])
    rows: list[list[Cell]] = [
        [titles[fit["dataset"]], _slope(fit), number(fit["intercept"], ".2f")] for fit in fits
    ]
    return [
        Table("fits", title, ["test set", "slope", "intercept"], rows),
        Figure("accuracies", f"{title}.", partial(draw_accuracies, result), (6.4, 4.2)),
    ]


def _coverage(result: GapsResult) -> str:
    level = confidence_level(result.provenance["options"]["alpha"])
    covers = result.summary["intervals_cover"]
    if covers and result.summary["n_test"] is None:
        return (
            f"Intervals are {level}, from the scatter of the models. They leave out the error from drawing the "
            "test sets, which all models share."
        )
    if covers:
        more = " --seeds 3 adds the variation between trainings." if covers.endswith("only") else ""
        return f"Intervals are {level}, for these models, and cover {covers}.{more}"
    return f"The gaps have no intervals. Those of the slopes are {level}, from the models' scatter about the line."


def _caption(image: Suspect) -> str:
    name = PurePath(image["file"]).name if image["file"] else f"row {image['index']}"
    return f"{name}\nlabel: {image['label']}\nmodels: {image['predicted']}"


def _label_check(check: LabelCheck, position: int) -> list[Block]:
    name = "label_check_" + {0: "source", 1: "target"}.get(position, f"also{position - 1}")
    images, keys = check["images"], ("index", "file", "label", "predicted", "wrong", "agreeing")
    rows: list[list[Cell]] = [
        [image["index"], image["file"], image["label"], image["predicted"], image["wrong"], image["agreeing"]]
        for image in images
    ]
    tiles = [Tile([image["thumbnail"]], _caption(image)) for image in images if image["thumbnail"]]
    return [
        Text(
            f"Label check: most of {counted(check['trainings'], 'training')} get "
            f"{counted(len(images), 'test image')} of {short_name(check['dataset'])} wrong; -o lists "
            f"them in {name}.csv.",
            "note",
        ),
        Table(name, "", keys, rows, shown=0),
        Gallery(name, "Those with most agreement on one wrong class: mislabelled, or only hard.", tiles),
    ]
