"""Small datasets with planted faults, and running a finding's repair."""

import csv
import shlex

import numpy as np

from tests.copies.pictures import textures
from tests.samples import encoded, put

QUICK = ["--extractor", "pixels", "--resolution", "4", "--permutations", "199"]
EXACT = ["--ssim", "1"]  # which saves the time of aligning
SIZES = {"train": 40, "val": 12, "test": 12}


def photos(seed=0, sizes=SIZES):
    """{split: (images, labels)}, with detail enough for near copies to be found."""
    images = np.split(np.array(textures(sum(sizes.values()), seed=seed)), np.cumsum([*sizes.values()])[:-1])
    return {split: (own, np.arange(len(own)) % 2) for split, own in zip(sizes, images, strict=True)}


def save_table(root, data, **columns):
    """Images in one folder, and a CSV for each split. `columns` are {split: values}."""
    numbers = iter(np.random.default_rng(0).permutation(1000))
    for split, (images, labels) in data.items():
        names = [f"{next(numbers)}.png" for _ in images]
        for name, image in zip(names, images, strict=True):
            put(root / "images" / name, encoded(image))
        with (root / f"{split}.csv").open("w", newline="") as file:
            cells = [
                names,
                [["cat", "dog"][label] for label in labels],
                *(own[split] for own in columns.values()),
            ]
            csv.writer(file).writerows([["file", "label", *columns], *zip(*cells, strict=True)])
    return root


def save_videos(root, split_of, frames=8):
    """Frames named `clipK_N.png`. Those of one clip share their tone, and are no copies. `split_of(clip, frame)`."""
    clips = 24
    for number, image in enumerate(textures(clips * frames, seed=5)):
        clip, frame = divmod(number, frames)
        put(
            root / split_of(clip, frame) / f"clip{clip}_{frame}.png", encoded(image // 3 + np.uint8(7 * clip))
        )
    return root


def found(entry, check, severity=None):
    return [
        each for each in entry["findings"] if each["check"] == check and severity in (None, each["severity"])
    ]


def repair_words(finding):
    """Its command, and the folder that that writes."""
    words = shlex.split(finding["repair"])[1:]
    return words, words[-1]


def issues(folder):
    with (folder / "issues.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
