"""Continuous targets, and the shares of a mask's values."""

import numpy as np
import pytest
import scipy.stats
from PIL import Image

from mismatch_audit import audit_fid, load_dataset, split
from mismatch_audit.measure.quantities import quantities_of
from mismatch_audit.stats.quantities import Quantities
from mismatch_audit.stats.verdict.annotation_shift import Objects, annotation_shift
from tests.samples import FAST, encoded, pictures, put

IMAGES, IN_TEST = pictures(120), np.arange(120) >= 80
SPLITS = np.where(IN_TEST, "test", "train")
AGES = np.random.default_rng(0).uniform(20, 50, 120).round(2)


def listed(root, cells, header="file,target", separator=","):
    for name in ("train", "test"):
        rows = np.flatnonzero(name == SPLITS)
        for row in rows:
            put(root / name / f"{row:03}.png", encoded(IMAGES[row]))
        lines = [header, *(f"{row:03}.png{separator}{cells[row]}" for row in rows)]
        put(root / f"{name}.csv", "\n".join(lines).encode())
    return root


def masks(heights, value=255):
    return (
        np.where(np.arange(16)[:, None] < heights[:, None, None], value, 0)
        .repeat(16, axis=2)
        .astype(np.uint8)
    )


def segmented(root, arrays, modes=("L",)):
    for row, (name, mask) in enumerate(zip(SPLITS, arrays, strict=True)):
        put(root / name / f"images/{row:03}.png", encoded(IMAGES[row]))
        put(
            root / name / f"masks/{row:03}.png",
            encoded(Image.fromarray(mask).convert(modes[row % len(modes)])),
        )
    return root


def values_of(root, **options):
    found = quantities_of(load_dataset(root, **options), np.arange(120))
    return dict(zip(found.names, found.values.T, strict=True))


def test_p_values_are_uniform_for_grouped_targets_with_blanks():
    def p_value(rng):
        groups = np.arange(120) // 4
        values = rng.lognormal(size=(30, 2))[groups] + rng.normal(0, 0.1, (120, 2))
        values[rng.random(120) < np.where(IN_TEST, 0.3, 0.1)] = np.nan
        objects = Objects(groups[:0], groups[:0], None, Quantities(("a", "b"), values, 2))
        return annotation_shift(objects, IN_TEST, groups, 0.05, rng).p_value

    assert (
        scipy.stats.kstest([p_value(np.random.default_rng(k)) for k in range(100)], "uniform").pvalue > 0.01
    )


def test_a_shifted_target_is_a_mismatch_that_split_removes(audit, tmp_path):
    ages = AGES + 35 * IN_TEST
    assert audit("fid", "--dataset", listed(tmp_path / "same", AGES), *FAST, "--fail-on-mismatch").status == 0
    outcome = audit("fid", "--dataset", listed(tmp_path / "d", ages), *FAST, "--fail-on-mismatch")
    assert outcome.status == 3
    assert f"its mean is {ages[:80].mean():.4g} and {ages[80:].mean():.4g}" in " ".join(outcome.out.split())
    for seed in range(3):
        rows = split(tmp_path / "d", seed=seed).arrays["indices"]
        assert scipy.stats.ks_2samp(ages[rows["train"]], ages[rows["test"]]).pvalue > 0.9


def test_targets_are_read_as_users_save_them(tmp_path):
    ages = np.where(IN_TEST, AGES.round(), AGES)  # test's alone would be classes
    cells = [f"{age:g}".replace(".", ",") for age in ages]
    cells[3], cells[4], cells[90], ages[[3, 4, 90]] = "NA", "", "", np.nan
    np.testing.assert_array_equal(
        values_of(listed(tmp_path / "a", cells, "File;Target", ";"))["target"], ages
    )
    assert "no number for 2 train images, such as train/003.png" in load_dataset(tmp_path / "a").notes[0]
    two = listed(tmp_path / "b", [f"{row},{2 * row}" for row in range(120)], "file,x,y")
    assert values_of(two, label_column="x,y")["y"].tolist() == list(range(0, 240, 2))


@pytest.mark.parametrize("blank", ["", "0"])
def test_a_split_whose_targets_are_withheld_is_carried_along(tmp_path, blank):
    root = listed(tmp_path, np.where(IN_TEST, blank, AGES.astype(str)))
    assert split(root).arrays["indices"]["test"].tolist() == list(range(80, 120))


def test_mask_shares_are_counted_in_any_mode_compared_and_balanced(audit, tmp_path):
    heights = np.random.default_rng(0).integers(1, 7, 120) + 8 * IN_TEST
    root = segmented(tmp_path, masks(heights), ("L", "1", "RGB", "P", "RGBA"))
    assert values_of(root)["mask value 255"].tolist() == (heights / 16).tolist()
    [entry] = audit("fid", "--dataset", root, *FAST, "--json").json["results"]
    assert entry["reasons"] == ["labels"]
    assert "% of the pixels in train and " in entry["findings"][0]["message"]
    means = {each["quantity"]: each["means"] for each in entry["annotation_shift"]["shares"]}
    assert means["mask value 255"] == pytest.approx([heights[:80].mean() / 16, heights[80:].mean() / 16])
    rows = split(root).arrays["indices"]
    assert abs(heights[rows["train"]].mean() - heights[rows["test"]].mean()) < 0.25


def test_no_split_is_advised_for_masks_that_number_their_classes_otherwise(audit, tmp_path):
    heights = np.random.default_rng(0).integers(1, 7, 120)
    root = segmented(tmp_path, np.where(IN_TEST[:, None, None], masks(heights, 1), masks(heights)))
    said = " ".join(audit("fid", "--dataset", root, *FAST).out.split())
    assert "placeholders or number the classes otherwise" in said
    assert f"split {root}" not in said


@pytest.mark.parametrize("kind", ["target", "mask"])
def test_targets_and_masks_in_arrays_are_compared(kind):
    labels = np.stack([AGES, AGES + 35 * IN_TEST], 1) if kind == "target" else masks(2 + 8 * IN_TEST)
    source = (IMAGES[:80], labels[:80]), (IMAGES[80:], labels[80:])
    [entry] = audit_fid(source, extractor="pixels", resolution=4, splits=2, permutations=199).results
    assert entry["reasons"] == ["labels"]
    assert entry["annotation_shift"]["shares"][0]["quantity"].startswith(
        "target 1" if kind == "target" else "mask"
    )
