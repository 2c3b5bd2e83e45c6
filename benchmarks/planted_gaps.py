"""Does `audit gaps` find the gap that was planted, and only that one?

Both splits of a dataset are cut into disjoint halves. One half is the source; the other, changed or not, is
the target. Prints JSON, and exits with 1 if a case comes out wrong.
"""

import argparse
import json
import sys

import numpy as np

from mismatch_audit import audit_gaps, load_dataset
from mismatch_audit.data.images.sets import to_array

BLANKED_SHARE = 0.25
PLANTED_ABOVE, ABSENT_WITHIN = 10.0, 2.5  # points


def blanked(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    changed = images.copy()
    changed[rng.permutation(len(images))[: round(BLANKED_SHARE * len(images))]] = 128
    return changed


# Each case's change to the target's images, and the gap that it plants.
CASES = {
    "disjoint samples": (lambda images, rng: images, None),
    "inverted colours": (lambda images, rng: 255 - images, "difference_gap"),
    "a quarter blanked": (blanked, "hardness_gap"),
}


def halves(split, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """Two (images, labels) with the same class counts, give or take one."""
    images, rows = to_array(split.images), np.lexsort((rng.random(len(split)), split.labels))
    return [(images[rows[start::2]], split.labels[rows[start::2]]) for start in (0, 1)]


def planted_gaps(dataset, **options) -> list[dict]:
    rng = np.random.default_rng(0)
    source, other = zip(halves(dataset.train, rng), halves(dataset.test, rng), strict=True)
    rows = []
    for case, (change, planted) in CASES.items():
        target = [(change(images, rng), labels) for images, labels in other]
        [entry] = audit_gaps(source, target, **options).results
        right = all(
            entry[gap] > PLANTED_ABOVE if gap == planted else abs(entry[gap]) <= ABSENT_WITHIN
            for gap in ("hardness_gap", "difference_gap")
        )
        rows.append({"case": case, "planted": planted, "right": right, **entry})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--model", default="convnet_8")
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device", default="auto")
    options = vars(parser.parse_args())
    rows = planted_gaps(load_dataset(options.pop("dataset")), **options)
    print(json.dumps(rows, indent=1))
    sys.exit(not all(row["right"] for row in rows))


if __name__ == "__main__":
    main()
