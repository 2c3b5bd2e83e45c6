"""All that is measured on one set of samples, as its entry in the result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.stats

from mismatch_audit.core.description import contents
from mismatch_audit.core.options.evaluate import SamplesOptions
from mismatch_audit.evaluate.samples.copying import distinct, find_copies, memorisation
from mismatch_audit.evaluate.samples.distances import NearestInTrain
from mismatch_audit.evaluate.samples.faults import FaultFinder, jpeg_share, tested_rows
from mismatch_audit.evaluate.samples.findings import is_far
from mismatch_audit.evaluate.samples.given import FEWEST_IMAGES
from mismatch_audit.evaluate.samples.keys import SamplesEntry
from mismatch_audit.evaluate.samples.published import comparable, under_protocol
from mismatch_audit.evaluate.samples.quality import Quality, common_size
from mismatch_audit.evaluate.samples.reference import Reference
from mismatch_audit.evaluate.samples.sets import Real, SampleSet
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Wanted
from mismatch_audit.runtime.errors import AuditError


@dataclass(frozen=True)
class _AgainstReal:
    """What the sample sets share, where there are real images or their features."""

    real: Real
    quality: Quality
    nearest: NearestInTrain
    finder: FaultFinder


@dataclass(frozen=True)
class Examiner:
    reference: Reference
    options: SamplesOptions
    source: FeatureSource
    shared: _AgainstReal | None

    @classmethod
    def of(
        cls, sets: Sequence[SampleSet], reference: Reference, options: SamplesOptions, source: FeatureSource
    ) -> "Examiner":
        """It refuses too few images, and measures nothing yet."""
        if (real := reference.real) is None:
            if (fewest := min(len(each.rows) for each in sets)) < FEWEST_IMAGES:
                raise AuditError(f"Too few images: it takes {FEWEST_IMAGES} samples, and there are {fewest}.")
            return cls(reference, options, source, None)
        quality = Quality(real, common_size(real, sets, options.size), options)
        return cls(
            reference,
            options,
            source,
            _AgainstReal(real, quality, NearestInTrain(real), FaultFinder(real, options)),
        )

    def entry(self, samples: SampleSet) -> SamplesEntry:
        seed, device = self.options.seed, samples.measurements.device
        tested = tested_rows(samples.rows, seed) if self.shared else samples.rows[:0]
        samples.measurements.prepare(Wanted(properties=tested, features=samples.rows))
        entry = self._against_statistics(samples)
        copies = None
        if shared := self.shared:
            real, quality = shared.real, shared.quality
            copies, distances = find_copies(samples, real), shared.nearest.of(samples, device)
            entry["size"], entry["metrics"] = quality.size, quality.metrics(samples)
            entry["inception_score"], entry["classes"] = (
                quality.inception_score(samples),
                quality.by_class(samples),
            )
            if self.options.protocol:
                entry["protocol"] = under_protocol(self.options.protocol, samples, real, seed, device)
            entry["notes"] += _notes(samples, real, self.source)
            entry = {
                **entry,
                **memorisation(samples, real, copies, distances, self.options.alpha),
                **shared.finder.faults(samples, distances),
            }
            entry = {**entry, **shared.finder.classes(samples, far=is_far(entry))}
        elif not samples.has_images and (statistics := self.reference.statistics) and statistics.made_with:
            entry["notes"].append(_taken_for("Its", str(statistics.made_with)))
        entry["published"] = comparable(samples, self.reference, entry["protocol"], self.source)
        return {**entry, **distinct(samples, copies, seed)}

    def _against_statistics(self, samples: SampleSet) -> SamplesEntry:
        """What a mean and a covariance can tell. The other keys are empty."""
        reference, count = self.reference, len(samples.rows)
        of_means, of_covariances, variance = reference.terms(
            samples.features(samples.rows), samples.measurements.device
        )
        real_count = reference.statistics.count if reference.statistics else None
        # However the variance is spread over the features, the means differ no more than if one feature had it all.
        by_chance = variance * (1 / count + 1 / (real_count or count))
        p_value = float(scipy.stats.chi2.sf(of_means / by_chance, 1)) if by_chance else float(of_means == 0)
        named = samples.has_images or (reference.real is not None and reference.real.has_images)
        return {
            "samples": samples.name,
            "dataset": reference.real.dataset.name if reference.real else str(reference.file),
            **contents(samples.dataset),
            "n_samples": count,
            "metric": self.source.distance_name if named else "FD",
            "fid": of_means + of_covariances,
            "fid_floor": reference.floor(count),
            "fid_of_means": of_means,
            "real_variance": variance,
            "distance_p_value": p_value,
            "differs": p_value <= self.options.alpha,
            "size": None,
            "metrics": {},
            "inception_score": None,
            "classes": [],
            "protocol": None,
            "exact_copies": None,
            "copied_share": None,
            "copied_share_floor": None,
            "copied_p_value": None,
            "memorised": None,
            "copies": [],
            "nearness": None,
            "closest": [],
            "missing_classes": [],
            "jpeg_share": jpeg_share(samples, samples.rows),
            "notes": list(samples.notes),
        }


def _notes(samples: SampleSet, real: Real, source: FeatureSource) -> list[str]:
    if samples.has_images != real.has_images:
        return [_taken_for("The dataset's" if samples.has_images else "Its", source.name)]
    if not samples.has_images or (own := _median_size(samples)) == (theirs := _median_size(real)):
        return []
    return [
        f"The samples are mostly {own} and the real images {theirs}. "
        "Resizing alone moves these figures, so prepare the real images as they were prepared for training."
    ]


def _taken_for(whose: str, extractor: str) -> str:
    return f"{whose} features are taken to be those of {extractor}. Only their number could be checked."


def _median_size(images: SampleSet | Real) -> str:
    height, width = np.median(images.measurements.facts(images.rows)[["height", "width"]].tolist(), axis=0)
    return f"{width:.0f} × {height:.0f}"
