"""How often does the verdict say mismatch on small random splits, where there is none? And is it still sharp there?"""

import argparse
import json
import sys
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch

from benchmarks.copy_finders import search
from benchmarks.shifts import Measures, added, as_sample, joined, measures, random_pool
from mismatch_audit.stats.verdict.judge import Rules, judge
from mismatch_audit.stats.verdict.sample import Sample

ALPHA = 0.05
SEED = 2026
VERSIONS = 8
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


def with_mirrors(
    pool: Measures, mirrored: Measures, clusters: np.ndarray, rng: np.random.Generator
) -> Sample:
    """`clusters` is what the search for copies found among both, as (2, images)."""
    train, test = np.split(rng.permutation(len(mirrored.labels))[:300], 2)
    found = np.concatenate([clusters[0, train], clusters[1, train], clusters[0, test]])
    return as_sample(joined(pool.take(train), mirrored.take(train)), pool.take(test), clusters=found)


def versions(images: np.ndarray) -> np.ndarray:
    """VERSIONS of each image in a row, each shifted by up to 3 px and with its own exposure."""
    rng, side = np.random.default_rng(SEED), images.shape[1]
    padded = np.pad(images, ((0, 0), (3, 3), (3, 3), (0, 0)), mode="reflect").repeat(VERSIONS, axis=0)
    corners = rng.integers(7, size=(len(padded), 2))
    shifted = np.stack(
        [image[y : y + side, x : x + side] for image, (y, x) in zip(padded, corners, strict=True)]
    )
    return added(shifted, rng.normal(0, 5, (len(shifted), 1, 1, 1)))


def unequal_groups(
    sides: tuple[Measures, Measures], sizes: tuple[int, int], rng: np.random.Generator
) -> Sample:
    """200 images a side, in groups of these sizes. `sides` were measured on `versions`."""
    photos = np.split(rng.permutation(len(sides[0].labels) // VERSIONS), [200 // sizes[0]])
    rows = [
        (VERSIONS * own[: 200 // size, None] + np.arange(size)).ravel()
        for own, size in zip(photos, sizes, strict=True)
    ]
    return as_sample(sides[0].take(rows[0]), sides[1].take(rows[1]), np.concatenate(rows) // VERSIONS)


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


def null_cases(dataset: str, crops: str, pool_size: int = 5000) -> tuple[dict[str, Draw], dict[str, Draw]]:
    """Splits with no mismatch, and some of them with a change of brightness."""
    images, labels = random_pool(dataset, SEED, pool_size)
    pool, grouped = measures(images, labels), np.load(crops)
    few, their_labels = images[: pool_size // 5], labels[: pool_size // 5]
    clusters = search([*few, *few[:, :, ::-1]]).clusters().reshape(2, -1)
    related, brighter = (
        measures(added(versions(few), np.array(step)), their_labels.repeat(VERSIONS)) for step in (0, 20)
    )
    matched: dict[str, Draw] = {
        "random halves": partial(plain, pool),
        "unequal splits, SVHN's class proportions": partial(label_shifted, pool, pool),
        "a quarter of train is copies": partial(with_copies, pool),
        "split by group": partial(
            by_group, measures(grouped["images"], grouped["labels"]), grouped["groups"]
        ),
        "train holds each image and its mirror": partial(
            with_mirrors, pool, measures(few[:, :, ::-1], their_labels), clusters
        ),
        "groups of 1 in train and 8 in test": partial(unequal_groups, (related, related), (1, 8)),
        "groups of 8 in train and 1 in test": partial(unequal_groups, (related, related), (8, 1)),
    }
    planted: dict[str, Draw] = {
        f"label shift, brightness {step:+d}": partial(
            label_shifted, pool, measures(added(images, np.array(step)), labels)
        )
        for step in (-20, 20)
    }
    for sizes in ((1, 8), (8, 1)):
        planted[f"groups of {sizes}, brightness +20"] = partial(unequal_groups, (related, brighter), sizes)
    return matched, planted


def rates(dataset: str, crops: str, draws: int, permutations: int, pool_size: int = 5000) -> dict[str, dict]:
    matched, planted = null_cases(dataset, crops, pool_size)
    return {
        "false_alarms": rate_of_each(matched, draws, permutations),
        "caught": rate_of_each(planted, draws // 10, permutations),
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
