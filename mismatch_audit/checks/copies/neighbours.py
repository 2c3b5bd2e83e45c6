"""Figure 4 of Lu et al. (2020): images that pass the SSIM filter, each beside its nearest in the other datasets.

If those neighbours are other pictures, the threshold is low enough.
"""

from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath

import numpy as np

from mismatch_audit.checks.copies.keys import Neighbour, Passing, Sampled
from mismatch_audit.copies.by_ssim import nearest_by_ssim
from mismatch_audit.copies.search import Search, searched_rows
from mismatch_audit.core.blocks import Gallery, Tile
from mismatch_audit.core.result import thumbnail
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.runtime.words import joined, short_name

IMAGES, NEIGHBOURS = 10, 5


def passing(search: Search, others: Mapping[str, Search], copied: Collection[int]) -> list[Passing]:
    """A random image of each class among those with no copy elsewhere; with few classes, more of each."""
    dataset = search.dataset
    rows = np.random.default_rng(0).permutation(np.setdiff1d(searched_rows(dataset), list(copied)))
    if not len(rows):
        return []
    labels = np.zeros(len(dataset), int) if dataset.labels is None else dataset.labels
    turn = np.empty(len(rows), int)  # an image's place among those of its class
    for label in np.unique(labels[rows]):
        turn[labels[rows] == label] = np.arange((labels[rows] == label).sum())
    rows = rows[np.argsort(turn, kind="stable")[:IMAGES]]
    rows = rows[np.argsort(labels[rows], kind="stable")]

    found: list[list[Neighbour]] = [[] for _ in rows]
    for name, other in others.items():
        near = nearest_by_ssim(search, rows, other, NEIGHBOURS)
        for place, row, value in zip(near.query, near.corpus, near.ssim, strict=True):
            found[place].append({**_shown(other, row), "dataset": name, "ssim": value})
    return [
        {**_shown(search, row), "nearest": sorted(nearest, key=lambda each: -each["ssim"])[:NEIGHBOURS]}
        for row, nearest in zip(rows, found, strict=True)
    ]


def _shown(search: Search, row: int) -> Sampled:
    dataset = search.dataset
    return {
        "split": dataset.split_names[dataset.splits[row]],
        "index": int(dataset.index_in_split[row]),
        "path": dataset.images.name(row),
        "label": dataset.class_of(row),
        "thumbnail": thumbnail(search.measurements.thumbnails(np.array([row]), search.thumbnail)[0]),
    }


def _name(image: Sampled) -> str:
    place = f"{'' if image['split'] == UNSPLIT else image['split']} row {image['index']}".strip()
    name = PurePath(image["path"]).name if image["path"] else place
    return f"{name} ({image['label']})" if image["label"] else name


def gallery(images: Sequence[Passing], others: Collection[str], threshold: float) -> Gallery:
    tiles = [
        Tile(
            [each["thumbnail"] for each in (image, *image["nearest"])],
            f"{_name(image)}; SSIM " + ", ".join(f"{each['ssim']:.2f}" for each in image["nearest"]),
        )
        for image in images
    ]
    caption = (
        f"Random images that pass the filter at SSIM {threshold:g}, each followed by its nearest in "
        f"{joined([short_name(name) for name in others])}. If one of those is the same picture, lower --ssim."
    )
    return Gallery("nearest_passing", caption, tiles)
