"""`audit samples`."""

import numpy as np
import pytest

from mismatch_audit import audit_samples, extract_features, frechet_distance
from tests.copies.pictures import textures
from tests.samples import CLASSES, FAST, encoded, pictures, put, save_folders, save_npz, splits

QUICK = {"extractor": "pixels", "resolution": 4, "splits": 3, "permutations": 199}


def test_fid_is_against_all_of_train_and_real_images_sit_at_the_floor():
    data, real = splits(400, 200), pictures(200, seed=1)
    result = audit_samples(data, [real, real[::-1] // 2], **QUICK)
    good, dark = result.results
    features = [extract_features(x, extractor="pixels", resolution=4) for x in (data["train"][0], real)]
    assert good["fid"] == pytest.approx(frechet_distance(*features))
    assert list(good["metrics"]) == ["fid", "kid", "precision", "recall", "density", "coverage"]
    for name in ("fid", "recall", "coverage"):
        figures = good["metrics"][name]
        assert (figures["train"], figures["test"]) == pytest.approx([figures["floor"]] * 2, rel=0.3)
    assert dark["metrics"]["fid"]["train"] > 10 * dark["metrics"]["fid"]["floor"]
    assert not good["memorised"]
    assert not good["nearness"]["nearer"]
    [fid] = [each for each in result.summary["differences"] if each["metric"] == "fid"]
    assert fid["exceeds_noise"]
    assert fid["difference"] < 0


@pytest.mark.parametrize("with_test", [True, False])
def test_a_model_that_replays_train_does_not_get_a_clean_page(audit, tmp_path, with_test):
    photos = np.stack(textures(150))
    sides = {"train": photos[:80], "test": photos[80:120]} if with_test else {"d": photos[:80]}
    data = save_folders(tmp_path / "data", {side: (images, None) for side, images in sides.items()})
    np.savez(tmp_path / "replay.npz", np.concatenate([photos[120:], photos[:20, :, ::-1]]))
    command = (
        "samples",
        "--dataset",
        data if with_test else data / "d",
        "--samples",
        tmp_path / "replay.npz",
        *FAST,
    )
    assert audit(*command, "-o", tmp_path / "out").out.startswith(
        "FAIL  copies    Memorised: 40.0% of 50 samples"
    )
    [entry] = audit(*command, "--json").json["results"]
    assert (entry["memorised"], entry["copied_share"], entry["copied_share_floor"]) == (True, 0.4, 0)
    assert [(copy["index"], copy["train_index"]) for copy in entry["copies"]] == [
        (30 + k, k) for k in range(20)
    ]
    assert (entry["exact_copies"], entry["distinct"]) == (0, 50)
    assert entry["closest"][0]["transform"]["mirror"]
    assert (entry["metrics"]["kid"]["test"] is not None) == with_test
    assert audit("report", "--from", tmp_path / "out").status == 0


def test_classes_are_matched_by_name_or_number_and_numbered_batches_are_no_classes(tmp_path):
    data, images, labels = (
        save_npz(tmp_path / "d", splits(120, 60)),
        pictures(60, seed=1),
        np.arange(60) // 20,
    )
    images[labels == 1] //= 2
    np.savez(tmp_path / "adm.npz", images, labels)
    named = save_folders(tmp_path, {"named": (images, labels)}, [name.upper() for name in CLASSES]) / "named"
    for number, image in enumerate(images):
        put(tmp_path / f"edm/{number // 30 * 1000:06d}/{number:06d}.png", encoded(image))
    adm, folders, edm = audit_samples(data, [tmp_path / "adm.npz", named, tmp_path / "edm"], **QUICK).results
    assert max(adm["classes"], key=lambda each: each["metrics"]["fid"]["train"])["name"] == "cat"
    assert adm["classes"] == folders["classes"]
    assert not edm["classes"]
    assert edm["fid"] == pytest.approx(adm["fid"])


def test_splits_that_mismatch_are_said_to_distort_the_figures_against_test(audit, tmp_path):
    data = splits()
    data["test"][0][:] //= 2
    np.savez(tmp_path / "s.npz", pictures(30, seed=1, side=20))
    out = audit(
        "samples", "--dataset", save_npz(tmp_path / "d", data), "--samples", tmp_path / "s.npz", *FAST
    ).out
    assert "distorts every figure against test" in out
    assert "20 × 20 and the real images 16 × 16" in out


@pytest.mark.parametrize(
    ("count", "more", "phrase"),
    [(5, [], "Too few images"), (20, ["--size", 25], "at most --size 20"), (0, [], "--samples")],
)
def test_bad_input_is_refused(audit, tmp_path, count, more, phrase):
    if count:
        np.savez(tmp_path / "s.npz", pictures(count))
        more = [*more, "--samples", tmp_path / "s.npz"]
    assert audit("samples", "--dataset", save_npz(tmp_path / "d", splits()), *FAST, *more).refused(phrase)
