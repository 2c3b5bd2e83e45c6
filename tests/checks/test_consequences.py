"""The verdict on awkward data, and what it says of a mismatch: its size, its outliers and its cause."""

import numpy as np
import pytest
import torch

from mismatch_audit import audit_explain, audit_fid
from mismatch_audit.checks.mismatch.impact_words import impact_text
from mismatch_audit.stats.outliers import find_outliers
from tests.copies.pictures import textures
from tests.samples import FAST, encoded, pictures, put, save_npz, splits

QUICK = {"extractor": "pixels", "resolution": 4, "splits": 1, "permutations": 199}


def entry_of(train, test, **options):
    return audit_fid((train, test), **QUICK | options).results[0]


@pytest.mark.parametrize("side", ["train", "test"])
def test_one_image_that_fills_a_split_is_a_mismatch_and_is_named(audit, tmp_path, side):
    data = splits(120, 120)
    data[side][0][::4] = 0
    folder = save_npz(tmp_path / "d", data)
    outcome = audit("fid", "--dataset", folder, *FAST, "--fail-on-mismatch", "-o", tmp_path / "out")
    assert outcome.status == 3
    assert f"One image, row 0, is 25% of {side}" in outcome.out
    assert "A new split would only move them" in outcome.out
    assert "too small to matter for" not in outcome.out
    assert "audit split" not in outcome.out
    assert (tmp_path / "out/repeated.png").exists()


def test_near_copies_of_one_picture_count_as_it_and_the_frames_of_a_pan_do_not():
    photos, rng = np.stack(textures(140)), np.random.default_rng(0)
    noisy = (photos[0] + rng.normal(0, 2, (20, *photos[0].shape))).clip(0, 255).astype(np.uint8)
    strip, side = np.hstack(photos[:4]), photos.shape[2]
    frames = [strip[:, start : start + side] for start in range(0, 40, 2)]
    found = [entry_of(photos[10:100], np.concatenate([photos[100:], x])) for x in (noisy, frames)]
    assert [entry["near_copies"] for entry in found] == [19, 19]
    assert found[0]["repeated"]["share"] == pytest.approx(1 / 3)
    assert found[1]["repeated"] is None


def test_an_image_that_fills_both_splits_alike_is_no_mismatch():
    data = splits(120, 120)
    for images, _ in data.values():
        images[::4] = 0
    assert entry_of(*data.values())["reasons"] == []


def test_among_many_classes_the_test_gets_rows_that_it_can_use_and_the_table_keeps_its_own():
    images, labels = pictures(2400, side=8), np.arange(2400) % 400
    data = ((images[:2000], labels[:2000]), (images[2000:] // 2, labels[2000:]))
    result = audit_fid(data, **QUICK, size=30)
    assert result.results[0]["n_tested"] == 90
    assert result.results[0]["reasons"] == ["images"]
    blind = audit_fid((data[0][0], data[1][0]), **QUICK, size=30)
    np.testing.assert_equal(dict(result.arrays["splits"]), dict(blind.arrays["splits"]))


def test_a_draw_of_whole_videos_is_spread_over_all_of_them():
    images, groups = pictures(2000, side=8), np.arange(2000) // 50
    train, test = ({"images": images[side], "groups": groups[side]} for side in (groups < 30, groups >= 30))
    assert entry_of(train, test, size=50)["mismatch"] is False


def test_mirrored_copies_count_once_and_the_output_says_how_many_images_were_used(audit, tmp_path):
    photos = np.stack(textures(90))
    for name, images in (("train", [*photos[:60], *photos[:60, :, ::-1]]), ("test", photos[60:])):
        np.savez(tmp_path / f"{name}.npz", images=images)
    out = audit("fid", tmp_path, *FAST, "--verbose").out
    assert "The test used 90 of the 150 images drawn: copies count once (0 exact and 60 near" in out


def test_a_few_images_of_noise_are_caught_and_listed():
    images = pictures(900)
    images[600:608] = np.random.default_rng(0).integers(256, size=images[:8].shape)
    entry = entry_of(images[:600], images[600:], permutations=999)
    assert entry["mismatch"]
    assert set(range(8)) <= {each["index"] for each in entry["outliers"]}
    assert len(entry["outliers"]) <= 11


def test_a_small_train_split_shows_the_odd_image_and_says_that_it_cannot_confirm_it(audit, tmp_path):
    data = splits()
    data["test"][0][7] = np.random.default_rng(0).integers(256, size=(16, 16, 3))
    command = ("fid", "--dataset", save_npz(tmp_path, data), *FAST)
    [entry] = audit(*command, "--json").json["results"]
    first = entry["outlier_search"]["most_unusual"][0]
    assert (first["index"], first["p_value"], entry["outliers"]) == (7, pytest.approx(1 / 61), [])
    assert "too small to confirm fewer than 5" in audit(*command, "--verbose").out


def test_impact_finds_a_planted_drop_in_accuracy_and_gap_in_size():
    rng, labels = np.random.default_rng(0), np.arange(900) % 2
    images = (60 + 120 * labels[:, None, None, None] + rng.integers(16, size=(900, 16, 16, 3))).astype(
        np.uint8
    )
    images[600:] = images[600:] // 4 * 4
    wrong = np.where(np.arange(300) % 5 == 0, 1 - labels[600:], labels[600:])
    entry = entry_of((images[:600], labels[:600]), (images[600:], wrong))
    assert entry["impact"]["accuracy_drop"] == pytest.approx(20)
    sizes = [
        np.mean([8 * len(encoded(image)) / image.size for image in x]) for x in (images[:600], images[600:])
    ]
    assert entry["impact"]["png_gap"] == pytest.approx(sizes[1] - sizes[0], abs=0.01)
    assert "20.0 points" in impact_text(entry)
    assert "lower on test" in impact_text(entry)
    assert "look better on test" in impact_text(entry)


@pytest.mark.parametrize("reach", [1, 5])
def test_a_shift_is_called_small_only_if_its_intervals_are(reach):
    impact = {
        "accuracy_drop": 0,
        "accuracy_drop_ci": [-reach, reach],
        "png_gap": 0.01,
        "png_gap_ci": [0.005, 0.015],
    }
    text = impact_text({"mismatch": True, "reasons": ["images"], "impact": impact})
    assert ("too small to matter for accuracy" in text) == (reach == 1)
    assert "PNG" not in text


def test_a_column_is_named_before_any_property_and_an_id_is_not(audit, tmp_path):
    data = splits(120, 60)
    data["test"][0][::2] //= 2
    columns = {
        "ward": {"train": np.array(["a", "b"] * 60), "test": np.array(["c", "a"] * 30)},
        "age": {"train": np.arange(120) % 50, "test": np.arange(60) % 50},
        "id": {"train": np.arange(120), "test": 120 + np.arange(60)},
    }
    folder = save_npz(tmp_path, data, **columns)
    [entry] = audit_explain(folder, extractor="pixels").results
    assert [(each["column"], each["value"]) for each in entry["columns"]] == [("ward", "c")]
    out = audit("explain", "--dataset", folder, "--extractor", "pixels").out
    assert out.index("Images whose ward is c are 50% of test and 0% of train.") < out.index("Test images are")


def test_a_video_is_named_from_the_file_names(audit, tmp_path):
    for number, image in enumerate(pictures(160, side=32)):
        video = number // 40
        put(
            tmp_path / ("test" if video == 3 else "train") / f"clip{video}_{number}.png",
            encoded(image // 4 + 50 * video),
        )
    [entry] = audit_explain(tmp_path, extractor="pixels").results
    assert (entry["columns"][0]["value"], entry["columns"][0]["test"]) == ("clip3", 1)
    out = audit("report", tmp_path, *FAST).out
    assert "Images with clip3 in their path are 100% of test and 0% of train." in out
    assert "With only 4 groups, any two splits will differ" in out
    assert "_split" not in out


def test_each_group_of_train_has_one_vote_on_what_is_an_outlier():
    rng, groups = np.random.default_rng(0), np.concatenate([np.arange(200) // 10, 20 + np.arange(5)])
    features, in_test = rng.normal(size=(205, 4)), np.arange(205) >= 200
    features[-1] += 50
    found = find_outliers(torch.tensor(features).float(), rng.normal(size=(205, 3)), in_test, groups)
    assert found.p_values[-1] == pytest.approx(1 / 21)
