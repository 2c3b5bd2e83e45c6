"""The datasets of a gaps study: one set of classes, balanced training subsets, and what to warn of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mismatch_audit.core.description import contents
from mismatch_audit.core.keys import Contents
from mismatch_audit.data.images.sets import ImageSet, JoinedImages, pixel_hash, to_array
from mismatch_audit.data.names import class_key
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset, Split
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.words import counted

LARGEST_SIDE = 64  # beyond it, networks with a stride-1 stem are slow enough that the user should choose
CLASS_MIX_TOLERANCE = 0.01  # total variation, which bounds how far the mix can move an accuracy


@dataclass(frozen=True)
class LabelledSplit:
    """One split, with labels that index the source's class names."""

    dataset: str
    images: ImageSet
    labels: np.ndarray
    groups: np.ndarray | None


@dataclass(frozen=True)
class Aligned:
    """Splits by role: `src`, `tgt`, and for further test sets `also1`, `also2` and so on."""

    class_names: tuple[str, ...]
    train: dict[str, LabelledSplit]  # without `tgt` if the target is a test set only
    test: dict[str, LabelledSplit]
    notes: tuple[str, ...]
    contents: dict[str, Contents]  # by dataset, the source first

    def counts(self, part: LabelledSplit) -> np.ndarray:
        return np.bincount(part.labels, minlength=len(self.class_names))


def align(datasets: Sequence[Dataset]) -> Aligned:
    """`datasets` are the source, the target and any further test sets."""
    roles = ["src", "tgt", *(f"also{k}" for k in range(1, len(datasets) - 1))]
    # Datasets from Python objects all have one name.
    names = distinct([dataset.name for dataset in datasets])
    datasets = [replace(dataset, name=name) for dataset, name in zip(datasets, names, strict=True)]
    source = datasets[0]
    if not len(source.train):
        raise AuditError(f"{source.name} has no train split, so it can be --target but not --source.")
    train, test = {}, {}
    for role, dataset in zip(roles, datasets, strict=True):
        if not len(dataset.test):
            raise AuditError(f"{dataset.name} has no test or validation split.")
        numbers = _class_numbers(source, dataset)
        test[role] = _part(dataset.name, dataset.test, numbers)
        if role in ("src", "tgt") and len(dataset.train):
            train[role] = _part(dataset.name, dataset.train, numbers)
    class_names = tuple(_classes(source).values())
    if len(class_names) < 2:
        raise AuditError(f"There is only one class, {class_names[0]}. A classifier needs two or more.")
    notes = [f"{dataset.title}: {note}" for dataset in datasets for note in dataset.notes]
    for dataset in datasets:
        if unused := [split for split in dataset.split_sizes if split not in dataset.sides]:
            notes.append(f"{dataset.title}: left out of this study: {listing(unused)}.")
    return Aligned(
        class_names, train, test, tuple(notes), {dataset.name: contents(dataset) for dataset in datasets}
    )


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with the position added to any that occurs twice."""
    return [name if names.count(name) == 1 else f"{name} ({k})" for k, name in enumerate(names, 1)]


def _part(name: str, split: Split, numbers: np.ndarray) -> LabelledSplit:
    return LabelledSplit(name, split.images, numbers[split.labels], split.groups)


def _classes(dataset: Dataset) -> dict[int, str]:
    """The names of those in train or test, by their numbers."""
    if dataset.pool.labels is None:
        raise AuditError(f"{dataset.name} has no labels. Gaps need a class for every image.")
    if unlabelled := int((dataset.pool.labels == UNLABELLED).sum()):
        raise AuditError(
            f"{dataset.name} has {counted(unlabelled, 'image')} with no label. Gaps need a class for every image."
        )
    return {label: dataset.class_names[label] for label in np.unique(dataset.pool.labels).tolist()}


def _class_numbers(source: Dataset, other: Dataset) -> np.ndarray:
    """The study's number for each class of `other`."""
    both = [_classes(source).values(), _classes(other).values()]
    # As within one dataset, letter case is ignored unless it tells two classes apart.
    told_apart = any(len(set(map(class_key, names))) < len(names) for names in both)
    key = str if told_apart else class_key
    ours, theirs = ({key(name): name for name in names} for names in both)
    if ours.keys() != theirs.keys():
        only = [
            f"Only in {dataset.name}: {listing(lone)}."
            for dataset, a, b in ((source, ours, theirs), (other, theirs, ours))
            if (lone := [a[k] for k in a if k not in b])
        ]
        raise AuditError(
            f"The classes cannot be aligned by name. {' '.join(only)}\n"
            "Rename or remove classes until they agree; integer labels take names from `label_names`."
        )
    number = {k: index for index, k in enumerate(ours)}
    return np.array([number.get(key(name), -1) for name in other.class_names])


def images_per_class(data: Aligned, size: int | None) -> tuple[int, list[str]]:
    """How many images of each class go into a training set, and a warning if a rare class makes it few."""
    classes = len(data.class_names)
    scarcest = min(data.train.values(), key=lambda part: data.counts(part).min())
    counts = data.counts(scarcest)
    most = int(counts.min())
    rare = listing(name for name, count in zip(data.class_names, counts, strict=True) if count == most)
    cause = f"the train split of {scarcest.dataset} has {most or 'none'} of: {rare}"
    if not most:
        raise AuditError(
            f"Training needs images of every class, but {cause}.\nAdd some, or remove the class."
        )
    if size is None:
        wasteful = 2 * most * classes < min(len(part.labels) for part in data.train.values())
        return most, [f"Training uses only {most * classes:,} images, because {cause}."] if wasteful else []
    if size < classes:
        raise AuditError(f"--size must be at least {classes:,}, one image for each class.")
    if size // classes > most:
        raise AuditError(f"--size can be at most {most * classes:,}, because {cause}.")
    return size // classes, []


def balanced_rows(labels: np.ndarray, per_class: int, seed: int) -> np.ndarray:
    """Depends on nothing but its arguments, so studies that share a source share its trainings."""
    order = np.random.default_rng(seed).permutation(len(labels))
    return np.sort(np.concatenate([order[labels[order] == label][:per_class] for label in np.unique(labels)]))


def decode_together(sets: Sequence[ImageSet], resolution: int | None) -> list[np.ndarray]:
    """Arrays of one image size and one number of channels."""
    joined = JoinedImages(sets)
    images = to_array(joined, resolution, largest=LARGEST_SIDE)
    if images.shape[1] != images.shape[2]:
        raise AuditError(
            f"The models take square images, not {images.shape[2]} x {images.shape[1]}. "
            "Pass --resolution, such as 32."
        )
    return np.split(images, joined.starts[1:-1])


def class_mix_warnings(data: Aligned) -> list[str]:
    source, *others = data.test.values()
    ours, warnings = data.counts(source) / len(source.labels), []
    for other in others:
        theirs = data.counts(other) / len(other.labels)
        distance, worst = np.abs(ours - theirs).sum() / 2, np.abs(ours - theirs).argmax()
        if distance > CLASS_MIX_TOLERANCE:
            warnings.append(
                f"The test sets have unequal class mixes: {data.class_names[worst]} is {ours[worst]:.1%} of "
                f"{source.dataset} and {theirs[worst]:.1%} of {other.dataset}. That alone can move a gap by "
                f"up to {100 * distance:.1f} points."
            )
    return warnings


def overlap_warnings(
    data: Aligned, train: Mapping[str, np.ndarray], test: Mapping[str, np.ndarray]
) -> list[str]:
    """`train` holds the images that any model is trained on, and `test` all test images, by role."""
    hashes = {role: [pixel_hash(image) for image in images] for role, images in test.items()}
    warnings = []
    for trained, images in train.items():
        seen = {pixel_hash(image) for image in images}
        for tested, part in data.test.items():
            if copies := sum(digest in seen for digest in hashes[tested]):
                warnings.append(
                    f"Test images of {part.dataset} that are pixel-identical to a training image from "
                    f"{data.train[trained].dataset}: {copies:,} of {len(part.labels):,}. They stay in, and "
                    "flatter that accuracy."
                )
    if sorted(hashes["src"]) == sorted(hashes["tgt"]):
        warnings.append("The source and the target have the same test images.")
    return warnings
