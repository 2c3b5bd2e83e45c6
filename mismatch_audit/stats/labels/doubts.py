"""Single labels that their images speak against."""

from dataclasses import dataclass

import numpy as np

from mismatch_audit.stats.labels.classifier import (
    balanced_accuracy,
    held_out_scores,
    independent_rows,
    log_probabilities,
    tells_apart,
)

_SUPPOSED_WRONG = 0.02  # the share of wrong labels that is expected before an image is seen


@dataclass(frozen=True)
class Doubts:
    """The arrays are by row."""

    log_probability: np.ndarray  # of its own label; the lower, the more doubtful
    predicted: np.ndarray
    is_doubtful: np.ndarray  # whether its label is more likely wrong than right
    accuracy: float  # balanced
    tells_apart: bool  # if not, the rest means nothing


def doubts(x: np.ndarray, labels: np.ndarray, units: np.ndarray) -> Doubts:
    """`x` is `prepared`, and every class from 0 up has rows. No image is judged by another of its unit."""
    n_classes = int(labels.max()) + 1
    scores = held_out_scores(x, labels, units, n_classes)
    own, predicted = log_probabilities(scores, labels)[np.arange(len(x)), labels], scores.argmax(axis=1)
    probability, distinct = np.exp(own), independent_rows(units, labels)
    return Doubts(
        own,
        predicted,
        (1 - _SUPPOSED_WRONG) * probability < _SUPPOSED_WRONG * (1 - probability) / (n_classes - 1),
        balanced_accuracy(labels[distinct], predicted[distinct]),
        tells_apart(labels[distinct], predicted[distinct]),
    )
