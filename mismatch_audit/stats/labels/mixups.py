"""Labels that are wrong throughout a held-out split: classes that changed places, or labels in the wrong rows.

A classifier of train also errs on images that are only blurred, or of a new kind. So its errors are not enough: the
class's mean must have moved towards another class of train, and hardly in any other direction.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.stats

from mismatch_audit.stats.labels.classifier import (
    LEAST_SKILL,
    Moments,
    balanced_accuracy,
    held_out_scores,
    independent_rows,
    tells_apart,
)

FEWEST = 5  # unrelated images of a class
# Where the splits are otherwise alike: the part of the way to the other class that a mean must go, and the part of
# its squared move that must lie in that direction.
_LEAST_WAY, _LEAST_ALIGNED = 0.35, 0.85
# Where all classes moved together as well. Images that say less draw every class halfway to every other.
_LEAST_WAY_IF_SHIFTED, _LEAST_ALIGNED_IF_SHIFTED = 0.65, 0.5
_COLLAPSED = 0.3  # of the spread between train's classes
_AT_CHANCE = (
    0.15  # the part of its lead on chance that a classifier keeps, at most, where all classes changed places
)


@dataclass(frozen=True)
class Mixup:
    label: int
    looks_like: int
    rows: np.ndarray  # the held-out ones that do, the surest first
    share_in_train: float  # of the class's images that do
    p_value: float  # corrected for all pairs of classes


@dataclass(frozen=True)
class Agreement:
    """How well a held-out split's labels agree with what train's images and labels teach."""

    train_accuracy: float  # balanced, and cross-validated
    test_accuracy: float
    mixups: list[Mixup]
    scrambled: bool  # whether its labels have little to do with its images


@dataclass(frozen=True)
class _Side:
    """The unrelated images of a split."""

    x: np.ndarray
    labels: np.ndarray
    counts: np.ndarray  # by class, as are the next two
    means: np.ndarray
    noise: np.ndarray  # the expected squared error of its mean

    @classmethod
    def of(cls, x: np.ndarray, labels: np.ndarray, n_classes: int) -> "_Side":
        counts, means = np.bincount(labels, minlength=n_classes), np.zeros((n_classes, x.shape[1]))
        squares = np.zeros(n_classes)
        for label in np.flatnonzero(counts):
            own = x[labels == label]
            means[label] = own.mean(axis=0, dtype=np.float64)
            squares[label] = np.square(own - means[label]).sum()
        return cls(x, labels, counts, means, squares / np.maximum(counts * (counts - 1), 1))

    def confusion(self, predicted: np.ndarray) -> np.ndarray:
        """Counts, by label and prediction."""
        size = len(self.counts)
        return np.bincount(self.labels * size + predicted, minlength=size**2).reshape(size, size)

    def spread(self, classes: np.ndarray) -> float:
        """The variance of these classes' means, less what their errors add."""
        return float(self.means[classes].var(axis=0, ddof=1).sum() - self.noise[classes].mean())


def agreement(
    x: np.ndarray, labels: np.ndarray, in_test: np.ndarray, units: np.ndarray, alpha: float
) -> Agreement | None:
    """None where the classes are too alike or too small to judge.

    `x` is `prepared`, and train has every class from 0 up.
    """
    n_classes = int(labels.max()) + 1
    in_train, held = np.flatnonzero(~in_test), np.flatnonzero(in_test)
    kept, distinct = (independent_rows(units[rows], labels[rows]) for rows in (in_train, held))
    train, test = (_Side.of(x[rows], labels[rows], n_classes) for rows in (in_train[kept], held[distinct]))
    # A single image has no spread of its own to tell its error by.
    test = replace(test, noise=np.where(test.counts == 1, train.noise * train.counts, test.noise))
    usual_scores = held_out_scores(x[in_train], labels[in_train], units[in_train], n_classes)[kept]
    predicted = usual_scores.argmax(axis=1)
    if not tells_apart(train.labels, predicted):
        return None
    model, usual = Moments.of(x[in_train], labels[in_train], n_classes), train.confusion(predicted)
    scores = model.scores(x[held])
    seen = test.confusion(scores[distinct].argmax(axis=1))
    accuracies = (
        balanced_accuracy(train.labels, predicted),
        balanced_accuracy(test.labels, scores[distinct].argmax(axis=1)),
    )
    lead, can_name = _kept_lead(train, test, usual, seen, alpha), _can_name(usual, test.counts, alpha / 2)
    is_shuffled = lead < 0.5 and _has_collapsed(train, test)
    is_renumbered = not can_name and lead < _AT_CHANCE and _are_familiar(scores[distinct], usual_scores)
    if (is_shuffled or is_renumbered) and _is_alike_as_a_whole(train, test):
        return Agreement(*accuracies, [], True)

    tested, found = np.flatnonzero(test.counts >= FEWEST), dict[int, Mixup]()
    shifts = [None, (test.means - train.means)[tested].mean(axis=0)] if len(tested) > 1 else [None]
    for shift in shifts:
        if shift is not None:
            scores = model.scores(x[held] - shift.astype(np.float32))
            seen = test.confusion(scores[distinct].argmax(axis=1))
        for label, other, p_value in _confused(usual, seen, alpha / 2):
            # Blur or noise may hide one class behind another, but they do not make two change places.
            has_left = 2 * seen[other, other] * train.counts[other] < usual[other, other] * test.counts[other]
            is_possible = label not in found and (shift is None or has_left)
            if is_possible and _has_moved(train, test, label, other, shift):
                places = np.flatnonzero((labels[held] == label) & (scores.argmax(axis=1) == other))
                surest = held[places[np.argsort(scores[places, label] - scores[places, other])]]
                found[label] = Mixup(label, other, surest, usual[label, other] / train.counts[label], p_value)
    if not found and not can_name:
        return None
    return Agreement(*accuracies, [found[label] for label in sorted(found)], False)


def _can_name(usual: np.ndarray, n_test: np.ndarray, alpha: float) -> bool:
    """Whether most held-out images are of classes so large that `_confused` would see a swap of them."""
    n_train = usual.sum(axis=1)
    taken = np.round(n_test * usual.trace() / usual.sum())
    p_values = scipy.stats.hypergeom.sf(taken - 1, n_train + n_test, taken, n_test)
    are_large = (n_test >= FEWEST) & (p_values * len(usual) * (len(usual) - 1) <= alpha)
    return bool(2 * n_test[are_large].sum() >= n_test.sum())


def _confused(usual: np.ndarray, seen: np.ndarray, alpha: float) -> Iterator[tuple[int, int, float]]:
    """Each class that test confuses with another more often than train does, by Fisher's test."""
    n_train, n_test = usual.sum(axis=1), seen.sum(axis=1)
    shares = usual / np.maximum(n_train, 1)[:, None]
    for label in np.flatnonzero(n_test >= FEWEST).tolist():
        excess = seen[label] / n_test[label] - shares[label]
        excess[label] = -np.inf
        other = int(excess.argmax())
        apart = shares[other, other] - shares[label, other]
        count, total = seen[label, other], n_train[label] + n_test[label]
        p_value = scipy.stats.hypergeom.sf(count - 1, total, count + usual[label, other], n_test[label])
        corrected = float(p_value) * len(usual) * (len(usual) - 1)
        if apart >= LEAST_SKILL / 2 and corrected <= alpha:
            yield label, other, corrected


def _has_moved(train: _Side, test: _Side, label: int, other: int, shift: np.ndarray | None) -> bool:
    """Whether the class's mean went to that of the other. `shift` is a move of all classes, to be taken away."""
    moves = test.means - train.means - (0 if shift is None else shift)
    axis = train.means[other] - train.means[label]
    # Each of these products is freed of the errors of the means in it.
    length = axis @ axis - train.noise[label] - train.noise[other]
    along = moves[label] @ axis - train.noise[label]
    whole = moves[label] @ moves[label] - train.noise[label] - test.noise[label]
    if length <= 0:
        return False
    if shift is not None:
        return bool(
            along >= _LEAST_WAY_IF_SHIFTED * length and along**2 >= _LEAST_ALIGNED_IF_SHIFTED * length * whole
        )
    rest = (test.counts > 0) & (np.arange(len(moves)) != label)
    drift = max(0, np.median(moves[rest] @ axis)) if rest.any() else 0  # as where every image got darker
    return bool(along - drift >= _LEAST_WAY * length and along**2 >= _LEAST_ALIGNED * length * whole)


def _kept_lead(train: _Side, test: _Side, usual: np.ndarray, seen: np.ndarray, alpha: float) -> float:
    """The part of the classifier's lead on chance that it keeps on test. It is 1 unless some is surely lost."""
    total, right = len(test.labels), seen.trace()
    weights = test.counts / total
    expected, chance = weights @ (usual.diagonal() / train.counts), weights @ weights
    p_value = scipy.stats.hypergeom.cdf(
        right, len(train.labels) + total, right + round(expected * len(train.labels)), total
    )
    if p_value > alpha or expected <= chance:
        return 1
    return float((right / total - chance) / (expected - chance))


def _is_alike_as_a_whole(train: _Side, test: _Side) -> bool:
    weights = test.counts / len(test.labels)
    shift = weights @ (test.means - train.means)
    distance = shift @ shift - weights**2 @ (test.noise + train.noise)
    return bool(distance < _COLLAPSED * train.spread(np.flatnonzero(test.counts)))


def _has_collapsed(train: _Side, test: _Side) -> bool:
    """Whether test's classes all look the same. Single images do not show that."""
    classes = np.flatnonzero(test.counts >= 2)
    return len(classes) > 1 and test.spread(classes) < _COLLAPSED * train.spread(classes)


def _are_familiar(scores: np.ndarray, usual_scores: np.ndarray) -> bool:
    """Whether test's images fit some class about as well as train's do. Images of new kinds fit none."""
    best = (scores.max(axis=1) - scores.mean(axis=1)).mean()
    usual_second, usual_best = np.sort(usual_scores, axis=1)[:, -2:].mean(axis=0) - usual_scores.mean()
    return bool(best >= usual_best - (usual_best - usual_second) / 3)
