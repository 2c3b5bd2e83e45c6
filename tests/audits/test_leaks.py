import numpy as np
import pytest
import torch
from PIL import Image
from skimage.metrics import structural_similarity

from benchmarks.copies import PLANTS, across_groups, planted_recall
from mismatch_audit import audit_leaks, load_dataset
from mismatch_audit.audits.options import DEFAULT_SSIM
from mismatch_audit.copies import ssim
from mismatch_audit.data.images import to_array
from tests.samples import pictures, save_folders, save_npz, splits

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
    [entry] = audit_leaks(data).results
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
    assert "1 image found in" in outcome.out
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
