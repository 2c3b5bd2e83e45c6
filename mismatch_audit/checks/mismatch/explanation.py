"""How two splits differ: in their columns, kinds of image, image properties and classes, and as a whole."""

from typing import TypeVar

import numpy as np
import torch

from mismatch_audit.checks.mismatch.columns import column_effects
from mismatch_audit.checks.mismatch.entry import verdict_keys, wrong_labels
from mismatch_audit.checks.mismatch.keys import (
    ClassEffect,
    CoverageKeys,
    Distance,
    ExplainEntry,
    Explanation,
    OverallEffect,
    PropertyEffect,
)
from mismatch_audit.checks.mismatch.kinds import kind_keys
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.draws import Judged
from mismatch_audit.core.options.shared import VerdictOptions
from mismatch_audit.core.shown import shown_images
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.properties import MEASURES, PROPERTIES
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.runtime.progress import stage
from mismatch_audit.stats.coverage import Coverage, coverage, matched_subsets
from mismatch_audit.stats.discriminator import discriminate
from mismatch_audit.stats.effects import Effects, class_effects, property_effects
from mismatch_audit.stats.metrics.frechet import fit_gaussian, frechet_terms
from mismatch_audit.stats.verdict.permutation import PermutationPool

GALLERY_IMAGES = 20
_QUANTILES = np.linspace(0.02, 0.98, 49)
Effect = TypeVar("Effect", PropertyEffect, OverallEffect, ClassEffect)


def explain_entry(audit: Audit) -> ExplainEntry:
    """The entry of the main pair, with the other pairs' under `others`."""
    main, *others = (
        ExplainEntry(**verdict_keys(each), **explanation(each, audit)) for each in audit.verdicts
    )
    main["others"] = others
    return main


def explanation(judged: Judged, audit: Audit) -> Explanation:
    assert isinstance(audit.options, VerdictOptions)
    cause = wrong_labels(judged, audit)
    with stage(f"Comparing the properties of {judged.draw.pair.query} and {judged.draw.pair.reference}"):
        return _explain(judged, audit.measurements, audit.options, cause, audit.measurements.device)


@falls_back_to_cpu
def _explain(
    judged: Judged,
    measurements: Measurements,
    options: VerdictOptions,
    cause: str | None,
    device: torch.device,
) -> Explanation:
    """On the verdict's own rows. Nothing is marked `significant` unless the images differ, by no known `cause`."""
    pair, selection = judged.draw.pair, judged.verdict.selection
    found: Explanation = {
        "auc": None,
        "distance": None,
        "coverage": None,
        "columns": [],
        "wrong_labels": cause,
        "kinds": [] if cause else kind_keys(judged),
        "properties": [],
        "traces": [],
        "classes": [],
        "most_test_like": [],
        "most_train_like": [],
    }
    if judged.verdict.mismatch is not False:
        found["columns"] = column_effects(judged.draw, measurements, options.alpha)
    if not len(selection.positions):
        return found
    pool, rng = selection.pool, np.random.default_rng([options.seed, 2])
    rows = judged.draw.for_verdict[selection.positions]
    properties = measurements.properties(rows)
    features = torch.as_tensor(measurements.features(rows), device=device)
    differ = "images" in judged.verdict.reasons
    level = options.alpha if differ and not cause else 0
    with without_tf32():
        contrasts = pool.contrasts(options.permutations, rng, device)
        overall, by_class = property_effects(properties, pool, contrasts)
        for effect in _properties(overall, by_class, properties, pool, level):
            found["properties" if effect["name"] in PROPERTIES else "traces"].append(effect)
        if pair.labels is not None:
            names = [pair.class_names[label] for label in np.unique(pair.labels[rows])]
            distances = class_effects(features, properties, pool, contrasts)
            found["classes"] = _classes(names, distances, by_class, pool, level)
        del contrasts
        guessed = discriminate(features, properties, pool, rng)
        found["auc"] = guessed.auc
        found["coverage"] = _coverage_keys(coverage(features, pool, options.alpha, rng))
    found["distance"] = _distance(features.cpu().numpy(), pool, rng, device, differ)
    if differ:
        order = np.argsort(guessed.scores, kind="stable")
        ranked, in_test = rows[order], pool.in_test[order]  # from train-like to test-like
        train, test = ranked[~in_test], ranked[in_test][::-1]
        found["most_test_like"] = shown_images(pair.dataset, measurements, test[:GALLERY_IMAGES])
        found["most_train_like"] = shown_images(pair.dataset, measurements, train[:GALLERY_IMAGES])
    return found


def _property(column: int, effects: Effects, at: tuple[int, ...], level: float) -> PropertyEffect:
    name, effect = list(MEASURES)[column], effects.size[at]
    significant = effects.p_value[at] <= level
    less, more = MEASURES[name]
    return {
        "name": name,
        "effect": effect,
        "p_value": effects.p_value[at],
        "z": effects.z[at],
        "significant": significant,
        "wording": (more if effect > 0 else less) if significant else None,
    }


def _strongest_first(effects: list[Effect]) -> list[Effect]:
    return sorted(effects, key=lambda effect: (not effect["significant"], -round(abs(effect["effect"]), 9)))


def _properties(
    overall: Effects, by_class: Effects, values: np.ndarray, pool: PermutationPool, level: float
) -> list[OverallEffect]:
    train, test = (
        np.quantile(values[side], _QUANTILES, axis=0).round(4) for side in (~pool.in_test, pool.in_test)
    )
    effects: list[OverallEffect] = [
        {
            **_property(k, overall, (k,), level),
            "classes_agreeing": (by_class.size[:, k] * overall.size[k] > 0).sum(),
            "train_quantiles": train[:, k].tolist(),
            "test_quantiles": test[:, k].tolist(),
        }
        for k in range(len(MEASURES))
    ]
    return _strongest_first(effects)


def _classes(
    names: list[str], distances: Effects, by_class: Effects, pool: PermutationPool, level: float
) -> list[ClassEffect]:
    effects: list[ClassEffect] = [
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
    return _strongest_first(effects)


def _coverage_keys(found: Coverage | None) -> CoverageKeys | None:
    if found is None:
        return None
    return {
        "size": found.size,
        "precision": found.precision,
        "recall": found.recall,
        "baseline_precision": found.baseline_precision,
        "baseline_recall": found.baseline_recall,
        "outside": found.outside,
        "narrower": found.narrower,
    }


def _distance(
    features: np.ndarray, pool: PermutationPool, rng: np.random.Generator, device: torch.device, differ: bool
) -> Distance | None:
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
    return {
        "size": len(subsets.test),
        "mean": {"within": within[0], "across": across[0], "share": shares[0]},
        "covariance": {"within": within[1], "across": across[1], "share": shares[1]},
    }
