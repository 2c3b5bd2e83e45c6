"""How often is a missing kind of image caught, and is it the kind that the first gallery shows?

The dataset is an npz of `images`, their `labels`, and their `kinds`, of which each class has several: CIFAR-100's
superclasses and classes, say. Each draw plants other kinds, and the verdict never sees them.
"""

import argparse
import json
import sys
from dataclasses import replace

import numpy as np
import torch

from benchmarks.power import ALPHA, DETECTORS, peer
from benchmarks.shifts import Measures, as_sample, measures
from mismatch_audit.checks.mismatch.kinds import IMAGES_SHOWN
from mismatch_audit.stats.verdict.judge import Rules, Verdict, judge

PERMUTATIONS = 499
N_TRAIN, N_TEST, NEW_SHARE = 1000, 500, 0.05
SHIFTS = ("missing from test", "missing from train", "new in one class")


def draw(
    labels: np.ndarray, kinds: np.ndarray, shift: str, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """The rows of train and of test, and by row whether it is of a planted kind."""
    order = rng.permutation(len(labels))
    chosen = [rng.choice(np.unique(kinds[labels == label])) for label in np.unique(labels)]
    planted = np.isin(kinds, rng.choice(chosen) if shift == "new in one class" else chosen) & (
        shift in SHIFTS
    )
    train, test = np.array_split(order, 2)
    if shift == "missing from test":
        test = test[~planted[test]]
    else:
        train = train[~planted[train]]
    if shift == "new in one class":
        test = np.concatenate([order[planted[order]][: round(NEW_SHARE * N_TEST)], test[~planted[test]]])
    return train[:N_TRAIN], test[:N_TEST], planted


def planted_share(verdict: Verdict, planted: np.ndarray) -> float:
    """Of the first kind's first gallery, or NaN if no kind was named. `planted` is by row of the sample."""
    if not verdict.kinds:
        return np.nan
    kind, selection = verdict.kinds[0], verdict.selection
    shown = kind.members[selection.pool.in_test[kind.members] == kind.in_test][:IMAGES_SHOWN]
    return float(planted[selection.positions[shown]].mean())


def rates(pool: Measures, kinds: np.ndarray, shift: str, arguments: argparse.Namespace) -> dict[str, float]:
    caught, shares, peers = [], [], []
    for number in range(arguments.draws):
        train, test, planted = draw(
            pool.labels, kinds, shift, np.random.default_rng([arguments.seed, number])
        )
        sample = as_sample(pool.take(train), pool.take(test))
        sample = replace(sample, labels=None) if arguments.unlabelled else sample
        verdict = judge(sample, Rules(ALPHA, PERMUTATIONS, number), torch.device("cpu"))
        caught.append(bool(verdict.mismatch))
        shares.append(planted_share(verdict, planted[np.concatenate([train, test])]))
        if number < arguments.peer_draws:
            peers.append(peer(pool.take(train), pool.take(test), number))
    return {
        "power": float(np.mean(caught)),
        "draws caught": sum(caught),
        "with a kind named": int(np.isfinite(shares).sum()),
        "whose first gallery is mostly planted": int((np.array(shares) > 0.5).sum()),
        **(dict(zip(DETECTORS, np.mean(peers, axis=0).tolist(), strict=True)) if peers else {}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--seed", type=int, default=2027, help="the test was tuned on lower seeds")
    parser.add_argument("--draws", type=int, default=150)
    parser.add_argument("--peer-draws", type=int, default=0, help="run dataeval on this many of them")
    parser.add_argument("--unlabelled", action="store_true", help="hide the classes too")
    parser.add_argument("--shifts", nargs="+", choices=["no shift", *SHIFTS], default=["no shift", *SHIFTS])
    arguments = parser.parse_args()
    stored, figures = np.load(arguments.dataset), {}
    pool = measures(stored["images"], stored["labels"])
    for shift in arguments.shifts:
        figures[shift] = rates(pool, stored["kinds"], shift, arguments)
        print(shift, figures[shift], file=sys.stderr)
    mean_power = np.mean([each["power"] for shift, each in figures.items() if shift in SHIFTS])
    print(json.dumps({"shifts": figures, "mean_power": mean_power}, indent=1))


if __name__ == "__main__":
    main()
