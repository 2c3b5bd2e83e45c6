"""The page of `audit classifier`."""

from functools import partial
from typing import TYPE_CHECKING

from mismatch_audit.audits.result import Result
from mismatch_audit.report import curves
from mismatch_audit.report.blocks import Block, Figure, Number, Table, Text, counted
from mismatch_audit.report.curves import Entry

if TYPE_CHECKING:
    import matplotlib.figure


def blocks(result: Result) -> list[Block]:
    options, summary, models = result.provenance["options"], result.summary, curves.by_model(result.results)
    seeds = options["seeds"]
    scope = f"mean ± sd over {seeds} seeds" if seeds > 1 else "one seed"
    measures = ["train_loss", "test_loss", "train_accuracy", "test_accuracy"]
    header = ["model", "variant", *(measure.replace("_", " ") for measure in measures)]
    rows = [[e["model"], e["variant"], *(_cell(e, measure) for measure in measures)] for e in result.results]
    keys = list(result.results[0]["curve"][0])
    points = [
        [e["model"], e["variant"], *map(point.get, keys)] for e in result.results for point in e["curve"]
    ]
    n_train, n_test = (min(options["size"], summary[key]) for key in ("n_train", "n_test"))
    return [
        Text(f"Classifiers on {summary['dataset']}", "heading"),
        Table("classifier", f"At the end of training ({scope})", header, rows),
        *(_comparison(*entries) for entries in models.values() if len(entries) == 2),
        Text(
            f"Scored on {n_train:,} train and {counted(n_test, 'test image')}. Seeds share their splits, "
            "so the sd leaves out the error from drawing a test set.",
            "note",
        ),
        *curves.study_notes(result),
        Table("classifier_curves", "Curves", ["model", "variant", *keys], points, shown=0),
        Figure(
            "classifier_curves",
            f"Loss and accuracy on train (dashed) and test (solid); {scope}.",
            partial(_draw, models),
            (6.8, 3.0 * len(models)),
        ),
    ]


def _cell(entry: Entry, measure: str) -> Number:
    spec = ".1%" if measure.endswith("accuracy") else ".3f"
    mean, sd = entry[measure], entry[f"{measure}_sd"]
    return Number(mean, f"{mean:{spec}}" + ("" if sd is None else f" ± {sd:{spec}}"))


def _comparison(original: Entry, remix: Entry) -> Text:
    accuracy, loss = (remix[key] - original[key] for key in ("test_accuracy", "test_loss"))
    return Text(
        f"{original['model']}: the remix moves test accuracy by {100 * accuracy:+.1f} points "
        f"and test loss by {loss:+.3f}."
    )


def _draw(models: dict[str, list[Entry]], canvas: "matplotlib.figure.Figure") -> None:
    grid = canvas.subplots(len(models), 2, squeeze=False)
    for (model, entries), row in zip(models.items(), grid, strict=True):
        for axes, measure in zip(row, ("loss", "accuracy"), strict=True):
            curves.draw_splits(axes, entries, measure)
            axes.set(title=model, ylabel=measure)
    grid[0, 0].legend()
