"""`audit samples`: how near a generative model's samples are to train and to test, and whether it copies train."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from mismatch_audit.checks.mismatch.entry import verdict_keys
from mismatch_audit.core.description import contents, pair_keys
from mismatch_audit.core.draws import draw_pair, feature_provenance
from mismatch_audit.core.opening import open_audit
from mismatch_audit.core.options.evaluate import SamplesOptions
from mismatch_audit.core.result import Result, data_hash
from mismatch_audit.data.table.comparison import Comparison
from mismatch_audit.evaluate.samples.copying import memorisation
from mismatch_audit.evaluate.samples.keys import SamplesEntry, SamplesSummary
from mismatch_audit.evaluate.samples.quality import Quality, common_size, differences
from mismatch_audit.evaluate.samples.sets import Real, SampleSet, open_samples, real_images
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Wanted
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import stage


@takes(SamplesOptions)
def audit_samples(options: SamplesOptions) -> Result[SamplesEntry, SamplesSummary]:
    """Compare generated images with the dataset that their model learnt from.

    `samples` is a path, an array of images, an (images, labels) tuple, or a list of those for one result each. The
    options are the flags of `audit samples`.
    """
    source = FeatureSource(options, options)
    audit = open_audit(options.dataset, options, source)
    real = real_images(audit.dataset, audit.measurements, options)
    dataset, given = real.dataset, _listed(options.samples)
    sets = [open_samples(each, number, real, options, source) for number, each in enumerate(given, 1)]
    if len({each.name for each in sets}) < len(sets):
        raise AuditError("The same --samples is given twice.")
    size = common_size(real, sets, options.size)

    draws = []
    if real.reference and real.query:
        draws = [draw_pair(Comparison(dataset, real.reference, real.query), options, 1)]
    tested = np.concatenate([np.empty(0, np.int64), *(draw.for_verdict for draw in draws)])
    real.measurements.prepare(Wanted(properties=tested, features=np.union1d(real.rows, tested)))
    verdict = verdict_keys(audit.judge(draws)[0]) if draws else None

    quality = Quality(real, size, options)
    with stage(f"Comparing the samples with {dataset.title}"):
        entries = [_entry(each, real, quality, options) for each in sets]
    summary: SamplesSummary = {
        **pair_keys(dataset, real.reference, real.query),
        "verdict": verdict,
        "differences": differences(quality, sets, entries, options.alpha),
    }
    hashes = {dataset.name: data_hash(real.measurements.hashes(real.rows))}
    hashes |= {each.name: data_hash(each.measurements.hashes(each.rows)) for each in sets}
    return Result("samples", feature_provenance(options, source, hashes), entries, summary)


def _listed(samples: Any) -> Sequence[Any]:
    if samples is None or (isinstance(samples, list) and not samples):
        raise AuditError("Give --samples PATH: a folder or an npz of generated images.")
    several = isinstance(samples, list) and all(
        isinstance(each, str | os.PathLike | tuple | dict) or np.ndim(each) == 4 for each in samples
    )
    return samples if several else [samples]


def _median_size(images: SampleSet | Real) -> str:
    height, width = np.median(images.measurements.facts(images.rows)[["height", "width"]].tolist(), axis=0)
    return f"{width:.0f} × {height:.0f}"


def _entry(samples: SampleSet, real: Real, quality: Quality, options: SamplesOptions) -> SamplesEntry:
    samples.measurements.prepare(Wanted(features=samples.rows))
    notes = list(samples.notes)
    sample_size, real_size = _median_size(samples), _median_size(real)
    if sample_size != real_size:
        notes.append(
            f"The samples are mostly {sample_size} and the real images {real_size}. "
            "Resizing alone moves these figures, so prepare the real images as they were prepared for training."
        )
    return {
        "samples": samples.name,
        "dataset": real.dataset.name,
        **contents(samples.dataset),
        "n_samples": len(samples.rows),
        "metric": quality.source.distance_name,
        "fid": quality.against_all_of_train(samples),
        "size": quality.size,
        "metrics": quality.metrics(samples),
        "inception_score": quality.inception_score(samples),
        "classes": quality.by_class(samples),
        **memorisation(samples, real, options.alpha),
        "notes": notes,
    }
