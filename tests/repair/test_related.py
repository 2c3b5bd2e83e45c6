"""`audit split` on a connected whole, by time, and on augmented data."""

import json
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from mismatch_audit import audit_fid, load_dataset, split
from mismatch_audit.core.audit import Audit
from mismatch_audit.data.write import staging
from mismatch_audit.overlaps.by_row import Overlaps, row_pairs
from tests.checks.datasets import EXACT, QUICK, found, repair_words
from tests.copies.pictures import textures
from tests.copies.related import mosaic, save_augmented, save_bursts, save_tiles, save_video, turned
from tests.copies.test_augmentations import ROBOFLOW
from tests.layouts import csv_rows
from tests.samples import FAST, encoded, put, save_folders

pytestmark = pytest.mark.usefixtures("in_a_folder")
LEAKS = [*EXACT, "--ignore", "mismatch"]


def assigned(folder, column="split"):
    """By split, the files; those that are left out under ""."""
    files = {}
    for row in csv_rows(Path(folder) / "assignment.csv"):
        files.setdefault(row[column], []).append(row["file"])
    return files


def by_name(truth, files):
    return [truth[file.rpartition("/")[2]] for file in files]


def test_one_scene_fails_and_its_advised_split_shares_no_pixel(audit, check):
    places = save_tiles(Path("d"), "tile_r{r}_c{c}.png")
    words, output = repair_words(found(check("d", *LEAKS, status=3), "groups", "fail")[0])
    outcome, files = audit(*words), assigned(output)
    train, test = (np.array(by_name(places, files[side])) for side in ("train", "test"))
    assert np.abs(train[:, None] - test).max(axis=2).min() >= 24
    assert len(files[""]) <= 10  # a straight cut
    assert f"Left out {len(files[''])} images between the splits" in " ".join(outcome.out.split())
    assert {row["file"] for row in csv_rows(Path(output, "left_out.csv"))} == set(files[""])
    assert load_dataset(output).split_sizes == {"train": len(train), "test": len(test)}
    Path(output, "groups.csv").unlink()
    check(output, *LEAKS, status=0)


def test_of_two_scenes_the_larger_is_cut_to_the_shares_and_is_no_group_afterwards(audit, check):
    save_tiles(Path("d"), "s{s}_r{r}c{c}.png", scenes=2, rows=8, columns=9)
    next(Path("d").rglob("s1_r0c0.png")).unlink()
    [entry] = split("d", "new", ratios="train=75,test=25", ssim=1).results
    assert entry["reached_shares"]["test"] == pytest.approx(0.25, abs=0.03)
    check("new", *LEAKS, status=0)


@pytest.mark.parametrize("more", [[], ["--groups", "auto"], ["--folds", 4]])
def test_one_video_becomes_runs_of_frames_with_gaps(audit, check, more):
    save_video(Path("d"))
    assert audit("split", "d", *EXACT, *more, "-o", "new").status == 0
    files = assigned("new", "fold" if "--folds" in more else "split")
    left_out = files.pop("")
    runs = sorted([int(file[6:10]) for file in own] for own in files.values())
    assert all(run == list(range(run[0], run[-1] + 1)) for run in runs)
    assert min(later[0] - run[-1] - 1 for run, later in pairwise(runs)) >= 3
    assert len(left_out) <= 4 * (len(runs) - 1)
    check("new", *LEAKS, status=0)


def test_videos_that_fit_the_splits_are_not_cut():
    for number in range(4):
        save_video(Path("d"), 30, f"v{number}_{{:04}}.png", seed=number)
    [entry] = split("d", ratios="2,1,1", ssim=1).results
    assert (entry["after"]["split_sizes"], entry["left_out_for"]) == (
        {"train": 60, "val": 30, "test": 30},
        {},
    )


def test_a_list_has_the_second_format_only_where_it_leaves_images_out(audit):
    save_video(Path("d"))
    [entry] = split("d", "cut", list_only=True, ssim=1).results
    split("d", "whole", list_only=True, ssim=1, ignore="groups")
    assert [json.loads(Path(name, "manifest.json").read_text())["format"] for name in ("cut", "whole")] == [
        2,
        1,
    ]
    assert load_dataset("cut").split_sizes == entry["after"]["split_sizes"]
    listed = Path("whole/assignment.csv")
    listed.write_text(listed.read_text().replace(",val,", ",,", 1))
    assert audit("leaks", "whole").refused("has no split")


def test_the_read_back_notices_a_left_out_image_that_the_list_assigns(audit, monkeypatch):
    def faulty(*arguments, write=staging.write_list):
        write(*arguments)
        file = arguments[-1] / "assignment.csv"
        file.write_text(file.read_text().replace(",,", ",train,", 1))

    monkeypatch.setattr(staging, "write_list", faulty)
    assert audit("split", save_video(Path("d")), *EXACT, "-o", "new").refused("would not be left out")


def planted(numbers, pairs):
    overlaps = Overlaps.none(len(numbers))
    vars(overlaps)["row_pairs"] = lambda: row_pairs(numbers, pairs)
    return overlaps


@pytest.mark.parametrize(("reach", "status"), [(20, 0), (59, 2)])
def test_overlaps_that_cost_most_of_the_data_are_set_beside_ignoring_them(audit, monkeypatch, reach, status):
    save_folders(Path(), {"d": (textures(60), None)})
    pairs = np.array([(a, b) for a in range(60) for b in range(a + 1, min(60, a + reach + 1))])
    monkeypatch.setattr(Audit, "overlaps", property(lambda self: planted(self.dataset.stored_rows, pairs)))
    outcome = audit("split", "d", *EXACT, "-o", "new")
    assert outcome.status == status
    assert "--ignore overlaps gives train 42, val 9, test 9, where 18 held-out" in " ".join(
        (outcome.out + outcome.err).split()
    )


@pytest.mark.parametrize(("fruitful", "searches"), [(0, 1), (2, 3), (99, 4)])
def test_searching_again_ends_and_parts_every_pair_that_it_found(audit, monkeypatch, fruitful, searches):
    pairs = []

    def search(_, assignment):
        pairs.append([assignment.rows[side][0] for side in ("train", "test")])
        return np.array(pairs[-1:] if len(pairs) <= fruitful else [], np.int64).reshape(-1, 2)

    monkeypatch.setattr("mismatch_audit.repair.split.draw._MOST_SEARCHED", 0)
    monkeypatch.setattr(sys.modules[split.__module__], "pairs_among", search)
    outcome = audit("split", save_video(Path("d")), *EXACT, "--list-only", "-o", "new")
    assert len(pairs) == searches
    left_out = [int(file[6:10]) for file in assigned("new")[""]]
    assert np.isin(pairs[:fruitful], left_out).reshape(-1, 2).any(axis=1).all()
    assert ("the next may find more" in " ".join(outcome.out.split())) == (fruitful > searches)


@pytest.mark.parametrize("column", ["timestamp", "exif"])
def test_by_time_orders_the_splits_and_keeps_bursts_whole(audit, check, column):
    truth = save_bursts(Path("d"), in_exif=column == "exif")
    assert audit("split", "d", "--by-time", column, "--ratios", "6,2,2", *EXACT, "-o", "new").status == 0
    files = assigned("new")
    assert "" not in files
    bursts = [{burst for _, burst in by_name(truth, files[side])} for side in ("train", "val", "test")]
    assert bursts == [set(range(18)), set(range(18, 24)), set(range(24, 30))]
    assert check("new", *LEAKS, status=0)["deliberate"] == f"they are periods by {column}"


def test_by_time_leaves_out_a_patients_late_visit_and_an_image_with_no_time(audit):
    truth = save_bursts(Path("d"), patient_id=lambda burst: f"P{0 if burst in (1, 29) else burst}")
    undated = next(name for name, (_, burst) in truth.items() if burst == 5)
    sheet = Path("d/labels.csv")
    sheet.write_text(sheet.read_text().replace(str(truth[undated][0]), ""))
    [entry] = split("d", "new", by_time="Timestamp", ssim=1).results
    assert entry["left_out_for"] == {"other period": 4, "no time": 1}
    assert sorted(burst for _, burst in by_name(truth, assigned("new")[""])) == [5, 29, 29, 29, 29]
    assert audit("split", "d", "--by-time", "when", "-o", "x").refused("not a column", "--by-time exif")
    assert audit("split", "d", "--by-time", "label", "--folds", 3, *EXACT, "-o", "x").refused(
        "2 different times"
    )
    assert audit("split", "d", "--by-time", "exif", "-o", "x").refused("no image has a time")


def test_an_augmented_train_is_no_mismatch_and_gets_no_new_split(audit, check):
    save_augmented(Path("d"))
    outcome = audit("check", "d", *QUICK, *EXACT)
    assert (outcome.status, "audit split" in outcome.out) == (0, False)
    assert "Train is augmented, which is normal: 80 of its 120 images" in outcome.out
    assert found(check("d", *EXACT, "--ignore", "groups"), "mismatch", "fail")
    for file in Path("d/val").rglob("*.png"):
        put(file, encoded(textures(1, seed=int(file.stem))[0] // 2))
    assert found(check("d", *EXACT), "mismatch", "fail")


def test_the_fid_table_keeps_its_subsets_while_the_verdict_is_on_originals(audit, monkeypatch):
    save_augmented(Path("d"))
    [entry] = audit("fid", "d", *FAST, "--json").json["results"]
    assert (entry["mismatch"], entry["augmented"]) == (False, {"n_compared": 40, "originals": True})
    monkeypatch.setattr(Audit, "augmentations", None)
    [blind] = audit_fid("d", extractor="pixels", resolution=4, splits=2, permutations=199).results
    assert blind["mismatch"]
    assert all(blind[key] == entry[key] for key in ("fid_within", "fid_across", "is_train"))


@pytest.mark.parametrize("name", ["{0}_aug{1}.png", ROBOFLOW])
def test_only_originals_are_held_out_and_their_augmentations_are_left_out(name):
    augmented = save_augmented(Path("d"), name, ROBOFLOW if name == ROBOFLOW else "{0}.png")
    split("d", "new", ssim=1)
    files = assigned("new")
    assert (len(files["val"]), augmented & set(files["val"])) == (24, set())
    assert len(files[""]) == 2 * sum(file.startswith("train") for file in files["val"]) > 0
    assert set(files[""]) <= augmented
    split("d", "folds", folds=4, ssim=1)
    assert set(assigned("folds", "fold")[""]) == augmented


def test_photos_with_no_original_stay_in_train_while_others_can_be_held_out(audit, check):
    augmented = save_augmented(
        Path("d"), ROBOFLOW, ROBOFLOW, [lambda x: turned(x, 12), lambda x: turned(x, -20)]
    )
    outcome = audit("check", "d", *QUICK, *EXACT)
    assert (outcome.status, "audit split" in outcome.out) == (0, False)
    assert "No original can be told apart" in " ".join(outcome.out.split())
    split("d", "new", ratios="train=75,val=25", ssim=1)
    assert (len(assigned("new")["val"]), augmented & set(assigned("new")["val"])) == (16, set())
    outcome = audit("split", "d", "--ratios", "train=1,val=1", *EXACT, "-o", "half")
    assert len(augmented & set(assigned("half")["val"])) == 8
    assert "8 held-out images may be augmented" in " ".join(outcome.out.split())


def test_augmentations_of_unknown_photos_do_not_stay_beside_held_out_ones():
    augmented = save_augmented(Path("d"))
    nameless = [
        put(Path(f"d/train/cat/aug_x{k}y.png"), encoded(image)) for k, image in enumerate(textures(5, seed=4))
    ]
    others = textures(3, seed=5)
    put(Path("d/train/cat/0_mosaic.png"), encoded(mosaic([textures(1)[0], *others])))
    [entry] = split("d", "new", ssim=1).results
    assert set(assigned("new")[""]) - augmented == {
        *(file.relative_to("d").as_posix() for file in nameless),
        "train/cat/0_mosaic.png",
    }
    assert entry["augmented"]["untraced_in_train"] == 0


def test_augmentations_in_a_held_out_split_get_a_warning_and_a_repair(audit, check):
    save_augmented(Path("d"))
    for file in list(Path("d/train/cat").glob("[0248][_.]*")):
        file.rename(Path("d/val/cat", file.name))
    [warning] = found(check("d", *LEAKS, status=0), "groups", "warn")
    assert audit(*repair_words(warning)[0]).status == 0
    assert not found(check("d_split", *LEAKS, status=0), "groups", "warn")
