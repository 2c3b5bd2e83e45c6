"""How often `audit samples` warns of held-out real images, names planted failures, and tells sample sets apart.

Each draw is a call of `audit_samples` with ResNet-18 at 64 px, on 300 samples a set. The dataset is drawn anew for
every 10 sets. Unchanged images are searched for copies together once, and each draw reads its own among them.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np
import scipy.stats
import torch

from benchmarks.shifts import noisy, random_pool
from mismatch_audit import audit_samples, extract_features
from mismatch_audit.copies.links import find_links
from mismatch_audit.data.images.sets import ArrayImages
from mismatch_audit.evaluate.samples import copying, run
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.executors import Cluster

NETWORK: dict[str, Any] = {"extractor": "resnet18", "resolution": 64}
POOL, TRAIN, TEST, SAMPLES, SETS_A_DATASET = 12_000, 3000, 500, 300, 10
REPLAYED, MODES, NOISE = 36, 10, 4
Named = Callable[[dict[str, Any]], bool]  # whether an entry names what was planted


@contextmanager
def searched_once(images: np.ndarray) -> Iterator[None]:
    measured, rows = Measurements(ArrayImages(images)), np.arange(len(images))
    links = find_links([(measured, rows)], torch.device("cpu"), Cluster())
    numbers = dict(zip(measured.hashes(rows), links.numbers[0].tolist(), strict=True))

    def among_them(sets: Any, *others: Any) -> Any:
        hashes = [each.hashes(own) for each, own in sets]
        if any(key not in numbers for each in hashes for key in each):
            return find_links(sets, *others)
        return replace(links, numbers=[np.array([numbers[key] for key in each]) for each in hashes])

    with mock.patch.object(copying, "find_links", among_them):
        yield


def has(entry: dict[str, Any], check: str) -> bool:
    return any(each["check"] == check and each["severity"] != "note" for each in entry["findings"])


def planted(
    kind: str, train: np.ndarray, others: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, Named]:
    order = rng.permutation(len(others))
    if kind == "dropped":
        label = rng.choice(np.unique(labels))
        return others[order[labels[order] != label][:SAMPLES]], lambda e: e["missing_classes"] == [str(label)]
    if kind == "collapsed":
        images = noisy(others[rng.choice(order[:MODES], SAMPLES)], NOISE)
        return images, lambda e: has(e, "distinct")
    if kind == "replayed":
        images = np.concatenate([rng.permutation(train)[:REPLAYED], others[order[: SAMPLES - REPLAYED]]])
        return images, lambda e: bool(e["memorised"]) and e["exact_copies"] == REPLAYED
    return others[order[:SAMPLES]], lambda e: all(each["severity"] == "note" for each in e["findings"])


def findings(images: np.ndarray, labels: np.ndarray, draws: dict[str, int]) -> dict[str, Any]:
    right, warnings, distinct = Counter[str](), Counter[str](), []
    kinds = np.random.default_rng(0).permutation(
        [kind for kind, count in draws.items() for _ in range(count)]
    )
    # The sets of a call are not compared here, and the dataset's own splits get no verdict.
    with (
        searched_once(images),
        mock.patch.multiple(run, differences=lambda *_: [], _measure_real=lambda *_: None),
    ):
        for start in range(0, len(kinds), SETS_A_DATASET):
            rng, own = np.random.default_rng([2026, start]), kinds[start : start + SETS_A_DATASET].tolist()
            train, test, rest = np.split(rng.permutation(len(images)), [TRAIN, TRAIN + TEST])
            sets = [planted(kind, images[train], images[rest], labels[rest], rng) for kind in own]
            dataset = {"train": (images[train], labels[train]), "test": (images[test], labels[test])}
            entries: list[Any] = audit_samples(dataset, [each for each, _ in sets], **NETWORK).results
            for kind, (_, is_named), entry in zip(own, sets, entries, strict=True):
                right[kind] += is_named(entry)
                if kind == "collapsed":
                    distinct.append(entry["distinct"])
                if kind == "held_out":
                    warnings.update(each["check"] for each in entry["findings"] if each["severity"] != "note")
    return {
        "right": {kind: f"{right[kind]} of {count}" for kind, count in draws.items()},
        "held_out_warnings": warnings,
        "distinct_of_collapsed": distinct,
    }


def comparisons(real: np.ndarray, labels: np.ndarray, generated: np.ndarray, draws: int) -> dict[str, Any]:
    """Three sets of real images and one of generated ones, as features."""
    apart, alike, any_alike, alone = Counter[str](), Counter[str](), 0, Counter[str]()
    of_generated = Counter[str]()
    for number in range(draws):
        rng = np.random.default_rng([2027, number])
        train, a, b, c, _ = np.split(rng.permutation(len(real)), 1000 + SAMPLES * np.arange(4))
        sets = {"a": real[a], "b": real[b], "c": real[c], "generated": rng.permutation(generated)[:SAMPLES]}
        result: Any = audit_samples((real[train], labels[train]), sets, permutations=1)
        found = result.summary["differences"]
        of_generated.update(
            each["check"] for each in result.results[3]["findings"] if each["severity"] != "note"
        )
        of_real = [each for each in found if each["second"] != "generated"]
        apart.update(
            e["metric"]
            for e in found
            if (e["first"], e["second"]) == ("a", "generated") and e["exceeds_noise"]
        )
        alike.update({each["metric"] for each in of_real if each["exceeds_noise"]})
        any_alike += any(each["exceeds_noise"] for each in of_real if each["second"] == "b")
        limit = scipy.stats.t.isf(0.005, 19)  # what two sets alone would be held to
        alone.update(
            e["metric"] for e in of_real if abs(e["tested_difference"]) > limit * e["standard_error"]
        )
    return {
        "draws": draws,
        "warnings_of_generated": of_generated,
        "a_differs_from_generated": apart,
        "any_two_real_sets_differ": alike,
        "a_differs_from_b_in_any_metric": any_alike,
        f"of_{3 * draws}_real_pairs_differ_uncorrected": alone,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["findings", "comparisons"])
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--generated", help="for comparisons: generated images, such as CIFAKE's")
    parser.add_argument("--draws", type=int, default=100)
    arguments = parser.parse_args()
    images, labels = random_pool(arguments.dataset, 2026, POOL)
    if arguments.part == "findings":
        count = arguments.draws
        draws = {"held_out": count, "dropped": count // 2, "replayed": count // 10, "collapsed": count // 10}
        print(json.dumps(findings(images, labels, draws)))
    else:
        sides = images, random_pool(arguments.generated, 2026, 1500)[0]
        real, generated = (extract_features(each, **NETWORK) for each in sides)
        print(json.dumps(comparisons(real, labels, generated, arguments.draws)))


if __name__ == "__main__":
    main()
