"""`load_dataset`: a name, a path or Python objects in, a checked Dataset out."""

import difflib
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.dataset import Dataset, Origin, RawSplit, Split
from mismatch_audit.data.decode import Encoded
from mismatch_audit.data.groups import find_groups
from mismatch_audit.data.images import ImageSet, JoinedImages, Stored, pixels
from mismatch_audit.data.labels import align_classes
from mismatch_audit.data.layouts import NoSplitsError, read_split, read_splits
from mismatch_audit.data.named import NAMED, named_files
from mismatch_audit.data.readers.memory import read_object
from mismatch_audit.data.readers.names import split_of
from mismatch_audit.data.remix import remixed
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.progress import track

_FORMAT_SAMPLE = 200  # files a split


def load_dataset(
    source: Any = None,
    *,
    train: Any = None,
    test: Any = None,
    data_dir: str | Path | None = None,
    groups: str | Path | None = None,
    skip_unreadable: bool = False,
) -> Dataset:
    """Open a dataset without decoding its images.

    `source` is a name from `audit datasets`, a path, or a (train, test) pair or dict. Or give `train` and `test`
    apart. A split is a name, a path, an array, an (images, labels) tuple, a dict with `images` and optionally
    `labels`, `groups` and `label_names`, or a torch Dataset. A loaded dataset is returned as it is.
    """
    if (source is None) == (test is None) or (source is not None and train is not None):
        raise AuditError("Give a dataset (--dataset NAME or PATH), or its splits (--train PATH --test PATH).")
    if isinstance(source, Dataset):
        if groups is not None:
            raise AuditError("This dataset is already loaded. Pass `groups` to load_dataset.")
        return _without_unreadable(source) if skip_unreadable else source
    directory = None if data_dir is None else Path(data_dir).expanduser()
    if _is_path(source):
        name, splits, given = str(source), _stored_splits(source, directory), [source]
    else:
        parts = {"train": train, "test": test} if source is None else _pair(source)
        splits = {side: _one_split(part, side, directory) for side, part in parts.items() if part is not None}
        given = [part for part in parts.values() if _is_path(part)]
        name = " | ".join(map(str, given)) or "dataset"
    paths = tuple(Path(part).expanduser() for part in given if not _named(part))
    dataset = _assemble(name, splits, groups, paths)
    if (known := _named(source)) and NAMED[known].remix_of:
        dataset = replace(remixed(dataset, seed=0), name=name)
    return _without_unreadable(dataset) if skip_unreadable else dataset


def load_any(source: Any, **options: Any) -> Dataset:
    """A dataset, or else a lone set of images as a test split."""
    try:
        return load_dataset(source, **options)
    except NoSplitsError:
        return load_dataset(test=source, **options)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _named(source: Any) -> str | None:
    return source.lower() if isinstance(source, str) and source.lower() in NAMED else None


def _pair(source: Any) -> dict[str, Any]:
    if isinstance(source, Mapping):
        return {split: part for key, part in source.items() if (split := split_of(str(key)))}
    if isinstance(source, tuple | list) and len(source) == 2:
        return {"train": source[0], "test": source[1]}
    raise NoSplitsError(
        f"A dataset is a name, a path, or a (train, test) pair, not a {type(source).__name__}."
    )


def _stored_splits(source: Any, data_dir: Path | None) -> dict[str, RawSplit]:
    if name := _named(source):
        return NAMED[name].read(named_files(name, data_dir))
    path = Path(source).expanduser()
    if not str(source) or not path.exists():
        close = difflib.get_close_matches(str(source).lower(), NAMED, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The names are: {', '.join(NAMED)}."
        raise AuditError(f"'{source}' is neither a named dataset nor a path that exists.\n{hint}")
    return read_splits(path)


def _one_split(part: Any, side: str, data_dir: Path | None) -> RawSplit:
    """A lone split, or this side of a whole dataset."""
    if not _is_path(part):
        return read_object(part)
    if (name := _named(part)) and NAMED[name].remix_of:
        dataset = load_dataset(name, data_dir=data_dir)
        split = getattr(dataset, side)
        return RawSplit(split.images, "memory", (), split.labels, dataset.class_names)
    try:
        splits = _stored_splits(part, data_dir)
    except NoSplitsError:
        return read_split(Path(part).expanduser())
    if len(splits) == 1 and not name:
        # Class folders such as "train" and "test tube" look like one split of a dataset.
        path = Path(part).expanduser()
        if path.is_dir() and sum(entry.is_dir() for entry in path.iterdir()) > 1:
            return read_split(path)
        return next(iter(splits.values()))
    found = splits.get(side) or (splits.get("val") if side == "test" else None)
    if found is None:
        raise AuditError(f"{part} has no {side} split.")
    return found


def _assemble(
    name: str, found: dict[str, RawSplit], groups: str | Path | None, paths: tuple[Path, ...]
) -> Dataset:
    notes, unused_validation = [], {"test", "val"} <= found.keys()
    if "test" not in found and "val" in found:
        found = found | {"test": found["val"]}
        notes.append("There is no test split, so the validation split stands in for it.")
    if "test" not in found:
        raise AuditError(
            f"{name} has no test or validation split. Add one, or pass --train PATH --test PATH."
        )
    splits: dict[str, RawSplit] = {side: found[side] for side in ("train", "test") if side in found}
    for side, raw in splits.items():
        if not len(raw.images):
            raise AuditError(f"The {side} split of {name} is empty.")

    labels: list[Any] = [None] * len(splits)
    class_names: tuple[str, ...] = ()
    unlabelled = [side for side, raw in splits.items() if raw.labels is None]
    if not unlabelled:
        labels, class_names = align_classes(splits)
    elif len(unlabelled) < len(splits):
        notes.append(f"The {unlabelled[0]} split has no labels, so both splits are treated as unlabelled.")
    grouped = find_groups(splits, groups)
    numbers = [grouped[k] if grouped else None for k in range(len(splits))]

    parts = [Split(raw.images, y, g) for raw, y, g in zip(splits.values(), labels, numbers, strict=True)]
    if len(parts) == 1:
        parts.insert(0, replace(parts[0].take([]), images=JoinedImages([])))
    elif (formats := [_formats(part.images) for part in parts])[0] != formats[1] and all(formats):
        notes.append(
            f"The splits are stored differently: train as {formats[0]}, test as {formats[1]}. "
            "Only pixels are compared, but lossy compression changes pixels."
        )
    origin = Origin(tuple(splits.values()), np.arange(sum(map(len, parts))), paths, unused_validation)
    return Dataset(name, parts[0], parts[1], class_names, tuple(notes), origin)


def _formats(images: ImageSet) -> str:
    """The file formats of at least a tenth of a sample, or nothing if the images are not files."""
    counts: Counter[str] = Counter()
    for _, item in images.stored(np.unique(np.linspace(0, len(images) - 1, _FORMAT_SAMPLE, dtype=int))):
        if not isinstance(item, Encoded):
            return ""
        try:
            counts[item.format()] += 1
        except AuditError:
            continue  # named when the image is needed
    return " and ".join(sorted(name for name, count in counts.items() if 10 * count >= counts.total()))


def _without_unreadable(dataset: Dataset) -> Dataset:
    def unreadable(item: Stored) -> str | None:
        try:
            pixels(item)
        except AuditError:
            return item.name if isinstance(item, Encoded) else "an array"
        return None

    images = dataset.pool.images
    skipped: dict[int, str] = {}
    with track("Checking images", len(images)) as advance:
        for chunk in images.scan(unreadable):
            skipped.update((row, name) for row, name in chunk if name)
            advance(len(chunk))
    if not skipped:
        return dataset
    kept = np.setdiff1d(np.arange(len(images)), list(skipped))
    train, test = kept[kept < len(dataset.train)], kept[kept >= len(dataset.train)]
    if not len(test) or (len(dataset.train) and not len(train)):
        raise AuditError(
            f"No image in the {'train' if len(test) else 'test'} split of {dataset.name} can be read."
        )
    note = f"Skipped {len(skipped):,} unreadable image{'s' * (len(skipped) > 1)}: {listing(skipped.values(), 5)}."
    note += " Row numbers and indices count the readable images only."
    return replace(dataset.resplit(train, test), notes=(*dataset.notes, note))
