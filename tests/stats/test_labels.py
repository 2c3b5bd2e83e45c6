"""Wrong labels and cues, against scikit-learn and planted faults."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import average_precision_score, roc_auc_score

from mismatch_audit.stats.labels import classifier
from mismatch_audit.stats.labels.classifier import FOLDS, folds_of, held_out_scores, prepared
from mismatch_audit.stats.labels.cues import aucs, levels_of, predictions
from mismatch_audit.stats.labels.doubts import doubts
from mismatch_audit.stats.labels.mixups import agreement


def blobs(count, n_classes=4, seed=0, apart=0.6):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(count) % n_classes
    return apart * rng.normal(size=(n_classes, 40))[labels] + rng.normal(size=(count, 40)), labels


def test_held_out_scores_are_those_of_a_discriminant_fitted_without_the_fold(monkeypatch):
    monkeypatch.setattr(classifier, "_SHRINKAGE", 0)
    x, labels = blobs(400)
    units = np.arange(400) // 2
    scores, folds = held_out_scores(x, labels, units, 4), folds_of(units, labels, FOLDS)
    assert (folds[::2] == folds[1::2]).all()
    held, shares = folds == 3, np.bincount(labels[folds != 3]) / (folds != 3).sum()
    expected = (
        LinearDiscriminantAnalysis(solver="lsqr").fit(x[~held], labels[~held]).decision_function(x[held])
    )
    assert scores[held] == pytest.approx(expected - np.log(shares), abs=0.05)


def test_flipped_labels_rank_first_and_copies_do_not_vouch_for_them():
    x, truth = blobs(300)
    flipped = np.arange(300) < 15
    labels = (truth + flipped) % 4
    found = doubts(prepared(x.repeat(3, axis=0)), labels.repeat(3), np.arange(900) // 3)
    assert average_precision_score(flipped, -found.log_probability[::3]) > 0.9
    assert found.is_doubtful[:45:3].sum() >= 12 > 4 > found.is_doubtful[45::3].sum()

    noise = np.random.default_rng(0).normal(size=(60, 200)).repeat(3, axis=0)
    labels = np.arange(180) // 3 % 2
    assert doubts(prepared(noise), labels, np.arange(180)).tells_apart
    assert not doubts(prepared(noise), labels, np.arange(180) // 3).tells_apart


def judged(x, labels):
    return agreement(prepared(x), labels, np.arange(len(x)) >= 400, np.arange(len(x)), 0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([0, 1, 2, 3], []),
        ([0, 2, 1, 3], [(1, 2), (2, 1)]),
        ([1, 2, 3, 0], [(0, 3), (1, 0), (2, 1), (3, 2)]),
        ([0, 1, 2, 0], [(0, 3)]),
    ],
)
def test_the_classes_that_changed_places_are_named(given, expected, seed):
    x, labels = blobs(600, seed=seed)
    labels[400:] = np.array(given)[labels[400:]]
    found = judged(x, labels)
    assert ([(each.label, each.looks_like) for each in found.mixups], found.scrambled) == (expected, False)


@pytest.mark.parametrize("seed", range(3))
def test_changed_images_are_not_taken_for_wrong_labels(seed):
    x, labels = blobs(600, seed=seed)
    in_test, centres = (
        np.arange(600)[:, None] >= 400,
        np.array([x[labels == k].mean(axis=0) for k in range(4)]),
    )
    towards_one_class, new_kind = 1.5 * centres[0], (labels == 1)[:, None] * (centres[2] - centres[1] + 1)
    faded = 0.5 - 0.8 * centres[labels]
    for change in (towards_one_class, new_kind, faded):
        found = judged(x + in_test * change, labels)
        assert found.test_accuracy < found.train_accuracy - 0.1
        assert (found.mixups, found.scrambled) == ([], False)
    swapped = np.where(in_test[:, 0], np.array([1, 0, 2, 3])[labels], labels)
    assert [each.label for each in judged(x + in_test, swapped).mixups] == [0, 1]


def test_shuffled_labels_are_scrambled_and_meaningless_ones_are_not_judged():
    x, labels = blobs(600)
    assert judged(x, np.append(labels[:400], np.roll(labels[400:], 1))).scrambled
    assert judged(x, np.roll(labels, 1)) is None


@pytest.mark.parametrize("each", [1, 3])
def test_small_classes_are_not_passed_and_fail_if_all_changed_places(each):
    rng, labels = np.random.default_rng(0), np.arange(400 + 40 * each) % 40
    x = rng.normal(size=(40, 64))[labels] + rng.normal(size=(len(labels), 64))
    assert judged(x, labels) is None
    assert judged(x, np.append(labels[:400], (labels[400:] + 1) % 40)).scrambled
    x[400:] += (
        rng.normal(size=(40, 64))[labels[400:]] - x[:400].reshape(10, 40, 64).mean(axis=0)[labels[400:]]
    )
    assert judged(x, labels) is None  # new kinds are no wrong labels


def test_a_cues_auc_is_that_of_a_table_learnt_on_the_other_folds():
    rng = np.random.default_rng(0)
    labels, folds = rng.integers(3, size=300), np.arange(300) % 2
    levels = rng.integers(4, size=300) + (labels == 1)
    each, pairs = [], []
    for fold in (0, 1):
        held, own = folds == fold, labels == 1
        table = [
            (own[~held & (levels == k)].sum() + own[~held].mean()) / ((levels[~held] == k).sum() + 1)
            for k in range(5)
        ]
        each.append(roc_auc_score(own[held], np.array(table)[levels[held]]))
        pairs.append(own[held].sum() * (~own[held]).sum())
    assert aucs(levels, labels, folds)[1] == pytest.approx(np.average(each, weights=pairs))


def test_one_exact_size_amid_the_others_is_a_level_and_predicts_its_class():
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 10
    sizes = np.where(labels == 7, 512, rng.uniform(300, 700, 600).round())
    size, other = predictions([levels_of(sizes), levels_of(rng.random(600))], labels, np.arange(600), rng)
    assert (size.label, size.auc > 0.98, size.p_value) == (7, True, 1 / 500)
    assert other.p_value > 0.05


def test_the_p_values_of_random_cues_are_not_too_small():
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    runs = [predictions(list(rng.integers(3, size=(2, 40))), labels, np.arange(40), rng) for _ in range(40)]
    smallest = np.array([min(each.p_value or 1 for each in found) for found in runs])
    assert 1 <= (smallest <= 0.2).sum() <= 14
