"""How often is each planted shift caught, by our verdict and by its peers on the same features and draws?

The peers are dataeval's detectors. Their rates are kept in power_peer.json with a digest of
the images that they saw, and are shown only if this run's draws have that digest.
"""

import argparse
import hashlib
import json
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from benchmarks.shifts import CASES, CONTENT_CASES, Case, Draws, Measures, as_sample
from mismatch_audit.stats.verdict.judge import Rules, judge

ALPHA = 0.05
PERMUTATIONS = 199
KEPT = Path(__file__).with_name("power_peer.json")
DETECTORS = ("DriftMMD", "DriftUnivariate")
SUITES = {"pixels": CASES, "content": CONTENT_CASES}


def ours(train: Measures, test: Measures, seed: int) -> bool:
    return bool(judge(as_sample(train, test), Rules(ALPHA, PERMUTATIONS, seed), torch.device("cpu")).mismatch)


def peer(train: Measures, test: Measures, seed: int) -> list[bool]:
    from dataeval import config, shift

    config.set_seed(seed)
    detectors = (
        shift.DriftMMD(p_val=ALPHA, n_permutations=PERMUTATIONS),
        shift.DriftUnivariate(p_val=ALPHA),
    )
    return [bool(detector.fit(train.features).predict(test.features).drifted) for detector in detectors]


def measure(draws: Draws, case: Case, count: int, with_peer: bool) -> tuple[str, float, dict[str, float]]:
    """A digest of the draws, our rate, and dataeval's rates."""
    digest, caught = hashlib.sha256(), []
    for number in range(count):
        train, test = draws.draw(case, number)
        digest.update(b"".join([*train.hashes, *test.hashes]))
        caught.append([ours(train, test, number), *(peer(train, test, number) if with_peer else [])])
    own, *theirs = np.mean(caught, axis=0).tolist()
    return digest.hexdigest()[:16], own, dict(zip(DETECTORS, theirs, strict=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--foreign", required=True, help="CIFAKE's generated images")
    parser.add_argument("--heights", required=True, help="see benchmarks.standin")
    parser.add_argument("--seed", type=int, default=2026, help="the test was tuned on seeds under 100")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--cases", choices=list(SUITES), nargs="+", default=list(SUITES))
    parser.add_argument("--peer", action="store_true", help="run dataeval, and keep its rates")
    parser.add_argument("--keep-as", help="keep our rates under this name, such as a release's")
    arguments = parser.parse_args()
    draws = Draws(arguments.dataset, arguments.foreign, arguments.heights, arguments.seed)
    kept, figures = json.loads(KEPT.read_text(encoding="utf-8")), {}
    for suite in arguments.cases:
        rates = {}
        for name, case in SUITES[suite].items():
            digest, own, theirs = measure(draws, case, arguments.draws, arguments.peer)
            stored = kept["cases"].get(name, {})
            same_draws = stored.pop("draws", None) == digest
            peers = stored | theirs if same_draws else theirs
            if arguments.keep_as:
                peers[arguments.keep_as] = own
            kept["cases"][name], rates[name] = {"draws": digest, **peers}, {"ours": own, **peers}
            print(name, rates[name], file=sys.stderr)
        shifted = [rate for name, rate in rates.items() if name != "no shift"]
        methods = [method for method in shifted[0] if all(method in rate for rate in shifted)]
        mean = {method: np.mean([rate[method] for rate in shifted]) for method in methods}
        figures[suite] = {"cases": rates, "mean_power": mean}
    if arguments.peer:
        kept |= {"dataeval": version("dataeval"), "seed": arguments.seed}
    if arguments.peer or arguments.keep_as:
        KEPT.write_text(json.dumps(kept, indent=1) + "\n", encoding="utf-8")
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
