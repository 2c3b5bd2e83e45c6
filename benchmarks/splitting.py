"""`audit split`: its balance beside scikit-learn's and dataeval's, its speed, and how often its splits are flagged."""

import argparse
import json
from functools import partial
from itertools import combinations

import numpy as np
import scipy.sparse
import torch

from benchmarks.shifts import as_sample, measures
from benchmarks.timing import seconds
from mismatch_audit.stats.balance import draw_split
from mismatch_audit.stats.numbering import codes
from mismatch_audit.stats.verdict.judge import Rules, judge

SHARES, FOLDS, SEEDS = np.array([0.7, 0.15, 0.15]), 5, 10
CASES = {  # groups, classes, and whether a group holds several classes
    "40 groups, 3 classes, mixed": (40, 3, True),
    "200 groups, 10 classes, mixed": (200, 10, True),
    "200 groups, 10 classes, one each": (200, 10, False),
    "1,000 groups, 50 classes, one each": (1000, 50, False),
}


def grouped_labels(
    rng: np.random.Generator, count: int, classes: int, mixed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Groups of very unequal size, and classes from common to five times rarer."""
    groups = np.repeat(np.arange(count), np.ceil(rng.lognormal(2, 0.8, count)).astype(int))
    weights = np.geomspace(1, 0.2, classes)
    own, stray = (rng.choice(classes, size, p=weights / weights.sum()) for size in (count, len(groups)))
    own[: FOLDS * classes] = np.arange(FOLDS * classes) % classes
    return np.where(mixed & (rng.random(len(groups)) < 0.4), stray, own[groups]), groups


def by_us(labels: np.ndarray, groups: np.ndarray, shares: np.ndarray, seed: int) -> np.ndarray:
    content = scipy.sparse.csr_array((np.ones(len(labels)), (groups, labels)))
    return draw_split(np.bincount(groups), content, shares, np.random.default_rng(seed))[groups]


def by_scikit_learn(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    from sklearn.model_selection import StratifiedGroupKFold

    split = np.empty(len(labels), int)
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    for fold, (_, rows) in enumerate(splitter.split(labels, labels, groups)):
        split[rows] = fold
    return split


def by_dataeval(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    from dataeval.data import split_dataset

    class Labelled:
        def __init__(self) -> None:
            self.metadata = {"id": "labels", "index2label": {k: str(k) for k in range(labels.max() + 1)}}

        def __len__(self) -> int:
            return len(labels)

        def __getitem__(self, row: int) -> tuple[np.ndarray, np.ndarray, dict[str, object]]:
            return (
                np.zeros((1, 2, 2)),
                np.eye(labels.max() + 1)[labels[row]],
                {"id": row, "group": f"g{groups[row]}"},
            )

    split = np.empty(len(labels), int)
    for fold, rows in enumerate(split_dataset(Labelled(), folds, stratify=True, split_on=["group"]).folds):
        split[rows.val] = fold
    return split


def class_gap(labels: np.ndarray, split: np.ndarray) -> float:
    """The total variation between a split's class proportions and the whole's, averaged over the splits."""
    counts = scipy.sparse.coo_array((np.ones(len(labels)), (split, labels))).toarray()
    return float(
        np.abs(counts / counts.sum(1, keepdims=True) - counts.sum(0) / len(labels)).sum(1).mean() / 2
    )


def balance() -> dict[str, dict[str, list[float]]]:
    """In percent, as means over the seeds: the class gap, and the largest error in a fold's size."""
    splitters = {
        "ours": lambda y, g, k, seed: by_us(y, g, np.full(k, 1 / k), seed),
        "scikit-learn": by_scikit_learn,
        "dataeval": by_dataeval,
    }
    figures: dict[str, dict[str, list[float]]] = {}
    for case, shape in CASES.items():
        for name, splitter in splitters.items():
            each = []
            for seed in range(SEEDS):
                labels, groups = grouped_labels(np.random.default_rng(seed), *shape)
                split = splitter(labels, groups, FOLDS, seed)
                each.append(
                    [class_gap(labels, split), np.abs(np.bincount(split) * FOLDS / len(split) - 1).max()]
                )
            figures.setdefault(case, {})[name] = (100 * np.mean(each, axis=0)).round(2).tolist()
    return figures


def speed() -> dict[str, float]:
    figures = {}
    for rows, classes in ((100_000, 500), (1_000_000, 500), (100_000, 5000), (1_000_000, 5000)):
        for size in (1, 5):
            rng = np.random.default_rng(0)
            groups = np.arange(rows) if size == 1 else codes(rng.integers(rows // size, size=rows))
            labels = rng.integers(classes, size=rows)[groups]
            name = f"{rows:,} rows, {classes:,} classes, groups of about {size}"
            figures[name] = seconds(partial(by_us, labels, groups, SHARES, 0))
    return figures


def false_alarms(crops: str, seeds: int) -> dict[str, float]:
    stored = np.load(crops)
    pool, groups = measures(stored["images"], stored["labels"]), codes(stored["groups"])
    names, flagged = ("train", "val", "test"), {}
    for seed in range(seeds):
        split = by_us(pool.labels, groups, SHARES, seed)
        for a, b in combinations(range(3), 2):
            sides = [np.flatnonzero(split == each) for each in (a, b)]
            sample = as_sample(*map(pool.take, sides), groups[np.concatenate(sides)])
            verdict = judge(sample, Rules(0.05, 499, seed), torch.device("cpu"))
            flagged.setdefault(f"{names[b]} against {names[a]}", []).append(bool(verdict.mismatch))
    return {pair: float(np.mean(each)) for pair, each in flagged.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["balance", "speed", "false-alarms"])
    parser.add_argument("--crops", help="for false-alarms: an npz of images, labels and groups")
    parser.add_argument("--seeds", type=int, default=200)
    arguments = parser.parse_args()
    parts = {
        "balance": balance,
        "speed": speed,
        "false-alarms": lambda: false_alarms(arguments.crops, arguments.seeds),
    }
    print(json.dumps(parts[arguments.part](), indent=1))


if __name__ == "__main__":
    main()
