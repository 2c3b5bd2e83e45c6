"""`audit samples`: how near a model's samples are to real images, how they fail, and whether they are copies."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mismatch_audit.checks.mismatch.entry import verdict_keys
from mismatch_audit.checks.mismatch.keys import VerdictKeys
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.description import pair_keys
from mismatch_audit.core.draws import draw_pair, feature_provenance
from mismatch_audit.core.keys import PairKeys, Provenance
from mismatch_audit.core.options.evaluate import SamplesOptions
from mismatch_audit.core.result import Result, data_hash, provenance
from mismatch_audit.data.table.comparison import Comparison
from mismatch_audit.evaluate.samples.comparing import differences
from mismatch_audit.evaluate.samples.entry import Examiner
from mismatch_audit.evaluate.samples.faults import tested_rows
from mismatch_audit.evaluate.samples.findings import findings
from mismatch_audit.evaluate.samples.given import named_sets, open_real
from mismatch_audit.evaluate.samples.keys import SamplesEntry, SamplesSummary
from mismatch_audit.evaluate.samples.reference import (
    Reference,
    check_comparable,
    dataset_reference,
    reference_of,
    statistics_to_save,
)
from mismatch_audit.evaluate.samples.sets import Real, SampleSet, open_samples, real_images
from mismatch_audit.evaluate.samples.statistics import check_destination, write_statistics
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Wanted
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import say, stage


@takes(SamplesOptions)
def audit_samples(options: SamplesOptions) -> Result[SamplesEntry, SamplesSummary]:
    """Compare generated images with the dataset that their model learnt from, or with its `reference_stats`.

    `samples` is a path, an array of images or of (N, d) features, or a tuple of such an array and its labels. A list
    of those, or a dict that names them, gives one result each. The options are the flags of `audit samples`.
    """
    has_samples = _check_request(options)
    source = FeatureSource(options, options)
    audit = open_real(options, source) if options.has_dataset else None
    real = real_images(audit.dataset, audit.measurements, options) if audit else None
    reference = reference_of(real, options, source)
    given = named_sets(options.samples, lambda: reference.width) if has_samples else {}
    sets = [open_samples(each, name, real, options, source) for name, each in given.items()]
    for each in sets:
        check_comparable(each, reference, source)
    examiner = Examiner.of(sets, reference, options, source) if sets else None
    extracts = any(each.has_images for each in (*sets, real) if each)
    notes = reference.notes(source if extracts else None)
    for note in notes:
        say(note)

    verdict = _measure_real(audit, real, options) if audit and real and sets else None
    saved = _save(real, reference, options, source) if real else None
    with stage("Comparing the samples with the real images"):
        entries = [examiner.entry(each) for each in sets] if examiner else []
    with stage("Comparing the sample sets"):
        compared = differences(sets, entries, reference, options.alpha)
    pair = pair_keys(real.dataset, real.reference, real.query) if real else _without_a_dataset(reference)
    summary: SamplesSummary = {
        **pair,
        "notes": [*pair["notes"], *notes],
        "verdict": verdict,
        "differences": compared,
        "statistics": reference.keys(),
        "saved_statistics": saved,
    }
    for entry in entries:
        entry["findings"] = [each.finding.keys() for each in findings(entry, summary, options.alpha)]
    return Result(
        "samples", _provenance(sets, reference, options, source if extracts else None), entries, summary
    )


def _check_request(options: SamplesOptions) -> bool:
    """Whether there are samples."""
    given = options.samples
    has_samples = given is not None and not (isinstance(given, list | dict) and not given)
    if not has_samples and options.save_stats is None:
        raise AuditError("Give --samples PATH: a folder or an npz of generated images.")
    if not options.has_dataset:
        if options.save_stats is not None or options.protocol is not None:
            flag = "--protocol" if options.save_stats is None else "--save-stats"
            raise AuditError(f"{flag} needs the real images. Give them as --dataset NAME or PATH.")
        if options.reference_stats is None:
            raise AuditError(
                "Give a dataset (--dataset NAME or PATH), or its statistics (--reference-stats FILE)."
            )
    if options.save_stats is not None:
        check_destination(Path(options.save_stats).expanduser())
    return has_samples


def _measure_real(audit: Audit, real: Real, options: SamplesOptions) -> VerdictKeys | None:
    """Decode the real images once, and judge the dataset's own splits."""
    draws = []
    if real.query and real.has_images:
        draws = [draw_pair(Comparison(real.dataset, real.reference, real.query), options, 1)]
    judged = np.concatenate([np.empty(0, np.int64), *(draw.for_verdict for draw in draws)])
    properties = np.union1d(judged, tested_rows(real.train, options.seed))
    real.measurements.prepare(Wanted(properties=properties, features=np.union1d(real.rows, judged)))
    return verdict_keys(audit.judge(draws)[0]) if draws else None


def _save(real: Real, reference: Reference, options: SamplesOptions, source: FeatureSource) -> str | None:
    if options.save_stats is None:
        return None
    own = reference if options.reference_stats is None else dataset_reference(real, options.seed, source)
    with stage("Measuring the statistics and their floors"):
        write_statistics(Path(options.save_stats).expanduser(), statistics_to_save(own, source))
    return str(options.save_stats)


def _without_a_dataset(reference: Reference) -> PairKeys:
    count = reference.statistics.count if reference.statistics else None
    return {
        "dataset": str(reference.file),
        "reference": None,
        "query": None,
        "n_train": count or 0,
        "n_test": 0,
        "notes": [],
    }


def _provenance(
    sets: Sequence[SampleSet], reference: Reference, options: SamplesOptions, source: FeatureSource | None
) -> Provenance:
    """`source` is None if no image went through it."""
    hashes = {}
    if real := reference.real:
        hashes[real.dataset.name] = data_hash(real.measurements.hashes(real.rows if sets else real.train))
    if statistics := reference.statistics:
        hashes[f"{reference.file}: mu, sigma"] = data_hash([statistics.mu, statistics.sigma])
    hashes |= {each.name: data_hash(each.measurements.hashes(each.rows)) for each in sets}
    return feature_provenance(options, source, hashes) if source else {**provenance(options), "data": hashes}
