"""A classifier that is quick enough to cross-validate on every run: linear discriminants, with shrinkage."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse
import scipy.special

from mismatch_audit.stats.numbering import codes

FOLDS = 10
LEAST_SKILL = 0.3  # the part of the way from chance to no error that a classifier must go to be of use
_SHRINKAGE = 0.006  # of the whole variance within classes, added in each direction
_LEAST_ADDED = 1e-3  # which outweighs the rounding that taking a fold away leaves
_SURE = 1e-3  # the p-value under which a skill is no luck


def prepared(features: np.ndarray) -> np.ndarray:
    """Rows of length 1. The root keeps a few strong activations from deciding everything."""
    x = np.copysign(np.sqrt(np.abs(features)), features, dtype=np.float32)
    x -= x.mean(axis=0)
    x /= np.linalg.norm(x, axis=1, keepdims=True) + 1e-12
    # With fewer rows than columns, the same geometry fits in fewer columns.
    return np.transpose(np.linalg.qr(x.T, mode="r")) if len(x) < x.shape[1] else x


@dataclass(frozen=True)
class Moments:
    """All that the classifier needs of its images. Those of a fold can be taken away again."""

    counts: np.ndarray  # by class
    sums: np.ndarray  # (classes, d)
    gram: np.ndarray  # (d, d)

    @classmethod
    def of(cls, x: np.ndarray, labels: np.ndarray, n_classes: int) -> "Moments":
        members = scipy.sparse.csr_array(
            (np.ones(len(x)), (labels, np.arange(len(x)))), shape=(n_classes, len(x))
        )
        return cls(np.bincount(labels, minlength=n_classes), members @ x, (x.T @ x).astype(np.float64))

    def without(self, part: "Moments") -> "Moments":
        return Moments(self.counts - part.counts, self.sums - part.sums, self.gram - part.gram)

    @property
    def means(self) -> np.ndarray:
        return self.sums / np.maximum(self.counts, 1)[:, None]

    def scores(self, x: np.ndarray) -> np.ndarray:
        """(rows, classes): log likelihoods, up to a constant of each row. All classes count as equally common."""
        means = self.means
        within = (self.gram - self.sums.T @ means) / max(1, self.counts.sum())
        within[np.diag_indices_from(within)] += max(_SHRINKAGE * np.trace(within), _LEAST_ADDED)
        weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(within), means.T)
        offsets = (means.T * weights).sum(axis=0) / 2
        return x @ weights.astype(np.float32) - offsets.astype(np.float32)


def folds_of(units: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """By row: its fold. A unit stays whole, and each class's units are dealt out in turn."""
    _, first, numbers = np.unique(units, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(labels[first], kind="stable"))[numbers] % count


def held_out_scores(x: np.ndarray, labels: np.ndarray, units: np.ndarray, n_classes: int) -> np.ndarray:
    """Each row's `scores` by a classifier that saw no row of its unit."""
    whole, folds = Moments.of(x, labels, n_classes), folds_of(units, labels, FOLDS)
    scores = np.empty((len(x), n_classes), np.float32)
    for fold in np.unique(folds):
        held = folds == fold
        scores[held] = whole.without(Moments.of(x[held], labels[held], n_classes)).scores(x[held])
    return scores


def independent_rows(units: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One row of each class of each unit."""
    return np.sort(np.unique(codes(units) * (labels.max() + 1) + labels, return_index=True)[1])


def balanced_accuracy(labels: np.ndarray, predicted: np.ndarray) -> float:
    """The mean over the classes of the share that is predicted right."""
    numbers = codes(labels)
    return float(np.mean(np.bincount(numbers, labels == predicted) / np.bincount(numbers)))


def tells_apart(labels: np.ndarray, predicted: np.ndarray) -> bool:
    """Whether these independent, held-out predictions are surely and usefully better than chance."""
    counts, accuracy = np.bincount(codes(labels)), balanced_accuracy(labels, predicted)
    if len(counts) < 2:
        return False
    chance = 1 / len(counts)
    sd = np.sqrt(chance * (1 - chance) * (1 / counts).sum()) / len(counts)
    is_sure = scipy.special.ndtr((chance - accuracy) / sd) < _SURE
    return bool(is_sure and accuracy - chance >= LEAST_SKILL * (1 - chance))


def log_probabilities(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The scores at the temperature that fits best, given that some unknown share of the labels is wrong."""
    some = np.linspace(0, len(scores) - 1, min(len(scores), 2_000_000 // scores.shape[1]), dtype=int)
    fitted, given = scores[some].astype(np.float64), (np.arange(len(some)), labels[some])

    def loss(parameters: np.ndarray) -> float:
        log_scale, wrong = parameters
        own = scipy.special.softmax(np.exp(log_scale) * fitted, axis=1)[given]
        return -float(np.log((1 - wrong) * own + wrong * (1 - own) / (scores.shape[1] - 1)).mean())

    best = scipy.optimize.minimize(loss, [0, 0.02], bounds=[(-8, 2), (1e-3, 0.3)], tol=1e-5)
    return scipy.special.log_softmax(float(np.exp(best.x[0])) * scores, axis=1)
