"""`audit bpd`, from scoring to the page."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats

from mismatch_audit import audit_bpd
from mismatch_audit.core.result import Result
from mismatch_audit.papers.bpd.page import blocks
from mismatch_audit.papers.models.unet import UNetConfig
from mismatch_audit.papers.models.vae import VAEConfig
from mismatch_audit.papers.models.vdm import VDMConfig
from mismatch_audit.papers.training import density, loop
from mismatch_audit.papers.training.density_presets import DENSITY_MODELS
from mismatch_audit.runtime.devices import resolve_compute

pytestmark = pytest.mark.usefixtures("exact_copies")

RUN = loop.Run(resolve_compute("cpu", "fp32"))
TINY = {
    "vdm": VDMConfig(network=UNetConfig(width=16, depth=0, groups=1, attention=False, dropout=0)),
    "vae": VAEConfig(resnet=False, width=4, components=3),
    "vae-resnet": VAEConfig(resnet=True, width=4, components=3),
}


@pytest.fixture(autouse=True)
def tiny_quick_preset(monkeypatch):
    for name, config in TINY.items():
        quick = DENSITY_MODELS[name]["quick"]
        recipe = replace(quick.recipe, steps=4, batch_size=16, lr=0.02)
        monkeypatch.setitem(
            DENSITY_MODELS[name], "quick", replace(quick, config=config, recipe=recipe, points=2)
        )


def noise(n, spread=128, shape=(8, 8, 3), seed=0):
    return np.random.default_rng([seed, n]).integers(128 - spread, 128 + spread, (n, *shape), dtype=np.uint8)


def saved(folder, train, test, **columns):
    folder.mkdir()
    for name, images in (("train", train), ("test", test)):
        np.savez(folder / f"{name}.npz", images=images, **{k: f(len(images)) for k, f in columns.items()})
    return folder


@pytest.mark.parametrize(("model", "channels"), [("vdm", 1), ("vae", 1), ("vae-resnet", 3)])
def test_no_trained_model_beats_8_bits_on_uniform_noise(model, channels):
    shape = (8, 8, channels)
    result = audit_bpd(
        (noise(1920, shape=shape), noise(400, shape=shape)), model=model, no_remix=True, epochs=1
    )
    bpd = result.arrays["per_image_bpd"][f"original_{model}"][1]
    assert result.summary["shape"] == list(shape)
    # The upper limit shows that the model came near enough for a leak to show.
    assert 8 - 2 * stats.sem(bpd) < result.results[0]["test_bpd"] < (9 if model == "vdm" else 8.3)


@pytest.mark.parametrize("model", TINY)
def test_scores_do_not_depend_on_the_size_of_a_pass_and_pairs_share_their_draws(monkeypatch, model):
    network = TINY[model].build((8, 8, 3)).eval()
    pairs, shape = np.stack([noise(23)] * 2), TINY[model].noise_shape((8, 8, 3))
    whole = density.score_pairs(network, pairs, shape, RUN)
    monkeypatch.setitem(density.PIXELS_PER_PASS, "cpu", 5 * 64)
    torch.testing.assert_close(density.score_pairs(network, pairs, shape, RUN), whole)
    assert torch.equal(whole[0], whole[1])
    assert whole.min() > 0


def test_every_row_is_scored_at_uniform_times_with_normal_noise():
    def draws(pick):
        pairs = np.stack([noise(3)] * 2)
        runs = (replace(RUN, seed=seed) for seed in range(300))
        return torch.stack([density.score_pairs(pick, pairs, (), run)[0] for run in runs]).T

    assert all(stats.kstest(row, "uniform").pvalue > 1e-3 for row in draws(lambda x, t, eps: t))
    assert all(stats.kstest(row, "norm").pvalue > 1e-3 for row in draws(lambda x, t, eps: eps))


def test_a_sorted_dataset_is_sampled_fairly():
    images = np.concatenate([noise(500, 1), noise(500)])
    whole, part = (
        audit_bpd((images, images[::-1]), model="png", size=size, no_remix=True).results[0]
        for size in (1000, 200)
    )
    assert whole["gap"] == pytest.approx(0, abs=1e-9)
    assert (part["train_bpd"], part["test_bpd"]) == pytest.approx((whole["train_bpd"],) * 2, rel=0.05)


@pytest.mark.parametrize("grey", [False, True])
def test_png_baseline_is_the_file_size_and_grey_counts_one_channel(grey):
    images = noise(12, shape=(8, 8) if grey else (8, 8, 3))
    sizes = []
    for image in images:
        Image.fromarray(image).save(file := io.BytesIO(), "PNG")
        sizes.append(file.tell())
    stored = np.stack([images] * 3, axis=-1) if grey else images
    result = audit_bpd((stored, stored), model="png").results[0]
    assert result["test_bpd"] == pytest.approx(8 * np.mean(sizes) / images[0].size)


@pytest.mark.parametrize("model", [*TINY, "png"])
def test_an_easier_test_split_flips_and_its_remix_does_not(model):
    original, remix = audit_bpd((noise(160, 64), noise(80, 8)), model=model, epochs=2).results
    assert (original["flipped"], remix["flipped"]) == (True, False)
    assert remix["gap_ci"][0] < 0 < remix["gap_ci"][1]
    assert original["gap"] == pytest.approx(original["test_bpd"] - original["train_bpd"])
    assert original["curve"][-1]["gap_ci"] == original["gap_ci"]


def test_groups_widen_the_interval():
    def split(first):
        spreads = np.random.default_rng(first).integers(1, 30, 15)
        images = np.concatenate([noise(20, spread, seed=first) for spread in spreads])
        return {"images": images, "groups": first + np.arange(300) // 20}

    train, test = split(0), split(100)
    grouped, free = (
        np.ptp(audit_bpd(data, model="png", no_remix=True).results[0]["gap_ci"])
        for data in [(train, test), (train["images"], test["images"])]
    )
    assert grouped > 3 * free


def test_command_writes_its_page_and_refuses_other_options_there(audit, tmp_path):
    data, out = saved(tmp_path / "data", noise(40), noise(20)), tmp_path / "out"
    command = ["bpd", "--dataset", data, "--model", "vdm", "--model", "vae", "--model", "png", "-o", out]
    command += ["--importance-samples", 8, "--resolution", 6]
    first = audit(*command)
    assert "resized to 6 × 6" in first.out
    assert "--preset paper" in first.out
    for name in ["bpd.csv", "bpd_curves.png", "samples_vdm.png", "checkpoints/vae-remix.pt", "report.html"]:
        assert (out / name).exists()
    stored = json.loads((out / "result.json").read_text())
    again = audit(*command, "--json")
    assert again.json == stored
    assert again.err.count("already trained") == 4
    vae = stored["results"][2]
    assert vae["importance_weighted"]["test_bpd"] < vae["test_bpd"]
    assert [point["images_seen"] for point in vae["curve"]] == [32, 64]
    assert np.load(out / "per_image_bpd.npz")["original_vae"][1].mean() == pytest.approx(vae["test_bpd"])
    audit(*command, "--learn-schedule").refused("vdm-original.pt", "model")
    audit(*command, "--seed", 1).refused("seed")


def test_an_unwritable_cache_is_named_and_an_output_folder_does_without_it(audit, tmp_path, cache):
    (cache / "trainings").touch()
    command = ["bpd", "--dataset", saved(tmp_path / "data", noise(20), noise(12)), "--no-remix", "--json"]
    audit(*command).refused("Cannot write the checkpoint", "MISMATCH_AUDIT_CACHE")
    assert audit(*command, "-o", tmp_path / "out").json["results"][0]["test_bpd"] > 8


def test_an_early_flip_is_reported():
    result = audit_bpd((noise(30), noise(20)), no_remix=True)
    entry = result.results[0]
    assert "flipped early" not in str(blocks(result))
    early = {**entry["curve"][0], "gap": -0.2, "gap_ci": [-0.3, -0.1]}
    overfitted = {**entry, "curve": [early, entry["curve"][1]]}
    page = blocks(Result("bpd", result.provenance, [overfitted], result.summary))
    assert "flipped early, but not at the end. After 32 images" in str(page)


def test_constant_images_have_no_gap():
    black = np.zeros((20, 8, 8, 3), np.uint8)
    for entry in audit_bpd((black, black), model=[*TINY, "png"], no_remix=True).results:
        assert (entry["gap"], entry["flipped"]) == (0, False)
        assert entry["test_bpd"] > 0


def test_a_handful_of_images_gives_no_verdict(audit, tmp_path):
    data = saved(tmp_path / "data", noise(3), noise(1))
    outcome = audit("bpd", "--dataset", data, "--model", "vae-resnet", "-o", tmp_path / "out")
    assert "too little data" in outcome.out
    assert "not flipped" not in outcome.out
    entry = json.loads((tmp_path / "out" / "result.json").read_text())["results"][0]
    assert entry["flipped"] is entry["gap_ci"] is None


@pytest.mark.parametrize(
    ("train", "options", "phrase"),
    [
        (noise(4), ["--model", "flow"], "vae-resnet"),
        (noise(4), ["--preset", "slow"], "standard"),
        (noise(4), ["--importance-samples", 5], "--model vae"),
        (noise(4), ["--model", "vae", "--learn-schedule"], "--model vdm"),
        (noise(4), ["--epochs", 0], "--epochs"),
        (noise(4), ["--alpha", 0], "--alpha"),
        (noise(4), ["--size", 0], "--size"),
        (noise(1), [], "2 images"),
        (noise(4, shape=(80, 80, 3)), [], "--resolution"),
        (noise(4, shape=(16, 16, 3)), [], "differ in size"),
    ],
)
def test_bad_input_is_refused(audit, tmp_path, train, options, phrase):
    audit("bpd", "--dataset", saved(tmp_path / "data", train, noise(4)), *options).refused(phrase)


@pytest.mark.parametrize(("model", "preset"), [*((model, "paper") for model in TINY), ("vdm", "standard")])
def test_large_presets_take_steps(model, preset):
    chosen, side = DENSITY_MODELS[model][preset], 8 if model == "vdm" else 32
    images, config = noise(2, shape=(side, side, 3)), chosen.config
    if model == "vdm":  # its further blocks are more of the same
        config = replace(config, network=replace(config.network, depth=2))
    recipe = replace(chosen.recipe, steps=3, batch_size=2)
    job = density.DensityJob(
        label=model,
        config=config,
        recipe=recipe,
        train=images,
        pairs=images[:, None],
        points=1,
        run=RUN,
    )
    task = density.density_task(job)
    untrained = task.score(loop._prepare(task, recipe, RUN)[0].eval())["bpd"]
    (point,) = loop.train(task, recipe, RUN).curve
    assert point["images_seen"] == 6
    assert point["bpd"].isfinite().all()
    assert not torch.equal(point["bpd"], untrained)
