"""Which samples are copies of train images, of held-out images or of each other, beside what real images give."""

from dataclasses import dataclass

import numpy as np
import torch

from mismatch_audit.checks.copies.pairs import transform_keys
from mismatch_audit.copies.aligning.transform import Transform
from mismatch_audit.copies.links import Links, Match, find_links
from mismatch_audit.core.shown import place_of, shown_images
from mismatch_audit.evaluate.samples.distances import Distances
from mismatch_audit.evaluate.samples.keys import ClosePair, Distinct, HeldOutCopy, Memorisation, SampleCopy
from mismatch_audit.evaluate.samples.sets import Measured, Real, SampleSet
from mismatch_audit.measure.measurements import Wanted
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.stats.memorisation import copying_p_value, nearness
from mismatch_audit.stats.neighbours import nearest

PAIRS_SHOWN = 20
_ROUNDING = 1e-3  # features this close, as a share of their spread, are those of one image


@dataclass(frozen=True)
class Copies:
    """What a search found. Each array goes by place in `samples.rows`, `real.train` or `real.test`."""

    of_train: dict[int, Match]  # by sample
    of_held_out: dict[int, tuple[int, Match]]  # by sample, with the real image's row; no copies of train
    real_copied: np.ndarray  # by test image, or without any by train image: whether it copies a train image
    real_exact: np.ndarray  # the same, for exact copies
    train_copying_test: np.ndarray  # by train image: whether it copies a test image, and no train image
    sample_pictures: np.ndarray  # a number that copies share
    train_pictures: np.ndarray


def find_copies(samples: SampleSet, real: Real) -> Copies:
    if samples.has_images and real.has_images:
        return _among_images(samples, real)
    return _among_features(samples, real, real.measurements.device)


def _links(*sets: tuple[Measured, np.ndarray]) -> Links:
    first = sets[0][0].measurements
    assert first.source is not None
    return find_links([(each.measurements, rows) for each, rows in sets], first.device, first.source.cluster)


def _among_images(samples: SampleSet, real: Real) -> Copies:
    links = _links((real, real.rows), (samples, samples.rows))
    (train, test), own = np.split(links.numbers[0], [len(real.train)]), links.numbers[1]
    of_train = links.matches(own, train)
    ends = np.stack([links.pairs["a"], links.pairs["b"]])
    repeated = np.bincount(train)[train] > 1
    within_train = np.isin(train, ends[:, np.isin(ends, train).all(axis=0)]) | repeated
    # Without a test split, each train image is held out from the rest in turn.
    copied = _among(len(test), links.matches(test, train)) if len(test) else within_train
    exact = np.isin(test, train) if len(test) else repeated

    near = links.matches(own, test)
    of_held_out = {
        row: (int(real.test[match.place]), match) for row, match in near.items() if row not in of_train
    }
    for row, source in _exactly_held_out(samples, real).items():
        if not (row in of_train and of_train[row].exact):
            of_held_out[row] = source, _exact(source)
    copying_test = _among(len(train), links.matches(train, test)) & ~within_train
    clusters = links.clusters()
    return Copies(of_train, of_held_out, copied, exact, copying_test, clusters[own], clusters[train])


def _exactly_held_out(samples: SampleSet, real: Real) -> dict[int, int]:
    """By sample: the row of an equal image. Hashing is cheap, so this covers all of every split but train."""
    rows = np.setdiff1d(np.arange(len(real.dataset)), real.train)
    real.measurements.prepare(Wanted(rows), skip_unreadable=True)  # no figure rests on the further rows
    rows = np.setdiff1d(rows, np.fromiter(real.measurements.unreadable, np.int64))
    held_out = dict(zip(real.measurements.hashes(rows), rows.tolist(), strict=True))
    own = enumerate(samples.measurements.hashes(samples.rows))
    return {row: held_out[key] for row, key in own if key in held_out}


@falls_back_to_cpu
def _among_features(samples: SampleSet, real: Real, device: torch.device) -> Copies:
    """Without pixels only exact copies show, as equal features."""
    own, train = samples.features(samples.rows), real.features(real.train)
    tolerance = _ROUNDING * float(np.sqrt(train.var(axis=0).sum()))

    def equal(rows: np.ndarray, among: np.ndarray) -> dict[int, Match]:
        with without_tf32():
            found = nearest(torch.as_tensor(rows, device=device), torch.as_tensor(among, device=device), 1)
        places = found[1][:, 0].cpu().numpy()
        close = np.linalg.norm(rows - among[places], axis=1) <= tolerance  # products round too much for this
        return {row: _exact(int(places[row])) for row in np.flatnonzero(close).tolist()}

    of_train, of_held_out, pictures = equal(own, train), {}, _equal_rows(real, real.train)
    exact = np.bincount(pictures)[pictures] > 1
    if len(real.test):
        test = real.features(real.test)
        exact, found = _among(len(test), equal(test, train)), equal(own, test)
        of_held_out = {
            row: (int(real.test[each.place]), each) for row, each in found.items() if row not in of_train
        }
    none = np.zeros(len(train), bool)
    return Copies(of_train, of_held_out, exact, exact, none, _equal_rows(samples, samples.rows), pictures)


def _exact(place: int) -> Match:
    return Match(place, True, 1.0, Transform())


def _among(count: int, found: dict[int, Match]) -> np.ndarray:
    return np.isin(np.arange(count), list(found))


def _equal_rows(images: Measured, rows: np.ndarray) -> np.ndarray:
    return np.unique(np.array(images.measurements.hashes(rows), "V16"), return_inverse=True)[1]


def distinct(samples: SampleSet, copies: Copies | None, seed: int) -> Distinct:
    """`copies` is None without real images. Then the samples are searched alone, and held against no repeats at all."""
    count = len(samples.rows)
    if copies is not None:
        pictures, train = (
            copies.sample_pictures,
            np.random.default_rng([seed, 11]).permutation(copies.train_pictures),
        )
    elif samples.has_images:
        links = _links((samples, samples.rows))
        pictures, train = links.clusters()[links.numbers[0]], np.arange(count)
    else:
        pictures, train = _equal_rows(samples, samples.rows), np.arange(count)
    own, real = _repeats(pictures), _repeats(train[:count])
    sizes = np.bincount(pictures)
    commonest = int(np.argmax(sizes[pictures]))
    return {
        "distinct": int((~own).sum()),
        "distinct_share_floor": float(1 - real.mean()) if copies else None,
        "distinct_p_value": copying_p_value(own, real),
        "most_repeated": {
            "index": commonest,
            "path": samples.dataset.images.name(commonest),
            "count": int(sizes.max()),
        },
    }


def _repeats(pictures: np.ndarray) -> np.ndarray:
    """Whether each shows a picture that an earlier one did."""
    return ~np.isin(np.arange(len(pictures)), np.unique(pictures, return_index=True)[1])


def memorisation(
    samples: SampleSet, real: Real, copies: Copies, distances: Distances, alpha: float
) -> Memorisation:
    found, count, searched = copies.of_train, len(samples.rows), samples.has_images and real.has_images
    copied, exact = _among(count, found), _among(count, {row: m for row, m in found.items() if m.exact})
    p_value, exact_p_value = (
        copying_p_value(copied, copies.real_copied),
        copying_p_value(exact, copies.real_exact),
    )
    could_tell = searched and copying_p_value(np.ones(count, bool), copies.real_copied) <= alpha
    near = nearness(distances.samples, distances.test if len(real.test) else distances.train)
    return {
        "exact_copies": int(exact.sum()),
        "exact_share_floor": float(copies.real_exact.mean()),
        "exact_p_value": exact_p_value,
        "copied_share": float(copied.mean()),
        "copied_share_floor": float(copies.real_copied.mean()),
        "copied_p_value": p_value,
        "memorised": True if min(p_value, exact_p_value) <= alpha else False if could_tell else None,
        "searched_pixels": searched,
        "copies": [_copy(row, match, samples, real) for row, match in found.items()],
        "held_out_copies": [
            _held_out(row, *each, samples, real) for row, each in sorted(copies.of_held_out.items())
        ],
        "held_out_p_value": copying_p_value(
            np.isin(samples.rows, list(copies.of_held_out)), copies.train_copying_test
        ),
        "nearness": {
            "share_nearer": near.share_nearer,
            "p_value": near.p_value,
            "nearer": near.p_value <= alpha,
        },
        "closest": _closest(found, distances, samples, real) if searched else [],
    }


def _copy(row: int, match: Match, samples: SampleSet, real: Real) -> SampleCopy:
    source = int(real.train[match.place])
    return {
        "index": row,
        "path": samples.dataset.images.name(row),
        "train_index": int(real.dataset.index_in_split[source]),
        "train_path": real.dataset.images.name(source),
        "similarity": match.similarity,
        "exact": match.exact,
    }


def _held_out(row: int, source: int, match: Match, samples: SampleSet, real: Real) -> HeldOutCopy:
    return {
        "index": row,
        "path": samples.dataset.images.name(row),
        "of": place_of(real.dataset, source),
        "similarity": match.similarity,
        "exact": match.exact,
    }


def _closest(
    copies: dict[int, Match], distances: Distances, samples: SampleSet, real: Real
) -> list[ClosePair]:
    """The copies, the most alike first, and then the other samples that are nearest to train."""
    others = [row for row in np.argsort(distances.samples, kind="stable").tolist() if row not in copies]
    rows = [*sorted(copies, key=lambda row: -copies[row].similarity), *others][:PAIRS_SHOWN]
    sources = real.train[[copies[row].place if row in copies else distances.neighbours[row] for row in rows]]
    images = zip(
        shown_images(samples.dataset, samples.measurements, np.array(rows)),
        shown_images(real.dataset, real.measurements, sources),
        strict=True,
    )
    return [
        {
            "sample": {**sample, "index": row},
            "train": train,
            "copy": row in copies,
            "similarity": copies[row].similarity if row in copies else None,
            "transform": transform_keys(copies[row].transform) if row in copies else None,
        }
        for row, (sample, train) in zip(rows, images, strict=True)
    ]
