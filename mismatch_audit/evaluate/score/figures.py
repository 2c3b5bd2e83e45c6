"""Each model's score on all, leaked and clean images and on parts of them, and the models against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mismatch_audit.core.audit import Audit
from mismatch_audit.core.description import contents, pair_keys
from mismatch_audit.core.keys import Interval
from mismatch_audit.evaluate.score.keys import (
    ColumnScore,
    ModelDifference,
    PartScore,
    ScoreEntry,
    ScoreSummary,
)
from mismatch_audit.evaluate.score.models import RIGHT, Model, Models
from mismatch_audit.stats.inflation import (
    Estimate,
    Inflation,
    Resampler,
    inflation_of,
    inflation_within_classes,
)


@dataclass(frozen=True)
class _Images:
    """What is known of the scored images, whatever the model."""

    leaked: np.ndarray
    outliers: np.ndarray
    resampler: Resampler
    top: float | None  # the score of a right answer; None for a --value


def score_models(
    models: Models, audit: Audit, outliers: np.ndarray, seed: int
) -> tuple[list[ScoreEntry], ScoreSummary]:
    """An image is leaked if it has a copy in train, or shares a group or a part with it. `outliers` are rows."""
    pair, rows, dataset = models.pair, models.rows, models.pair.dataset
    search, groups = audit.search, audit.groups
    copied = np.isin(rows, [copy.row for copy in search.between(pair.query, pair.reference)])
    shared = np.zeros_like(copied) if groups is None else np.isin(groups[rows], groups[pair.reference_rows])
    overlapping = np.isin(rows, audit.overlaps.leaked(pair.query_rows, pair.reference_rows))
    images = _Images(
        copied | shared | overlapping,
        np.isin(rows, outliers),
        Resampler(audit.independent_units[rows], seed),
        None if models.value else RIGHT,
    )
    found = [inflation_of(model.scores, images.leaked, images.resampler, images.top) for model in models.each]
    entries = [_entry(model, own, models, images) for model, own in zip(models.each, found, strict=True)]

    names = [model.name for model in models.each]
    order = sorted(range(len(names)), key=lambda k: -found[k].whole.value)
    clean = [own.clean.value for own in found if own.clean]
    keys = pair_keys(dataset, pair.reference, pair.query)
    keys["notes"] += models.notes
    return entries, {
        **keys,
        "method": search.method,
        "n_copies": int(copied.sum()),
        "n_in_shared_groups": int((shared & ~copied).sum()),
        "n_overlapping": int((overlapping & ~shared & ~copied).sum()),
        "group_sources": audit.group_sources,
        "dismissed": audit.n_dismissed,
        "ranking": [names[k] for k in order],
        "ranking_clean": [names[k] for k in sorted(order, key=lambda k: -clean[k])] if clean else None,
        "differences": [
            _difference(names[a], names[b], found[a], found[b], images) for a, b in combinations(order, 2)
        ],
    }


def _value(estimate: Estimate | None) -> float | None:
    return None if estimate is None else estimate.value


def _interval(estimate: Estimate | None) -> Interval:
    return None if estimate is None else estimate.interval


def _entry(model: Model, found: Inflation, models: Models, images: _Images) -> ScoreEntry:
    dataset, scores, resampler = models.pair.dataset, model.scores, images.resampler
    labels = dataset.view(models.rows).labels
    within = as_train = on_outliers = None
    if labels is not None and found.inflation is not None:
        within = inflation_within_classes(scores, images.leaked, labels, resampler, found.inflation)
    if labels is not None and (trained_on := dataset.view(models.pair.reference_rows).labels) is not None:
        count = len(dataset.class_names)
        as_train = resampler.totals(scores, labels, count).weighted(np.bincount(trained_on, minlength=count))
    if images.outliers.any():
        on_outliers = resampler.totals(scores, images.outliers.astype(np.int64), 2, images.top).mean([1])
    columns: list[ColumnScore] = [
        {**part, "column": name}
        for name, values in models.columns.items()
        for part in _parts(scores, *np.unique(values, return_inverse=True), images)
    ]
    return {
        "model": model.name,
        **contents(dataset),
        "probe": models.probes,
        "measure": models.value or "accuracy",
        "n": len(scores),
        "n_leaked": int(images.leaked.sum()),
        "n_outliers": int(images.outliers.sum()),
        "accuracy": found.whole.value,
        "accuracy_ci": found.whole.interval,
        "accuracy_leaked": _value(found.leaked),
        "accuracy_leaked_ci": _interval(found.leaked),
        "accuracy_clean": _value(found.clean),
        "accuracy_clean_ci": _interval(found.clean),
        "inflation": _value(found.inflation),
        "inflation_ci": _interval(found.inflation),
        "inflation_within_classes": _value(within),
        "inflation_within_classes_ci": _interval(within),
        "accuracy_train_proportions": _value(as_train),
        "accuracy_train_proportions_ci": _interval(as_train) if found.whole.draws is not None else None,
        "accuracy_outliers": _value(on_outliers),
        "accuracy_outliers_ci": _interval(on_outliers),
        "classes": [] if labels is None else _parts(scores, dataset.class_names, labels, images),
        "columns": columns,
        "renumbered_accuracy": model.renumbered_accuracy,
        "notes": list(model.notes),
    }


def _parts(
    scores: np.ndarray, names: Sequence[str] | np.ndarray, parts: np.ndarray, images: _Images
) -> list[PartScore]:
    totals = images.resampler.totals(scores, parts, len(names), images.top)
    clean = np.bincount(parts[~images.leaked], minlength=len(names))
    clean_sums = np.bincount(parts, scores * ~images.leaked, len(names))
    return [
        {
            "name": str(name),
            "n": int(totals.counts[0, part]),
            "n_leaked": int(totals.counts[0, part] - clean[part]),
            "accuracy": mean.value,
            "accuracy_ci": mean.interval,
            "accuracy_clean": clean_sums[part] / clean[part] if clean[part] else None,
        }
        for part, name in enumerate(names)
        if (mean := totals.mean([part])) is not None
    ]


def _difference(first: str, second: str, a: Inflation, b: Inflation, images: _Images) -> ModelDifference:
    whole = images.resampler.difference(a.whole, b.whole, np.ones_like(images.leaked), images.top)
    clean = None
    if a.clean and b.clean:
        clean = images.resampler.difference(a.clean, b.clean, ~images.leaked, images.top)
    interval = _interval(clean)
    return {
        "first": first,
        "second": second,
        "difference": whole.value,
        "difference_ci": whole.interval,
        "clean_difference": _value(clean),
        "clean_difference_ci": interval,
        "within_noise": interval is None or interval[0] <= 0 <= interval[1],
    }
