"""The run of `shortcuts`, its findings and its evidence.

It is measured on train, from which a model learns, or on all images where there is no train.
"""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from mismatch_audit.checks.classes import in_large_classes, with_backgrounds
from mismatch_audit.checks.shortcuts.cues import NO_JPEGS, Cue, cues_of, names_an_origin
from mismatch_audit.copies.related import joined_groups
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.blocks import Block, Cell, Gallery, Table, Text, number
from mismatch_audit.core.check import Check, Given, Skipped
from mismatch_audit.core.finding import Finding, Row, Severity
from mismatch_audit.core.keys import PlacedImage
from mismatch_audit.core.shown import named_tiles, pictures, place_of
from mismatch_audit.data.names import split_word
from mismatch_audit.data.table.dataset import UNLABELLED
from mismatch_audit.runtime.options import SeedOption
from mismatch_audit.runtime.progress import stage
from mismatch_audit.runtime.words import capital, joined, spoken
from mismatch_audit.stats.balance import FEWEST_GROUPS
from mismatch_audit.stats.labels.classifier import independent_rows
from mismatch_audit.stats.labels.cues import MATERIAL, Prediction, levels_of, predictions
from mismatch_audit.stats.numbering import codes, ranks_within

LEVEL = 0.01  # for all cues and classes together
_MOST_IMAGES, _MOST_CLASSES, _FEWEST = 4000, 100, 10
_PICTURES = 8


class Telling(TypedDict):
    """What sets the class apart."""

    words: str  # such as "grey images"
    in_class: float  # their share
    in_others: float
    images: list[PlacedImage]  # those of the class
    pictures: list[str]  # of the first of them
    other_images: list[PlacedImage]  # a few of other classes that are not so
    other_pictures: list[str]


class CueKeys(TypedDict):
    name: str
    label: str  # the class that it predicts most surely
    auc: float
    p_value: float | None
    is_irrelevant: bool
    telling: Telling | None  # only for a shortcut


class ShortcutsEntry(TypedDict):
    splits: list[str]
    n_labelled: int  # in those splits
    n_images: int  # unrelated ones, on which all figures were measured
    classes: list[str]
    cues: list[CueKeys]  # those that vary, the highest AUC first


def run(audit: Audit) -> ShortcutsEntry:
    assert isinstance(audit.options, SeedOption)
    dataset, (labels, names) = audit.dataset, with_backgrounds(audit.dataset)
    rng, units = np.random.default_rng([audit.options.seed, 6]), _units(audit)
    # A model learns its shortcuts from train.
    splits = [split for split in dataset.split_sizes if split_word(split) == "train"] or list(
        dataset.split_sizes
    )
    labelled = np.intersect1d(dataset.rows_of(*splits), np.flatnonzero(labels != UNLABELLED))
    rows = _sample(rng.permutation(labelled), labels, units)
    classes, numbers = np.unique(labels[rows], return_inverse=True)
    with stage("Looking for shortcuts"):
        cues = cues_of(audit, rows, np.array(names)[labels[rows]])
        found = predictions([levels_of(cue.values) for cue in cues], numbers, codes(units[rows]), rng)

    def keys(cue: Cue, prediction: Prediction) -> CueKeys:
        is_shortcut = prediction.auc >= MATERIAL and (prediction.p_value or 1) <= LEVEL
        label = prediction.label
        if is_shortcut and len(classes) == 2:  # the cue predicts both, so name the one with the rarer mark
            label = min((0, 1), key=lambda label: cue.telling_rows(numbers == label)[1].sum())
        # Where JPEG quality only tells JPEGs from other files, the cue is the file format.
        is_shortcut = is_shortcut and cue.telling_rows(numbers == label)[0] != NO_JPEGS
        return {
            "name": cue.name,
            "label": names[classes[label]],
            "auc": prediction.auc,
            "p_value": prediction.p_value,
            "is_irrelevant": cue.is_irrelevant,
            "telling": _telling(audit, cue, rows, numbers == label) if is_shortcut else None,
        }

    return {
        "splits": splits,
        "n_labelled": len(labelled),
        "n_images": len(rows),
        "classes": [names[label] for label in classes],
        "cues": sorted(map(keys, cues, found), key=lambda cue: -cue["auc"]),
    }


def _units(audit: Audit) -> np.ndarray:
    """By row: a number that related images share. Sites, cameras and other origins are cues, and not groups."""
    dataset = audit.dataset
    related = [
        each.groups
        for each in audit.suggestions
        if not (each.is_column and names_an_origin(each.description))
    ]
    if (declared := dataset.grouping) and (
        len(declared.names) >= FEWEST_GROUPS or not names_an_origin(declared.source)
    ):
        related.append(declared.numbers)
    return joined_groups(
        audit.search.clusters if "copies" in audit.checks else np.arange(len(dataset)), *related
    )


def _sample(shuffled: np.ndarray, labels: np.ndarray, units: np.ndarray) -> np.ndarray:
    """One image of each class of each unit, and no more of a class than its part of `_MOST_IMAGES`."""
    distinct = shuffled[independent_rows(units[shuffled], labels[shuffled])] if len(shuffled) else shuffled
    rows = in_large_classes(distinct, labels, _FEWEST, _MOST_CLASSES)
    if not len(rows):
        are_related = len(in_large_classes(shuffled, labels, _FEWEST, _MOST_CLASSES))
        raise Skipped(f"the classes have too few {'unrelated ' if are_related else ''}images each")
    ranks = ranks_within(labels[rows], np.arange(len(rows)))
    return np.sort(rows[np.argsort(ranks, kind="stable")[:_MOST_IMAGES]])


def _telling(audit: Audit, cue: Cue, rows: np.ndarray, in_class: np.ndarray) -> Telling:
    words, has = cue.telling_rows(in_class)
    own, others = rows[has & in_class], rows[~has & ~in_class]
    others = others[:: max(1, len(others) // _PICTURES)][:_PICTURES]
    return {
        "words": words,
        "in_class": float(has[in_class].mean()),
        "in_others": float(has[~in_class].mean()),
        "images": [place_of(audit.dataset, row) for row in own.tolist()],
        "pictures": pictures(audit.measurements, own[:_PICTURES]),
        "other_images": [place_of(audit.dataset, row) for row in others.tolist()],
        "other_pictures": pictures(audit.measurements, others),
    }


def findings(entry: ShortcutsEntry, options: Given) -> Iterator[Finding]:
    shortcuts = [cue for cue in entry["cues"] if cue["telling"]]
    if irrelevant := [cue for cue in shortcuts if cue["is_irrelevant"]]:
        yield _finding(entry, irrelevant, "warn", "A model can learn that in place of the subject.")
    if unknown := [cue for cue in shortcuts if not cue["is_irrelevant"]]:
        yield _finding(entry, unknown, "note", "If that is no part of the subject, it is a shortcut.")


def _finding(entry: ShortcutsEntry, cues: list[CueKeys], severity: Severity, meaning: str) -> Finding:
    first, *rest = cues
    telling = first["telling"]
    assert telling is not None
    sentences = [
        f"{capital(first['name'])} alone predicts the class (AUC {first['auc']:.2f}, chance 0.5): "
        f"{telling['words']} are {telling['in_class']:.0%} of {first['label']} and "
        f"{telling['in_others']:.0%} of {_others(entry, first)}."
    ]
    if rest:
        each = [f"{cue['name']} ({cue['auc']:.2f})" for cue in rest]
        sentences.append(f"So {'does' if len(each) == 1 else 'do'} {joined(each)}.")
    rows = [
        Row(image, detail=f"{cue['name']} predicts {cue['label']}: {cue['telling']['words']}")
        for cue in cues
        if cue["telling"]
        for image in cue["telling"]["images"]
    ]
    return Finding("shortcuts", severity, " ".join([*sentences, meaning]), len(rows), entry["splits"], rows)


def _others(entry: ShortcutsEntry, cue: CueKeys) -> str:
    others = [name for name in entry["classes"] if name != cue["label"]]
    return others[0] if len(others) == 1 else "the other classes"


def evidence(entry: ShortcutsEntry) -> Iterator[Block]:
    if not (shortcuts := [cue for cue in entry["cues"] if cue["telling"]]):
        return
    rows: list[list[Cell]] = [
        [cue["name"], cue["label"], number(cue["auc"], ".2f"), number(cue["p_value"], ".2g")]
        for cue in entry["cues"]
    ]
    yield Table("shortcuts", "What predicts the class", ["cue", "class", "AUC", "p"], rows)
    yield Text(
        f"Each AUC is for the class that the cue predicts best, against the others. It is cross-validated on "
        f"{entry['n_images']:,} unrelated images of the {entry['n_labelled']:,} in "
        f"{joined(list(map(spoken, entry['splits'])))}, and chance gives 0.5. The p-values allow for all cues and "
        "classes. A new split keeps a shortcut, and held-out scores gain from it too: store and frame all classes "
        "alike, or score within each value of the cue.",
        "note",
    )
    for place, cue in enumerate(shortcuts, 1):
        telling = cue["telling"]
        assert telling is not None
        tiles = named_tiles(telling["pictures"], telling["images"], cue["label"])
        tiles += named_tiles(telling["other_pictures"], telling["other_images"], _others(entry, cue))
        caption = f"First, {telling['words']}, all of {cue['label']}. Then others, which are not so."
        yield Gallery(f"shortcut_{place}", caption, tiles)


CHECK = Check("shortcuts", "Does anything irrelevant predict the class?", run, findings, evidence)
