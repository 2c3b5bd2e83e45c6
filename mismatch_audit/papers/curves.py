"""Train and test curves as the SVHN paper draws them: train dashed, test solid, a colour a variant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from mismatch_audit.core.blocks import COLOURS, Text
from mismatch_audit.core.result import Result
from mismatch_audit.papers.variant_keys import BpdEntry, ClassifierEntry, VariantSummary
from mismatch_audit.repair.crossings import crossings_text, leaks_more

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Entry = TypeVar("Entry", BpdEntry, ClassifierEntry)
VARIANT_COLOURS = {"original": COLOURS[0], "remix": COLOURS[1]}


@dataclass(frozen=True)
class Point:
    images_seen: int
    train: float
    test: float
    train_sd: float | None = None
    test_sd: float | None = None


def by_model(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    models: dict[str, list[Entry]] = {}
    for entry in entries:
        models.setdefault(entry["model"], []).append(entry)
    return models


def draw_splits(axes: "Axes", variant: str, points: Sequence[Point]) -> None:
    seen, colour = [point.images_seen for point in points], VARIANT_COLOURS[variant]
    for split, style, values in (
        ("train", "--", [(point.train, point.train_sd) for point in points]),
        ("test", "-", [(point.test, point.test_sd) for point in points]),
    ):
        mean, sd = np.array(values, dtype=float).T  # None becomes NaN, which is not drawn
        axes.plot(seen, mean, style, color=colour, marker=".", label=f"{variant}, {split}")
        axes.fill_between(seen, mean - sd, mean + sd, color=colour, alpha=0.15, linewidth=0)
    label_images_seen(axes)


def label_images_seen(axes: "Axes") -> None:
    from matplotlib.ticker import EngFormatter

    axes.set_xlabel("training images seen")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.locator_params(axis="x", nbins=5)


def _leak_warning(summary: VariantSummary) -> list[Text]:
    if "crossings" not in summary or not leaks_more(summary["crossings_before"], summary["crossings"]):
        return []
    crossings = crossings_text(summary["crossings_before"], summary["crossings"])
    text = (
        f"The remix leaks more than the original: {crossings} "
        "A better test figure on it may come from that, and not from a repair. Use `audit split`."
    )
    return [Text(text, "finding")]


def cautions(
    result: Result[BpdEntry, VariantSummary] | Result[ClassifierEntry, VariantSummary],
    *,
    trained: bool = True,
) -> list[Text]:
    """What must be known before a figure is cited."""
    notes = list(result.summary["notes"])
    if trained and result.provenance["options"]["preset"] == "quick":
        notes.append(
            "This is the quick preset, a small model trained briefly; --preset paper is the paper's."
        )
    return [*_leak_warning(result.summary), *(Text(note, "note") for note in notes)]


def remix_note(entries: Sequence[Entry]) -> list[Text]:
    text = "The remix pools both splits and redraws them at random, keeping each one's class counts."
    return [Text(text, "note")] if any(entry["variant"] == "remix" for entry in entries) else []
