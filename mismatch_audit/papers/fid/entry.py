"""The figures of the SVHN paper's Table 1, beside the verdict on each pair of splits."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch

from mismatch_audit.checks.mismatch.consequences import consequences
from mismatch_audit.checks.mismatch.entry import verdict_keys
from mismatch_audit.checks.mismatch.keys import FidEntry, MetricValues
from mismatch_audit.core.draws import (
    Draw,
    Judged,
    wanted_by,
)
from mismatch_audit.core.result import Arrays
from mismatch_audit.measure.measurements import Measurements, Wanted
from mismatch_audit.papers.fid.inception_scores import choose_model, scores
from mismatch_audit.runtime.devices import falls_back_to_cpu
from mismatch_audit.runtime.progress import track
from mismatch_audit.stats.metrics import METRICS, Metric
from mismatch_audit.stats.metrics.sets import FeatureSet


def split_indices(draws: Sequence[Draw]) -> Arrays:
    """(splits, size) rows, each within its own split. Those of `others[0]` are under `others_0_train` and so on."""
    indices = {}
    for number, draw in enumerate(draws):
        prefix = f"others_{number - 1}_" if number else ""
        index = draw.pair.dataset.index_in_split
        indices[f"{prefix}train"] = np.array([index[subsets.train] for subsets in draw.subsets])
        indices[f"{prefix}reference"] = np.array([index[subsets.reference] for subsets in draw.subsets])
        indices[f"{prefix}test"] = np.array([index[subsets.test] for subsets in draw.subsets])
    return indices


def fid_entry(judged: Sequence[Judged], is_model: str, seed: int) -> FidEntry:
    """The entry of the main pair, with the other pairs' under `others`."""
    judged[0].measurements.prepare(
        Wanted(features=wanted_by([each.draw.for_table for each in judged]).features)
    )
    main, *others = (_pair_entry(each, is_model, seed, each is judged[0]) for each in judged)
    main["others"] = others
    return main


def _pair_entry(judged: Judged, is_model: str, seed: int, main: bool) -> FidEntry:
    measurements = judged.measurements
    assert measurements.source is not None
    draw, extractor = judged.draw.for_table, measurements.source.name
    if not main and len(draw.pair.class_names) < 2 and is_model != "inception":
        is_model = "probe"  # which falls back to what needs no labels
    values = {
        name: _metric_values(metric, draw, measurements, measurements.device)
        for name, metric in METRICS.items()
        if metric.in_fid_table
    }
    fid = values.pop("fid")
    has_ratio = max(fid["within"], default=0) > 1e-9
    entry: FidEntry = {
        **verdict_keys(judged),
        "size": len(draw.subsets[0].test) if draw.subsets else 0,
        "metric": measurements.source.distance_name,
        "fid_within": fid["within"],
        "fid_across": fid["across"],
        "ratio": fmean(fid["across"]) / fmean(fid["within"]) if has_ratio else None,
        **scores(choose_model(is_model, draw.pair, extractor), draw, measurements, seed),
        **consequences(judged, measurements, seed),
        "extracted": measurements.extracted if main else 0,
    }
    if values:
        entry["other_metrics"] = list(values.values())
    return entry


@falls_back_to_cpu
def _metric_values(
    metric: Metric, draw: Draw, measurements: Measurements, device: torch.device
) -> MetricValues:
    values: MetricValues = {"label": metric.label, "within": [], "across": []}
    with track(metric.label, len(draw.subsets)) as advance:
        for subsets in draw.subsets:
            reference, train, test = (
                FeatureSet(measurements.features(rows), device)
                for rows in (subsets.reference, subsets.train, subsets.test)
            )
            values["within"].append(metric.compute(reference, train))
            values["across"].append(metric.compute(reference, test))
            advance(1)
    return values
