"""On random splits, how often do `impact`'s intervals cover zero, and how often is any image called an outlier?"""

import argparse
import json

import numpy as np
import torch

from benchmarks.false_alarms import SEED, null_cases
from mismatch_audit.checks.mismatch.consequences import impact_of, outliers_of
from mismatch_audit.stats.verdict.sample import Sample, select

CPU = torch.device("cpu")


def outcome(sample: Sample, seed: int) -> list[float]:
    """Whether each interval covers 0 (NaN with too few groups), both were given, and any outlier was confirmed."""
    impact = impact_of(sample, select(sample, seed).independent, seed, CPU)
    intervals, outliers = (impact["accuracy_drop_ci"], impact["png_gap_ci"]), outliers_of(sample, CPU)
    covered = [each[0] <= 0 <= each[1] if each else np.nan for each in intervals]
    return [*covered, None not in intervals, bool(outliers and outliers.confirmed.any())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--crops", required=True, help="an npz of images, labels and groups")
    parser.add_argument("--draws", type=int, default=500)
    arguments = parser.parse_args()
    figures = {}
    for name, draw in null_cases(arguments.dataset, arguments.crops)[0].items():
        found = [outcome(draw(np.random.default_rng([SEED, k])), k) for k in range(arguments.draws)]
        keys = ("accuracy_drop covered", "png_gap covered", "both given", "any outlier")
        figures[name] = dict(zip(keys, np.nanmean(found, axis=0).tolist(), strict=True))
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
