"""The Inception score of each split's D'train and D'test, by the classifier that `--is-model` names."""

import numpy as np

from mismatch_audit.checks.mismatch.keys import ScoreKeys
from mismatch_audit.core.draws import Draw
from mismatch_audit.data.table.comparison import Comparison
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.stats.metrics.inception_score import fit_probe, inception_score

_TRAINED = ("resnet18", "densenet121")
Logits = tuple[np.ndarray, np.ndarray]  # of D'train and D'test


def choose_model(asked: str, pair: Comparison, extractor: str) -> str:
    labelled = len(pair.class_names) > 1
    if asked == "inception" and extractor != "inception":
        raise AuditError("--is-model inception needs --extractor inception. Use --is-model probe or none.")
    if asked in _TRAINED and not labelled:
        raise AuditError(
            f"--is-model {asked} needs two classes or more, which {pair.dataset.name} lacks. Use none."
        )
    if asked == "probe" and not labelled:
        return "inception" if extractor == "inception" else "none"
    return asked


def scores(model: str, draw: Draw, measurements: Measurements, seed: int) -> ScoreKeys:
    assert measurements.source is not None
    found: ScoreKeys = {
        "is_model": model,
        "is_train": None,
        "is_test": None,
        "is_accuracy_train": None,
        "is_accuracy_test": None,
    }
    if model == "none" or not draw.subsets:
        return found
    if model in _TRAINED:
        # It imports torchvision, which takes seconds.
        from mismatch_audit.papers.fid.trained_scores import trained_logits

        logits = trained_logits(model, draw, measurements.source, seed)
    else:
        logits = _feature_logits(model, draw, measurements, measurements.source)
    found["is_train"] = [inception_score(train) for train, _ in logits]
    found["is_test"] = [inception_score(test) for _, test in logits]
    if model != "inception" and (labels := draw.pair.labels) is not None:
        scored = list(zip(logits, draw.subsets, strict=True))
        found["is_accuracy_train"] = [
            _accuracy(train, labels[subsets.train]) for (train, _), subsets in scored
        ]
        found["is_accuracy_test"] = [_accuracy(test, labels[subsets.test]) for (_, test), subsets in scored]
    return found


def _accuracy(logits: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(logits.argmax(axis=1) == labels))


def _feature_logits(
    model: str, draw: Draw, measurements: Measurements, source: FeatureSource
) -> list[Logits]:
    logits = []
    labels, classes = draw.pair.labels, len(draw.pair.class_names)
    for subsets in draw.subsets:
        train, test = measurements.features(subsets.train), measurements.features(subsets.test)
        if model == "probe" and labels is not None:
            reference = measurements.features(subsets.reference)
            probe = fit_probe(reference, labels[subsets.reference], classes, measurements.device)
            logits.append((probe.logits(train), probe.logits(test)))
        else:
            weights = np.asarray(source.extractor.class_weights, dtype=np.float32).T
            logits.append((train @ weights, test @ weights))
    return logits
