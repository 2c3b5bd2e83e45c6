"""Statistics files, in and out of `audit samples`, and sample files that are streamed."""

import pickle
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

from mismatch_audit import AuditError, audit_samples, extract_features
from mismatch_audit.data.formats import arrays, npz
from mismatch_audit.data.images.sets import to_array
from mismatch_audit.evaluate.samples.statistics import Statistics
from mismatch_audit.measure import extractors
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.runtime.options import ExtractorOptions
from tests.samples import FAST, pictures

pytestmark = pytest.mark.usefixtures("in_a_folder")
WHOLE, SAMPLES = pictures(200), pictures(20, seed=1)
NETWORK = {"extractor": "pixels", "resolution": 4}
QUICK = {**NETWORK, "splits": 1, "permutations": 199}


def moments(images):
    rows = extract_features(images, **NETWORK).astype(np.float64)
    return {"mu": rows.mean(axis=0), "sigma": np.cov(rows.T)}


def by_matrix_root(a, b):
    """The formula as pytorch-fid has it."""
    root = scipy.linalg.sqrtm(a["sigma"] @ b["sigma"]).real
    return np.square(a["mu"] - b["mu"]).sum() + np.trace(a["sigma"] + b["sigma"] - 2 * root)


@pytest.fixture(autouse=True)
def files(in_a_folder):
    np.savez("whole.npz", WHOLE)
    np.savez("samples.npz", SAMPLES)


def test_saved_statistics_are_numpys_and_give_the_datasets_distance_and_floor(audit):
    assert audit("samples", "whole.npz", "--save-stats", "s.npz", *FAST, "-o", "saved").status == 0
    stored, expected = np.load("s.npz"), moments(WHOLE)
    for key in expected:
        np.testing.assert_allclose(stored[key], expected[key], atol=1e-12)
    assert (stored["format"], stored["extractor"], stored["resolution"]) == (1, "pixels", 4)
    command = ("samples", "--reference-stats", "s.npz", "--samples", "samples.npz")
    [entry] = audit(*command, *FAST, "--json", "-o", "out").json["results"]
    assert entry["fid"] == pytest.approx(by_matrix_root(expected, moments(SAMPLES)), rel=1e-4)
    assert entry["fid_floor"] == pytest.approx(entry["fid"], rel=0.7)
    assert (entry["memorised"], entry["distinct"], entry["findings"]) == (None, 20, [])
    assert "These need the real images" in audit("report", "--from", "out").out
    assert audit(*command).refused("made with pixels at 4 px, not with inception")
    assert audit(*command, "--extractor", "pixels").refused("not with pixels at 8 px")


def test_adms_batch_gives_the_distance_of_its_statistics_unless_they_are_of_other_features():
    whole, own = moments(WHOLE), moments(SAMPLES)
    np.savez("adm.npz", WHOLE[:40], **whole, mu_s=np.zeros(5), sigma_s=np.eye(5))
    result = audit_samples("adm.npz", "samples.npz", **QUICK)
    assert result.results[0]["fid"] == pytest.approx(by_matrix_root(whole, own), rel=1e-4)
    assert "headline distance is taken from those" in result.summary["notes"][0]
    np.savez("other.npz", WHOLE[:40], mu=np.zeros(5), sigma=np.eye(5))
    result = audit_samples("other.npz", "samples.npz", **QUICK)
    assert result.results[0]["fid"] == pytest.approx(by_matrix_root(moments(WHOLE[:40]), own), rel=1e-4)
    assert "are not used, and its images are" in result.summary["notes"][0]


def test_sets_are_judged_and_compared_against_statistics_alone():
    rng = np.random.default_rng(0)
    audit_samples(rng.normal(size=(500, 8)), save_stats="s.npz")
    sets = [rng.normal(size=(120, 8)) * scale + shift for scale, shift in [(1, 0), (1, 1), (0.1, 0)]]
    result = audit_samples(samples=sets, reference_stats="s.npz")
    assert [[each["check"] for each in entry["findings"]] for entry in result.results] == [
        [],
        *[["distance"]] * 2,
    ]
    assert result.summary["differences"][0]["exceeds_noise"]


def test_a_file_of_2048_unnamed_features_is_taken_for_inceptions():
    theirs = Statistics(np.zeros(2048), np.zeros((1, 1)))

    plain, clean, other = (
        FeatureSource(ExtractorOptions(extractor=name))
        for name in ("inception", "inception-clean", "timm:resnet50")
    )
    assert [theirs.conflict(each, 2048) is None for each in (plain, clean, other)] == [True, False, False]
    theirs.check(Path("clean.npz"), clean, 2048)
    with pytest.raises(AuditError, match="Inception's"):
        theirs.check(Path("s.npz"), other, 2048)


def test_each_figure_says_which_published_ones_it_compares_with(monkeypatch):
    def published(**options):
        return audit_samples(WHOLE[:40], SAMPLES, **QUICK | options).results[0]["published"]

    assert {each["compares_with"] for each in published().values()} == {None}
    as_if_official = replace(extractors.build_extractor("pixels", None, 4), published="FID from ADM")
    monkeypatch.setitem(extractors.EXTRACTORS, "inception", lambda *_: as_if_official)
    found = published(extractor="inception", protocol="adm")
    assert found["fid"] == {
        "compares_with": "FID from ADM",
        "caveat": "those mostly take 50,000 samples, not 20",
    }
    assert "10,000 real images and 50,000 samples, not 40 and 20" in found["recall"]["caveat"]
    assert found["density"]["compares_with"] is None


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ({"mu": np.zeros(5), "sigma": np.eye(5)}, "5 features, not the 48 of pixels"),
        ({"mu": np.zeros(48), "sigma": np.ones(48)}, r"\(d,\) and \(d, d\)"),
        ({"mu": np.zeros(48), "sigma": np.tri(48)}, "no covariance"),
        ({"mu": np.full(48, np.nan), "sigma": np.eye(48)}, "NaN"),
        ({"mean": np.zeros(48)}, "no mu and sigma, but mean"),
        ({"mu": 0, "sigma": 0, "format": 2, "count": 1, "floors": 0}, "later release"),
        (None, "pickles are not opened"),
    ],
)
def test_a_wrong_statistics_file_is_refused(tmp_path, content, phrase):
    if content is None:
        (tmp_path / "s.npz").write_bytes(pickle.dumps({"mu": 0, "sigma": 1}))
    else:
        np.savez("s.npz", **content)
    with pytest.raises(AuditError, match=phrase):
        audit_samples(samples="samples.npz", reference_stats="s.npz", **NETWORK)


def test_only_our_own_statistics_are_replaced_and_they_are_no_images(audit):
    np.savez("theirs.npz", **moments(WHOLE))
    for file in ("theirs.npz", "whole.npz"):
        assert audit("samples", "whole.npz", "--save-stats", file, *FAST).refused("is not ours")
    assert [audit("samples", "samples.npz", "--save-stats", "s.npz", *FAST).status for _ in range(2)] == [
        0,
        0,
    ]
    assert audit("samples", "theirs.npz", "--samples", "samples.npz", *FAST).refused("--reference-stats")
    assert audit("samples", "--samples", "samples.npz", *FAST).refused("--dataset", "--reference-stats")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("stored", [SAMPLES, (SAMPLES / 255).transpose(0, 3, 1, 2).astype(">f4", order="C")])
def test_streamed_images_are_those_saved(tmp_path, save, stored):
    save("s.npz", stored, np.arange(20) % 2)
    part, rows = npz.read_streamed(tmp_path / "s.npz"), [7, 19, 0, 7]
    assert np.array_equal(to_array(part.images.take(rows)), SAMPLES[rows])
    assert part.labels.tolist() == [0, 1] * 10


def test_a_sample_file_past_the_limit_is_read_a_piece_at_a_time(tmp_path, monkeypatch):
    np.savez("s.npz", **moments(WHOLE))
    monkeypatch.setattr(arrays, "MAX_ARRAY_BYTES", 48 * 48 * 8 + 200)
    np.savez("more.npz", WHOLE[:40])
    assert audit_samples(samples="more.npz", reference_stats="s.npz", **NETWORK).results[0]["n_samples"] == 40
    np.savez_compressed("large.npz", np.zeros((200, 256, 256, 3), np.uint8))
    tracemalloc.start()
    count = sum(1 for _ in npz.read_streamed(tmp_path / "large.npz").images.stored(np.arange(200)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < 4_000_000) == (200, True)
