"""Which network should `audit check` use? Each candidate's CPU time an image, and its power on the same draws."""

import argparse
import json
import sys
import time

import numpy as np
import torch

from benchmarks.shifts import CASES, CONTENT_CASES, Draws, Network, as_sample
from benchmarks.timing import empty_cache
from mismatch_audit import extract_features
from mismatch_audit.stats.verdict.judge import Rules, judge

NETWORKS = [("pixels", 8), ("resnet18", 32), ("resnet18", 64), ("resnet18", 128), ("dinov2", 112)]
# The shifts that the measures of the pixels do not settle alone.
SHIFTS = [
    "10% CIFAKE",
    "one class upside down",
    "20% upside down",
    "15% turned a quarter",
    "15% wrong labels",
]
POOL, TIMED = 1_500, 500


def milliseconds(images: np.ndarray, network: Network) -> float:
    """Of CPU time an image, beyond that of loading the network."""

    def cpu_seconds(some: np.ndarray) -> float:
        with empty_cache():
            start = time.process_time()
            extract_features(some, extractor=network[0], resolution=network[1], device="cpu")
            return time.process_time() - start

    few = images[:20]
    cpu_seconds(few)  # warms up
    return 1000 * (cpu_seconds(images[: TIMED + len(few)]) - cpu_seconds(few)) / TIMED


def power(draws: Draws, shift: str, count: int) -> float:
    def caught(number: int) -> bool:
        sample = as_sample(*draws.draw((CASES | CONTENT_CASES)[shift], number))
        return bool(judge(sample, Rules(0.05, 199, number), torch.device("cpu")).mismatch)

    return float(np.mean([caught(number) for number in range(count)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--foreign", required=True, help="CIFAKE's generated images")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--draws", type=int, default=100)
    arguments = parser.parse_args()
    figures = {}
    for network in NETWORKS:
        draws = Draws(arguments.dataset, arguments.foreign, "", arguments.seed, network, POOL)
        rates = {shift: power(draws, shift, arguments.draws) for shift in SHIFTS}
        name = "{} at {} px".format(*network)
        figures[name] = {
            "ms_an_image": milliseconds(draws.images, network),
            "mean_power": float(np.mean(list(rates.values()))),
            **rates,
        }
        print(name, figures[name], file=sys.stderr)
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
