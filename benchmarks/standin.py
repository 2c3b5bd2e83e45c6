"""The low-resolution stand-in for SVHN: any 32 px dataset, blurred as much as SVHN's digits are.

Each image gets the height of a random digit from the same split of SVHN, and if that is under 32 px it is shrunk to
it and enlarged again. `--heights` is an npz of `train_digit_height` and `test_digit_height`: the heights of the boxes
in SVHN's format 1, in pixels.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from mismatch_audit import load_dataset
from mismatch_audit.data.images.sets import to_array


def lower_resolution(images: np.ndarray, heights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    lowered = images.copy()
    for row, height in enumerate(rng.choice(heights, len(images)).clip(6, None).tolist()):
        if height < 32:
            small = Image.fromarray(images[row]).resize((height, height), Image.Resampling.BOX)
            lowered[row] = small.resize((32, 32), Image.Resampling.BICUBIC)
    return lowered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cifar10")
    parser.add_argument("--heights", type=Path, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    dataset, heights = load_dataset(arguments.dataset), np.load(arguments.heights)
    rng = np.random.default_rng(0)
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name, split in (("train", dataset.train), ("test", dataset.test)):
        images = lower_resolution(to_array(split.images), heights[f"{name}_digit_height"], rng)
        np.savez(
            arguments.output / f"{name}.npz",
            images=images,
            labels=split.labels,
            label_names=dataset.class_names,
        )


if __name__ == "__main__":
    main()
