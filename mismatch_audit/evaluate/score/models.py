"""The models to score, each as one figure an image: the user's, or probes on the features."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import scipy.optimize
import scipy.sparse
import torch

from mismatch_audit.copies.search import Search, searched_splits
from mismatch_audit.core.draws import Draw
from mismatch_audit.core.options.evaluate import PredictionOptions
from mismatch_audit.data.ids import in_one_spelling
from mismatch_audit.data.table.columns import column_listing, column_named, text_column
from mismatch_audit.data.table.comparison import Comparison, main_comparison
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset
from mismatch_audit.data.table.predictions import Predictions, Reading, read_predictions
from mismatch_audit.evaluate.score.order import check_order, order_note
from mismatch_audit.runtime.devices import falls_back_to_cpu, without_tf32
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.words import counted
from mismatch_audit.stats.impact import probe_predictions
from mismatch_audit.stats.neighbours import nearest

RIGHT = 100.0  # the score of a right answer, so that accuracies are in percent
_MOST_RENUMBERED = 5000  # classes
_MOST_KINDS = 50  # sets of labels that probes tell apart, in annotated data


@dataclass(frozen=True)
class Model:
    name: str
    scores: np.ndarray
    renumbered_accuracy: float | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Models:
    pair: Comparison
    rows: np.ndarray  # of the dataset, that every model's scores are about
    each: list[Model]
    value: str | None = None  # what the scores are, if not right or wrong
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # to score by, for those rows
    probes: bool = False
    notes: tuple[str, ...] = ()


def users_models(dataset: Dataset, options: PredictionOptions) -> Models:
    pair = main_comparison(dataset)
    if options.value is None and len(dataset.class_names) < 2:
        raise AuditError(f"{dataset.title} has no classes to check predictions against. Pass --value COLUMN.")
    how = Reading(
        dataset, pair.query, options.value, options.prediction_column, options.encoding, options.order
    )
    given = _by_name(options.predictions)
    read = [read_predictions(each, name, how) for name, each in given.items()]
    covered = reduce(np.intersect1d, (each.rows for each in read))
    held_out = [name for name in searched_splits(dataset) if name != pair.reference]
    query = next(
        (name for name in (pair.query, *held_out) if np.isin(dataset.rows_of(name), covered).any()), None
    )
    if query is None:
        raise AuditError(f"No {pair.query} image has a prediction in every file.")
    for each in read:
        check_order(given[each.name], each, how, query)
    pair = Comparison(dataset, pair.reference, query, labelled_only=True)
    rows, notes = np.intersect1d(covered, pair.query_rows), []
    if not all(each.names_files for each in read):
        notes.append(order_note(how, query))
    if dataset.labels is not None and dataset.has_classes(query):
        rows = rows[dataset.labels[rows] != UNLABELLED]
        if unlabelled := int((dataset.labels[dataset.rows_of(query)] == UNLABELLED).sum()):
            notes.append(f"Left out {counted(unlabelled, f'{query} image')} without a label.")
        if not len(rows):
            raise AuditError(f"No {query} image has both a label and a prediction in every file.")
    if len(missing := np.setdiff1d(pair.query_rows, covered)):
        names = listing(
            (dataset.images.name(row) or f"row {dataset.index_in_split[row]}" for row in missing), 3
        )
        notes.append(
            f"{counted(len(missing), f'{query} image')} had no prediction in some file, and are left out: {names}."
        )
    if options.value is None and dataset.view(rows).labels is None:
        raise AuditError(
            f"The {query} split has no labels. Pass --value COLUMN, or --compare {pair.reference} SPLIT."
        )
    models = [_model(each, rows, pair, options.value) for each in read]
    by = [options.by] if isinstance(options.by, str) else options.by or []
    columns = {name: _column(dataset, name, rows) for name in by}
    return Models(pair, rows, models, options.value, columns, notes=tuple(notes))


def _by_name(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {str(name): each for name, each in given.items()}
    is_list = isinstance(given, list | tuple) and all(
        isinstance(each, os.PathLike | np.ndarray) or (isinstance(each, str) and Path(each).suffix)
        for each in given
    )
    listed = list(given) if is_list and given else [given]
    paths = [
        Path(each) if isinstance(each, str | os.PathLike) else Path(f"model {k}")
        for k, each in enumerate(listed, 1)
    ]
    for names in ([path.stem for path in paths], list(map(str, paths))):
        if len(set(names)) == len(names):
            return dict(zip(names, listed, strict=True))
    raise AuditError("The same --predictions is given twice.")


def _model(read: Predictions, rows: np.ndarray, pair: Comparison, value: str | None) -> Model:
    order = np.argsort(read.rows)
    values, notes = read.values[order[np.searchsorted(read.rows[order], rows)]], read.notes
    if elsewhere := int((~np.isin(read.rows, pair.dataset.rows_of(pair.query))).sum()):
        notes = (
            *notes,
            f"{counted(elsewhere, 'line is', 'lines are')} about other splits than {pair.query}, and not used.",
        )
    if value is not None or pair.dataset.labels is None:
        return Model(read.name, values, None, notes)
    labels = pair.dataset.labels[rows]
    return Model(read.name, RIGHT * (values == labels), _renumbered_accuracy(values, labels), notes)


def _renumbered_accuracy(predicted: np.ndarray, labels: np.ndarray) -> float | None:
    """The accuracy under the best other numbering, if that is far better.

    It is fitted on half of the images and scored on the rest, since among many classes some numbering always fits.
    """
    count = int(max(predicted.max(), labels.max())) + 1
    if len(labels) < 2 or count > _MOST_RENUMBERED:
        return None
    confusion = scipy.sparse.coo_array(
        (np.ones(len(labels[::2])), (predicted[::2], labels[::2])), (count, count)
    )
    renumbered = scipy.optimize.linear_sum_assignment(confusion.toarray(), maximize=True)[1]
    right_renumbered, right = renumbered[predicted[1::2]] == labels[1::2], predicted[1::2] == labels[1::2]
    gains = right_renumbered.astype(float) - right
    if gains.mean() < max(0.15, 3 * gains.std() / len(gains) ** 0.5):
        return None
    return float(RIGHT * right_renumbered.mean())


def _column(dataset: Dataset, name: str, rows: np.ndarray) -> np.ndarray:
    parts, (numbers, within) = list(dataset.origin.parts.items()), dataset.locate(rows)
    values = np.empty(len(rows), object)
    for number in np.unique(numbers):
        split, part = parts[number]
        if column_named(part, name) is None:
            raise AuditError(
                f"--by {name} is not a column of {split}. There are: {column_listing({split: part})}."
            )
        values[numbers == number] = text_column(part, name, split)[within[numbers == number]]
    return in_one_spelling(values.astype(str))


def probe_models(draw: Draw, search: Search) -> Models | None:
    """A linear probe and a nearest-neighbour classifier on the features. None without classes.

    They learn from the train images that were drawn, and from the source of every leak.
    """
    pair, measurements, labels = draw.pair, search.measurements, draw.pair.labels
    notes: tuple[str, ...] = ()
    most_classes = len(pair.rows)
    if labels is None and pair.annotations is not None:
        most_classes = _MOST_KINDS
        labels = np.zeros(len(pair.dataset), np.int64)
        labels[pair.rows] = pair.annotations.kinds(len(pair.rows))
        notes = ("An answer is right if it names exactly the classes that the image is annotated with.",)
    if labels is None or measurements.source is None:
        return None
    if not 2 <= len(np.unique(labels[pair.rows])) <= most_classes:
        return None
    rows = np.intersect1d(draw.at_random, pair.query_rows)
    sources = [copy.other_row for copy in search.between(pair.query, pair.reference)]
    seen = np.union1d(np.intersect1d(draw.rows, pair.reference_rows), np.array(sources, np.int64))
    predicted = _probe_answers(
        measurements.features(seen), labels[seen], measurements.features(rows), measurements.device
    )
    extractor = measurements.source.name
    models = [
        Model(f"{kind} on {extractor}", RIGHT * (each == labels[rows]), notes=notes)
        for kind, each in predicted.items()
    ]
    return Models(pair, rows, models, probes=True)


@falls_back_to_cpu
def _probe_answers(
    train: np.ndarray, labels: np.ndarray, test: np.ndarray, device: torch.device
) -> dict[str, np.ndarray]:
    known, asked = (torch.as_tensor(features, device=device) for features in (train, test))
    with without_tf32():
        return {
            "nearest neighbour": labels[nearest(asked, known, 1)[1][:, 0].cpu().numpy()],
            "linear probe": probe_predictions(known, labels, asked),
        }
