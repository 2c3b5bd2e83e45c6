"""Does cost grow no faster than the data? Writes its own datasets from a real one: about 3 GB of scratch files."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import scipy.io
from PIL import Image

from benchmarks.shifts import random_pool
from benchmarks.timing import Cost, audit_cost
from benchmarks.whole_audit import SVHN

EXTRACTOR = ("--extractor", "resnet18", "--resolution", 64)


def places(root: Path, labels: np.ndarray, count: int, suffix: str) -> Iterator[tuple[int, Path]]:
    """For each of `count` files, the row that it shows and its path. A quarter are test."""
    for side in ("train", "test"):
        for label in np.unique(labels):
            (root / side / str(label)).mkdir(parents=True)
    for number in range(count):
        row = number % len(labels)
        yield row, root / ("train" if number % 4 else "test") / str(labels[row]) / f"{number}{suffix}"


def files(images: np.ndarray, labels: np.ndarray, scratch: Path) -> Iterator[tuple[str, Cost]]:
    for count in (30_000, 300_000):
        root = scratch / str(count)
        for number, (row, path) in enumerate(places(root, labels, count, ".bmp")):
            image = images[row].copy()
            image[0, 0, 0] ^= number // len(labels)  # so that no file is a copy
            Image.fromarray(image).save(path)
        yield f"fid, {count:,} files", audit_cost("fid", "--dataset", root, "--size", 500, *EXTRACTOR)
        yield f"remix, {count:,} files", audit_cost("remix", root, "-o", scratch / f"remix{count}")


def mat(images: np.ndarray, labels: np.ndarray, scratch: Path) -> Iterator[tuple[str, Cost]]:
    (scratch / "mat").mkdir()
    for side, count in zip(("train", "test"), SVHN, strict=False):
        rows = np.random.default_rng(count).integers(len(images), size=count)
        content = {"X": images[rows].transpose(1, 2, 3, 0), "y": labels[rows, None] + 1}
        scipy.io.savemat(scratch / "mat" / f"{side}_32x32.mat", content)
    yield "remix, 99,289 images in .mat", audit_cost("remix", scratch / "mat", "-o", scratch / "remix")


PARTS = {"files": files, "mat": mat}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10", help="labelled colour images of one size")
    parser.add_argument("--only", action="append", choices=PARTS, help="can be given several times")
    arguments = parser.parse_args()
    pool, figures = random_pool(arguments.dataset, 0, 30_000), {}
    for part in arguments.only or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            for name, cost in PARTS[part](*pool, Path(scratch)):
                figures[name] = asdict(cost)
                print(name, cost, file=sys.stderr)
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
