import numpy as np
import pytest
import scipy.ndimage
import scipy.stats
import torch

from benchmarks.shifts import added
from mismatch_audit import audit_explain
from mismatch_audit.core.blocks import Text
from mismatch_audit.render.pages import blocks_of
from mismatch_audit.stats.coverage import coverage, matched_subsets
from mismatch_audit.stats.discriminator import discriminate
from mismatch_audit.stats.effects import class_effects, property_effects
from mismatch_audit.stats.verdict.permutation import make_pool
from tests.samples import pictures, splits

CPU = torch.device("cpu")

pytestmark = pytest.mark.usefixtures("distinct_images")


def explained(train, test):
    result = audit_explain((train, test), extractor="pixels", resolution=4, permutations=499)
    [entry], texts = result.results, [block.text for block in blocks_of(result) if isinstance(block, Text)]
    return entry, " ".join([*(finding["message"] for finding in entry["findings"]), *texts])


def blurred(images, sigma):
    return scipy.ndimage.gaussian_filter(images.astype(float), (0, sigma, sigma, 0)).round().astype(np.uint8)


@pytest.mark.parametrize(
    ("change", "name", "sign", "wording"),
    [
        (lambda x: blurred(x, 0.4), "sharpness", -1, "are blurrier, in every class"),
        (lambda x: blurred(x, 1.0), "sharpness", -1, "are blurrier, in every class"),
        (lambda x: added(x, np.array(20)), "brightness", 1, "are brighter"),
        (lambda x: added(x, np.array(-20)), "brightness", -1, "are darker"),
        (lambda x: added(x * 1.25, np.array(0)), "brightness", 1, "are brighter"),
        (lambda x: added(x * 0.7, np.array(0)), "brightness", -1, "are darker"),
        (lambda x: added(x, np.array([12, 0, 0])), "colour red-green", 1, "are redder"),
        (lambda x: added(x, np.array([0, 0, 15])), "colour blue-yellow", 1, "are bluer"),
        (
            lambda x: added(x * 0.6, 0.4 * x.mean(axis=3, keepdims=True)),
            "colour saturation",
            -1,
            "are less colourful",
        ),
        (
            lambda x: added(x * 0.8, 0.2 * x.mean(axis=(1, 2), keepdims=True)),
            "contrast",
            -1,
            "have less contrast",
        ),
    ],
)
def test_the_planted_cause_ranks_first_with_its_direction(cifar, change, name, sign, wording):
    images, labels = cifar
    entry, text = explained((images[:500], labels[:500]), (change(images[500:900]), labels[500:900]))
    first = entry["properties"][0]
    assert first["name"].startswith(name)
    assert np.sign(first["effect"]) == sign
    assert first["p_value"] <= 0.01
    assert f"Test images {wording}" in text
    assert entry["auc"] > 0.55


def test_a_shift_in_one_class_is_pinned_on_it(cifar):
    images, labels = cifar[0][:1800].copy(), cifar[1][:1800]
    hit = (np.arange(1800) >= 1000) & (labels == 3)
    images[hit] = blurred(images[hit], 0.6)
    entry, text = explained((images[:1000], labels[:1000]), (images[1000:], labels[1000:]))
    assert [c["name"] for c in entry["classes"] if c["significant"]] == ["3"] == [entry["classes"][0]["name"]]
    assert "differs most is 3: there, test images are blurrier" in text


def test_matched_data_gets_no_story(cifar):
    images, labels = cifar
    entry, text = explained((images[:1000], labels[:1000]), (images[1000:1800], labels[1000:1800]))
    assert not entry["findings"]
    assert "Test images" not in text
    assert "Test images" not in text
    assert abs(entry["auc"] - 0.5) < 0.05
    assert not any(p["significant"] for p in entry["properties"] + entry["classes"])
    assert not entry["most_test_like"]


def test_label_shift_is_not_blamed_on_the_images():
    labels = np.repeat([0, 1, 0, 1], [300, 100, 100, 300])
    images = pictures(800) // 2 + 100 * labels[:, None, None, None].astype(np.uint8)
    entry, text = explained((images[:400], labels[:400]), (images[400:], labels[400:]))
    assert entry["reasons"] == ["labels"]
    assert "75.0% of train and 25.0% of test" in text
    assert max(abs(p["effect"]) for p in entry["properties"]) < 0.2
    assert abs(entry["auc"] - 0.5) < 0.08


def test_a_moved_mean_and_a_wider_spread_get_their_shares_of_the_distance():
    (train, _), (test, _) = splits(1200, 600, side=8).values()
    moved, wider = added(test, np.array(25)), added(test * 1.5, np.array(-64))
    assert explained(train, moved)[0]["distance"]["mean"]["share"] > 0.9
    assert explained(train, wider)[0]["distance"]["covariance"]["share"] > 0.9


def pooled(n_train, n_test, groups=None):
    pool, _ = make_pool(np.arange(n_train + n_test) >= n_train, None, groups)
    return pool, pool.contrasts(999, np.random.default_rng(0), CPU)


def test_the_effect_is_cliffs_delta_and_its_p_is_mann_whitneys():
    values = (np.random.default_rng(0).normal(size=(140, 1)) + 0.3 * (np.arange(140) >= 80)[:, None]).round(1)
    found, _ = property_effects(values, *pooled(80, 60))
    assert found.size[0] == pytest.approx(np.sign(values[80:] - values[:80].T).mean())
    assert found.p_value == pytest.approx(scipy.stats.mannwhitneyu(values[80:], values[:80]).pvalue, abs=0.03)


def test_class_distance_and_auc_meet_their_gaussian_values():
    rng = np.random.default_rng(0)
    x = torch.tensor(rng.normal(size=(4000, 10))).float()
    x[2500:, 0] += 0.5
    (pool, contrasts), nothing = pooled(2500, 1500), np.ones((4000, 1))
    assert class_effects(x, nothing, pool, contrasts).size == pytest.approx([0.5], abs=0.07)
    assert discriminate(x, nothing, pool, rng).auc == pytest.approx(
        scipy.stats.norm.cdf(0.5 / 2**0.5), abs=0.025
    )


def test_the_classifier_cannot_score_by_recognising_a_group():
    rng, groups = np.random.default_rng(0), np.arange(1600) // 8
    x = torch.tensor(rng.normal(size=(200, 100))[groups] + 0.1 * rng.normal(size=(1600, 100))).float()
    blind, aware = (
        discriminate(x, np.ones((1600, 1)), pooled(800, 800, g)[0], rng).auc for g in (None, groups)
    )
    assert blind > 0.8
    assert abs(aware - 0.5) < 0.12
    subsets = matched_subsets(pooled(800, 800, groups)[0], rng)
    assert len(subsets.test) == 400
    assert not set(groups[subsets.train]) & set(groups[subsets.reference])


@pytest.mark.parametrize(
    ("modes", "outside", "narrower"), [(3, False, False), (2, False, True), (4, True, False)]
)
def test_precision_and_recall_tell_narrower_from_outside(modes, outside, narrower):
    rng = np.random.default_rng(0)
    centres = np.concatenate([rng.integers(3, size=800), rng.integers(modes, size=400)])
    x = torch.tensor(20 * np.eye(4)[centres] + rng.normal(size=(1200, 4))).float()
    found = coverage(x, pooled(800, 400)[0], 0.01, rng)
    assert (found.outside, found.narrower) == (outside, narrower)
    assert found.precision == pytest.approx(found.baseline_precision * min(1, 3 / modes), abs=0.07)
    assert found.recall == pytest.approx(found.baseline_recall * min(1, modes / 3), abs=0.07)
