"""The cases of the power benchmark: planted shifts of real images, and the draws that every method sees."""

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from PIL import Image

from benchmarks.standin import lower_resolution
from mismatch_audit import extract_features, load_dataset
from mismatch_audit.data.images.sets import ArrayImages, to_array
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.stats.verdict.sample import Sample

POOL = 5_000  # images that a seed's draws come from
Change = Callable[[np.ndarray], np.ndarray]
Network = tuple[str, int]  # an extractor and its resolution


@dataclass(frozen=True)
class Measures:
    labels: np.ndarray
    features: np.ndarray
    properties: np.ndarray
    hashes: np.ndarray

    def take(self, rows: np.ndarray) -> "Measures":
        return Measures(*(values[rows] for values in vars(self).values()))


def measures(images: np.ndarray, labels: np.ndarray, network: Network = ("resnet18", 64)) -> Measures:
    measured, rows = Measurements(ArrayImages(images)), np.arange(len(images))
    features = extract_features(images, extractor=network[0], resolution=network[1])
    return Measures(
        labels, features, measured.properties(rows), np.array(measured.hashes(rows), dtype=object)
    )


def joined(*parts: Measures) -> Measures:
    return Measures(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def as_sample(
    train: Measures, test: Measures, groups: np.ndarray | None = None, clusters: np.ndarray | None = None
) -> Sample:
    both = joined(train, test)
    rows = np.arange(len(both.labels))
    in_test = rows >= len(train.labels)
    return Sample(
        in_test,
        both.labels,
        groups,
        rows,
        list(both.hashes),
        both.features,
        both.properties,
        clusters=clusters,
    )


def random_pool(dataset: str, seed: int, size: int = POOL) -> tuple[np.ndarray, np.ndarray]:
    pool = load_dataset(dataset).pool
    chosen = pool.take(np.random.default_rng(seed).permutation(len(pool))[:size])
    return to_array(chosen.images), chosen.labels


def jpeg(images: np.ndarray, quality: int) -> np.ndarray:
    def once(image: np.ndarray) -> np.ndarray:
        buffer = io.BytesIO()
        Image.fromarray(image).save(buffer, "JPEG", quality=quality)
        return np.asarray(Image.open(buffer))

    return np.stack([once(image) for image in images])


def rotated(images: np.ndarray, degrees: float) -> np.ndarray:
    """With the corners filled by reflection, since black corners would give it away."""
    padded = np.pad(images, ((0, 0), (8, 8), (8, 8), (0, 0)), mode="reflect")
    turned = [Image.fromarray(image).rotate(degrees, Image.Resampling.BICUBIC) for image in padded]
    return np.stack(turned)[:, 8:-8, 8:-8]


def added(images: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.rint(images + values).clip(0, 255).astype(np.uint8)


def noisy(images: np.ndarray, sd: float) -> np.ndarray:
    return added(images, np.random.default_rng(0).normal(0, sd, images.shape))


@dataclass(frozen=True)
class Case:
    size: int  # images in test
    change: Change | None = None  # of the test images
    share: float = 1.0  # of them
    only_class: int | None = None
    kind: str = "change"
    train_size: int | None = None  # if not that of test


CASES = {
    "no shift": Case(250),
    "low-resolution stand-in": Case(250, kind="stand-in"),
    "JPEG, quality 90": Case(50, lambda images: jpeg(images, 90)),
    "noise, sd 2": Case(50, lambda images: noisy(images, 2)),
    "colour cast, +3 red -3 blue": Case(150, lambda images: added(images, np.array([3, 0, -3]))),
    "rotation, 3 degrees": Case(50, lambda images: rotated(images, 3)),
    "10% CIFAKE": Case(250, share=0.10, kind="foreign"),
    "25% CIFAKE": Case(250, share=0.25, kind="foreign"),
    "one class upside down": Case(250, lambda images: images[:, ::-1], only_class=7),
    "missing sub-population": Case(250, share=0.25, kind="missing"),
}
# Shifts of what the images show, to which measures of tone and sharpness are nearly blind.
CONTENT_CASES = {
    "20% upside down": Case(200, lambda images: images[:, ::-1], 0.20, train_size=400),
    "15% turned a quarter": Case(200, lambda images: np.rot90(images, axes=(1, 2)), 0.15, train_size=400),
    "15% wrong labels": Case(200, share=0.15, kind="wrong labels", train_size=400),
    "a fifth of each class missing from test": Case(200, share=0.2, kind="not in test", train_size=400),
    "a fifth of each class missing from train": Case(200, share=0.2, kind="not in train", train_size=400),
}


class Draws:
    """One seed's pool of images, and each case's train and test sets from it, which never share an image."""

    def __init__(
        self,
        dataset: str,
        foreign: str,
        heights: str,
        seed: int,
        network: Network = ("resnet18", 64),
        pool: int = POOL,
    ) -> None:
        self.images, self.labels = random_pool(dataset, seed, pool)
        self.measures = partial(measures, network=network)
        self.foreign, self.heights, self.seed = foreign, heights, seed
        self.clean = self.measures(self.images, self.labels)
        self.sides = cache(self._sides)

    def _sides(self, case: Case) -> tuple[Measures, Measures]:
        if case.kind == "stand-in":
            rng, heights = np.random.default_rng(self.seed), np.load(self.heights)
            train, test = (
                self.measures(
                    lower_resolution(self.images, heights[f"{side}_digit_height"], rng), self.labels
                )
                for side in ("train", "test")
            )
            return train, test
        if case.kind == "foreign":
            return self.clean, self.measures(*random_pool(self.foreign, self.seed, len(self.labels)))
        if case.change is None:
            return self.clean, self.clean
        return self.clean, self.measures(case.change(self.images), self.labels)

    def draw(self, case: Case, number: int) -> tuple[Measures, Measures]:
        rng = np.random.default_rng([self.seed, number])
        train, changed = self.sides(case)
        order, n_train = rng.permutation(len(self.labels)), case.train_size or case.size
        first, rest = np.split(order, [n_train])
        if case.kind in ("not in test", "not in train"):
            absent = self._clusters(case.share, rng)
            first, rest = np.array_split(order, 2)
            if case.kind == "not in test":
                rest = rest[~absent[rest]]
            else:
                first = first[~absent[first]]
            return train.take(first[:n_train]), train.take(rest[: case.size])
        if case.kind == "missing":
            absent = self._sub_population(case.share, rng)
            return train.take(first), train.take(rest[~absent[rest]][: case.size])
        rows = rest[: case.size]
        hit = np.arange(case.size) < round(case.share * case.size)
        if case.kind == "wrong labels":
            classes = self.labels.max() + 1
            changed = replace(train, labels=(self.labels + rng.integers(1, classes, len(order))) % classes)
        if case.only_class is not None:
            hit &= self.labels[rows] == case.only_class
        return train.take(first), joined(changed.take(rows[hit]), self.clean.take(rows[~hit]))

    @cached_property
    def _other_features(self) -> np.ndarray:
        features = extract_features(self.images, extractor="dinov2", resolution=84)
        return features / np.linalg.norm(features, axis=1, keepdims=True)

    def _clusters(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """In each class, the images nearest to a random one of them, by a network that the verdict does not see."""
        chosen = np.zeros(len(self.labels), bool)
        for label in np.unique(self.labels):
            rows = np.flatnonzero(self.labels == label)
            likeness = self._other_features[rows] @ self._other_features[rng.choice(rows)]
            chosen[rows] = likeness > np.quantile(likeness, 1 - share)
        return chosen

    def _sub_population(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """In each class, the images whose thumbnails are most like one random image's: a kind of scene."""
        thumbnails = (
            self.images.reshape(-1, 4, 8, 4, 8, 3)[:, :, ::2, :, ::2].mean(axis=(2, 4)).reshape(-1, 48)
        )
        distance = np.linalg.norm(thumbnails - thumbnails[rng.integers(len(thumbnails))], axis=1)
        limits = np.array(
            [np.quantile(distance[self.labels == c], share) for c in range(self.labels.max() + 1)]
        )
        return distance < limits[self.labels]
