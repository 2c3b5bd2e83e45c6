"""The SVHN paper's Inception score: the logits of a classifier that is trained for each split."""

from dataclasses import dataclass

import numpy as np

from mismatch_audit.core.draws import Draw
from mismatch_audit.data.images.sets import to_array
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.papers.training.classify import Labelled, svhn_paper_logits
from mismatch_audit.papers.training.loop import Run
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.stats.subsets import Subsets

_SIDE = 32
Logits = tuple[np.ndarray, np.ndarray]  # of D'train and D'test


@dataclass(frozen=True)
class _Training:
    model: str
    train: Labelled
    classes: int
    predict: dict[str, np.ndarray]
    run: Run


def _train(job: _Training) -> Logits:
    logits = svhn_paper_logits(job.model, job.train, job.classes, job.predict, job.run)
    return logits["train"], logits["test"]


def trained_logits(model: str, draw: Draw, source: FeatureSource, seed: int) -> list[Logits]:
    """The paper's: a classifier for each split, trained on all of train but D'train and its groups."""
    pair, dataset, labels = draw.pair, draw.pair.dataset, draw.pair.labels
    assert labels is not None
    decoded = np.sort(pair.rows)
    images = to_array(dataset.images.take(decoded), _SIDE)
    groups = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
    run = Run(
        resolve_compute(source.options.device, source.options.precision, training=True),
        seed,
        faster="--is-model probe",
    )

    def images_of(rows: np.ndarray) -> np.ndarray:
        return images[np.searchsorted(decoded, rows)]

    def job(subsets: Subsets) -> _Training:
        seen = pair.reference_rows[~np.isin(groups[pair.reference_rows], groups[subsets.train])]
        predict = {"train": images_of(subsets.train), "test": images_of(subsets.test)}
        return _Training(model, Labelled(images_of(seen), labels[seen]), len(pair.class_names), predict, run)

    return source.cluster.map(_train, map(job, draw.subsets))
