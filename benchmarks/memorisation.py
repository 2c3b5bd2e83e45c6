"""How often are held-out images called memorised, as they are and with 5% replaced by noisy mirrored train images?

All candidates are searched together once, as `audit samples` searches one set, and each draw takes some of them.
"""

import argparse
import json

import numpy as np
import torch

from benchmarks.shifts import noisy, random_pool
from benchmarks.timing import empty_cache
from mismatch_audit.copies.links import find_links
from mismatch_audit.data.images.sets import ArrayImages
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.stats.memorisation import copying_p_value

ALPHA, SHARE, NOISE = 0.05, 0.05, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--samples", type=int, default=1000, help="and as many test images")
    arguments = parser.parse_args()
    train, held_out = np.split(random_pool(arguments.dataset, 2026, 20_000)[0], 2)
    images = np.concatenate([train, held_out, noisy(train[:2000, :, ::-1], NOISE)])
    with empty_cache():
        sets = [(Measurements(ArrayImages(images)), np.arange(len(images)))]
        links = find_links(sets, torch.device("cpu"), Cluster())
    own, others = np.split(links.numbers[0], [len(train)])
    is_copy = np.isin(np.arange(len(others)), list(links.matches(others, own)))
    real, planted = np.split(is_copy, [len(held_out)])

    found, size = [], arguments.samples
    for number in range(arguments.draws):
        rng = np.random.default_rng([2026, number])
        samples, test = np.split(rng.permutation(real)[: 2 * size], 2)
        count = round(SHARE * size)
        mixed = np.concatenate([samples[count:], rng.permutation(planted)[:count]])
        found.append([copying_p_value(each, test) <= ALPHA for each in (samples, mixed)])
    rates = dict(zip(("held_out", "with_copies"), np.mean(found, axis=0).tolist(), strict=True))
    print(json.dumps({"memorised": rates, "real_copies": real.mean(), "planted_found": planted.mean()}))


if __name__ == "__main__":
    main()
