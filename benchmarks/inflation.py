"""How much do leaks inflate the published CIFAR-10 models' accuracy, and do the intervals cover a planted inflation?

    python -m benchmarks.inflation --data DIR

DIR holds cifar10/ and predictions.npz.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit import audit_leaks, audit_score, load_dataset
from mismatch_audit.stats.inflation import Resampler, inflation_of

PLANTED = {  # groups, images in each, the share that is leaked, and the accuracy on leaked and on clean images
    "3% of 10,000 leaked": (10_000, 1, 0.03, 0.995, 0.93),
    "5% of 300 leaked": (300, 1, 0.05, 0.99, 0.7),
    "70% of 300 leaked": (300, 1, 0.7, 0.97, 0.35),
    "30% of 60 groups of 5 leaked": (60, 5, 0.3, 0.95, 0.6),
}


def coverage(
    groups: int, size: int, share: float, on_leaked: float, on_clean: float, draws: int = 500
) -> float:
    """A group is leaked whole, and its images are mostly right or wrong together."""
    truth, covered = 100 * share * (on_leaked - on_clean), []
    for number in range(draws):
        rng, members = np.random.default_rng([2026, number]), np.arange(groups).repeat(size)
        leaked = (rng.random(groups) < share)[members]
        luck = np.where(rng.random(len(members)) < 0.7, rng.random(groups)[members], rng.random(len(members)))
        scores = 100.0 * (luck < np.where(leaked, on_leaked, on_clean))
        found = inflation_of(scores, leaked, Resampler(members, number), 100.0).inflation
        covered.append(bool(found and found.interval and found.interval[0] <= truth <= found.interval[1]))
    return float(np.mean(covered))


def published_models(data: Path) -> dict[str, Any]:
    dataset, stored = load_dataset(data / "cifar10"), np.load(data / "predictions.npz")
    result = audit_score(dataset, dict(zip(stored["models"].tolist(), stored["predictions"], strict=True)))
    [leaks] = audit_leaks(dataset).results
    leaked = np.isin(range(len(dataset.test)), [pair["test_index"] for pair in leaks["pairs"]])
    right = 100.0 * (stored["predictions"] == dataset.test.labels)
    direct = np.stack(
        [right.mean(axis=1), right[:, leaked].mean(axis=1), right[:, ~leaked].mean(axis=1)], axis=1
    )
    keys = ["accuracy", "accuracy_leaked", "accuracy_clean", "inflation", "inflation_within_classes"]
    table = result.to_frame()[keys]
    swapped = [each for each in result.summary["differences"] if (each["clean_difference"] or 0) < 0]
    return {
        "n_leaked": int(leaked.sum()),
        "largest_difference_from_direct": float(np.abs(table[keys[:3]].to_numpy() - direct).max()),
        "mean": table.mean().to_dict(),
        "inflation_range": [table["inflation"].min(), table["inflation"].max()],
        "pairs_swapped": len(swapped),
        "beyond_the_noise": sum(not each["within_noise"] for each in swapped),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    figures = published_models(parser.parse_args().data)
    figures["coverage"] = {name: coverage(*case) for name, case in PLANTED.items()}
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
