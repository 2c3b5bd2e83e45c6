"""How `audit samples` says that samples fail, and how it compares several sets."""

import numpy as np
import pytest
import scipy.stats
import torch
from scipy.spatial.distance import cdist

from mismatch_audit import AuditError, audit_samples, extract_features
from mismatch_audit.core.blocks import Table, Text
from mismatch_audit.evaluate.samples.given import named_sets
from mismatch_audit.evaluate.samples.several import steps_of
from mismatch_audit.render.pages import blocks_of
from mismatch_audit.stats.sample_tests import tail_excess
from tests.copies.pictures import textures
from tests.samples import encoded, put

QUICK = {"splits": 1, "permutations": 199}
PIXELS = {"extractor": "pixels", "resolution": 4, **QUICK}
NAMES = np.array(["ant", "bee", "cat", "dog"])
CENTRES = np.random.default_rng(0).normal(size=(4, 12))


def features(count, seed, classes=(0, 1, 2, 3)):
    """Four classes that overlap a little."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, count)
    return (CENTRES[labels] + rng.normal(size=(count, 12))).astype(np.float32), NAMES[labels]


REAL = {"train": features(600, 1), "test": features(200, 2)}


def warned(entry):
    return {each["check"]: each for each in entry["findings"] if each["severity"] != "note"}


def one(samples, real=REAL, **options):
    return audit_samples(real, samples, **QUICK | options).results[0]


def test_held_out_features_raise_no_warning():
    assert [warned(one(features(150, seed)[0])) for seed in range(10, 20)] == [{}] * 10


@pytest.mark.parametrize("labelled", [True, False])
def test_a_dropped_class_is_named(labelled):
    rows, labels = features(200, 3, classes=(0, 1, 3))
    entry = one((rows, labels) if labelled else rows)
    assert entry["missing_classes"] == ["cat"]
    assert entry["classes_from"] == ("labels" if labelled else "predictions")
    assert "missing: cat" in warned(entry)["classes"]["message"]
    assert [each["label"] for each in entry["unreached"][:5]] == ["cat"] * 5


def test_a_class_that_too_few_samples_lack_is_unsure_and_not_missing():
    entry = one(features(12, 3, classes=(0, 1, 3)))
    assert (entry["missing_classes"], entry["unsure_classes"]) == ([], ["cat"])


def test_far_narrow_and_broken_samples_are_told_apart():
    rows = features(200, 4)[0]
    broken = np.concatenate([rows[:180], 4 * rows[180:]])
    sets = {"far": rows + 2, "narrow": CENTRES[np.arange(200) % 4] + 0.2 * rows, "broken": broken}
    far, narrow, broken = audit_samples(REAL, sets, **QUICK).results
    assert far["findings"][0]["message"].startswith("The samples are far from real")
    assert "coverage" in warned(narrow)
    assert "outliers" not in warned(narrow)
    assert 20 <= warned(broken)["outliers"]["count"] <= 25
    assert {each["index"] for each in broken["worst"]} == set(range(180, 200))
    assert all(each["repair"] is None for entry in (far, narrow, broken) for each in entry["findings"])


def test_the_tails_p_value_is_uniform_at_most():
    rng = np.random.default_rng(0)
    p_values = np.array([tail_excess(rng.random(300), rng.random(200))[1] for _ in range(1000)])
    assert 0.04 < (p_values <= 0.1).mean() < 0.12


def test_equal_features_are_exact_copies_and_near_ones_are_not_ruled_out():
    rows = features(100, 5)[0]
    assert one(rows)["memorised"] is None
    rows[:20], rows[20:23], rows[30:] = REAL["train"][0][:20] * (1 + 1e-6), REAL["test"][0][:3], rows[29]
    entry = one(torch.from_numpy(rows))
    assert (entry["exact_copies"], entry["memorised"], entry["distinct"]) == (20, True, 30)
    assert warned(entry)["held-out"]["count"] == 3


@pytest.fixture(scope="module")
def photos():
    return np.stack(textures(160))


def test_exact_copies_are_named_though_test_leaks_and_so_are_held_out_images(photos, distinct_images):
    train = photos[:40]
    real = {"train": train, "test": train[:20, :, ::-1], "val": photos[40:50]}  # all of test is copied
    sets = {"few": np.concatenate([photos[50:78], train[:1], photos[45:46]]), "many": train[:30]}
    few, many = audit_samples(real, sets, **PIXELS).results
    assert (few["exact_copies"], few["memorised"]) == (1, None)
    assert "row 28" in warned(few)["copies"]["message"]
    assert warned(few)["held-out"]["splits"] == ["val"]
    assert few["held_out_copies"][0]["of"]["index"] == 5
    assert (many["exact_copies"], many["memorised"], many["copied_p_value"]) == (30, True, 1)


def test_a_collapse_noise_and_jpeg_files_are_named(photos, tmp_path):
    rng = np.random.default_rng(0)
    collapsed = (photos[100 + np.arange(40) % 3] + rng.normal(0, 2, (40, 32, 32, 1))).clip(0, 255)
    for number, image in enumerate(photos[120:]):
        put(tmp_path / f"jpeg/{number}.png", encoded(image, "JPEG", quality=30))
    sets = [collapsed.astype(np.uint8), rng.integers(0, 256, (40, 32, 32, 3), np.uint8), tmp_path / "jpeg"]
    collapsed, noise, jpeg = audit_samples(photos[:80], sets, **PIXELS).results
    assert (collapsed["distinct"], collapsed["findings"][0]["check"]) == (3, "distinct")
    assert noise["findings"][0]["message"].startswith("The samples are far from real")
    assert "sharper or noisier" in {
        each["wording"].removeprefix("are ") for each in noise["properties"] if each["significant"]
    }
    assert "properties" in warned(noise)
    assert ("format" in warned(jpeg), "format" in warned(noise)) == (True, False)


def test_features_give_the_figures_of_their_images(photos, tmp_path):
    rows = extract_features(photos[80:120], extractor="pixels", resolution=4)
    np.save(tmp_path / "f.npy", rows)
    images, array, file = audit_samples(
        photos[:80], [photos[80:120], rows, tmp_path / "f.npy"], **PIXELS
    ).results
    assert images["fid"] == array["fid"] == file["fid"]
    assert images["metrics"] == array["metrics"]
    with pytest.raises(AuditError, match="47 features an image, and pixels gives the real images 48"):
        audit_samples(photos[:80], rows[:, 1:], **PIXELS)
    with pytest.raises(AuditError, match="NaN"):
        audit_samples(photos[:80], rows * np.nan, **PIXELS)


def test_named_sets_get_a_row_each_a_curve_and_differences_corrected_within_a_metric(tmp_path):
    sets = {
        f"step {k}": features(150, k)[0] + shift for k, shift in [(100, 1), (200, 0.5), (400, 0), (800, 0)]
    }
    result = audit_samples(REAL, sets, **QUICK)
    assert [entry["samples"] for entry in result.results] == list(sets)
    [table] = [block for block in blocks_of(result) if isinstance(block, Table) and block.name == "sets"]
    assert [row[2].value for row in table.rows[:4]] == [entry["fid"] for entry in result.results]
    fid = [each for each in result.summary["differences"] if each["metric"] == "fid"]
    assert [each["exceeds_noise"] for each in fid] == [True] * 5 + [False]
    assert fid[0]["tested_difference"] == pytest.approx(result.results[0]["fid"] - result.results[1]["fid"])
    alone = min(
        2 * scipy.stats.t.sf(abs(each["tested_difference"]) / each["standard_error"], 19) for each in fid
    )
    assert min(each["p_value"] for each in fid) == pytest.approx(6 * alone, abs=0)
    assert any(
        "within the noise of step" in block.text for block in blocks_of(result) if isinstance(block, Text)
    )
    result.save(tmp_path)
    assert (tmp_path / "curve.png").exists()


GREY, ROWS = np.zeros((12, 8, 8), np.uint8), np.zeros((20, 12), np.float32)


@pytest.mark.parametrize(
    ("samples", "names"),
    [
        ({"features": ROWS, "labels": NAMES}, ["samples 1"]),
        ({"images": GREY, "features": ROWS, "masks": GREY}, ["samples 1"]),
        ({"x_test": GREY, "y_test": NAMES}, ["samples 1"]),
        ({"test": GREY, 7: GREY}, ["test", "7"]),
        ({"train": ROWS, "val": ROWS}, ["train", "val"]),
        (list(GREY / 255), ["samples 1"]),
        ([ROWS] * 10, [f"samples {k}" for k in range(1, 11)]),
        ([list(GREY)] * 10, [f"samples {k}" for k in range(1, 11)]),
        ([ROWS, "run/2.npz"], ["samples 1", "run/2.npz"]),
    ],
)
def test_one_set_is_told_from_several(samples, names):
    assert list(named_sets(samples, lambda: 12)) == names


def test_a_curve_runs_along_the_number_that_changes():
    assert steps_of(["v2/ckpt-500.npz", "v2/ckpt-1000.npz"]) == [500, 1000]
    assert steps_of(["a1", "b2"]) is None
    assert steps_of(["ema", "raw"]) is None


@pytest.mark.parametrize(("protocol", "k"), [("adm", 3), ("dgm-eval", 5)])
def test_a_protocol_takes_its_k_and_all_the_images_that_there_are(protocol, k):
    real, rows = REAL["train"][0], features(250, 7)[0]
    found = one(rows, protocol=protocol)["protocol"]
    across, radii = cdist(rows, real), [np.sort(cdist(each, each), axis=1)[:, k] for each in (real, rows)]
    assert (found["k"], found["n_real"], found["n_samples"]) == (k, 600, 250)
    assert found["precision"] == pytest.approx((across <= radii[0]).any(axis=1).mean())
    assert found["recall"] == pytest.approx((across <= radii[1][:, None]).any(axis=0).mean())
