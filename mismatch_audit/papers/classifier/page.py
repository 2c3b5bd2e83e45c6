"""The page of `audit classifier`."""

from functools import partial
from typing import TYPE_CHECKING, Any

from mismatch_audit.core.blocks import Block, Cell, Figure, Fold, Number, Table, Text
from mismatch_audit.core.naming import pair_title, what_was_read
from mismatch_audit.core.result import Result
from mismatch_audit.papers import curves
from mismatch_audit.papers.published.xiao2023 import beside_classifier
from mismatch_audit.papers.variant_keys import ClassifierEntry, ScorePoint, VariantSummary
from mismatch_audit.runtime.words import counted, short_name

if TYPE_CHECKING:
    import matplotlib.figure


def blocks(result: Result[ClassifierEntry, VariantSummary]) -> list[Block]:
    options, summary, models = result.provenance["options"], result.summary, curves.by_model(result.results)
    seeds = options["seeds"]
    scope = f"mean ± sd over {seeds} seeds" if seeds > 1 else "one seed"
    header = ["model", "variant", "train loss", "test loss", "train accuracy", "test accuracy"]
    rows = [_cells(entry) for entry in result.results]
    keys = list(result.results[0]["curve"][0])
    points: list[list[Any]] = [
        [e["model"], e["variant"], *point.values()] for e in result.results for point in e["curve"]
    ]
    n_train, n_test = min(options["size"], summary["n_train"]), min(options["size"], summary["n_test"])
    return [
        *what_was_read(summary, short_name(summary["dataset"])),
        *(_comparison(*entries) for entries in models.values() if len(entries) == 2),
        *curves.cautions(result),
        Table(
            "classifier",
            f"Classifiers on {pair_title(summary)}, at the end of training ({scope})",
            header,
            rows,
        ),
        *beside_classifier(result),
        Fold(),
        Text(
            f"Scored on {n_train:,} train and {counted(n_test, 'test image')}. Seeds share their splits, "
            "so the sd leaves out the error from drawing a test set.",
            "note",
        ),
        *curves.remix_note(result.results),
        Table("classifier_curves", "Curves", ["model", "variant", *keys], points, shown=0),
        Figure(
            "classifier_curves",
            f"Loss and accuracy on train (dashed) and test (solid); {scope}.",
            partial(_draw, models),
            (6.8, 3.0 * len(models)),
        ),
    ]


def _cells(entry: ClassifierEntry) -> list[Cell]:
    def cell(mean: float, sd: float | None, spec: str) -> Number:
        return Number(mean, f"{mean:{spec}}" + ("" if sd is None else f" ± {sd:{spec}}"))

    return [
        entry["model"],
        entry["variant"],
        cell(entry["train_loss"], entry["train_loss_sd"], ".3f"),
        cell(entry["test_loss"], entry["test_loss_sd"], ".3f"),
        cell(entry["train_accuracy"], entry["train_accuracy_sd"], ".1%"),
        cell(entry["test_accuracy"], entry["test_accuracy_sd"], ".1%"),
    ]


def _comparison(original: ClassifierEntry, remix: ClassifierEntry) -> Text:
    accuracy = remix["test_accuracy"] - original["test_accuracy"]
    loss = remix["test_loss"] - original["test_loss"]
    return Text(
        f"{original['model']}: the remix moves test accuracy by {100 * accuracy:+.1f} points "
        f"and test loss by {loss:+.3f}."
    )


def _loss(p: ScorePoint) -> curves.Point:
    spreads = p["train_loss_sd"], p["test_loss_sd"]
    return curves.Point(p["images_seen"], p["train_loss"], p["test_loss"], *spreads)


def _accuracy(p: ScorePoint) -> curves.Point:
    spreads = p["train_accuracy_sd"], p["test_accuracy_sd"]
    return curves.Point(p["images_seen"], p["train_accuracy"], p["test_accuracy"], *spreads)


def _draw(models: dict[str, list[ClassifierEntry]], canvas: "matplotlib.figure.Figure") -> None:
    grid = canvas.subplots(len(models), 2, squeeze=False)
    for (model, entries), (losses, accuracies) in zip(models.items(), grid, strict=True):
        for entry in entries:
            curves.draw_splits(losses, entry["variant"], [_loss(point) for point in entry["curve"]])
            curves.draw_splits(accuracies, entry["variant"], [_accuracy(point) for point in entry["curve"]])
        losses.set(title=model, ylabel="loss")
        accuracies.set(title=model, ylabel="accuracy")
    grid[0, 0].legend()
