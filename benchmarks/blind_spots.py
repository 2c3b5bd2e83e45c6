"""Awkward datasets, through `audit_fid` with the pixels extractor: how often is the verdict right?"""

import argparse
import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.shifts import random_pool
from benchmarks.timing import empty_cache
from mismatch_audit import audit_fid

Case = Callable[[np.ndarray, np.ndarray, np.random.Generator], dict[str, bool]]


def audited(train: Any, test: Any, rng: np.random.Generator, **options: Any) -> Any:
    seed = int(rng.integers(2**31))
    return audit_fid(
        (train, test), extractor="pixels", splits=1, is_model="none", seed=seed, **options
    ).results[0]


def half_black(images: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> dict[str, bool]:
    test = images[400:600].copy()
    test[:100] = 0
    entry = audited((images[:400], labels[:400]), (test, labels[400:600]), rng)
    return {
        "caught and named": bool(entry["mismatch"] and entry["repeated"] and entry["repeated"]["index"] < 100)
    }


def many_classes(images: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> dict[str, bool]:
    labels = rng.permutation(12_000) % 1000
    train, test = (images[:10_000], labels[:10_000]), (255 - images[10_000:12_000], labels[10_000:])
    return {"caught": bool(audited(train, test, rng, size=100)["mismatch"])}


def tiny_test(images: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> dict[str, bool]:
    labels = rng.permutation(20_060) % 1000
    entry = audited((images[:20_000], labels[:20_000]), (images[20_000:20_060], labels[20_000:]), rng)
    return {"a verdict": entry["mismatch"] is not None, "false alarm": bool(entry["mismatch"])}


def videos(images: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> dict[str, bool]:
    """50 stand-ins for videos of 300 frames: a photo, half faded into another photo in each frame."""
    groups = np.repeat(np.arange(50), 300)
    frames = images[groups] // 2 + images[50 : 50 + len(groups)] // 2
    train, test = ({"images": frames[side], "groups": groups[side]} for side in (groups < 40, groups >= 40))
    entry = audited(train, test, rng, size=500)
    return {"a verdict": entry["mismatch"] is not None, "false alarm": bool(entry["mismatch"])}


def some_noise(images: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> dict[str, bool]:
    test = images[1000:1500].copy()
    test[:10] = rng.integers(256, size=test[:10].shape)
    entry = audited((images[:1000], labels[:1000]), (test, labels[1000:1500]), rng)
    shown = {each["index"] for each in entry["outlier_search"]["most_unusual"]}
    listed = {each["index"] for each in entry["outliers"]}
    return {
        "caught": bool(entry["mismatch"]),
        "all shown": set(range(10)) <= shown,
        "all confirmed": set(range(10)) <= listed,
    }


CASES: dict[str, Case] = {
    "half of test is one black image": half_black,
    "1,000 classes, --size 100, test inverted": many_classes,
    "20,000 against 60 images in 1,000 classes": tiny_test,
    "50 videos, --size 500": videos,
    "2% of 500 test images are noise": some_noise,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--seed", type=int, default=2026)
    arguments = parser.parse_args()
    images, labels = random_pool(arguments.dataset, arguments.seed, 25_000)
    figures = {}
    for name, case in CASES.items():
        found = []
        for number in range(arguments.draws):
            rng = np.random.default_rng([arguments.seed, number])
            order = rng.permutation(len(images))
            with empty_cache():
                found.append(case(images[order], labels[order], rng))
        figures[name] = {key: sum(each[key] for each in found) for key in found[0]}
        print(name, figures[name], file=sys.stderr)
    print(json.dumps({"draws": arguments.draws, "counts": figures}, indent=1))


if __name__ == "__main__":
    main()
