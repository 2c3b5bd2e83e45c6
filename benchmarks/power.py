"""How often is each planted shift caught, by our verdict and by dataeval's detectors on the same features and draws?

The peer is slow, so its rates are kept in power_peer.json with a digest of the images that it saw. Without `--peer`
they are shown only if this run's draws have that digest.
"""

import argparse
import hashlib
import json
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from benchmarks.shifts import CASES, Draws, Measures, as_sample
from mismatch_audit.stats.verdict.judge import Rules, judge

ALPHA = 0.05
PEER_PERMUTATIONS = 199
KEPT = Path(__file__).with_name("power_peer.json")
DETECTORS = ("DriftMMD", "DriftUnivariate")


def ours(train: Measures, test: Measures, seed: int) -> bool:
    return bool(judge(as_sample(train, test), Rules(ALPHA, 1999, seed), torch.device("cpu")).mismatch)


def peer(train: Measures, test: Measures, seed: int) -> list[bool]:
    from dataeval import config, shift

    config.set_seed(seed)
    detectors = (
        shift.DriftMMD(p_val=ALPHA, n_permutations=PEER_PERMUTATIONS),
        shift.DriftUnivariate(p_val=ALPHA),
    )
    return [bool(detector.fit(train.features).predict(test.features).drifted) for detector in detectors]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--foreign", required=True, help="CIFAKE's generated images")
    parser.add_argument("--heights", required=True, help="see benchmarks.standin")
    parser.add_argument("--seed", type=int, default=2026, help="the test was tuned on seeds under 100")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--peer", action="store_true", help="run dataeval, and keep its rates")
    arguments = parser.parse_args()
    draws = Draws(arguments.dataset, arguments.foreign, arguments.heights, arguments.seed)
    kept = json.loads(KEPT.read_text()) if KEPT.exists() and not arguments.peer else {"cases": {}}
    rates = {}
    for name, case in CASES.items():
        digest, caught = hashlib.sha256(), []
        for number in range(arguments.draws):
            train, test = draws.draw(case, number)
            digest.update(b"".join([*train.hashes, *test.hashes]))
            caught.append([ours(train, test, number), *(peer(train, test, number) if arguments.peer else [])])
        own, *theirs = np.mean(caught, axis=0).tolist()
        if arguments.peer:
            kept["cases"][name] = {
                "draws": digest.hexdigest()[:16],
                **dict(zip(DETECTORS, theirs, strict=True)),
            }
        stored = kept["cases"].get(name, {})
        same = stored.get("draws") == digest.hexdigest()[:16]
        rates[name] = {"size": case.size, "ours": own, **{d: stored[d] if same else None for d in DETECTORS}}
        print(name, rates[name], file=sys.stderr)
    if arguments.peer:
        about = {"dataeval": version("dataeval"), "alpha": ALPHA, "permutations": PEER_PERMUTATIONS}
        KEPT.write_text(json.dumps(about | {"seed": arguments.seed} | kept, indent=1) + "\n")
    shifted = [rate for name, rate in rates.items() if name != "no shift"]
    columns = {method: [rate[method] for rate in shifted] for method in ("ours", *DETECTORS)}
    mean = {method: None if None in values else np.mean(values) for method, values in columns.items()}
    print(json.dumps({"cases": rates, "mean_power": mean}, indent=1))


if __name__ == "__main__":
    main()
