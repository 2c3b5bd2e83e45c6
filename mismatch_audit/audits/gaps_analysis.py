"""From accuracies to gaps, fitted lines and the closing sentence, for a study and for a table alike."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from mismatch_audit.stats.gaps import GAPS, fit_line, gaps_of, interval

ACCURACIES = ("src_to_src", "src_to_tgt", "tgt_to_src", "tgt_to_tgt", "full_to_src", "full_to_tgt")


def analyse(
    models: Sequence[str],
    cells: Mapping[str, np.ndarray],
    tests: Mapping[str, str],
    alpha: float,
    covers: str | None,
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The results and their summary.

    `cells` are as in stats.gaps, `tests` names the test sets other than the source's by role, and `covers`
    says what the resamples cover, if there are any.
    """
    gaps = gaps_of(cells)
    trained = "full" if "full_to_src" in cells and "full_to_tgt" in cells else "src"
    results = []
    for k, model in enumerate(models):
        entry: dict[str, Any] = {"model": model}
        entry |= {cell: cells[cell][0, k] if cell in cells else None for cell in ACCURACIES}
        for gap in GAPS:
            entry[gap] = gaps[gap][0, k] if gap in gaps else None
            entry[f"{gap}_ci"] = interval(gaps[gap][:, k], alpha) if gap in gaps else None
        entry["also_test"] = {
            name: cells[f"{trained}_to_{r}"][0, k] for r, name in tests.items() if r != "tgt"
        }
        results.append(entry)

    summary: dict[str, Any] = dict.fromkeys(GAPS)
    for gap, values in gaps.items():
        means = values.mean(axis=1)
        summary[gap] = {"mean": means[0], "mean_ci": interval(means, alpha)}
        summary[gap] |= _line(cells["src_to_src"], values, alpha)
    summary["fits"] = [
        {"dataset": name, "trained_on": trained}
        | _line(cells[f"{trained}_to_src"], cells[f"{trained}_to_{role}"], alpha)
        for role, name in tests.items()
    ]
    return results, summary | {"intervals_cover": covers, "conclusion": conclusion(summary, len(models))}


def _line(x: np.ndarray, y: np.ndarray, alpha: float) -> dict[str, Any]:
    line = fit_line(x, y, alpha)
    return asdict(line) if line else dict.fromkeys(("slope", "intercept", "slope_ci"))


def conclusion(summary: Mapping[str, Any], models: int) -> str:
    opening = f"Averaged over {models} models" if models > 1 else "For this model"
    accuracy = _phrase(
        summary["accuracy_gap"],
        above="accuracy falls by {} from the source to the target",
        below="accuracy rises by {} from the source to the target",
        neither="no change in accuracy is found from the source to the target",
    )
    if summary["hardness_gap"] is None:
        return f"{opening}, {accuracy}. Telling harder from different takes models trained on the target."
    hardness = _phrase(
        summary["hardness_gap"],
        above="harder by {}",
        below="easier by {}",
        neither="not measurably harder or easier",
    )
    difference = _phrase(
        summary["difference_gap"],
        above="different by {}, which training on it gains",
        below="served better by the source's training images than by its own, by {}",
        neither="not measurably different",
    )
    return f"{opening}, {accuracy}. The target is {hardness}, and {difference}."


def _phrase(gap: Mapping[str, Any], *, above: str, below: str, neither: str) -> str:
    mean = gap["mean"]
    low, high = gap["mean_ci"] or (mean, mean)
    if low <= 0 <= high or abs(mean) < 0.05:
        # The interval says how large a gap could have been missed.
        return neither + (f" (gap {low:+.1f} to {high:+.1f} points)" if gap["mean_ci"] else "")
    reach = " ({:.1f} to {:.1f})".format(*sorted([abs(low), abs(high)])) if gap["mean_ci"] else ""
    return (above if mean > 0 else below).format(f"{abs(mean):.1f} points{reach}")
