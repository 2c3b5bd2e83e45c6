import numpy as np
import pytest

from mismatch_audit import audit_fid
from mismatch_audit.stats.verdict.annotation_shift import Objects, annotation_shift
from tests.samples import FAST, pictures

IN_TEST = np.arange(300) >= 200


def crowds(rng, scale=1.0, more=0, wider=1.0):
    """The boxes of one image are alike in class and size, as they are in real data."""
    images = np.repeat(np.arange(300), rng.poisson(6 + more * IN_TEST))
    sizes = (rng.lognormal(-2, 0.3, 300) * np.where(IN_TEST, scale, 1))[images]
    sizes *= rng.lognormal(0, 0.05, len(images))
    stretch = np.where(IN_TEST, wider, 1)[images] * rng.lognormal(0, 0.1, len(images))
    return Objects(images, rng.integers(5, size=300)[images], np.stack([sizes * stretch, sizes / stretch], 1))


def test_p_values_are_uniform_though_the_boxes_of_an_image_are_alike():
    rngs = map(np.random.default_rng, range(200))
    p = np.array([annotation_shift(crowds(rng), IN_TEST, None, 0.05, rng).p_value for rng in rngs])
    assert (p <= 0.05).mean() <= 0.09
    assert 0.4 < p.mean() < 0.6


@pytest.mark.parametrize(
    ("change", "kind"), [({"scale": 1.4}, "size"), ({"more": 3}, "count"), ({"wider": 1.1}, "shape")]
)
def test_a_planted_change_is_found_and_named(change, kind):
    rng = np.random.default_rng(0)
    shift = annotation_shift(crowds(rng, **change), IN_TEST, None, 0.005, rng)
    surest = max(shift.shares, key=lambda share: share.lower_bound)
    assert shift.material
    assert surest.kind == kind
    assert surest.test > surest.train


def test_groups_are_the_units():
    """Ten patients a side, each with one label in all of their images."""
    groups, in_test = np.arange(2000) // 100, np.arange(2000) >= 1000
    images = np.flatnonzero(np.isin(groups, [0, 1, 2, 10, 11, 12, 13, 14]))
    objects, rng = Objects(images, np.zeros(len(images), int), None), np.random.default_rng(0)
    assert annotation_shift(objects, in_test, None, 0.005, rng).material
    assert not annotation_shift(objects, in_test, groups, 0.005, rng).material


def test_a_real_but_small_difference_is_not_material():
    in_test = np.arange(20_000) >= 10_000
    images = np.concatenate([np.arange(3000), 10_000 + np.arange(3400)])
    shift = annotation_shift(
        Objects(images, 0 * images, None), in_test, None, 0.005, np.random.default_rng(0)
    )
    assert shift.p_value <= 0.005
    assert not shift.material
    assert (shift.shares[0].train, shift.shares[0].test) == (0.3, 0.34)


def test_multi_label_data_is_judged_by_each_labels_prevalence(audit, tmp_path):
    images, rng = pictures(300), np.random.default_rng(0)
    labels = rng.random((300, 4)) < 0.2
    [matched] = audit_fid(
        ((images[:200], labels[:200]), (images[200:], labels[200:])), extractor="pixels"
    ).results
    assert matched["mismatch"] is False
    assert matched["image_alpha"] == pytest.approx(0.009)

    labels[200:, 2] = rng.random(100) < 0.7
    arrays = {
        "train_images": images[:200],
        "train_labels": labels[:200],
        "test_images": images[200:],
        "test_labels": labels[200:],
    }
    np.savez(tmp_path / "d.npz", label_names=["a", "b", "cough", "d"], **arrays)
    outcome = audit("fid", "--dataset", tmp_path, *FAST, "--fail-on-mismatch")
    assert outcome.status == 3
    assert f"Images with cough are {labels[:200, 2].mean():.1%} in train" in outcome.out
