"""Small jobs and the search for copies, beside an earlier release from this checkout's git history. Prints JSON.

Whole processes with empty caches. The two releases take turns, so that a slow spell of the machine falls on both.
"""

import argparse
import compileall
import io
import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import python_cost, spread

HERE = Path(__file__).parents[1]
ROUNDS = 3
DIGITS = ("--dataset", "digits", "--extractor", "pixels")
Contender = tuple[Path, tuple[object, ...]]  # a checkout, and the arguments of `audit`


def in_turns(contenders: dict[str, Contender]) -> dict[str, Any]:
    """The first is the earlier release's."""
    costs = [
        [
            python_cost("-m", "mismatch_audit", *words, checkout=checkout)
            for checkout, words in contenders.values()
        ]
        for _ in range(ROUNDS)
    ]
    seconds = np.array([[cost.seconds for cost in each] for each in costs])
    return {
        name: {
            "seconds": spread(seconds[:, column]),
            "speedup": spread(seconds[:, 0] / seconds[:, column]),
            "peak_gb": max(each[column].peak_gb for each in costs),
        }
        for column, name in enumerate(contenders)
    }


def small(earlier: Path, data: Path) -> dict[str, Any]:
    contenders: dict[str, Contender] = {
        "earlier report": (earlier, ("report", *DIGITS, "-o", earlier / "theirs")),
        "report": (HERE, ("report", *DIGITS, "-o", earlier / "ours")),
        "check": (HERE, ("check", *DIGITS)),
        "check with ResNet-18": (HERE, ("check", "digits")),
    }
    return in_turns(contenders)


def leaks(earlier: Path, data: Path) -> dict[str, Any]:
    words = ("leaks", "--dataset", data / "cifar10")
    return in_turns({"earlier leaks": (earlier, words), "leaks": (HERE, words)})


def search(earlier: Path, data: Path) -> dict[str, Any]:
    """The search alone, by each release's own `benchmarks.aligning`."""
    figures = {}
    for images in ("cifair", "blends --size 30000", "blends --size 300000"):
        for name, checkout in (("earlier", earlier), ("now", HERE)):
            words = ["-m", "benchmarks.aligning", "--data", str(data), "--seed", "7", *images.split()]
            printed = subprocess.check_output([sys.executable, *words], cwd=checkout)
            print(name, printed.decode(), file=sys.stderr)
            figures[f"{name}, {images}"] = json.loads(printed)
    return figures


PARTS = {"small": small, "leaks": leaks, "search": search}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--data", type=Path, required=True, help="holds cifar10/*.parquet")
    parser.add_argument("--commit", default="fd7e0b3", help="by default, release 0.2.0")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", arguments.commit], cwd=HERE)
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(folder, filter="data")
        for checkout in (Path(folder), HERE):
            compileall.compile_dir(checkout / "mismatch_audit", quiet=1)  # as pip does when it installs
        for part in arguments.parts:
            print(json.dumps({part: PARTS[part](Path(folder), arguments.data.absolute())}), flush=True)


if __name__ == "__main__":
    main()
