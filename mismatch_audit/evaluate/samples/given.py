"""What the user passed as the samples and as the dataset: images or features, and one set or several."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mismatch_audit.core.audit import Audit
from mismatch_audit.core.description import describe
from mismatch_audit.core.opening import for_other_images, open_audit, open_dataset
from mismatch_audit.core.options.evaluate import SamplesOptions
from mismatch_audit.data.formats import npz
from mismatch_audit.data.formats.npz_stream import headers
from mismatch_audit.data.names import UNSPLIT, role_of, split_word
from mismatch_audit.data.table.assemble import assemble
from mismatch_audit.data.table.dataset import Dataset, Origin
from mismatch_audit.evaluate.samples.given_features import dataset_of_features, features_in, is_features
from mismatch_audit.evaluate.samples.statistics import holds_statistics
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.progress import say

FEWEST_IMAGES = 10  # in a set


def path_of(given: Any) -> Path | None:
    return Path(given).expanduser() if isinstance(given, str | os.PathLike) else None


def named_sets(samples: Any, width: Callable[[], int]) -> dict[str, Any]:
    """Each set by its key in a dict, by its path, or else by its number. `width` is that of the real features."""
    if isinstance(samples, Mapping) and not _is_one_set(samples):
        pairs = [(str(name), each) for name, each in samples.items()]
    else:
        listed = samples if isinstance(samples, list) and _are_sets(samples, width) else [samples]
        pairs = [(str(each) if path_of(each) else f"samples {k}", each) for k, each in enumerate(listed, 1)]
    if len(dict(pairs)) < len(pairs):
        raise AuditError("The same --samples is given twice.")
    return dict(pairs)


def _is_a_set(value: Any) -> bool:
    """As against one image, which may be an array of up to three axes, a Pillow image or nested lists."""
    if hasattr(value, "ndim"):
        return bool(value.ndim == 4)
    if isinstance(value, list):
        return bool(value) and not isinstance(value[0], list) and getattr(value[0], "ndim", 2) >= 2
    return isinstance(value, os.PathLike) or hasattr(value, "__len__")


def _is_one_set(samples: Mapping[Any, Any]) -> bool:
    """Whether its keys are those of one set, as `images` and `labels` are, and not names, as `test` and `ema` are."""
    roles = {str(key): role_of(str(key)) for key in samples}
    held = [key for key, role in roles.items() if role == "images"] or [
        key for key in roles if key == "features"
    ]
    return len(held) == 1 and (not split_word(held[0]) or "labels" in roles.values())


def unused_keys(given: Any) -> list[str]:
    """Of a dict that is one set: those that may have been meant as further sets."""
    items = given.items() if isinstance(given, Mapping) else ()
    return [str(key) for key, each in items if role_of(str(key)) is None and getattr(each, "ndim", 0) >= 3]


def _are_sets(samples: list[Any], width: Callable[[], int]) -> bool:
    """A list may also hold the images of one set, and a grey image is two-dimensional, as features are."""
    if not all(_is_a_set(each) or is_features(each) for each in samples):
        return False
    if len(samples) < FEWEST_IMAGES or any(map(_is_a_set, samples)):
        return True
    return all(len(each) != each.shape[1] == width() for each in samples)


def open_set(
    given: Any, name: str, options: SamplesOptions, source: FeatureSource
) -> tuple[Dataset, Measurements]:
    if features := features_in(given):
        dataset, measurements = dataset_of_features(name, {UNSPLIT: features}, source)
        say(describe(dataset))
        return dataset, measurements
    reading = for_other_images(options)
    if (path := path_of(given)) is None:
        return open_dataset(given if isinstance(given, Dataset) else {UNSPLIT: given}, reading, source)
    _refuse_statistics(path, "samples")
    if path.suffix.lower() == ".npz" and path.is_file() and (part := npz.read_streamed(path)):
        given = assemble(str(given), Origin({UNSPLIT: part}, "npz arrays", (path,)), reading)
        reading = type(reading)(skip_unreadable=reading.skip_unreadable)
    return open_dataset(given, reading, source)


def open_real(options: SamplesOptions, source: FeatureSource) -> Audit:
    splits = _splits_given(options)
    for each in filter(None, map(path_of, splits.values())):
        _refuse_statistics(each, "a dataset")
    found = {split: features for split, each in splits.items() if (features := features_in(each))}
    if not found:
        return open_audit(options.dataset, options, source)
    if len(found) < len(splits) or options.groups or options.split_by or options.compare:
        raise AuditError(
            "A dataset of features has features in every split, and takes no --groups, --split-by or --compare."
        )
    name = " | ".join(str(each) for each in splits.values() if path_of(each)) or "dataset"
    dataset, measurements = dataset_of_features(name, found, source)
    say(describe(dataset))
    return Audit(dataset, measurements, options)


def _splits_given(options: SamplesOptions) -> dict[str, Any]:
    """As far as they may be features."""
    given = options.dataset
    if given is None:
        return {side: each for side in ("train", "test") if (each := getattr(options, side)) is not None}
    if isinstance(given, Mapping) and "train" in given:
        return dict(given)
    if isinstance(given, tuple | list) and len(given) == 2 and not features_in(given):
        return {"train": given[0], "test": given[1]}
    return {UNSPLIT: given}


def _refuse_statistics(file: Path, meant: str) -> None:
    if holds_statistics(file) and not any(
        len(header.shape) >= 2 for key, header in headers(file).items() if key not in ("sigma", "sigma_s")
    ):
        raise AuditError(f"{file} holds statistics, and is not {meant}. Pass it as --reference-stats.")
