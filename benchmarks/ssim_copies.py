"""What the search by SSIM finds and misses: planted copies, look-alikes, and its shortlist against brute force."""

import argparse
import json

import numpy as np
import torch
from PIL import Image

from benchmarks.shifts import Change, jpeg, random_pool
from mismatch_audit.copies.ssim import similar_pairs, ssim
from mismatch_audit.core.options.shared import DEFAULT_SSIM

CPU = torch.device("cpu")
PAPER_SSIM = 0.6


def round_trip(images: np.ndarray, side: int) -> np.ndarray:
    there = (Image.fromarray(image).resize((side, side), Image.Resampling.BICUBIC) for image in images)
    return np.stack([image.resize((32, 32), Image.Resampling.BICUBIC) for image in there])


PLANTS: dict[str, Change] = {
    "JPEG, quality 75": lambda images: jpeg(images, 75),
    "5% brighter": lambda images: np.rint(images * 1.05).clip(0, 255).astype(np.uint8),
    "resized to 24 px and back": lambda images: round_trip(images, 24),
    "resized to 64 px and back": lambda images: round_trip(images, 64),
}


def planted_recall(images: np.ndarray, plant: Change, threshold: float, count: int) -> float:
    found = similar_pairs(plant(images[:count]), images, threshold, CPU)
    return float((found.query == found.corpus).sum() / count)


def across_groups(images: np.ndarray, groups: np.ndarray, threshold: float) -> float:
    """The share of images that match one of another group."""
    found = similar_pairs(images, images, threshold, CPU)
    return len(np.unique(found.query[groups[found.query] != groups[found.corpus]])) / len(images)


def shortlist_recall(queries: np.ndarray, corpus: np.ndarray) -> dict[float, dict[str, int]]:
    """Of the queries that have a match by brute force, how many have one by the shortlist."""
    blocks = np.array_split(corpus, max(1, len(corpus) // 64))
    best = np.array([max(ssim(np.broadcast_to(q, b.shape), b, CPU).max() for b in blocks) for q in queries])
    return {
        t: {
            "brute_force": int((best > t).sum()),
            "found": len(similar_pairs(queries, corpus, t, CPU).best().query),
        }
        for t in (DEFAULT_SSIM, PAPER_SSIM)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--crops", required=True, help="an npz of images and groups")
    arguments = parser.parse_args()
    images, crops = random_pool(arguments.dataset, 0, 20_000)[0], np.load(arguments.crops)
    digits, odd = crops["images"], crops["groups"] % 2 == 1
    planted = np.concatenate([plant(images[:25]) for plant in PLANTS.values()])
    found = {
        "planted": {
            name: planted_recall(images, plant, DEFAULT_SSIM, 2000) for name, plant in PLANTS.items()
        },
        "across_groups": {t: across_groups(digits, crops["groups"], t) for t in (DEFAULT_SSIM, PAPER_SSIM)},
        "shortlist": {
            "100 planted copies among 4,000": shortlist_recall(planted, images[:4000]),
            "600 other images among 4,000": shortlist_recall(images[-600:], images[:4000]),
            "crops of odd groups among the even": shortlist_recall(digits[odd], digits[~odd]),
        },
    }
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
