"""How often does the verdict say mismatch on small random splits, where there is none? And is it still sharp there?"""

import argparse
import json
import sys
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch

from benchmarks.shifts import Measures, added, as_sample, joined, measures, random_pool
from mismatch_audit.stats.verdict.judge import Rules, Sample, judge

ALPHA = 0.05
SEED = 2026
# Of the digits 0 to 9 in SVHN's train and test splits.
SVHN_COUNTS = (
    (4948, 13861, 10585, 8497, 7458, 6882, 5727, 5595, 5045, 4659),
    (1744, 5099, 4149, 2882, 2523, 2384, 1977, 2019, 1660, 1595),
)
Draw = Callable[[np.random.Generator], Sample]


def plain(pool: Measures, rng: np.random.Generator) -> Sample:
    rows = rng.permutation(len(pool.labels))
    return as_sample(pool.take(rows[:150]), pool.take(rows[150:300]))


def label_shifted(pool: Measures, changed: Measures, rng: np.random.Generator) -> Sample:
    """Unequal splits, each with SVHN's class proportions. Test images come from `changed`."""
    order, sides = rng.permutation(len(pool.labels)), []
    for counts, size, half in zip(SVHN_COUNTS, (280, 100), np.array_split(order, 2), strict=True):
        drawn = rng.multinomial(size, np.divide(counts, sum(counts)))
        sides.append(np.concatenate([half[pool.labels[half] == c][:count] for c, count in enumerate(drawn)]))
    return as_sample(pool.take(sides[0]), changed.take(sides[1]))


def with_copies(pool: Measures, rng: np.random.Generator) -> Sample:
    rows = rng.permutation(len(pool.labels))
    train = joined(pool.take(rows[:150]), pool.take(rng.choice(rows[:150], 50)))
    return as_sample(train, pool.take(rows[150:300]))


def by_group(crops: Measures, groups: np.ndarray, rng: np.random.Generator) -> Sample:
    chosen = rng.permutation(np.unique(groups))
    train, test = (np.flatnonzero(np.isin(groups, side)) for side in (chosen[:100], chosen[100:160]))
    return as_sample(crops.take(train), crops.take(test), groups[np.concatenate([train, test])])


def rate(draw: Draw, draws: int, permutations: int) -> float:
    verdicts = (
        judge(draw(np.random.default_rng([SEED, k])), Rules(ALPHA, permutations, k), torch.device("cpu"))
        for k in range(draws)
    )
    return float(np.mean([bool(verdict.mismatch) for verdict in verdicts]))


def rate_of_each(cases: Mapping[str, Draw], draws: int, permutations: int) -> dict[str, float]:
    found = {}
    for name, draw in cases.items():
        found[name] = rate(draw, draws, permutations)
        print(name, found[name], file=sys.stderr)
    return found


def rates(dataset: str, crops: str, draws: int, permutations: int, pool_size: int = 5000) -> dict[str, dict]:
    images, labels = random_pool(dataset, SEED, pool_size)
    pool, grouped = measures(images, labels), np.load(crops)
    matched = {
        "random halves": partial(plain, pool),
        "unequal splits, SVHN's class proportions": partial(label_shifted, pool, pool),
        "a quarter of train is copies": partial(with_copies, pool),
        "split by group": partial(
            by_group, measures(grouped["images"], grouped["labels"]), grouped["groups"]
        ),
    }
    planted = {
        f"brightness {step:+d}": partial(label_shifted, pool, measures(added(images, np.array(step)), labels))
        for step in (-20, 20)
    }
    return {
        "false_alarms": rate_of_each(matched, draws, permutations),
        "caught_under_label_shift": rate_of_each(planted, draws // 10, permutations),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--crops", required=True, help="an npz of images, labels and groups")
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--permutations", type=int, default=1999)
    print(json.dumps(rates(**vars(parser.parse_args())), indent=1))


if __name__ == "__main__":
    main()
