"""Overlaps in `leaks`, `check`, `score` and `--write-clean`."""

import numpy as np
import pytest

from mismatch_audit import audit_check, audit_leaks, audit_score
from mismatch_audit.overlaps import search
from tests.checks.datasets import found
from tests.copies.pictures import texture, textures
from tests.overlaps.test_search import photo
from tests.render.browser import opened
from tests.samples import encoded, put


@pytest.fixture
def tiles(tmp_path):
    """Test images 0 to 2 share half of train's. Test image 3 is a mirrored copy, and the other four are unrelated."""
    rng = np.random.default_rng(0)
    wholes = [photo(rng, 80, 120) for _ in range(8)]
    test = [
        *(whole[:, 40:] for whole in wholes[:3]),
        wholes[3][:, 79::-1],
        *(photo(rng, 80) for _ in range(4)),
    ]
    for split, images in {"train": [whole[:, :80] for whole in wholes], "test": test}.items():
        for number, image in enumerate(images):
            put(tmp_path / f"d/{split}/{'ab'[number > 5]}/{'pqrstuvw'[number]}.png", encoded(image))
    return tmp_path / "d"


def test_overlaps_fail_are_told_once_and_are_cached(audit, tiles, tmp_path, monkeypatch):
    [entry] = audit_leaks(tiles).results
    assert [(each["query_index"], each["reference_index"]) for each in entry["overlaps"]] == [
        (0, 0),
        (1, 1),
        (2, 2),
    ]
    assert [each["share"] for each in entry["overlaps"]] == pytest.approx([0.5] * 3, abs=0.02)
    assert [each["test_index"] for each in entry["pairs"]] == [3]
    [finding] = found(entry, "overlaps")
    assert (finding["severity"], finding["count"]) == ("fail", 3)

    monkeypatch.delattr(search, "find_overlaps")
    (tiles / "test/a/s.png").rename(tiles / "train/a/z.png")
    assert audit("leaks", tiles, "--fail-on-leaks").status == 3
    assert audit("leaks", tiles, "--fail-on-leaks", "--ignore", "overlaps").status == 0
    assert "--ssim" in audit("leaks", tiles, "--fail-on-leaks", "--ssim", "0.8").out


def test_within_one_split_both_images_of_a_pair_count(tiles):
    for file in (tiles / "test/a").iterdir():
        file.rename(tiles / f"train/a/other_{file.name}")
    [entry] = audit_leaks(tiles / "train", ignore="groups").results
    assert [each["count"] for each in found(entry, "overlaps")] == [6]


def test_it_says_that_another_dataset_is_not_searched(audit, tiles):
    assert "copies only" in audit("leaks", tiles / "test", "--against", tiles / "train").out


def test_a_score_and_a_clean_copy_count_them(tiles, tmp_path):
    scored = audit_score(tiles, predictions=np.zeros(8, int), extractor="pixels")
    assert (scored.results[0]["n_leaked"], scored.summary["n_overlapping"]) == (4, 3)
    audit_leaks(tiles, write_clean=tmp_path / "clean")
    assert sorted(file.stem for file in (tmp_path / "clean/test").rglob("*.png")) == list("tuvw")


def test_marks_of_copies_and_overlaps_are_saved_together_and_dismiss_both(audit, tiles, tmp_path):
    audit("leaks", tiles, "-o", tmp_path / "out")
    with opened(tmp_path / "out") as page:
        for review in page.locator(".review").all():
            review.get_by_role("checkbox").first.check()
        with page.expect_download() as download:
            page.get_by_role("button", name="Save").last.click()
        download.value.save_as(tmp_path / "not-copies.csv")
    [entry] = audit_leaks(tiles, not_copies=tmp_path / "not-copies.csv").results
    assert (len(entry["pairs"]), len(entry["overlaps"])) == (0, 2)


@pytest.mark.parametrize(("others", "severity"), [(0, "warn"), (60, "fail")])
def test_a_fixed_camera_is_one_scene(others, severity):
    rng = np.random.default_rng(0)
    view, frames = photo(rng, 96), []
    for y, x in rng.integers(57, size=(20, 2)):
        frames.append(view.copy())
        frames[-1][y : y + 40, x : x + 40] = photo(rng, 40)
    train = [*frames[:14], *textures(others)]
    [entry] = audit_check({"train": train, "test": frames[14:]}, ignore="copies,mismatch").results
    [finding] = [each for each in found(entry, "overlaps") if each["severity"] != "note"]
    assert (finding["severity"], finding["count"]) == (severity, 20)
    assert "one scene" in finding["message"]


def test_small_images_skip_the_check():
    [entry] = audit_check({"train": textures(8, 63), "test": textures(4, seed=1)}, ignore="mismatch").results
    assert entry["checks"]["overlaps"] == "skipped"


def test_each_of_a_crowd_of_copies_is_paired_with_train():
    rng, train = np.random.default_rng(0), textures(10)
    crowd = [(train[0] + rng.normal(0, 6, train[0].shape)).clip(0, 255).astype(np.uint8) for _ in range(90)]
    [entry] = audit_leaks({"train": train, "test": [*crowd, texture(rng)]}).results
    assert [(each["test_index"], each["train_index"]) for each in entry["pairs"]] == [
        (k, 0) for k in range(90)
    ]
    assert len(entry["duplicates"]["test"]) == 89
