import numpy as np
import pytest
import torch
from PIL import Image
from skimage.metrics import structural_similarity

from benchmarks.ssim_copies import PLANTS, across_groups, planted_recall
from mismatch_audit import audit_leaks, load_dataset, remix, split
from mismatch_audit.copies import ssim
from mismatch_audit.copies.related import suggestions_for
from mismatch_audit.core.opening import open_dataset
from mismatch_audit.core.options.shared import DEFAULT_SSIM
from mismatch_audit.data.images.sets import to_array
from mismatch_audit.data.options import SplitOptions
from tests.copies.pictures import textures
from tests.samples import encoded, pictures, put, save_folders, save_npz, splits

CPU = torch.device("cpu")


def reference(a, b):
    return structural_similarity(a, b, channel_axis=-1, data_range=255)


@pytest.mark.parametrize("shape", [(32, 32), (7, 7), (28, 11)])
def test_ssim_equals_scikit_images(shape):
    a = pictures(12, side=32)[:, : shape[0], : shape[1]]
    b = np.concatenate([a[:4] // 8 * 8, 255 - a[4:8], a[:4]])
    a[0], b[0], a[1] = 255, 254, 0
    assert ssim.ssim(a, b, CPU) == pytest.approx(list(map(reference, a, b)), abs=1e-5)


def leaky():
    """Test 0 is train 5, test 29 nearly train 7 under another label, and train 9 is train 8."""
    data = splits(side=32)
    train, test = data["train"][0], data["test"][0]
    test[0], test[29], train[9] = train[5], train[7] // 4 * 4, train[8]
    return data


@pytest.mark.parametrize("tiles", [(1024, 8192), (7, 16)])
def test_planted_copies_are_found_whatever_the_tiles(monkeypatch, tiles):
    monkeypatch.setattr(ssim, "_QUERY_TILE", tiles[0])
    monkeypatch.setattr(ssim, "_CORPUS_TILE", tiles[1])
    data = leaky()
    [entry] = audit_leaks(data, ssim=0.8).results
    found = [(p["test_index"], p["train_index"], p["exact"], p["conflict"]) for p in entry["pairs"]]
    assert found == [(0, 5, True, False), (29, 7, False, True)]
    assert entry["pairs"][1]["ssim"] == pytest.approx(
        reference(data["test"][0][29], data["train"][0][7]), abs=1e-5
    )
    assert [(p["index"], p["other_index"]) for p in entry["duplicates"]["train"]] == [(9, 8)]
    assert not entry["duplicates"]["test"]
    assert len(audit_leaks(data, ssim=1).results[0]["pairs"]) == 1


def test_a_large_copy_at_another_size_is_near_and_not_exact():
    photos = [Image.fromarray(x).resize((200, 150), Image.BICUBIC) for x in pictures(10)]
    [pair] = audit_leaks((photos[:8], [photos[9], photos[3].resize((100, 75))])).results[0]["pairs"]
    assert (pair["test_index"], pair["train_index"], pair["exact"]) == (1, 3, False)


def test_the_command_writes_pairs_a_contact_sheet_and_a_clean_dataset(audit, tmp_path):
    data = leaky()
    other = save_folders(tmp_path / "other", {"flat": (data["train"][0][[30]], None)}) / "flat"
    options = [
        "--against",
        other,
        "--write-clean",
        tmp_path / "clean",
        "-o",
        tmp_path / "out",
        "--fail-on-leaks",
    ]
    outcome = audit("leaks", "--dataset", save_npz(tmp_path / "in", data), *options)
    assert outcome.status == 3
    assert "2 of 30 test images" in outcome.out
    assert "1 image is in flat too" in outcome.out
    assert len((tmp_path / "out" / "leaks.csv").read_text().splitlines()) == 3
    assert np.asarray(Image.open(tmp_path / "out" / "leaks.png")).std() > 20
    clean = load_dataset(tmp_path / "clean")
    assert np.array_equal(to_array(clean.test.images), data["test"][0][1:29])
    assert np.array_equal(to_array(clean.train.images), np.delete(data["train"][0], 30, axis=0))


@pytest.mark.parametrize(
    ("options", "phrase"),
    [(["--ssim", 0], "--ssim"), (["--ssim", 90], "--ssim"), (["--force"], "--write-clean")],
)
def test_bad_options_are_refused(audit, options, phrase):
    assert audit("leaks", "--dataset", "digits", *options).refused(phrase)


def test_cifake_has_its_15_exact_leaks(real_data):
    [entry] = audit_leaks(real_data / "cifake", ssim=1).results
    assert (entry["n_exact"], len(entry["duplicates"]["train"])) == (15, 10_000 - 9_954)


def test_the_default_threshold_finds_real_copies_and_not_look_alike_digits(cifar, real_data):
    assert min(planted_recall(cifar[0], plant, DEFAULT_SSIM, 300) for plant in PLANTS.values()) >= 0.95
    crops = np.load(real_data / "svhn" / "crops.npz")
    assert across_groups(crops["images"], crops["groups"], DEFAULT_SSIM) < 0.005


def changed_copies():
    """Test 0 is train 1 mirrored, test 1 is train 2 turned and under another label, and test 2 and 3 are blank."""
    images = np.stack(textures(30, 48))
    train, test = images[:20], images[20:]
    test[0], test[1], test[2], test[3], train[0] = train[1][:, ::-1], np.rot90(train[2]), 1, 2, 0
    return {"train": (train, np.arange(20) // 7), "test": (test, np.array([0, 1, 1, 1, 1, 1, 2, 2, 2, 2]))}


@pytest.mark.parametrize("save", [save_folders, save_npz])
def test_aligning_is_the_default_and_says_what_it_found(audit, tmp_path, save):
    source = save(tmp_path / "d", changed_copies())
    [entry] = audit("leaks", "--dataset", source, "--json").json["results"]
    mirrored, turned = entry["pairs"]
    assert [(pair["test_index"], pair["train_index"], pair["conflict"]) for pair in entry["pairs"]] == [
        (0, 1, False),
        (1, 2, True),
    ]
    assert mirrored["transform"]["mirror"]
    assert turned["transform"]["turn"] == pytest.approx(90, abs=1)
    assert mirrored["similarity"] > 0.95 > 0.5 > mirrored["ssim"]
    assert entry["blank"] == {"train": [0], "test": [2, 3]}
    assert entry["clusters"] == {"count": 2, "images": 4, "in_two_splits": 2, "sizes": {"2": 2}}
    assert entry["by_class"] == [
        {"name": "bird", "leaked": 1, "images": 1},
        {"name": "cat", "leaked": 1, "images": 5},
    ]
    assert not entry["duplicates"]["test"]

    outcome = audit("leaks", "--dataset", source, "-o", tmp_path / "out", "--verbose")
    assert all(phrase in outcome.out for phrase in ("mirrored", "turned 90°", "flipped, turned, cropped"))
    assert "mirror,turn,scale" in (tmp_path / "out/leaks.csv").read_text()
    assert "only copies that lie pixel on pixel" in audit("leaks", "--dataset", source, "--ssim", 0.9).out


def test_changed_copies_are_found_in_another_dataset_with_a_network_and_kept_together():
    data = changed_copies()
    other = load_dataset({"flat": data["train"][0][[5, 6], ::-1]})
    [entry] = audit_leaks(data, against=other, extractor="pixels").results
    assert [(each["index"], each["other_index"]) for each in entry["against"]["dataset"]] == [(5, 0), (6, 1)]
    for seed in range(5):
        test = set(remix(data, keep_duplicates_together=True, seed=seed).arrays["indices"]["test"].tolist())
        assert (1 in test, 2 in test) == (20 in test, 21 in test)


def test_the_suggested_groups_can_be_passed_and_auto_joins_them_with_copies(audit, tmp_path):
    rng, sources = np.random.default_rng(0), textures(30)
    for number in range(90):
        brightness = number // 3 * 4
        image = (textures(1, seed=100 + number)[0] // 3 + sources[number // 3] // 6 + brightness).astype(
            np.uint8
        )
        put(tmp_path / rng.choice(["train", "test"]) / f"clip{number // 3}_{number}.png", encoded(image))
    put(tmp_path / "test/other_1.png", encoded(image[::-1]))
    [suggested] = audit_leaks(tmp_path).results[0]["suggested_groups"]
    [grouped] = audit_leaks(tmp_path, groups=suggested["groups"]).results
    assert grouped["shared_groups"] == suggested["shared_groups"] > 15
    assert not grouped["suggested_groups"]
    assert len(np.unique(load_dataset(tmp_path, groups="auto").groups)) == 30


@pytest.mark.parametrize(
    ("name", "description", "groups"), [("camvid", "before the first '_'", 4), ("milk-jugs", ".rf.", 200)]
)
def test_videos_and_source_photos_are_suggested(real_data, name, description, groups):
    dataset, measurements = open_dataset(real_data / "published" / f"{name}.zip", SplitOptions())
    [found] = [each for each in suggestions_for(dataset, measurements) if description in each.description]
    assert (np.bincount(found.groups) > 1).sum() == groups


def test_a_search_for_exact_copies_holds_no_pixels(monkeypatch):
    monkeypatch.setattr("mismatch_audit.measure.measurements.Measurements.thumbnails", pytest.fail)
    monkeypatch.setattr("mismatch_audit.repair.crossings.ALIGNED_UP_TO", 10)
    data = splits()
    data["test"][0][:3] = data["train"][0][:3]
    [entry] = remix(data).results
    assert (entry["crossings_before"]["leaks"], entry["crossings_before"]["exact_only"]) == (3, True)


@pytest.mark.parametrize(("remove_from", "left"), [("test", (20, 8)), ("train", (17, 10))])
def test_write_clean_removes_whole_clusters_and_groups(tmp_path, remove_from, left):
    """Test 0 is train 0 mirrored. Train 2 and 3 share a patient with test 2."""
    images = np.stack(textures(30))
    images[20] = images[0, :, ::-1]
    patients = np.arange(30) // 2
    patients[22], patients[23] = 1, 99
    sides = {"train": slice(20), "test": slice(20, 30)}
    data = {name: {"images": images[rows], "groups": patients[rows]} for name, rows in sides.items()}
    audit_leaks(data, write_clean=tmp_path / "clean", remove_from=remove_from)
    [entry] = audit_leaks(tmp_path / "clean").results
    assert (entry["n_train"], entry["n_test"], entry["findings"]) == (*left, [])


def test_a_split_keeps_copies_together_that_lie_in_different_groups():
    images = np.stack(textures(40))
    images[20:] = images[:20, :, ::-1]
    drawn = split({"images": images, "groups": np.arange(40) // 2}, ratios="50,50").arrays["indices"]
    assert not set(drawn["train"] % 20) & set(drawn["test"] % 20)


def test_the_cache_of_copies_tells_two_datasets_of_one_size_apart():
    images = np.stack(textures(21))
    sound, leaky = images[10:20], np.concatenate([images[10:19], images[:1, :, ::-1]])
    assert [len(audit_leaks((images[:10], test)).results[0]["pairs"]) for test in (sound, leaky)] == [0, 1]


def test_write_clean_says_when_it_costs_most_of_a_split(audit, tmp_path):
    data = splits()
    data["test"][0][::3], data["test"][0][1:28:3] = data["train"][0][:10], data["train"][0][10:19]
    outcome = audit("leaks", save_npz(tmp_path / "d", data), "--ssim", 1, "--write-clean", tmp_path / "clean")
    assert "It keeps only 11 of 30 test images" in outcome.out
