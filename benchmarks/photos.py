"""`audit report` on large photos, first run and rerun, beside only decoding them on the same cores."""

import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.scale import places
from benchmarks.shifts import random_pool
from benchmarks.timing import python_cost, seconds
from mismatch_audit.cli.app import run

COUNT, SIZE = 500, (4000, 3000)
_START_UP = ("timm", "mismatch_audit.checks.commands.report", "mismatch_audit.render.files")


def write_photos(dataset: str, folder: Path) -> None:
    """A photo is one mosaic of real images, with another image enlarged over most of it."""
    images, labels = random_pool(dataset, 0, 1200 + COUNT)
    mosaic = images[-1200:].reshape(30, 40, *images.shape[1:]).swapaxes(1, 2)
    photo = Image.fromarray(mosaic.reshape(30 * images.shape[1], -1, 3)).resize(SIZE)
    for row, path in places(folder, labels[:COUNT], COUNT, ".jpg"):
        photo.paste(Image.fromarray(images[row]).resize((2400, 2400)), (800, 300))
        photo.save(path, quality=90)


def time_all(folder: Path, device: str) -> dict[str, float]:
    """In a process of its own, so that its imports can be left out and its memory measured."""

    def decode_all() -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda file: np.asarray(Image.open(file)).shape, (folder / "data").rglob("*.jpg")))

    def report() -> None:
        options = ["--extractor", "resnet18", "--device", device, "-o", str(folder / "out")]
        if run(["report", "--dataset", str(folder / "data"), *options]):
            raise SystemExit("The audit failed.")

    for module in _START_UP:
        import_module(module)
    return {"decoding": seconds(decode_all), "first": seconds(report), "rerun": seconds(report)}


def measure(dataset: str, device: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        write_photos(dataset, Path(scratch, "data"))
        megabytes = sum(file.stat().st_size for file in Path(scratch).rglob("*.jpg")) / COUNT / 1e6
        cost = python_cost("-m", "benchmarks.photos", scratch, device)
        times = json.loads(Path(scratch, "times.json").read_text(encoding="utf-8"))
    ratios = {run: times[run] / times["decoding"] for run in ("first", "rerun")}
    return {"mb_a_photo": megabytes, "seconds": times, "times_decoding": ratios, "peak_gb": cost.peak_gb}


if __name__ == "__main__":
    scratch, device = Path(sys.argv[1]), sys.argv[2]
    (scratch / "times.json").write_text(json.dumps(time_all(scratch, device)), encoding="utf-8")
