"""Which rows of each pair of splits are compared, and the verdict on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mismatch_audit.core.keys import Provenance
from mismatch_audit.core.options.shared import VerdictOptions
from mismatch_audit.core.result import data_hash, provenance
from mismatch_audit.data.table.comparison import Comparison, against_train
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Measurements, Wanted
from mismatch_audit.measure.quantities import quantities_of
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.progress import stage
from mismatch_audit.stats.subsets import PAPER_SIZE, Subsets, draw_subsets, largest_group, largest_size
from mismatch_audit.stats.verdict.annotation_shift import Objects
from mismatch_audit.stats.verdict.judge import Rules, Verdict, judge
from mismatch_audit.stats.verdict.permutation import holm
from mismatch_audit.stats.verdict.sample import Sample
from mismatch_audit.stats.verdict.usable import draw_usable, is_enough

USED_WHOLE_UNDER = 2_000  # images


@dataclass(frozen=True, eq=False)
class Draw:
    """The rows of one pair of splits that are looked at."""

    pair: Comparison
    subsets: list[Subsets]  # of the table; none if a further split is too small for one
    at_random: np.ndarray  # a random sample of each split, on which the verdict measures shares
    for_image_test: np.ndarray  # the same rows, unless the test could use too few of them
    # Where train is augmented, the verdict gets a draw of its originals, or else of one version of each photo.
    with_augmentations: "Draw | None" = None
    of_originals: bool = False

    @property
    def for_table(self) -> "Draw":
        """The paper's table is of all of train."""
        return self.with_augmentations or self

    @cached_property
    def for_verdict(self) -> np.ndarray:
        rows = self.pair.rows
        return rows[np.isin(rows, self.at_random) | np.isin(rows, self.for_image_test)]

    @cached_property
    def all_at_random(self) -> np.ndarray:
        """`at_random`, and then the other rows of the table's subsets."""
        drawn = np.concatenate([self.at_random, *(subsets.rows for subsets in self.subsets)])
        return np.concatenate([self.at_random, np.setdiff1d(drawn, self.at_random)])

    @cached_property
    def rows(self) -> np.ndarray:
        return np.union1d(self.all_at_random, self.for_image_test)


@dataclass(frozen=True)
class Judged:
    draw: Draw
    sample: Sample
    verdict: Verdict
    corrected_p_value: float
    measurements: Measurements


def draw_all(dataset: Dataset, options: VerdictOptions, repeats: int) -> list[Draw]:
    """For train against each other split, the main pair first. `repeats` is the number of the table's random splits."""
    pairs = against_train(dataset)
    if options.size is not None:
        require_subsets(pairs[0], options.size)
    return [draw_pair(pair, options, repeats) for pair in pairs]


def draw_pair(pair: Comparison, options: VerdictOptions, repeats: int) -> Draw:
    train, test, groups = pair.reference_rows, pair.query_rows, pair.dataset.groups
    size = min(options.size or PAPER_SIZE, largest_size(train, test, groups))
    subsets = []
    if size < 2:
        rng = np.random.default_rng(options.seed)
        drawn = np.concatenate([rng.permutation(rows)[:USED_WHOLE_UNDER] for rows in (train, test)])
    else:
        subsets = [draw_subsets(train, test, groups, size, options.seed, repeat) for repeat in range(repeats)]
        whole = options.size is None and len(pair.rows) < USED_WHOLE_UNDER
        drawn = pair.rows if whole else subsets[0].rows
    at_random = np.isin(pair.rows, drawn)
    return Draw(pair, subsets, pair.rows[at_random], pair.rows[_for_image_test(pair, at_random, options)])


def _for_image_test(pair: Comparison, at_random: np.ndarray, options: VerdictOptions) -> np.ndarray:
    """The images for the verdict's test. Like `at_random`, it is a mask over the pair's rows."""
    if at_random.all():
        return at_random
    places = np.arange(len(pair.rows))
    in_test = places >= len(pair.reference_rows)
    labels = np.zeros_like(places) if pair.labels is None else pair.labels[pair.rows]
    groups = places if pair.dataset.groups is None else pair.dataset.groups[pair.rows]
    n_train, n_test = (int(at_random[side].sum()) for side in (~in_test, in_test))
    if options.size is None and n_train + n_test < USED_WHOLE_UNDER:
        # A small split leaves room for more of the other.
        n_train = min(len(pair.reference_rows), USED_WHOLE_UNDER - n_test)
        n_test = USED_WHOLE_UNDER - n_train
    elif is_enough(at_random, in_test, labels, groups):
        return at_random
    return draw_usable(n_train, n_test, in_test, labels, groups, np.random.default_rng([options.seed, 1, 4]))


def require_subsets(pair: Comparison, size: int = 2, *, whole_groups: bool = True) -> None:
    """Refuse splits that cannot give the table's three subsets at this size."""
    train, test = pair.reference_rows, pair.query_rows
    groups = pair.dataset.groups if whole_groups else None
    most, largest = largest_size(train, test, groups), largest_group(train, groups)
    have = f"{len(train):,} {pair.reference} and {len(test):,} {pair.query} images"
    if largest > 1:
        have += f", with {largest:,} in one group,"
    if most < 2:
        raise AuditError(
            f"Too few images in {pair.dataset.title}: {have} cannot give two train subsets and a test subset of 2 each."
        )
    if size > most:
        raise AuditError(f"--size {size:,} is too large: {have} allow at most --size {most}.")


def wanted_for_verdicts(draws: Sequence[Draw]) -> Wanted:
    rows = np.unique(np.concatenate([draw.for_verdict for draw in draws]))
    return Wanted(properties=rows, features=rows)


def wanted_by(draws: Sequence[Draw]) -> Wanted:
    """For the verdicts and the table."""
    return replace(
        wanted_for_verdicts(draws), features=np.unique(np.concatenate([draw.rows for draw in draws]))
    )


def judge_all(
    draws: Sequence[Draw], samples: Sequence[Sample], measurements: Measurements, options: VerdictOptions
) -> list[Judged]:
    """Each pair at alpha, with its p-value also corrected for their number."""
    rules = Rules(options.alpha, options.permutations, options.seed, len(draws))
    verdicts = []
    for draw, sample in zip(draws, samples, strict=True):
        with stage(f"Testing {draw.pair.query} against {draw.pair.reference}"):
            verdicts.append(judge(sample, rules, measurements.device))
    corrected = holm([verdict.smallest_alpha for verdict in verdicts])
    return [Judged(*each, measurements) for each in zip(draws, samples, verdicts, corrected, strict=True)]


def sample_of(
    draw: Draw, measurements: Measurements, pictures: np.ndarray, groups: np.ndarray | None
) -> Sample:
    """`pictures`, which copies share, and `groups` are by row of the dataset."""
    pair = draw.pair
    return Sample(
        in_test=np.arange(len(pair.rows)) >= len(pair.reference_rows),
        labels=None if pair.labels is None else pair.labels[pair.rows],
        groups=None if groups is None else groups[pair.rows],
        rows=np.flatnonzero(np.isin(pair.rows, draw.for_verdict)),
        hashes=measurements.hashes(draw.for_verdict),
        features=measurements.features(draw.for_verdict),
        properties=measurements.properties(draw.for_verdict),
        objects=_objects(draw),
        clusters=pictures[draw.for_verdict],
        at_random=np.isin(draw.for_verdict, draw.at_random),
        chosen=np.isin(draw.for_verdict, draw.for_image_test),
    )


def _objects(draw: Draw) -> Objects | None:
    """None unless both splits have annotations, targets or masks. Only the drawn images' masks are read."""
    pair, annotations = draw.pair, draw.pair.annotations
    quantities = quantities_of(pair.dataset, pair.rows, masks_of=draw.at_random)
    if quantities is not None:
        train, test = np.split(np.isfinite(quantities.values), [len(pair.reference_rows)])
        quantities = quantities if (train.any(axis=0) & test.any(axis=0)).any() else None
    if annotations:
        return Objects(annotations.images, annotations.labels, annotations.boxes, quantities)
    return Objects(np.empty(0, np.int64), np.empty(0, np.int64), None, quantities) if quantities else None


def drawn_hashes(draws: Sequence[Draw], measurements: Measurements) -> dict[str, str]:
    """Of each pair's drawn images, and all its labels and groups. The main pair's goes by the dataset's name."""
    hashes = {}
    for draw in draws:
        pair, dataset = draw.pair, draw.pair.dataset
        name = dataset.name if draw is draws[0] else f"{dataset.name}: {pair.reference}, {pair.query}"
        columns = [None if column is None else column[pair.rows] for column in (pair.labels, dataset.groups)]
        hashes[name] = data_hash([*measurements.hashes(draw.all_at_random), *columns])
        if len(further := np.setdiff1d(draw.for_image_test, draw.all_at_random)):
            hashes[f"{name}: chosen for the verdict"] = data_hash(measurements.hashes(further))
    return hashes


def feature_provenance(options: VerdictOptions, source: FeatureSource, data: Mapping[str, str]) -> Provenance:
    return {
        **provenance(options, source.compute),
        "data": dict(data),
        "weights": source.extractor.weights_hash,
        "official_weights": source.extractor.official,
        "resolution": source.extractor.side,
        "half_precision_error": source.half_precision_error,
    }
