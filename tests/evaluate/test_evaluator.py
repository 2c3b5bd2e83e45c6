import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
from PIL import Image
from scipy.spatial.distance import cdist
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from examples import training_loop
from mismatch_audit import AuditError, Evaluator, audit_samples, extract_features, frechet_distance
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.stats.metrics import manifold
from mismatch_audit.stats.metrics.inception_score import inception_score
from tests.processes import on_two_ranks
from tests.samples import pictures, save_npz, splits
from tests.simulated_gpu import simulated

PIXELS = {"extractor": "pixels", "resolution": 2}
ALL = ["fid", "kid", "precision", "recall", "density", "coverage"]
REAL, FAKE = pictures(120), pictures(45, 1) // 4 * 3


def nchw(images):
    return torch.tensor(images).permute(0, 3, 1, 2)


def figures(evaluator, *batches, **options):
    evaluator.reset()
    for batch in batches:
        evaluator.update(batch, **options)
    return evaluator.compute()


@pytest.mark.usefixtures("distinct_images")
def test_its_fid_is_that_of_audit_samples_and_stores_no_sample(tmp_path, cache):
    folder, options = save_npz(tmp_path / "d", splits(40, 20)), {"extractor": "resnet18", "resolution": 32}
    evaluator = Evaluator(folder, **options)
    stored = set(cache.rglob("*.npz"))
    with torch.autocast("cpu"), torch.inference_mode():
        found = figures(evaluator, *(nchw(FAKE[:20]) / 127.5 - 1).split(7), value_range=(-1, 1))
    assert set(cache.rglob("*.npz")) == stored
    [entry] = audit_samples(folder, samples=FAKE[:20], splits=1, permutations=199, **options).results
    assert found.keys() == {"fid", "fid_floor"}
    assert found == pytest.approx({name: entry[name] for name in found}, rel=1e-9)


def test_every_way_to_hold_the_same_images_gives_the_same_figures():
    evaluator, x, labels = Evaluator(REAL, ALL, **PIXELS), nchw(FAKE), torch.arange(len(FAKE))
    expected = figures(evaluator, FAKE)
    assert list(expected) == [name + ending for name in ALL for ending in ("", "_floor")]
    assert all(type(value) is float for value in expected.values())

    def refilled():
        buffer = torch.empty(15, 3, 16, 16, dtype=torch.uint8)
        return (buffer.copy_(part) for part in x.split(15))

    for batch in [
        *(x, x.numpy(), torch.tensor(FAKE), FAKE[::-1], x.split(8), list(x), refilled()),
        *(
            (x, labels),
            [x, ["a cat"] * 45, labels],
            [x[:1], FAKE[1:5], x[5:]],
            {"pixel_values": x},
            list(map(Image.fromarray, FAKE)),
        ),
        *(TensorDataset(x, x // 2), DataLoader(TensorDataset(x, x // 2), 7, shuffle=True)),
        extract_features(FAKE, **PIXELS),
    ]:
        assert figures(evaluator, batch) == pytest.approx(expected, rel=1e-6), type(batch)
    for batch, value_range in [
        ((x / 127.5 - 1).requires_grad_(), (-1, 1)),
        ((x / 255).half(), (0, 1)),
        (x.bfloat16(), (0, 255)),
        (FAKE / 255, (0, 1)),
        (FAKE.astype(int), (0, 255)),
    ]:
        assert figures(evaluator, batch, value_range=value_range) == pytest.approx(expected, rel=1e-6)
    grey = x[:, :1]
    assert figures(evaluator, grey) == figures(evaluator, grey.expand(-1, 3, -1, -1)) != expected


def test_every_kind_of_reference_gives_the_distance_of_its_features(tmp_path):
    real, fake = (extract_features(images, **PIXELS).astype(float) for images in (REAL, FAKE))
    moments = {"mu": real.mean(axis=0), "sigma": np.cov(real.T)}
    np.savez(tmp_path / "stats.npz", **moments)
    np.savez(tmp_path / "adm.npz", REAL[:30], **moments)
    (tmp_path / "d").mkdir()
    np.savez(tmp_path / "d/train.npz", images=REAL[:30], **moments)
    loader = DataLoader(TensorDataset(nchw(REAL) / 255, torch.zeros(120)), 50, shuffle=True)
    for reference in [
        *(REAL, nchw(REAL), (REAL, np.arange(120)), (REAL, FAKE), {"test": FAKE, "train": REAL}),
        *(
            loader,
            loader.dataset,
            iter(np.split(REAL, 3)),
            real,
            tmp_path / "stats.npz",
            tmp_path / "adm.npz",
        ),
        tmp_path / "d",
    ]:
        found = figures(Evaluator(reference, value_range=(0, 1), **PIXELS), FAKE)
        assert found["fid"] == pytest.approx(frechet_distance(real, fake), rel=1e-6), type(reference)
        assert ("fid_floor" in found) != isinstance(reference, Path)
    with pytest.raises(AuditError, match="give no kid"):
        Evaluator(tmp_path / "stats.npz", ["fid", "kid"], **PIXELS)
    with pytest.raises(AuditError, match="27 features, and the reference has 12"):
        figures(Evaluator(tmp_path / "stats.npz", extractor="pixels", resolution=3), FAKE)
    with pytest.warns(UserWarning, match="Its images are used"):
        Evaluator(tmp_path / "adm.npz", extractor="pixels", resolution=3)


def test_a_floor_is_what_fresh_real_images_get():
    rng = np.random.default_rng(0)
    evaluator = Evaluator(rng.normal(size=(1500, 32)), ALL)
    draws = [figures(evaluator, rng.normal(size=(500, 32))) for _ in range(5)]
    for name in ALL:
        mean = np.mean([each[name] for each in draws])
        assert draws[0][f"{name}_floor"] == pytest.approx(mean, rel=0.2, abs=0.01), name


def test_a_protocol_sets_k_and_says_when_its_sizes_are_not_met():
    real, fake = np.split(np.random.default_rng(0).normal(size=(150, 6)), [90])
    with pytest.warns(UserWarning, match="10,000 real images and 10,000 samples. With 90 and 60"):
        found = figures(Evaluator(real, ["precision", "recall"], protocol="dgm-eval"), 1.5 * fake)
    for name, a, b in (("precision", real, 1.5 * fake), ("recall", 1.5 * fake, real)):
        assert found[name] == pytest.approx((cdist(b, a) <= np.sort(cdist(a, a))[:, 5]).any(axis=1).mean())


def test_the_inception_score_is_the_mean_over_parts_of_the_classic_logits(monkeypatch):
    weights, features = torch.randn(5, 12), np.random.default_rng(0).normal(size=(15, 12))
    monkeypatch.setattr(FeatureSource, "extractor", type("Inception", (), {"class_weights": weights}))
    found = figures(Evaluator(features, "inception_score"), features)
    expected = inception_score(features @ weights.numpy().T)
    assert found == pytest.approx({"inception_score": expected, "inception_score_floor": expected})


def test_a_later_compute_does_only_the_new_samples_work_and_only_what_was_asked(monkeypatch):
    seen = []

    def embed(images):
        seen.append(len(images))
        return images[:, :, 0, :2].flatten(1)

    monkeypatch.setattr(manifold, "overlap", pytest.fail)
    evaluator = Evaluator(REAL, ["fid", "kid"], extractor=embed)
    first = figures(evaluator, FAKE)
    monkeypatch.setattr("mismatch_audit.evaluate.evaluator.figures.frechet_floor", pytest.fail)
    seen.clear()
    assert figures(evaluator, *np.split(FAKE, 9)) == first == evaluator.compute()
    assert seen == [45]
    evaluator.reset()
    with pytest.raises(AuditError, match="and has 0"):
        evaluator.compute()


def test_it_leaves_the_loops_generator_and_autocast_alone():
    def samples():
        for part in np.split(FAKE, 3):
            assert torch.is_autocast_enabled("cpu")
            yield part

    state = torch.get_rng_state()
    expected = figures(Evaluator(REAL, ALL, **PIXELS), FAKE)
    with torch.autocast("cpu"):
        assert figures(Evaluator(nchw(REAL), ALL, batch_size=8, **PIXELS), samples()) == pytest.approx(
            expected
        )
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_tensors_on_a_gpu_give_the_figures_of_the_cpu(kind):
    expected = figures(Evaluator(REAL, ALL, **PIXELS), FAKE)
    with simulated(kind):
        evaluator = Evaluator(nchw(REAL).to(kind), ALL, value_range=(0, 1), **PIXELS)
        found = figures(evaluator, nchw(FAKE).to(kind).half() / 255)
    assert found == pytest.approx(expected, rel=1e-4)


def test_an_extractor_that_was_trained_since_is_refused():
    class Network(nn.Linear):
        def forward(self, images):
            return super().forward(images.flatten(1).float())

    evaluator = Evaluator(REAL, extractor=(network := Network(768, 4)))
    assert figures(evaluator, FAKE)["fid"] > 0
    network.bias.data += 1
    with pytest.raises(AuditError, match="weights have changed"):
        figures(evaluator, FAKE)


@pytest.mark.parametrize(
    ("batch", "value_range", "phrase"),
    [
        (FAKE / 255, None, "range must be stated"),
        (FAKE * np.nan, (0, 1), "NaN"),
        (torch.zeros(5, 4, 8, 8), (0, 1), "latents"),
        (FAKE[..., 0], None, "not that of images"),
        ([FAKE, FAKE[..., :1]], None, "masks"),
        ([[FAKE, FAKE // 2]], None, "may be the targets"),
        (iter([(FAKE, FAKE // 2)]), None, "may be the targets"),
        (FAKE.reshape(45, -1)[:, :12], None, "array of floats"),
        ("samples/", None, "from a str"),
        ({"labels": [1]}, None, "needs the key"),
        (FAKE, (1, 0), "black, white"),
    ],
)
def test_a_batch_that_could_be_misread_is_refused(batch, value_range, phrase):
    with pytest.raises(AuditError, match=phrase):
        Evaluator(REAL, **PIXELS).update(batch, value_range=value_range)


@pytest.mark.parametrize(
    ("true", "stated", "phrase"),
    [((-1, 1), (0, 1), "far outside"), ((0, 1), (-1, 1), "lower half"), ((0, 1), (0, 255), "are black")],
)
def test_a_misstated_range_is_refused_in_the_reference_and_warned_of_in_samples(true, stated, phrase):
    floats = true[0] + REAL / 255 * (true[1] - true[0])
    with pytest.raises(AuditError, match=phrase):
        Evaluator(floats, value_range=stated, **PIXELS)
    with pytest.warns(UserWarning, match=phrase):
        figures(Evaluator(REAL, value_range=stated, **PIXELS), floats)


def test_a_misstated_range_shows_in_samples_that_overshoot_or_are_normalised():
    evaluator, floats = Evaluator(REAL, **PIXELS), np.random.default_rng(0).uniform(-0.03, 1.03, FAKE.shape)
    with pytest.warns(UserWarning, match="lower half"):
        figures(evaluator, floats, value_range=(-1, 1))
    with pytest.warns(UserWarning, match="are black"):
        figures(evaluator, (floats - 0.45) / 0.225, value_range=(0, 255))


def test_an_update_that_raises_adds_nothing():
    evaluator = Evaluator(REAL, value_range=(0, 1), batch_size=8, **PIXELS)
    expected = figures(evaluator, FAKE)
    evaluator.reset()
    evaluator.update(FAKE[:11])
    with pytest.raises(AuditError, match="NaN"):
        evaluator.update(iter([REAL * 1.0, REAL * np.nan]))
    evaluator.update(FAKE[11:])
    assert evaluator.compute() == expected


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"metrics": ["sfid"]}, "Unknown metric"),
        ({"metrics": []}, "at least one"),
        ({"metrics": "inception_score"}, "needs extractor"),
        ({"protocol": "adm"}, "precision and recall"),
        ({"reference": iter([])}, "0 images"),
    ],
)
def test_what_cannot_be_computed_is_refused_before_training_starts(options, phrase):
    with pytest.raises(AuditError, match=phrase):
        Evaluator(**{"reference": REAL} | PIXELS | options)


def one_rank(folder):
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    evaluator = Evaluator(DataLoader(nchw(REAL), 7, shuffle=True), ALL, **PIXELS)
    found = [figures(evaluator, part[rank]) for part in (np.split(FAKE, [13]), (FAKE, FAKE[:0]))]
    if rank == 0:
        found.append(figures(Evaluator(iter(REAL), ALL, gather=False, **PIXELS), FAKE))
    with pytest.raises(AuditError, match="different references"):
        figures(Evaluator(REAL[rank::2], **PIXELS), FAKE)
    (folder / f"{rank}.json").write_text(json.dumps(found))
    dist.destroy_process_group()


@pytest.mark.skipif(sys.platform == "win32", reason="gloo's loopback device is named for Linux and macOS")
def test_two_ranks_equal_one(tmp_path):
    assert on_two_ranks(one_rank, tmp_path) == [0, 0]
    alone = figures(Evaluator(iter(REAL), ALL, **PIXELS), FAKE)
    assert [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in "01"] == [
        [alone] * 3,
        [alone] * 2,
    ]


def test_the_examples_generator_nears_its_floor(capsys):
    training_loop.main(steps=100, every=50)
    first, last = (float(line.split()[3]) for line in capsys.readouterr().out.splitlines())
    assert last < first
