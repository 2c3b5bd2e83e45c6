"""Detection data: false alarms on random splits, power on box size, and the cost of a large COCO file."""

import argparse
import json
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.timing import audit_cost, python_cost
from mismatch_audit import load_dataset
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.options import ExtractorOptions
from mismatch_audit.stats.verdict.annotation_shift import Objects
from mismatch_audit.stats.verdict.judge import Rules, Verdict, judge
from mismatch_audit.stats.verdict.sample import Sample

ALPHA, SEED, PERMUTATIONS = 0.05, 2026, 999
SCALES = (0.95, 0.9, 0.8)  # of the test boxes' sides
COCO_IMAGES, COCO_BOXES, OUTLINE_POINTS = 120_000, 900_000, 30


def rates(source: str, draws: int) -> dict[str, float]:
    """Each draw gives test as many of all the dataset's images as it has, at random."""
    dataset = load_dataset(source)
    rows = np.arange(len(dataset))
    measured = Measurements(
        dataset.images, FeatureSource(ExtractorOptions(extractor="resnet18", resolution=64))
    )
    stored = dataset.annotations_of(rows)
    assert stored is not None
    objects = Objects(stored.images, stored.labels, stored.boxes)
    values = measured.hashes(rows), measured.features(rows), measured.properties(rows)

    def verdict(draw: int, scale: float) -> Verdict:
        in_test = np.random.default_rng([SEED, draw]).permutation(len(rows)) < len(dataset.test)
        scaled = replace(objects, boxes=objects.boxes * np.where(in_test, scale, 1)[objects.images, None])
        sample = Sample(in_test, dataset.labels, dataset.groups, rows, *values, scaled)
        return judge(sample, Rules(ALPHA, PERMUTATIONS, draw), torch.device("cpu"))

    matched = [verdict(draw, 1.0) for draw in range(draws)]
    found = {
        "false alarms": np.mean([bool(each.mismatch) for each in matched]),
        "of which by the annotations": np.mean(["labels" in each.reasons for each in matched]),
        "the annotations' own p at most 0.05": np.mean(
            [each.annotation_shift.p_value <= ALPHA for each in matched]
        ),
    }
    for scale in SCALES:
        found[f"caught, boxes × {scale}"] = np.mean(
            ["labels" in verdict(draw, scale).reasons for draw in range(draws // 10)]
        )
    return {name: float(rate) for name, rate in found.items()}


def write_coco(root: Path) -> float:
    """Tiny images, with annotations as large as COCO's. Returns the megabytes of the train file."""
    rng = np.random.default_rng(SEED)
    for split, images, boxes in (("val", 5000, 37_000), ("train", COCO_IMAGES, COCO_BOXES)):
        (root / f"{split}2017").mkdir()
        ids = range(images) if split == "train" else range(COCO_IMAGES, COCO_IMAGES + images)
        for number in ids:
            pixels = rng.integers(256, size=(8, 8, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(root / f"{split}2017/{number:012}.jpg")
        top = {
            "categories": [{"id": number, "name": f"class {number}"} for number in range(80)],
            "images": [{"id": n, "file_name": f"{n:012}.jpg", "width": 640, "height": 480} for n in ids],
        }
        file = root / "annotations" / f"instances_{split}2017.json"
        file.parent.mkdir(exist_ok=True)
        with file.open("w", encoding="utf-8") as stream:
            stream.write(json.dumps(top)[:-1] + ', "annotations": [')
            for number in range(boxes):
                values = rng.uniform(1, 400, 4 + 2 * OUTLINE_POINTS).round(2).tolist()
                annotation = {
                    "id": number,
                    "image_id": ids[number % images],
                    "category_id": number % 79,
                    "iscrowd": 0,
                    "bbox": values[:4],
                    "segmentation": [values[4:]],
                }
                stream.write(("," if number else "") + json.dumps(annotation))
            stream.write("]}")
    return file.stat().st_size / 1e6


def coco_cost() -> dict[str, object]:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "coco")
        root.mkdir()
        train_file = root / "annotations" / "instances_train2017.json"
        ours = f"import mismatch_audit; mismatch_audit.load_dataset({str(root)!r})"
        peer = f"from pycocotools.coco import COCO; COCO({str(train_file)!r})"
        return {
            "megabytes": write_coco(root),
            "open": asdict(python_cost("-c", ours)),
            "pycocotools": asdict(python_cost("-c", peer)),
            "remix": asdict(audit_cost("remix", root, "-o", Path(scratch, "remix"))),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", help="with boxes; without it, only the COCO file is measured")
    parser.add_argument("--draws", type=int, default=2000)
    arguments = parser.parse_args()
    figures = rates(arguments.dataset, arguments.draws) if arguments.dataset else coco_cost()
    json.dump(figures, sys.stdout, indent=1)


if __name__ == "__main__":
    main()
