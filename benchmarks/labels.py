"""`labels` and `shortcuts`: the ranking of flipped labels beside cleanlab's, false alarms, and planted faults."""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.ndimage
import scipy.special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from benchmarks.shifts import random_pool
from mismatch_audit import extract_features, load_dataset
from mismatch_audit.checks.judgement import judge
from mismatch_audit.checks.labels.entry import LEVEL, MOST_SHOWN
from mismatch_audit.checks.runner import Runner
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.description import pair_keys
from mismatch_audit.core.options.checks import CheckOptions
from mismatch_audit.data.images.sets import to_array
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.stats.labels.classifier import prepared
from mismatch_audit.stats.labels.cues import MATERIAL, levels_of, predictions
from mismatch_audit.stats.labels.doubts import doubts
from mismatch_audit.stats.labels.mixups import agreement

SEED, FLIPPED, POOL, N_TRAIN, N_TEST = 2027, 0.05, 6000, 1000, 500
NETWORK = {"extractor": "resnet18", "resolution": 64}
CHECKS = frozenset({"labels", "shortcuts"})


def ranking(features: np.ndarray, truth: np.ndarray, size: int, draws: int) -> dict[str, float]:
    """cleanlab ranks over a five-fold logistic regression, with the default penalty and four stronger ones."""
    from cleanlab.rank import get_label_quality_scores

    figures, n_classes = Counter[str](), truth.max() + 1
    for draw in range(draws):
        rng = np.random.default_rng([SEED, size, draw])
        rows = rng.permutation(len(truth))[:size]
        flipped, x = np.arange(size) < FLIPPED * size, features[rows]
        labels = (truth[rows] + flipped * rng.integers(1, n_classes, size)) % n_classes
        order = rng.permutation(size)
        flipped, x, labels = flipped[order], x[order], labels[order]
        ours = doubts(prepared(x), labels, np.arange(size))
        figures["ours"] += average_precision_score(flipped, -ours.log_probability)
        figures["flipped among our first 20"] += flipped[np.argsort(ours.log_probability)[:MOST_SHOWN]].mean()
        for inverse in (1, 0.03, 0.01, 0.003, 0.001):
            model = LogisticRegression(C=inverse, max_iter=300)
            probabilities = cross_val_predict(model, x, labels, cv=5, method="predict_proba")
            quality = get_label_quality_scores(labels, probabilities)
            figures[f"cleanlab, C = {inverse}"] += average_precision_score(flipped, -quality)
    return {name: round(float(total) / draws, 3) for name, total in figures.items()}


def false_alarms(source: str, draws: int) -> dict[str, object]:
    """The whole checks, on samples of the dataset's own train and test splits."""
    whole, rng = load_dataset(source), np.random.default_rng(SEED)
    pools = [
        split.take(rng.permutation(len(split))[:size])
        for split, size in ((whole.train, 2 * POOL // 3), (whole.test, POOL // 3))
    ]
    dataset = load_dataset(tuple((to_array(pool.images), pool.labels) for pool in pools))
    options = CheckOptions(**NETWORK)
    measured = Measurements(dataset.images, FeatureSource(options, options))
    measured.features(np.arange(len(dataset)))
    outcomes, doubtful, started = Counter[str](), [], time.process_time()
    for _ in range(draws):
        sides = (("train", N_TRAIN), ("test", N_TEST))
        rows = np.concatenate(
            [np.sort(rng.permutation(dataset.rows_of(split))[:size]) for split, size in sides]
        )
        runner, sample = Runner(CHECKS), dataset.take(rows)
        entries = runner.run(Audit(sample, measured.take(rows), options, CHECKS))
        statuses = judge(
            entries, [pair_keys(sample, *sample.sides)], vars(options), not_run=runner.skipped
        ).checks
        outcomes.update(f"{name} {status}" for name, status in statuses.items())
        doubtful.append(entries["labels"]["n_doubtful"])
    seconds = (time.process_time() - started) / draws
    return {**outcomes, "mean doubtful labels": np.mean(doubtful), "CPU seconds a sample": round(seconds, 2)}


def _relabelled(kind: str, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    one, other = rng.permutation(labels.max() + 1)[:2]
    swapped = np.where(labels == one, other, np.where(labels == other, one, labels))
    return {
        "right": labels,
        "two classes swapped": swapped,
        "half of two classes swapped": np.where(rng.random(len(labels)) < 0.5, swapped, labels),
        "one class labelled as another": np.where(labels == one, other, labels),
        "shuffled": rng.permutation(labels),
    }[kind]


def failures(images: np.ndarray, features: np.ndarray, labels: np.ndarray, draws: int) -> dict[str, float]:
    """How often `labels` fails: where it should, and where only test's images were changed."""
    noise = np.random.default_rng(SEED).normal(0, 25, images[: 2 * N_TEST].shape)
    changes: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "blurred": partial(scipy.ndimage.gaussian_filter, sigma=(0, 1.5, 1.5, 0)),
        "dark": lambda images: images // 4,
        "noisy": lambda images: (images + noise).clip(0, 255).astype(np.uint8),
        "turned": lambda images: np.rot90(images, 1, (1, 2)).copy(),
    }
    tests = {"plain": features[: 2 * N_TEST]}
    tests |= {
        name: extract_features(change(images[: 2 * N_TEST]), **NETWORK) for name, change in changes.items()
    }
    faults = ["half of two classes swapped", "one class labelled as another", "shuffled"]
    cases = [(name, kind) for name in tests for kind in ("right", "two classes swapped")]
    in_test, failed = np.arange(N_TRAIN + N_TEST) >= N_TRAIN, Counter[str]()
    for draw in range(draws):
        for name, kind in [*cases, *(("plain", fault) for fault in faults)]:
            rng = np.random.default_rng([SEED, draw])
            train = 2 * N_TEST + rng.permutation(len(labels) - 2 * N_TEST)[:N_TRAIN]
            test = rng.permutation(2 * N_TEST)[:N_TEST]
            x = prepared(np.concatenate([features[train], tests[name][test]]))
            given = np.concatenate([labels[train], _relabelled(kind, labels[test], rng)])
            found = agreement(x, given, in_test, np.arange(len(x)), LEVEL)
            failed[f"{name} images, labels {kind}"] += bool(found and (found.mixups or found.scrambled))
    return {name: count / draws for name, count in failed.items()}


def cues(draws: int) -> dict[str, float]:
    """How often one of six random cues warns, with two classes. The first cue is moved in one class to a true AUC."""
    rates = {}
    for size, auc in ((40, 0.5), (300, 0.5), (300, 0.65), (300, 0.8), (40, 0.8)):
        warned, labels = 0, np.arange(size) % 2
        for draw in range(draws):
            rng = np.random.default_rng([SEED, size, draw])
            values = rng.normal(size=(6, size))
            values[0] += np.sqrt(2) * scipy.special.ndtri(auc) * labels
            found = predictions(list(map(levels_of, values)), labels, np.arange(size), rng)
            warned += any(each.auc >= MATERIAL and each.p_value <= LEVEL for each in found)
        rates[f"{size} images, AUC {auc}"] = warned / draws
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10", help="a name or a path, with labels")
    parts = ["ranking", "false_alarms", "failures", "cues"]
    parser.add_argument("--only", action="append", choices=parts)
    arguments = parser.parse_args()
    images, labels = random_pool(arguments.dataset, SEED, POOL)
    features = extract_features(images, **NETWORK)
    measures = {
        "ranking": lambda: {size: ranking(features, labels, size, 10) for size in (500, 2000)},
        "false_alarms": lambda: false_alarms(arguments.dataset, 100),
        "failures": lambda: failures(images, features, labels, 20),
        "cues": lambda: cues(100),
    }
    for part in arguments.only or parts:
        print(json.dumps({part: measures[part]()}, indent=1), flush=True)


if __name__ == "__main__":
    main()
