"""`audit bpd` with the autoregressive model, a pretrained DDPM, and the user's own scores."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mismatch_audit import AuditError, audit_bpd
from mismatch_audit.core.options.papers import BpdOptions
from mismatch_audit.papers.bpd.units import UNITS, as_bpd
from mismatch_audit.papers.training.density_presets import DENSITY_MODELS
from mismatch_audit.runtime.options import declared
from tests.papers.test_bpd import noise, saved
from tests.samples import encoded, pictures, put, save_folders, splits

pytestmark = pytest.mark.usefixtures("exact_copies")


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    quick = DENSITY_MODELS["autoregressive"]["quick"]
    recipe = replace(quick.recipe, steps=150, batch_size=256)
    monkeypatch.setitem(DENSITY_MODELS["autoregressive"], "quick", replace(quick, recipe=recipe))


def test_autoregressive_does_not_beat_8_bits_on_noise():
    result = audit_bpd((noise(1000), noise(300)), model="autoregressive", no_remix=True)
    bpd = result.arrays["per_image_bpd"]["original_autoregressive"][1]
    assert 8 - 2 * stats.sem(bpd) < bpd.mean() < 8.5


def test_autoregressive_takes_large_and_mixed_sizes_and_flips_on_easier_images(audit, tmp_path):
    for number in range(40):
        image = pictures(1, number, side=70)[0, : 20 + number]
        put(
            tmp_path / f"d/{'test' if number % 2 else 'train'}/{number}.png",
            encoded(image // (4 if number % 2 else 1)),
        )
    command = (
        "bpd",
        "--dataset",
        tmp_path / "d",
        "--model",
        "autoregressive",
        "--model",
        "png",
        "--no-remix",
    )
    assert "each at its own size" in audit(*command, "-o", tmp_path / "out", "--verbose").out
    stored = json.loads((tmp_path / "out/result.json").read_text())
    ours, png = stored["results"]
    assert stored["summary"]["shape"] == [None, 70, 3]
    assert ours["flipped"]
    assert ours["train_bpd"] < png["train_bpd"]
    assert len(ours["samples"]) == 16
    assert audit(*command, "--json").json["results"] == stored["results"]


def test_a_model_that_fits_worse_than_png_is_inconclusive(audit, tmp_path):
    np.save(tmp_path / "poor.npy", 30 + np.arange(60) % 2)
    out = audit(
        "bpd",
        "--dataset",
        saved(tmp_path / "d", noise(30), noise(30, seed=1)),
        "--scores",
        tmp_path / "poor.npy",
    ).out
    assert "poor, original: inconclusive" in out
    assert "not flipped" not in out


def test_scores_that_stand_for_a_failure_are_noted():
    data, scores = (noise(12), noise(12, seed=1)), np.linspace(2.9, 3.1, 24)
    assert not audit_bpd(data, scores=scores).summary["notes"]
    scores[-3:] = 0, -1, 1e6
    [note] = audit_bpd(data, scores=scores).summary["notes"]
    assert "from -1 to 1e+06 bits per dimension, with 3 at" in note


def png_size(images):
    return [8 * len(encoded(image)) / image.size for image in images]


def test_a_file_an_array_and_a_function_give_one_gap(tmp_path):
    data = splits(30, 30)
    data["test"][0][:] //= 4
    folder, values = save_folders(tmp_path / "d", data), np.array([png_size(x) for x, _ in data.values()]) / 2
    files = [
        f"/home/x/d/{file.relative_to(folder)}"
        for side in data
        for file in sorted((folder / side).rglob("*.png"))
    ]
    lines = {
        "paths": [
            "Path,BPD,note",
            *(f"{file},{value},x" for file, value in zip(files, values.ravel(), strict=True)),
        ],
        "stems": [
            "Split;ID;loss",
            *(
                f"{s};{k};{str(v).replace('.', ',')}"
                for s, own in zip(data, values, strict=True)
                for k, v in enumerate(own)
            ),
        ],
        "rows": ["My run", "", "row,value", *(f"{k},{v}" for k, v in enumerate(values.ravel()))],
    }
    given = [put(tmp_path / f"{name}.csv", "\n".join(each).encode()) for name, each in lines.items()]
    result = audit_bpd(folder, scores=[*given, values.ravel(), lambda images: np.array(png_size(images)) / 2])
    assert len(result.results) == 5
    for entry in result.results:
        assert (entry["variant"], entry["flipped"]) == ("original", True)
        assert entry["gap"] == pytest.approx(values[1].mean() - values[0].mean())
        assert entry["gap_from_png"] == pytest.approx(entry["gap"])


def test_every_unit_gives_each_splits_mean_over_all_its_values(tmp_path):
    rng, data, nats = np.random.default_rng(0), (noise(200), noise(20, seed=1)), 8 * 8 * 3 * math.log(2)
    train, test = rng.normal(3, 0.3, 200), rng.normal(2.5, 0.3, 20)
    bpd = np.concatenate([train, test])
    columns = {  # by unit, its column's name and values
        "bpd": ("Bits/dim", bpd),
        "nats-per-dim": ("nats_per_dim", bpd * math.log(2)),
        "bits": ("total bits", bpd * 8 * 8 * 3),
        "nats": ("NLL", bpd * nats),
        "negative-log-density": ("nll", (bpd - 8) * nats),
        "log-likelihood": ("logLikelihood", -bpd * nats),
        "log-likelihood-per-dim": ("log p(x) / dim", -bpd * math.log(2)),
        "log-density": ("log_prob", (8 - bpd) * nats),
    }
    assert tuple(columns) == tuple(UNITS) == declared(BpdOptions)["unit"][1].choices
    for unit, (heading, values) in columns.items():
        lines = [f"row,seconds,{heading}", *(f"{row},1,{value}" for row, value in enumerate(values))]
        [entry] = audit_bpd(
            data, scores=put(tmp_path / "s.csv", "\n".join(lines).encode()), unit=unit
        ).results
        assert (entry["n_scored"], entry["flipped"]) == ([200, 20], True)
        found = [entry[key] for key in ("train_bpd", "test_bpd", "gap", "train_se")]
        assert found == pytest.approx(
            [train.mean(), test.mean(), test.mean() - train.mean(), stats.sem(train)]
        )


@pytest.mark.parametrize(
    ("heading", "train", "test", "unit", "phrase"),
    [
        ("value", 2.3, 2.3, "nats", "--unit nats-per-dim"),
        ("value", -3, -3, "bpd", "--unit log-likelihood-per-dim"),
        ("value", -7000, -7000, "nats", "--unit log-likelihood for"),
        ("value", 7000, 7000, "bpd", "--unit nats for"),
        ("value", 7000, 7000, "log-likelihood", "--unit log-density"),
        ("value", 3, 7000, "bpd", "about 7000"),
        ("value", 0.0004, 0.0004, "bpd", "about 0.0004"),
        ("log_likelihood", 9000, 9000, "nats", "Pass --unit log-density"),
        ("LogLik", 3, 3, "bpd", "rename the column"),
        ("nats/dim", 2.3, 2.3, "bpd", "Pass --unit nats-per-dim"),
        ("nll_bits", 9000, 9000, "nats", "Pass --unit bits"),
        ("-log p", 9000, 9000, "log-density", "called '-log p'"),
        ("neg_log_likelihood", -7000, -7000, "log-likelihood", "Pass --unit negative-log-density"),
        ("value", -10000, -10000, "nats", "--unit negative-log-density"),
    ],
)
def test_a_unit_that_the_values_or_their_name_contradict_is_refused(heading, train, test, unit, phrase):
    with pytest.raises(AuditError, match=phrase):
        as_bpd(
            [np.full(3, train), np.full(2, test)], [np.full(3, 3072), np.full(2, 3072)], unit, "m", heading
        )


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("file,bpd\n0000.png,3", "could mean several"),
        ("file,bpd\nabsent.png,3", "'absent.png' on line 2"),
        ("row,bpd\n0,3\n0,3", "repeated"),
        ("row,bpd\n0,3\n90,3", "matched no image"),
        ("row,bpd\n0,3", "no test image"),
        ("row,bpd\n0,3\n60,", "line 3"),
        ("row,log_likelihood\n0,3\n60,3", "called 'log_likelihood'"),
        ("row,nll\n0,3000\n60,3000", "--unit nats"),
        ("row;bpd\n0;3,000\n60;3,000", "thousands"),
        ("row,a,b\n0,3,3", "--value"),
        ("row,split,bpd\n0,dev2,3", "dev2"),
        ("3\n4", "no header"),
    ],
)
def test_scores_that_could_be_misread_are_refused(audit, tmp_path, text, phrase):
    scores = put(tmp_path / "s.csv", text.encode())
    assert audit("bpd", "--dataset", save_folders(tmp_path / "d", splits()), "--scores", scores).refused(
        phrase
    )


@pytest.fixture
def pipeline(tmp_path):
    from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [8]}
    unet = UNet2DModel(8, norm_num_groups=2, layers_per_block=1, **blocks)
    return DDPMPipeline(unet, DDPMScheduler())


def test_a_pretrained_ddpm_is_scored_in_pairs_and_never_on_a_remix(pipeline, tmp_path):
    pipeline.save_pretrained(tmp_path / "model")
    flat = np.full((30, 8, 8, 3), 90, np.uint8)
    found = audit_bpd((flat, flat), model=[str(tmp_path / "model"), "png"]).results
    assert [entry["variant"] for entry in found] == ["original", "original", "remix"]
    assert found[0]["gap"] == 0
    assert found[0]["test_se"] > 0


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        ("latent", "latent model"),
        ("pickle", "safetensors"),
        ("code", "not a DDPM"),
        ("size", "--resolution 8"),
        ("snr", "zero terminal SNR"),
    ],
)
def test_a_model_that_cannot_be_scored_safely_is_refused(audit, pipeline, tmp_path, fault, phrase):
    pipeline.scheduler.register_to_config(rescale_betas_zero_snr=fault == "snr")
    pipeline.save_pretrained(tmp_path / "model", safe_serialization=fault != "pickle")
    index = tmp_path / "model/model_index.json"
    changes = {"latent": {"vqvae": ["diffusers", "VQModel"]}, "code": {"unet": ["my_unet", "MyUNet"]}}
    index.write_text(json.dumps(json.loads(index.read_text()) | changes.get(fault, {})))
    data = saved(tmp_path / "d", pictures(12), pictures(12, 1))
    assert audit("bpd", "--dataset", data, "--model", f"diffusers:{tmp_path / 'model'}").refused(phrase)
