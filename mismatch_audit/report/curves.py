"""Train and test curves as the SVHN paper draws them: train dashed, test solid, a colour a variant."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mismatch_audit.audits.result import Result
from mismatch_audit.report.blocks import COLOURS, Text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Entry = dict[str, Any]
VARIANT_COLOURS = {"original": COLOURS[0], "remix": COLOURS[1]}


def by_model(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    models: dict[str, list[Entry]] = {}
    for entry in entries:
        models.setdefault(entry["model"], []).append(entry)
    return models


def series(entry: Entry, key: str) -> np.ndarray:
    """One figure along the curve, NaN where it is missing."""
    return np.array([point.get(key) for point in entry["curve"]], dtype=float)


def draw_splits(axes: "Axes", entries: Sequence[Entry], measure: str) -> None:
    for entry in entries:
        seen, colour = series(entry, "images_seen"), VARIANT_COLOURS[entry["variant"]]
        for split, style in (("train", "--"), ("test", "-")):
            mean, sd = series(entry, f"{split}_{measure}"), series(entry, f"{split}_{measure}_sd")
            axes.plot(seen, mean, style, color=colour, marker=".", label=f"{entry['variant']}, {split}")
            axes.fill_between(seen, mean - sd, mean + sd, color=colour, alpha=0.15, linewidth=0)
    label_images_seen(axes)


def label_images_seen(axes: "Axes") -> None:
    from matplotlib.ticker import EngFormatter

    axes.set_xlabel("training images seen")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.locator_params(axis="x", nbins=5)


def study_notes(result: Result, *, trained: bool = True) -> list[Text]:
    notes = list(result.summary["notes"])
    if any(entry["variant"] == "remix" for entry in result.results):
        notes.append(
            "The remix pools both splits and redraws them at random, keeping each one's class counts."
        )
    if trained and result.provenance["options"]["preset"] == "quick":
        notes.append(
            "This is the quick preset, a small model trained briefly; --preset paper is the paper's."
        )
    return [Text(note, "note") for note in notes]
