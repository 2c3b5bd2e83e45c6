"""From accuracies to gaps, fitted lines and the closing sentence, for a study and for a table alike."""

from collections.abc import Mapping, Sequence

import numpy as np

from mismatch_audit.core.keys import Interval
from mismatch_audit.papers.gaps.keys import Findings, GapsEntry, Line, Trend
from mismatch_audit.stats.gaps import fit_line, gaps_of, interval, mean_interval

Cells = Mapping[str, np.ndarray]  # as in stats.gaps
_FEW_MODELS = 5
OVER_MODELS = "the choice of models"  # what intervals cover where there are no test images to resample


def analyse(
    models: Sequence[str], cells: Cells, tests: Mapping[str, str], alpha: float, covers: str | None
) -> tuple[list[GapsEntry], Findings]:
    """The results and their summary.

    `tests` names the test sets other than the source's by role, and `covers` says what the intervals cover: the
    cells' resamples, or OVER_MODELS.
    """
    gaps = gaps_of(cells)
    trained = "full" if "full_to_src" in cells and "full_to_tgt" in cells else "src"
    also = {name: cells[f"{trained}_to_{role}"] for role, name in tests.items() if role != "tgt"}

    def trend(gap: str) -> Trend | None:
        if gap not in gaps:
            return None
        means = gaps[gap].mean(axis=1)
        return {
            "mean": means[0],
            "mean_ci": mean_interval(gaps[gap][0], alpha)
            if covers == OVER_MODELS
            else interval(means, alpha),
            **_line(cells["src_to_src"], gaps[gap], alpha),
        }

    findings: Findings = {
        "accuracy_gap": trend("accuracy_gap"),
        "hardness_gap": trend("hardness_gap"),
        "difference_gap": trend("difference_gap"),
        "fits": [
            {
                "dataset": name,
                "trained_on": trained,
                **_line(cells[f"{trained}_to_src"], cells[f"{trained}_to_{role}"], alpha),
            }
            for role, name in tests.items()
        ],
        "intervals_cover": None if covers == OVER_MODELS and len(models) == 1 else covers,
    }
    findings["conclusion"] = _conclusion(findings, len(models))
    if covers == OVER_MODELS and any(np.ptp(values) < 1e-9 for values in gaps.values()):
        cause = "One model gives" if len(models) == 1 else "A gap that is equal in all models has"
        findings["conclusion"] += f" {cause} no interval, so a small gap may be chance."
    elif covers == OVER_MODELS and len(models) < _FEW_MODELS:
        findings["conclusion"] += " So few models give wide intervals, which can hide a large gap."
    return [_entry(model, k, {**cells, **gaps}, also, alpha) for k, model in enumerate(models)], findings


def _entry(model: str, column: int, figures: Cells, also: Cells, alpha: float) -> GapsEntry:
    def value(name: str) -> float | None:
        return figures[name][0, column] if name in figures else None

    def interval_of(name: str) -> Interval:
        return interval(figures[name][:, column], alpha) if name in figures else None

    return {
        "model": model,
        "src_to_src": figures["src_to_src"][0, column],
        "src_to_tgt": figures["src_to_tgt"][0, column],
        "tgt_to_src": value("tgt_to_src"),
        "tgt_to_tgt": value("tgt_to_tgt"),
        "full_to_src": value("full_to_src"),
        "full_to_tgt": value("full_to_tgt"),
        "accuracy_gap": value("accuracy_gap"),
        "accuracy_gap_ci": interval_of("accuracy_gap"),
        "hardness_gap": value("hardness_gap"),
        "hardness_gap_ci": interval_of("hardness_gap"),
        "difference_gap": value("difference_gap"),
        "difference_gap_ci": interval_of("difference_gap"),
        "also_test": {name: values[0, column] for name, values in also.items()},
    }


def _line(x: np.ndarray, y: np.ndarray, alpha: float) -> Line:
    line = fit_line(x, y, alpha)
    if line is None:
        return {"slope": None, "intercept": None, "slope_ci": None}
    return {"slope": line.slope, "intercept": line.intercept, "slope_ci": line.slope_ci}


def _conclusion(findings: Findings, models: int) -> str:
    opening = f"Averaged over {models} models" if models > 1 else "For this model"
    accuracy = _phrase(
        findings["accuracy_gap"],
        above="accuracy falls by {} from the source to the target",
        below="accuracy rises by {} from the source to the target",
        neither="no change in accuracy is found from the source to the target",
    )
    if findings["hardness_gap"] is None:
        return f"{opening}, {accuracy}. Telling harder from different takes models trained on the target."
    hardness = _phrase(
        findings["hardness_gap"],
        above="harder by {}",
        below="easier by {}",
        neither="not measurably harder or easier",
    )
    difference = _phrase(
        findings["difference_gap"],
        above="different by {}, which training on it gains",
        below="served better by the source's training images than by its own, by {}",
        neither="not measurably different",
    )
    return f"{opening}, {accuracy}. The target is {hardness}, and {difference}."


def _phrase(gap: Trend | None, *, above: str, below: str, neither: str) -> str:
    assert gap is not None
    mean = gap["mean"]
    low, high = gap["mean_ci"] or (mean, mean)
    if low <= 0 <= high or abs(mean) < 0.05:
        # The interval says how large a gap could have been missed.
        return neither + (f" (gap {low:+.1f} to {high:+.1f} points)" if gap["mean_ci"] else "")
    reach = " ({:.1f} to {:.1f})".format(*sorted([abs(low), abs(high)])) if gap["mean_ci"] else ""
    return (above if mean > 0 else below).format(f"{abs(mean):.1f} points{reach}")
