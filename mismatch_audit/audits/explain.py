"""`audit explain`: how do the splits differ?"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mismatch_audit.audits.measure import (
    Measured,
    feature_provenance,
    load_from,
    measure,
    settings_from,
    verdict_keys,
)
from mismatch_audit.audits.result import Result, thumbnail
from mismatch_audit.features.properties import MEASURES, PROPERTIES
from mismatch_audit.runtime.devices import without_tf32
from mismatch_audit.runtime.progress import say
from mismatch_audit.stats.coverage import coverage, matched_subsets
from mismatch_audit.stats.discriminator import discriminate
from mismatch_audit.stats.effects import Effects, class_effects, property_effects
from mismatch_audit.stats.frechet import fit_gaussian, frechet_terms
from mismatch_audit.stats.permutation import Pool
from mismatch_audit.stats.verdict import Plan

GALLERY_IMAGES = 20
_QUANTILES = np.linspace(0.02, 0.98, 49)


def audit_explain(
    dataset: Any = None,
    *,
    train: Any = None,
    test: Any = None,
    data_dir: str | Path | None = None,
    groups: str | Path | None = None,
    skip_unreadable: bool = False,
    size: int | None = None,
    alpha: float = 0.01,
    permutations: int = 1999,
    seed: int = 0,
    extractor: str = "inception",
    weights: str | Path | None = None,
    resolution: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Result:
    """How do train and test differ? The options are the flags of `audit explain`."""
    options = dict(locals())
    protocol, source = settings_from(options)
    measured = measure(load_from(options, dataset), protocol, source)
    entry = explain_result(measured, protocol.plan, source.compute.statistics_device)
    return Result("explain", feature_provenance(options, source, {entry["dataset"]: measured.hash}), [entry])


def explain_result(measured: Measured, plan: Plan, device: torch.device) -> dict[str, Any]:
    """On the verdict's own rows. Nothing is marked `significant` unless the verdict found that the images differ."""
    dataset, selection = measured.dataset, measured.verdict.selection
    entry = {
        "dataset": dataset.name,
        "n_train": len(dataset.train),
        "n_test": len(dataset.test),
        **verdict_keys(measured),
        **dict.fromkeys(["auc", "distance", "coverage"]),
        **{key: [] for key in ("properties", "traces", "classes", "most_test_like", "most_train_like")},
    }
    if not len(selection.positions):
        return entry
    say("Comparing properties and classes.")
    pool, rng = selection.pool, np.random.default_rng([plan.seed, 2])
    rows, properties = (
        measured.sample.rows[selection.positions],
        measured.sample.properties[selection.positions],
    )
    features = torch.as_tensor(measured.sample.features[selection.positions], device=device)
    differ = "images" in measured.verdict.reasons
    level = plan.alpha if differ else 0
    with without_tf32():
        contrasts = pool.contrasts(plan.permutations, rng, device)
        overall, by_class = property_effects(properties, pool, contrasts)
        for measure_entry in _properties(overall, by_class, properties, pool, level):
            entry["properties" if measure_entry["name"] in PROPERTIES else "traces"].append(measure_entry)
        if (labels := dataset.pool.labels) is not None:
            names = [dataset.class_names[label] for label in np.unique(labels[rows])]
            distances = class_effects(features, properties, pool, contrasts)
            entry["classes"] = _classes(names, distances, by_class, pool, level)
        del contrasts
        guessed = discriminate(features, properties, pool, rng)
        covered = coverage(features, pool, plan.alpha, rng)
    entry |= {"auc": guessed.auc, "coverage": covered and asdict(covered)}
    entry["distance"] = _distance(features.cpu().numpy(), pool, rng, device, differ)
    if differ:
        order = np.argsort(guessed.scores, kind="stable")
        entry["most_test_like"] = _gallery(measured, rows[order[pool.in_test[order]][::-1]])
        entry["most_train_like"] = _gallery(measured, rows[order[~pool.in_test[order]]])
    return entry


def _property(column: int, effects: Effects, at: tuple[int, ...], level: float) -> dict[str, Any]:
    name, effect = list(MEASURES)[column], effects.size[at]
    significant = effects.p_value[at] <= level
    return {
        "name": name,
        "effect": effect,
        "p_value": effects.p_value[at],
        "z": effects.z[at],
        "significant": significant,
        "wording": MEASURES[name][int(effect > 0)] if significant else None,
    }


def _strongest_first(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(entries, key=lambda entry: (not entry["significant"], -round(abs(entry["effect"]), 9)))


def _properties(
    overall: Effects, by_class: Effects, values: np.ndarray, pool: Pool, level: float
) -> list[dict[str, Any]]:
    train, test = (
        np.quantile(values[side], _QUANTILES, axis=0).round(4) for side in (~pool.in_test, pool.in_test)
    )
    return _strongest_first(
        [
            _property(k, overall, (k,), level)
            | {"classes_agreeing": (by_class.size[:, k] * overall.size[k] > 0).sum()}
            | {"train_quantiles": train[:, k], "test_quantiles": test[:, k]}
            for k in range(len(MEASURES))
        ]
    )


def _classes(
    names: list[str], distances: Effects, by_class: Effects, pool: Pool, level: float
) -> list[dict[str, Any]]:
    return _strongest_first(
        [
            {
                "name": name,
                "effect": distances.size[c],
                "p_value": distances.p_value[c],
                "significant": distances.p_value[c] <= level,
                "n_train": (~pool.in_test[rows]).sum(),
                "n_test": pool.in_test[rows].sum(),
                "properties": _strongest_first(
                    [_property(k, by_class, (c, k), level) for k in range(len(PROPERTIES))]
                ),
            }
            for c, (name, rows) in enumerate(zip(names, pool.classes, strict=True))
        ]
    )


def _distance(
    features: np.ndarray, pool: Pool, rng: np.random.Generator, device: torch.device, differ: bool
) -> dict[str, Any] | None:
    """Shares are of the excess over train against train: nearly all of a small distance is the covariance's bias."""
    subsets = matched_subsets(pool, rng)
    if len(subsets.test) < 2:
        return None
    reference = fit_gaussian(features[subsets.reference], device)
    within, across = (
        np.array(frechet_terms(reference, fit_gaussian(features[rows], device)))
        for rows in (subsets.train, subsets.test)
    )
    excess = (across - within).clip(0)
    shares = excess / excess.sum() if differ and across.sum() > within.sum() else [None, None]
    return {"size": len(subsets.test)} | {
        term: {"within": within[k], "across": across[k], "share": shares[k]}
        for k, term in enumerate(["mean", "covariance"])
    }


def _gallery(measured: Measured, rows: np.ndarray) -> list[dict[str, Any]]:
    dataset, rows = measured.dataset, rows[:GALLERY_IMAGES]
    shown = dataset.pool.take(rows)
    return [
        {
            "index": row - len(dataset.train) * (row >= len(dataset.train)),
            "path": shown.images.name(k),
            "label": None if shown.labels is None else dataset.class_names[shown.labels[k]],
            "thumbnail": image,
        }
        for k, (row, image) in enumerate(zip(rows.tolist(), shown.images.apply(thumbnail), strict=True))
    ]
