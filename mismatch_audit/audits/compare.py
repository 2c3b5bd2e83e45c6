"""The steps that `fid`, `explain` and `report` share: draw subsets of each pair, measure their images, and judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mismatch_audit.audits.label_keys import annotation_keys, label_keys
from mismatch_audit.audits.opening import modes_of, pair_keys
from mismatch_audit.audits.options import VerdictOptions
from mismatch_audit.audits.result import data_hash, provenance
from mismatch_audit.audits.results.common import Provenance
from mismatch_audit.audits.results.mismatch import VerdictKeys
from mismatch_audit.data.comparison import Comparison, against_train
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Measurements, Wanted
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.progress import say
from mismatch_audit.stats.subsets import PAPER_SIZE, Subsets, draw_subsets, largest_group, largest_size
from mismatch_audit.stats.verdict.annotation_shift import Objects
from mismatch_audit.stats.verdict.judge import Rules, Sample, Verdict, judge
from mismatch_audit.stats.verdict.permutation import holm

USED_WHOLE_UNDER = 2_000  # images


@dataclass(frozen=True)
class Draw:
    """The rows of one pair of splits that are looked at."""

    pair: Comparison
    subsets: list[Subsets]  # of the table; none if a further split is too small for one
    tested: np.ndarray  # by the verdict

    @cached_property
    def rows(self) -> np.ndarray:
        drawn = np.concatenate([self.tested, *(subsets.rows for subsets in self.subsets)])
        return np.concatenate([self.tested, np.setdiff1d(drawn, self.tested)])


@dataclass(frozen=True)
class Judged:
    draw: Draw
    verdict: Verdict
    corrected_p_value: float
    modes: dict[str, dict[str, int]]


def draw_all(dataset: Dataset, options: VerdictOptions, repeats: int) -> list[Draw]:
    """For train against each other split, the main pair first. `repeats` is the number of the table's random splits."""
    pairs = against_train(dataset)
    _check_size(pairs[0], options.size)
    return [draw_pair(pair, options, repeats) for pair in pairs]


def draw_pair(pair: Comparison, options: VerdictOptions, repeats: int) -> Draw:
    train, test, groups = pair.reference_rows, pair.query_rows, pair.dataset.groups
    size = min(options.size or PAPER_SIZE, largest_size(train, test, groups))
    if size < 2:
        rng = np.random.default_rng(options.seed)
        some = [rng.permutation(rows)[:USED_WHOLE_UNDER] for rows in (train, test)]
        return Draw(pair, [], pair.rows[np.isin(pair.rows, np.concatenate(some))])
    subsets = [draw_subsets(train, test, groups, size, options.seed, repeat) for repeat in range(repeats)]
    if options.size is None and len(pair.rows) < USED_WHOLE_UNDER:
        return Draw(pair, subsets, pair.rows)
    return Draw(pair, subsets, pair.rows[np.isin(pair.rows, subsets[0].rows)])


def _check_size(pair: Comparison, size: int | None) -> None:
    train, test, groups = pair.reference_rows, pair.query_rows, pair.dataset.groups
    most, largest = largest_size(train, test, groups), largest_group(train, groups)
    have = f"{len(train):,} {pair.reference} and {len(test):,} {pair.query} images"
    if largest > 1:
        have += f", with {largest:,} in one group,"
    if most < 2:
        raise AuditError(f"Too few images: {have} cannot give two train subsets and a test subset of 2 each.")
    if size is not None and size > most:
        raise AuditError(f"--size {size:,} is too large: {have} allow at most --size {most}.")


def wanted_by(draws: Sequence[Draw]) -> Wanted:
    return Wanted(
        properties=np.unique(np.concatenate([draw.tested for draw in draws])),
        features=np.unique(np.concatenate([draw.rows for draw in draws])),
    )


def judge_all(draws: Sequence[Draw], measurements: Measurements, options: VerdictOptions) -> list[Judged]:
    """Each pair at alpha, with its p-value also corrected for their number."""
    assert measurements.source is not None
    measurements.prepare(wanted_by(draws))
    rules = Rules(options.alpha, options.permutations, options.seed, len(draws))
    verdicts = []
    for draw in draws:
        say(f"Testing {draw.pair.query} against {draw.pair.reference}, on {len(draw.tested):,} images.")
        verdicts.append(
            judge(_sample(draw, measurements), rules, measurements.source.compute.statistics_device)
        )
    corrected = holm([verdict.smallest_alpha for verdict in verdicts])
    modes = [modes_of(draw.pair.dataset, measurements, draw.rows) for draw in draws]
    return [Judged(*each) for each in zip(draws, verdicts, corrected, modes, strict=True)]


def _sample(draw: Draw, measurements: Measurements) -> Sample:
    pair, groups, annotations = draw.pair, draw.pair.dataset.groups, draw.pair.annotations
    return Sample(
        in_test=np.arange(len(pair.rows)) >= len(pair.reference_rows),
        labels=None if pair.labels is None else pair.labels[pair.rows],
        groups=None if groups is None else groups[pair.rows],
        rows=np.flatnonzero(np.isin(pair.rows, draw.tested)),
        hashes=measurements.hashes(draw.tested),
        features=measurements.features(draw.tested),
        properties=measurements.properties(draw.tested),
        objects=Objects(annotations.images, annotations.labels, annotations.boxes) if annotations else None,
    )


def drawn_hashes(draws: Sequence[Draw], measurements: Measurements) -> dict[str, str]:
    """Of each pair's drawn images, and all its labels and groups. The main pair's goes by the dataset's name."""
    hashes = {}
    for draw in draws:
        pair, dataset = draw.pair, draw.pair.dataset
        name = dataset.name if draw is draws[0] else f"{dataset.name}: {pair.reference}, {pair.query}"
        columns = [None if column is None else column[pair.rows] for column in (pair.labels, dataset.groups)]
        hashes[name] = data_hash([*measurements.hashes(draw.rows), *columns])
    return hashes


def feature_provenance(options: VerdictOptions, source: FeatureSource, data: Mapping[str, str]) -> Provenance:
    return {
        **provenance(options, source.compute),
        "data": dict(data),
        "weights": source.extractor.weights_hash,
        "official_weights": source.extractor.official,
        "resolution": source.extractor.side,
        "half_precision_error": source.probe_error,
    }


def verdict_keys(judged: Judged) -> VerdictKeys:
    pair, verdict, selection = judged.draw.pair, judged.verdict, judged.verdict.selection
    return {
        **pair_keys(pair.dataset, pair.reference, pair.query),
        "mismatch": verdict.mismatch,
        "reasons": list(verdict.reasons),
        "p_value": verdict.p_value,
        "corrected_p_value": judged.corrected_p_value,
        "image_alpha": verdict.image_alpha,
        "smallest_p": verdict.smallest_p,
        "statistics": verdict.statistics,
        "n_tested": len(selection.positions),
        "label_shift": label_keys(verdict, pair),
        "annotation_shift": annotation_keys(verdict, pair),
        "modes": judged.modes,
        "grouped": pair.dataset.groups is not None,
        "shared_groups": selection.shared_groups,
        "copies": selection.copies,
        "copies_across": selection.copies_across,
    }
