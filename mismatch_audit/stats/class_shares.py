"""Which classes are rarer among generated samples than in train, by their labels or by predictions.

Undoing a probe's confusions assumes that the samples of a class look like its real images.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import scipy.special
import scipy.stats
import torch

from mismatch_audit.stats.metrics.inception_score import Probe, fit_probe
from mismatch_audit.stats.numbering import rows_of_each

FEWEST_A_CLASS = 10  # train images, for a class to be predicted
_FOLDS, _EM_STEPS = 5, 60


@dataclass(frozen=True)
class Shares:
    """By class."""

    shares: np.ndarray
    p_values: np.ndarray  # of being as rare by chance; not corrected
    best_p_values: np.ndarray  # what each class would get if it were absent


def counted_shares(labels: np.ndarray, classes: np.ndarray, expected: np.ndarray) -> Shares:
    counts = np.bincount(labels, minlength=classes.max() + 1)[classes]
    p_values, best = (scipy.stats.binom.cdf(each, len(labels), expected) for each in (counts, 0))
    return Shares(counts / len(labels), p_values, best)


@dataclass(frozen=True)
class ClassPredictor:
    """Linear probes, and what they predict for train images that they did not see."""

    probes: list[Probe]
    prior: np.ndarray
    unmixing: np.ndarray  # from mean predictions to the classes' true shares
    unmixing_variance: np.ndarray  # (true class, class): of the mean of that class's unmixed predictions
    spread: np.ndarray  # by class: the variance of one image's unmixed prediction of it
    spread_without: np.ndarray  # the same, among the images of the other classes

    def shares(self, features: np.ndarray, expected: np.ndarray) -> Shares:
        """A probe mistakes some dogs for cats, so counting its predictions would hide that there are no cats.

        The test undoes those mistakes linearly (Lipton et al. 2018), which gives a standard error. The shares are
        those of maximum likelihood (Saerens et al. 2002), which unusual-looking samples sway less.
        """
        predicted = reduce(np.add, (_probabilities(probe, features) for probe in self.probes)) / len(
            self.probes
        )
        unmixed, count = predicted @ self.unmixing, len(features)
        mean = unmixed.mean(axis=0)
        of_the_probes = mean.clip(0) ** 2 @ self.unmixing_variance

        def p_values(share: np.ndarray, spread: np.ndarray) -> np.ndarray:
            # A share that is low by chance has a low spread too, which alone would overstate the evidence.
            spread = np.square((np.sqrt(spread) + np.sqrt(self.spread)) / 2)
            error = np.sqrt(spread / count + of_the_probes).clip(1e-12)
            # Predictions cannot be surer than true labels would be.
            if_labelled = scipy.stats.binom.cdf(np.round(share.clip(0) * count), count, expected)
            return np.maximum(scipy.stats.norm.cdf((share - expected) / error), if_labelled)

        shares, ratios = self.prior, predicted / self.prior
        for _ in range(_EM_STEPS):
            shares = shares * (ratios.T @ (1 / (ratios @ shares))) / count
        return Shares(shares, p_values(mean, unmixed.var(axis=0)), p_values(0 * mean, self.spread_without))


def fit_predictor(features: np.ndarray, labels: np.ndarray, device: torch.device) -> ClassPredictor:
    """The rows are in random order. Every class from 0 up has FEWEST_A_CLASS of them."""
    classes = rows_of_each(labels)
    folds = np.empty(len(labels), np.int64)
    for rows in classes:  # in runs, so that neighbouring rows of one group mostly share a fold
        folds[rows] = np.arange(len(rows)) * _FOLDS // len(rows)
    probes, unseen = [], np.empty((len(labels), len(classes)))
    for fold in range(_FOLDS):
        probes.append(fit_probe(features[folds != fold], labels[folds != fold], len(classes), device))
        unseen[folds == fold] = _probabilities(probes[-1], features[folds == fold])
    confusion = np.stack([unseen[rows].mean(axis=0) for rows in classes])
    unmixing = np.linalg.pinv(confusion)
    unmixed, counts = unseen @ unmixing, np.bincount(labels)
    within = np.stack([unmixed[rows].var(axis=0) for rows in classes])
    without = (counts @ within - counts * within.diagonal()) / (len(labels) - counts)
    return ClassPredictor(
        probes, counts / len(labels), unmixing, within / counts[:, None], unmixed.var(axis=0), without
    )


def _probabilities(probe: Probe, features: np.ndarray) -> np.ndarray:
    return scipy.special.softmax(probe.logits(features).astype(np.float64), axis=1)
