"""What the headline distance is taken against: all of train, or a file's statistics."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from mismatch_audit.core.options.evaluate import SamplesOptions
from mismatch_audit.evaluate.samples.keys import StatisticsKeys
from mismatch_audit.evaluate.samples.sets import Measured, Real, SampleSet
from mismatch_audit.evaluate.samples.statistics import (
    MadeWith,
    Statistics,
    holds_statistics,
    read_statistics,
    statistics_of,
)
from mismatch_audit.measure.extract import PRECISION_IMAGES, FeatureSource
from mismatch_audit.runtime.devices import falls_back_to_cpu
from mismatch_audit.runtime.errors import AuditError, first_line
from mismatch_audit.runtime.words import short_name
from mismatch_audit.stats.metrics.floor import frechet_floor
from mismatch_audit.stats.metrics.frechet import Gaussian, fit_gaussian, frechet_terms


@dataclass(frozen=True)
class Reference:
    real: Real | None
    seed: int
    statistics: Statistics | None = None
    file: Path | None = None  # of the statistics, or of those that could not be used
    beside_images: bool = False
    why_unused: str | None = None
    _gaussians: dict[torch.device, Gaussian] = field(default_factory=dict)
    _floors: dict[int, float | None] = field(default_factory=dict)

    def gaussian(self, device: torch.device) -> Gaussian:
        if device not in self._gaussians:
            if self.statistics is not None:
                self._gaussians[device] = self.statistics.gaussian(device)
            else:
                assert self.real is not None
                self._gaussians[device] = fit_gaussian(self.real.features(self.real.train), device)
        return self._gaussians[device]

    @falls_back_to_cpu
    def terms(self, features: np.ndarray, device: torch.device) -> tuple[float, float, float]:
        """The parts of the distance that the means and the covariances make, and the real features' total variance."""
        own = self.gaussian(device)
        return *frechet_terms(own, fit_gaussian(features, device)), float(own.trace)

    def floor(self, count: int) -> float | None:
        """What `count` real images get, if that is known."""
        if self.statistics is not None or self.real is None:
            return self.statistics.floor(count) if self.statistics else None
        if count not in self._floors:
            features, device = self.real.features(self.real.train), self.real.measurements.device
            self._floors[count] = frechet_floor(features, count, self.real.train_groups, self.seed, device)
        return self._floors[count]

    @cached_property
    def width(self) -> int:
        if self.statistics is not None:
            return len(self.statistics.mu)
        assert self.real is not None
        return width_of(self.real)

    def keys(self) -> StatisticsKeys | None:
        if self.file is None:
            return None
        made_with = self.statistics.made_with if self.statistics else None
        return {
            "file": str(self.file),
            "beside_images": self.beside_images,
            "used": self.statistics is not None,
            "extractor": made_with.extractor if made_with else None,
            "count": self.statistics.count if self.statistics else None,
        }

    def notes(self, source: FeatureSource | None) -> list[str]:
        """`source` is None if no image goes through it."""
        name = short_name(str(self.file))
        if self.why_unused:
            return [f"The mu and sigma in {name} are not used, and its images are: {self.why_unused}."]
        if self.statistics is None:
            return []
        notes = []
        if self.beside_images:
            notes.append(
                f"{name} has mu and sigma beside its images. The headline distance is taken from those."
            )
        if source and self.statistics.made_with is None:
            notes.append(f"{name} does not name its extractor. It is taken to be {source.name}.")
        elif source and source.is_own:
            notes.append(
                f"{name} was made with a function of this name. That it is the same one cannot be checked."
            )
        return notes


def width_of(images: Measured) -> int:
    """From the first few rows, so that a wrong width is found before the long work."""
    return images.features(np.arange(min(PRECISION_IMAGES, len(images.dataset)))).shape[1]


def reference_of(real: Real | None, options: SamplesOptions, source: FeatureSource) -> Reference:
    if options.reference_stats is None:
        assert real is not None
        return dataset_reference(real, options.seed, source)
    file = Path(options.reference_stats).expanduser()
    statistics = read_statistics(file)
    if real is not None:
        _check_statistics(statistics, file, real, source)
    return Reference(real, options.seed, statistics, file)


def dataset_reference(real: Real, seed: int, source: FeatureSource) -> Reference:
    """ADM's batches hold some images of a dataset, beside the statistics of all of it."""
    part = real.dataset.origin.parts.get(real.reference)
    if part is None or real.dataset.split_by or len(part.files) != 1 or not holds_statistics(part.files[0]):
        return Reference(real, seed)
    [file] = part.files
    try:
        statistics = read_statistics(file)
    except AuditError as error:
        return Reference(real, seed, None, file, True, first_line(error))
    if conflict := statistics.conflict(source, width_of(real)):
        return Reference(real, seed, None, file, True, f"the file {conflict}")
    return Reference(real, seed, statistics, file, True)


def _check_statistics(statistics: Statistics, file: Path, images: Measured, source: FeatureSource) -> None:
    used = source if images.has_images else None
    statistics.check(file, used)  # before the network is loaded
    statistics.check(file, used, width_of(images))


def check_comparable(samples: SampleSet, reference: Reference, source: FeatureSource) -> None:
    real = reference.real
    if real is None:
        assert reference.statistics and reference.file
        _check_statistics(reference.statistics, reference.file, samples, source)
    elif not (samples.has_images and real.has_images) and (width := width_of(samples)) != reference.width:
        theirs = f"{source.name} gives the real images" if real.has_images else "the real images have"
        raise AuditError(
            f"{samples.name} has {width:,} features an image, and {theirs} {reference.width:,}.\n"
            "Name the --extractor that made the features."
        )


def statistics_to_save(reference: Reference, source: FeatureSource) -> Statistics:
    """Those of a `dataset_reference`, so that the file gives the same distance as the dataset."""
    if reference.statistics is not None:
        return reference.statistics
    real = reference.real
    assert real is not None
    if len(real.train) < 2:
        raise AuditError(f"Statistics take at least 2 images, and {real.dataset.name} has 1.")
    features, made_with = real.features(real.train), MadeWith.of(source) if real.has_images else None
    return statistics_of(features, real.train_groups, made_with, reference.seed, real.measurements.device)
