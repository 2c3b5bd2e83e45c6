"""Recall, false flags and cost of the search for overlaps, beside the duplicate finders. Prints a line of JSON a run.

    python -m benchmarks.overlaps --data DIR --published UNPACKED planted distinct --finders ours imagehash
    python -m benchmarks.overlaps --data DIR scale --size 100000

DIR holds cifar10/*.parquet, and UNPACKED holds blood-cells/, camvid/ and milk-jugs/. Our time is CPU time, from the
stored pictures on. The peak memory is that of the whole process.
"""

import argparse
import json
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import overlap_sets
from benchmarks.aligning import figures
from benchmarks.copy_finders import PEERS, search
from benchmarks.copy_sets import CopySet, parquet_images
from mismatch_audit.measure.thumbnails import THUMBNAILS
from mismatch_audit.overlaps.by_row import grey_of
from mismatch_audit.overlaps.search import find_overlaps

SIDE = 128
PLANTED_SHARE = 0.02  # of the images of `scale`


def overlaps(images: Sequence[np.ndarray]) -> tuple[np.ndarray, float]:
    """The pairs, and the milliseconds an image."""
    pictures = [stored if len(stored := THUMBNAILS["picture"](image)) else image for image in images]
    start = time.process_time()
    pairs, _ = find_overlaps(len(images), enumerate(map(grey_of, pictures)))
    return pairs["images"], 1e3 * (time.process_time() - start) / len(images)


def measure(images: CopySet, finder: str) -> dict[str, Any]:
    if finder == "ours":
        pairs, milliseconds = overlaps(images.images)
        return figures(images, pairs) | {"ms_an_image": round(milliseconds, 1)}
    if finder == "copies":
        found = search(images.images)
        return figures(images, np.stack([found.a, found.b], axis=1))
    return figures(images, PEERS[finder](images.images))


def scale(data: Path, count: int, rng: np.random.Generator) -> dict[str, Any]:
    """A stand-in: each image blends three squares of a wall of photos. The first ones are tiles that share 25%."""
    photos = parquet_images(data / "cifar10", "test").mean(axis=3, dtype=np.float32)
    wall = photos.reshape(100, 100, 32, 32).swapaxes(1, 2).reshape(3200, 3200)
    corners = rng.integers(len(wall) - 2 * SIDE, size=(count, 3, 2))
    planted = round(PLANTED_SHARE * count / 2)
    corners[1 : 2 * planted : 2] = corners[: 2 * planted : 2] + SIDE // 2

    def greys() -> Iterator[np.ndarray]:
        for own in corners:
            yield (sum(wall[y : y + SIDE, x : x + SIDE] for y, x in own) / 3).astype(np.uint8)

    start = time.process_time()
    pairs = find_overlaps(count, enumerate(greys()))[0]["images"]
    seconds = time.process_time() - start
    found = int(((pairs[:, 0] // 2 == pairs[:, 1] // 2) & (pairs[:, 1] < 2 * planted)).sum())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cost = {"cpu_seconds": round(seconds), "peak_gb": round(peak / 1e9, 2)}
    return {"images": count, "found": found, "planted": planted, "other_pairs": len(pairs) - found} | cost


def sets_of(name: str, arguments: argparse.Namespace, rng: np.random.Generator) -> dict[str, CopySet]:
    if name == "distinct":
        return overlap_sets.distinct(arguments.data, arguments.size, rng)
    photos = overlap_sets.real_photos(arguments.published, 40, rng)
    return {kind: overlap_sets.planted(kind, photos, arguments.data, rng) for kind in overlap_sets.KINDS}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="+", choices=["planted", "distinct", "scale"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--published", type=Path, default=Path())
    parser.add_argument("--finders", nargs="+", choices=["ours", "copies", *PEERS], default=["ours"])
    parser.add_argument("--size", type=int, default=300, help="of each distinct set, or of scale")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for chosen in arguments.sets:
        rng = np.random.default_rng(arguments.seed)
        if chosen == "scale":
            print(json.dumps(scale(arguments.data, arguments.size, rng)))
            continue
        for name, images in sets_of(chosen, arguments, rng).items():
            for finder in arguments.finders:
                print(json.dumps({"set": name, "finder": finder} | measure(images, finder)), flush=True)


if __name__ == "__main__":
    main()
