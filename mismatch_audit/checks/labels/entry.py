"""The run of `labels`."""

import numpy as np

from mismatch_audit.checks.classes import in_large_classes, single_classes
from mismatch_audit.checks.labels.keys import AgreementKeys, DoubtfulKeys, LabelsEntry, MixupKeys
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.check import Skipped, require_weights
from mismatch_audit.core.draws import Draw
from mismatch_audit.core.options.checks import CheckOptions
from mismatch_audit.core.options.shared import VerdictOptions
from mismatch_audit.core.shown import pictures, place_of
from mismatch_audit.data.table.comparison import MAX_COMPARISONS, Comparison, every_pair
from mismatch_audit.data.table.dataset import UNLABELLED
from mismatch_audit.measure.measurements import Wanted
from mismatch_audit.runtime.progress import stage
from mismatch_audit.stats.balance import FEWEST_GROUPS
from mismatch_audit.stats.labels.classifier import prepared
from mismatch_audit.stats.labels.doubts import doubts
from mismatch_audit.stats.labels.mixups import FEWEST, Mixup, agreement

LEVEL = 0.01  # for all held-out splits together
MOST_SHOWN = 20  # doubtful labels
_MOST_ADDED_UP_TO = 10_000  # images
_MOST_CLASSES = 1000
_PICTURES, _MIXUPS_PICTURED = 8, 6


def wanted(audit: Audit) -> Wanted:
    rows = _rows(audit)
    require_weights(audit)
    return Wanted(features=rows)


def _draws(audit: Audit) -> list[Draw]:
    if "mismatch" not in audit.checks and len(every_pair(audit.dataset)) > MAX_COMPARISONS:
        return []
    return audit.draws if every_pair(audit.dataset) else []


def _rows(audit: Audit) -> np.ndarray:
    """Those that `mismatch` draws, whose features cost nothing more. `check` adds others, unless --size is given."""
    options, (labels, _) = audit.options, single_classes(audit.dataset)
    assert isinstance(options, VerdictOptions)
    rows = np.unique(np.concatenate([np.empty(0, np.int64), *(draw.rows for draw in _draws(audit))]))
    if isinstance(options, CheckOptions) and not (options.size and len(rows)):
        others = np.setdiff1d(np.flatnonzero(labels != UNLABELLED), rows)
        room = max(0, (options.size or _MOST_ADDED_UP_TO) - len(rows))
        rows = np.union1d(rows, np.random.default_rng([options.seed, 5]).permutation(others)[:room])
    kept = in_large_classes(rows, labels, FEWEST, _MOST_CLASSES)
    if 2 * len(kept) <= (labels[rows] != UNLABELLED).sum():
        raise Skipped("the classes have too few images each")
    return kept


def _units(audit: Audit) -> np.ndarray:
    """Related images would vouch for each other's labels. A few large groups, such as sites, count as unrelated."""
    if audit.n_units >= FEWEST_GROUPS:
        return audit.units
    return np.unique(audit.measurements.content_keys(np.arange(len(audit.dataset))), return_inverse=True)[1]


def run(audit: Audit) -> LabelsEntry:
    dataset, rows, (labels, names) = audit.dataset, _rows(audit), single_classes(audit.dataset)
    with stage("Checking labels"):
        judged = [(draw.pair, agreement_of(audit, draw)) for draw in _draws(audit)]
        pairs = [agreed for _, agreed in judged if agreed]
        rows = in_large_classes(rows[~_are_wrong(audit, rows, pairs)], labels, FEWEST, _MOST_CLASSES)
        classes, numbers = np.unique(labels[rows], return_inverse=True)
        found = None
        if len(rows):
            found = doubts(prepared(audit.measurements.features(rows)), numbers, _units(audit)[rows])
    entry: LabelsEntry = {
        "n_labelled": int((labels != UNLABELLED).sum()),
        "n_images": len(rows),
        "n_classes": len(classes),
        "accuracy": found.accuracy if found else None,
        "tells_apart": bool(found and found.tells_apart),
        "pairs": pairs,
        "unjudged": sorted(
            {pair.query for pair, agreed in judged if not agreed and _share_classes(pair, labels)}
        ),
        "n_doubtful": 0,
        "doubtful": [],
    }
    if not found or not found.tells_apart:
        return entry

    def keys(place: int, picture: str) -> DoubtfulKeys:
        return {
            "image": place_of(dataset, rows[place]),
            "label": names[labels[rows[place]]],
            "looks_like": names[classes[found.predicted[place]]],
            "probability": float(np.exp(found.log_probability[place])),
            "picture": picture,
        }

    ranked = np.argsort(found.log_probability, kind="stable")
    shown = ranked[: min(MOST_SHOWN, found.is_doubtful.sum())]
    entry["n_doubtful"] = int(found.is_doubtful.sum())
    entry["doubtful"] = list(map(keys, shown.tolist(), pictures(audit.measurements, rows[shown])))
    return entry


def _share_classes(pair: Comparison, labels: np.ndarray) -> bool:
    return bool((np.intersect1d(labels[pair.reference_rows], labels[pair.query_rows]) != UNLABELLED).any())


def _are_wrong(audit: Audit, rows: np.ndarray, pairs: list[AgreementKeys]) -> np.ndarray:
    """The rows of the classes and splits that failed. They would mislead the classifier, and fill its list."""
    (labels, names), wrong = single_classes(audit.dataset), np.zeros(len(rows), bool)
    for pair in pairs:
        mixed = np.isin(labels[rows], [names.index(each["label"]) for each in pair["mixups"]])
        wrong |= np.isin(rows, audit.dataset.rows_of(pair["query"])) & (mixed | pair["scrambled"])
    return wrong


def agreement_of(audit: Audit, draw: Draw) -> AgreementKeys | None:
    """None where the classes are too small, or cannot be told apart. It raises Skipped where there are none."""
    return audit.once(_agreement_of, draw)


def _agreement_of(audit: Audit, draw: Draw) -> AgreementKeys | None:
    dataset, pair, (labels, names) = audit.dataset, draw.pair, single_classes(audit.dataset)
    train = in_large_classes(
        np.intersect1d(draw.for_verdict, pair.reference_rows), labels, FEWEST, _MOST_CLASSES
    )
    test = np.intersect1d(draw.for_verdict, pair.query_rows)
    rows = np.concatenate([train, test[np.isin(labels[test], labels[train])]])
    if len(rows) < len(train) + FEWEST:
        return None
    (classes, numbers), in_test = (
        np.unique(labels[rows], return_inverse=True),
        np.arange(len(rows)) >= len(train),
    )
    x, level = prepared(audit.measurements.features(rows)), LEVEL / len(audit.draws)
    if not (found := agreement(x, numbers, in_test, _units(audit)[rows], level)):
        return None

    def keys(place: int, mixup: Mixup) -> MixupKeys:
        count = _PICTURES if place < _MIXUPS_PICTURED else 0
        others = np.flatnonzero(~in_test & (numbers == mixup.looks_like))
        typical = others[np.argsort(-x[others] @ x[others].mean(axis=0))]
        return {
            "label": names[classes[mixup.label]],
            "looks_like": names[classes[mixup.looks_like]],
            "n_images": int((numbers[in_test] == mixup.label).sum()),
            "images": [place_of(dataset, row) for row in rows[mixup.rows].tolist()],
            "share_in_reference": float(mixup.share_in_train),
            "p_value": mixup.p_value,
            "pictures": pictures(audit.measurements, rows[mixup.rows[:count]]) if count else [],
            "reference_images": [place_of(dataset, row) for row in rows[typical[:count]].tolist()],
            "reference_pictures": pictures(audit.measurements, rows[typical[:count]]) if count else [],
        }

    return {
        "reference": pair.reference,
        "query": pair.query,
        "reference_accuracy": found.train_accuracy,
        "query_accuracy": found.test_accuracy,
        "n_images": int(in_test.sum()),
        "mixups": [keys(place, mixup) for place, mixup in enumerate(found.mixups)],
        "scrambled": found.scrambled,
    }
