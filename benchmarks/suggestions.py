"""The groups suggested for folders of images, and for CIFAR-10 under plain names. Prints a line of JSON for each.

    python -m benchmarks.suggestions camvid milk-jugs --cifar DIR/cifar10

A folder's CSV files give its columns, joined by their first column to the images' names.
"""

import argparse
import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from PIL import Image

from benchmarks.copy_sets import parquet_images
from mismatch_audit.copies.suggest import suggest_groups
from mismatch_audit.measure.detail import detail

CLASSES = ["plane", "car", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]


def report(name: str, details: Sequence[np.ndarray], **hints: Any) -> None:
    found = suggest_groups(len(details), lambda rows: [details[row] for row in rows], **hints)
    rows = [
        [one.option, one.description, int(one.groups.max()) + 1, round(one.resemblance, 2)] for one in found
    ]
    print(json.dumps({"set": name, "option_description_groups_resemblance": rows}), flush=True)


def from_folder(folder: Path) -> None:
    files = [file for file in sorted(folder.rglob("*")) if file.suffix.lower() in (".jpg", ".jpeg", ".png")]
    files = [file for file in files if not file.parent.name.endswith("annot")]
    listed = {}
    for sheet in folder.glob("*.csv"):
        for row in csv.DictReader(sheet.read_text(encoding="utf-8").splitlines()):
            listed[Path(next(iter(row.values()))).stem] = row
    names = {name for row in listed.values() for name in row}
    columns = {
        name: np.array([listed.get(file.stem, {}).get(name) for file in files]) for name in sorted(names)
    }
    details = [detail(np.asarray(Image.open(file).convert("RGB"))) for file in files]
    report(
        folder.name, details, paths=[file.relative_to(folder).as_posix() for file in files], columns=columns
    )


def from_cifar(folder: Path) -> None:
    details = [detail(image) for image in parquet_images(folder, "test")]
    labels = pq.read_table(sorted(folder.glob("test-*.parquet")))["label"].to_numpy()
    for name in ("{row}.png", "{word}.{row}.jpg", "{word}/{row}.png", "{label}_{row}.png"):
        paths = [name.format(row=row, word=CLASSES[label], label=label) for row, label in enumerate(labels)]
        report(f"CIFAR-10 as {name}", details, paths=paths)
        report(f"CIFAR-10 as {name}, with labels", details, paths=paths, labels=labels)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--cifar", type=Path, help="a folder with CIFAR-10's test-*.parquet")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        from_folder(folder)
    if arguments.cifar:
        from_cifar(arguments.cifar)


if __name__ == "__main__":
    main()
