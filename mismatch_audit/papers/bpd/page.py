"""The page of `audit bpd`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mismatch_audit.core.blocks import (
    Block,
    Cell,
    Figure,
    Fold,
    Gallery,
    Table,
    Text,
    Tile,
    confidence_level,
    number,
)
from mismatch_audit.core.naming import pair_title, what_was_read
from mismatch_audit.core.result import Result
from mismatch_audit.papers import curves
from mismatch_audit.papers.published.xiao2023 import beside_bpd
from mismatch_audit.papers.variant_keys import BpdEntry, Gap, VariantSummary
from mismatch_audit.runtime.words import short_name

if TYPE_CHECKING:
    import matplotlib.figure


def blocks(result: Result[BpdEntry, VariantSummary]) -> list[Block]:
    level = confidence_level(result.provenance["options"]["alpha"])
    trained = curves.by_model([entry for entry in result.results if _was_trained_here(entry)])
    page: list[Block] = [
        *what_was_read(result.summary, short_name(result.summary["dataset"])),
        *map(_verdict, result.results),
        *curves.cautions(result, trained=bool(trained)),
        *_resized(result),
        _table(result.results, level, pair_title(result.summary)),
        *beside_bpd(result),
        Fold(),
        *_notes(result, level),
        *curves.remix_note(result.results),
        _curve_table(result.results),
    ]
    if curved := {model: entries for model, entries in trained.items() if len(entries[0]["curve"]) > 1}:
        caption = (
            f"Above, BPD on train (dashed) and test (solid). Below, their gap with its {level} interval."
        )
        page.append(Figure("bpd_curves", caption, partial(_draw, curved), (max(4.8, 3.2 * len(curved)), 4.8)))
    for model, entries in trained.items():
        tiles = [Tile([image]) for image in entries[0]["samples"]]
        page.append(Gallery(f"samples_{model}", f"Samples of {model}, trained on the original split.", tiles))
    return page


def _was_trained_here(entry: BpdEntry) -> bool:
    return entry["curve"][-1]["images_seen"] > 0


def _interval(figures: Gap) -> str | None:
    return "[{:+.3f}, {:+.3f}]".format(*figures["gap_ci"]) if figures["gap_ci"] else None


def _table(entries: Sequence[BpdEntry], level: str, dataset: str) -> Table:
    def cells(figures: Gap) -> list[Cell]:
        train, test = number(figures["train_bpd"], ".3f"), number(figures["test_bpd"], ".3f")
        return [train, test, number(figures["gap"], "+.3f"), _interval(figures)]

    rows: list[list[Cell]] = []
    for entry in entries:
        flipped = "inconclusive" if entry.get("inconclusive") else entry["flipped"]
        rows.append([entry["model"], entry["variant"], *cells(entry), flipped])
        if weighted := entry["importance_weighted"]:
            rows.append([f"{entry['model']}, importance-weighted", entry["variant"], *cells(weighted), None])
    header = ["model", "variant", "train", "test", "test − train", f"{level} interval", "flipped"]
    return Table("bpd", f"Bits per dimension on {dataset} (lower is more likely)", header, rows)


def _curve_table(entries: Sequence[BpdEntry]) -> Table:
    keys = ["images_seen", "train_bpd", "test_bpd", "gap"]
    rows: list[list[Cell]] = []
    for entry in entries:
        for point in entry["curve"]:
            figures = [point["images_seen"], point["train_bpd"], point["test_bpd"], point["gap"]]
            rows.append([entry["model"], entry["variant"], *figures, *(point["gap_ci"] or (None, None))])
    return Table("bpd_curves", "Curves", ["model", "variant", *keys, "gap_low", "gap_high"], rows, shown=0)


def _verdict(entry: BpdEntry) -> Text:
    name = f"{entry['model']}, {entry['variant']}"
    if entry["gap_ci"] is None:
        return Text(
            f"{name}: too little data. Too few images or groups were scored for an interval.", "warning"
        )
    if entry["flipped"]:
        return Text(
            f"{name}: flipped. Test BPD is {-entry['gap']:.3f} below train BPD.{_from_png(entry)}", "finding"
        )
    if below := [point for point in entry["curve"] if point["gap_ci"] and point["gap_ci"][1] < 0]:
        last = below[-1]
        return Text(
            f"{name}: flipped early, but not at the end. After {last['images_seen']:,} images, the gap "
            f"was {last['gap']:+.3f} {_interval(last)}; it ends at {entry['gap']:+.3f}. "
            "Overfitting can hide a mismatch in this way.",
            "warning",
        )
    if entry.get("inconclusive"):
        better = "" if entry["model"] == "autoregressive" else " Try --model autoregressive."
        return Text(
            f"{name}: inconclusive. It fits worse than PNG ({entry['test_bpd']:.2f} against {entry['png_bpd']:.2f} "
            f"BPD), so it could miss a flip.{better}",
            "warning",
        )
    if entry["gap_ci"][0] > 0:
        cause = "overfitting, or harder test images" if entry["model"] != "png" else "harder test images"
        return Text(
            f"{name}: not flipped. Test BPD is {entry['gap']:.3f} above train BPD: {cause}.{_from_png(entry)}"
        )
    return Text(f"{name}: not flipped. No gap between test and train BPD was found.", "clear")


def _from_png(entry: BpdEntry) -> str:
    if entry["model"] == "png" or "gap_from_png" not in entry:
        return ""
    predicted, gap = entry["gap_from_png"], entry["gap"]
    return f" The images' sizes as PNG alone predict {predicted:+.3f} of that {gap:+.3f}."


def _notes(result: Result[BpdEntry, VariantSummary], level: str) -> list[Text]:
    height, width, channels = result.summary["shape"]
    units = "resample whole groups" if result.summary["grouped"] else "assume independent images"
    sides = f"with {width} × {height} × {channels} dimensions" if height and width else "each at its own size"
    counts = " or ".join(dict.fromkeys(map(_images_scored, result.results)))
    notes = [
        Text(
            f"Scored on {counts}, {sides}. The {level} intervals {units}; "
            "they cover the choice of images, not of seed.",
            "note",
        )
    ]
    for entry in result.results:
        if entry["model"] != "png" and not _was_trained_here(entry) and entry.get("test_se"):
            text = (
                f"{entry['model']} was trained elsewhere, so it is never scored on a remix. The standard errors of "
                f"its BPD are {entry['train_se']:.3f} on train and {entry['test_se']:.3f} on test."
            )
            notes.append(Text(text, "note"))
    return notes


def _images_scored(entry: BpdEntry) -> str:
    train, test = entry.get("n_scored", [entry["size"]] * 2)
    if train == test == entry["size"]:
        return f"{train:,} random images of each split"
    return f"all {train:,} train and {test:,} test images that {entry['model']} has values for"


def _resized(result: Result[BpdEntry, VariantSummary]) -> list[Text]:
    height, width, _ = result.summary["shape"]
    text = f"BPD refers to the images resized to {width} × {height}, not to the originals."
    return [Text(text, "warning")] if result.provenance["options"]["resolution"] else []


def _draw(models: dict[str, list[BpdEntry]], canvas: "matplotlib.figure.Figure") -> None:
    grid = canvas.subplots(2, len(models), squeeze=False, sharex="col", height_ratios=[3, 2])
    for (model, entries), top, bottom in zip(models.items(), *grid, strict=True):
        bottom.axhline(0, color="grey", linewidth=0.8)
        for entry in entries:
            points = [curves.Point(p["images_seen"], p["train_bpd"], p["test_bpd"]) for p in entry["curve"]]
            curves.draw_splits(top, entry["variant"], points)
            seen, colour = [point.images_seen for point in points], curves.VARIANT_COLOURS[entry["variant"]]
            low, high = np.array([point["gap_ci"] or [np.nan] * 2 for point in entry["curve"]]).T
            bottom.plot(seen, [point["gap"] for point in entry["curve"]], color=colour, marker=".")
            bottom.fill_between(seen, low, high, color=colour, alpha=0.15, linewidth=0)
        top.set(title=model, xlabel="")
        curves.label_images_seen(bottom)
    grid[0, 0].set_ylabel("bits per dimension")
    grid[1, 0].set_ylabel("test − train")
    grid[0, 0].legend()
