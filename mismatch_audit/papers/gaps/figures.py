"""The three figures of Lu et al. (2020)."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from mismatch_audit.core.blocks import COLOURS, printable
from mismatch_audit.core.result import Result
from mismatch_audit.papers.gaps.keys import (
    INTERVALS,
    GapName,
    GapsEntry,
    GapsSummary,
    Line,
    SimulatedGaps,
    SimulateEntry,
    SimulateSummary,
)
from mismatch_audit.runtime.words import short_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

GAP_NAMES: dict[GapName, str] = {
    "accuracy_gap": "Accuracy gap",
    "hardness_gap": "Hardness gap",
    "difference_gap": "Difference gap",
}
MARKERS = "os^Dv"  # so that the series also differ in grey


def slope_text(line: Line) -> str | None:
    if line["slope"] is None:
        return None
    interval = " [{:+.3f}, {:+.3f}]".format(*line["slope_ci"]) if line["slope_ci"] else ""
    return f"{line['slope']:+.3f}{interval}"


def draw_accuracies(result: Result[GapsEntry, GapsSummary], figure: "Figure") -> None:
    """Figure 1: accuracy on each other test set against accuracy on the source's."""
    axes, fits = figure.subplots(), result.summary["fits"]
    if fits[0]["trained_on"] == "full":
        x, target = np.array([(entry["full_to_src"], entry["full_to_tgt"]) for entry in result.results]).T
    else:
        x, target = np.array([(entry["src_to_src"], entry["src_to_tgt"]) for entry in result.results]).T
    series = [target, *([entry["also_test"][fit["dataset"]] for entry in result.results] for fit in fits[1:])]
    for fit, y, colour, marker in zip(fits, series, cycle(COLOURS), cycle(MARKERS)):
        name = printable(short_name(fit["dataset"]))[-40:]
        axes.plot(x, y, marker, color=colour, ms=4, label=_labelled(name, fit))
        _draw_line(axes, x, fit, colour)
    axes.plot([min(x), max(x)], [min(x), max(x)], ":", color="grey", label=" Equal accuracy")
    _finish(axes, "Accuracy on the other test set (%)")


def draw_gaps(result: Result[GapsEntry, GapsSummary], figure: "Figure") -> None:
    """Figure 2: the gaps against accuracy."""
    axes, x = figure.subplots(), [entry["src_to_src"] for entry in result.results]
    for (gap, name), colour, marker in zip(GAP_NAMES.items(), COLOURS, MARKERS, strict=False):
        if line := result.summary[gap]:
            y = np.array([entry[gap] for entry in result.results])
            axes.plot(x, y, marker, color=colour, ms=4, label=_labelled(name, line))
            _draw_line(axes, x, line, colour)
            if result.results[0][INTERVALS[gap]]:
                low, high = np.array([entry[INTERVALS[gap]] for entry in result.results]).T
                axes.vlines(x, low, high, color=colour, lw=1)
    axes.axhline(0, color="grey", lw=0.8)
    _finish(axes, "Gap (points)")


def draw_simulation(result: Result[SimulateEntry, SimulateSummary], figure: "Figure") -> None:
    """Figure 3: the same in the Gaussian model."""
    axes, limits = figure.subplots(), [entry["closed_form"] for entry in result.results]
    simulated: list[SimulatedGaps] = [*result.results]
    for (gap, name), colour, marker in zip(GAP_NAMES.items(), COLOURS, MARKERS, strict=False):
        for rows, style, label in ((limits, "-", None), (simulated, marker, name)):
            x, y = [row["src_to_src"] for row in rows], [row[gap] for row in rows]
            axes.plot(x, y, style, color=colour, ms=4, lw=1, label=label)
    axes.axhline(0, color="grey", lw=0.8)
    _finish(axes, "Gap (points)")


def _labelled(name: str, line: Line) -> str:
    slope = slope_text(line)
    # The space comes first because matplotlib leaves out of the legend a label that starts with an underscore.
    return f" {name}, slope {slope}" if slope else f" {name}"


def _draw_line(axes: "Axes", x: Sequence[float], line: Line, colour: str) -> None:
    if line["slope"] is not None and line["intercept"] is not None:
        ends = np.array([min(x), max(x)])
        axes.plot(ends, line["intercept"] + line["slope"] * ends, color=colour, lw=1, alpha=0.7)


def _finish(axes: "Axes", ylabel: str) -> None:
    axes.set(xlabel="Accuracy on the source (%)", ylabel=ylabel)
    axes.grid()
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.2)
