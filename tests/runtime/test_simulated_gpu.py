"""Every command, as CUDA and as MPS."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from mismatch_audit.cli.app import COMMANDS
from mismatch_audit.papers.training import classify, loop
from mismatch_audit.papers.training.density_presets import DENSITY_MODELS
from mismatch_audit.runtime.devices import Compute
from mismatch_audit.stats.verdict import permutation
from tests.samples import FAST, pictures, save_npz, splits
from tests.simulated_gpu import WrongDevice, simulated

KINDS = ["cuda", "mps"]
FEATURES = " ".join(FAST)
TRAINING = "--epochs 1 --batch-size 32"
CLASSIFIER = f"classifier --dataset data --no-remix --seeds 1 {TRAINING} --model convnet_16"
FID = f"fid --dataset data {FEATURES}"
# Their figures must be the CPU's.
STATISTICS = [
    FID,
    "check data --extractor pixels --permutations 199",
    "explain --dataset data --extractor pixels --permutations 199",
    f"report --dataset data {FEATURES}",
    "leaks --dataset data --extractor pixels",
    "leaks --dataset data --ssim 0.8",
    "score --dataset data --predictions predictions.npy --extractor pixels",
    f"split data -o new --force --verify {FEATURES}",
    f"remix data -o new --force --verify --keep-duplicates-together {FEATURES}",
    f"samples --dataset data --samples first.npy --samples second.npy {FEATURES}",
]
NETWORKS = [
    "fid --dataset data --extractor resnet18 --resolution 32 --size 8 --splits 1 --batch-size 8 --permutations 199",
    f"bpd --dataset data --no-remix --resolution 8 --size 4 {TRAINING} --model vdm --model vae --model vae-resnet",
    "bpd --dataset data --no-remix --resolution 4 --model autoregressive",
    "bpd --dataset data --model diffusers:ddpm --size 4",
    CLASSIFIER,
    f"gaps --source data --target other --size 9 {TRAINING} --model lenet --model randomfeatures128 "
    "--model resnet_basic_8",
]
ON_NO_DEVICE = {"simulate", "datasets", "cache"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = splits(60, 30)
    data["test"][0][:] = np.minimum(data["test"][0], 170)
    data["test"][0][0] = data["train"][0][0, :, ::-1]
    data["test"][0][1] = data["train"][0][1] // 2 * 2
    save_npz(tmp_path / "data", data)
    save_npz(tmp_path / "other", splits(30, 15, seed=1))
    np.save("predictions.npy", np.arange(30) % 3)
    np.save("first.npy", np.concatenate([pictures(25, 2), data["train"][0][:5]]))
    np.save("second.npy", pictures(30, 3))
    quick = DENSITY_MODELS["autoregressive"]["quick"]
    short = replace(quick, recipe=replace(quick.recipe, steps=3, batch_size=64))
    monkeypatch.setitem(DENSITY_MODELS["autoregressive"], "quick", short)


def numbers(value, where=""):
    """Every number of a result, by its path."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {path: x for key, each in items for path, x in numbers(each, f"{where}/{key}").items()}
    return {where: float(value)} if isinstance(value, int | float) else {}


def test_no_command_is_left_out():
    assert {line.split()[0] for line in (*STATISTICS, *NETWORKS)} | ON_NO_DEVICE == set(COMMANDS)


@pytest.mark.usefixtures("distinct_images")  # the lines of `leaks` search for copies
@pytest.mark.parametrize("line", STATISTICS)
def test_statistics_are_those_of_the_cpu_even_when_the_gpu_is_full(audit, cache, monkeypatch, line):
    def figures():
        shutil.rmtree(cache, ignore_errors=True)
        outcome = audit(*line.split(), "--json")
        return numbers(outcome.json["results"]), outcome

    expected, _ = figures()
    for kind in KINDS:
        with simulated(kind) as gpu:
            found, _ = figures()
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-3)
        if kind == "cuda":  # on MPS, statistics stay on the CPU
            assert gpu.kernels["mm"] + gpu.kernels["bmm"] > 0

    def refuse(device):
        if device.index == 1:
            raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(Compute, "statistics_device", torch.device("cuda:1"))
    with simulated("cuda") as gpu:
        gpu.refuse = refuse
        found, outcome = figures()
    assert found == pytest.approx(expected, rel=1e-3, abs=1e-3)
    assert "the CPU takes over" in outcome.err


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("line", NETWORKS)
def test_networks_run_there_in_the_devices_precision(audit, line, kind, exact_copies, few_patches):
    if "diffusers" in line:
        from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

        blocks = {
            "down_block_types": ["DownBlock2D"],
            "up_block_types": ["UpBlock2D"],
            "block_out_channels": [8],
        }
        DDPMPipeline(UNet2DModel(16, norm_num_groups=2, **blocks), DDPMScheduler()).save_pretrained("ddpm")
    with simulated(kind) as gpu:
        result = audit(*line.split(), "--json").json
    assert result["provenance"]["device"] == kind
    half = "fp16" if line.startswith("fid") else "bf16"
    assert result["provenance"]["precision"] == ("fp32" if kind == "mps" else half)
    assert gpu.kernels["convolution"] + gpu.kernels["addmm"] > 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_planted_cpu_tensor_in_a_training_is_caught(audit, monkeypatch, kind):
    augment = classify.augment
    monkeypatch.setattr(classify, "augment", lambda x, how, mean, std: augment(x, how, mean.cpu(), std))
    with simulated(kind), pytest.raises(WrongDevice, match="two devices"):
        audit(*CLASSIFIER.split())


def test_a_planted_cpu_tensor_in_the_verdict_is_caught(audit, monkeypatch):
    contrasts = permutation.PermutationPool.contrasts
    monkeypatch.setattr(permutation.PermutationPool, "contrasts", lambda *given: contrasts(*given).cpu())
    with simulated("cuda"), pytest.raises(WrongDevice, match="two devices"):
        audit(*FID.split())


def test_float64_and_channels_last_on_mps_are_caught(audit, monkeypatch):
    monkeypatch.setattr(Compute, "statistics_device", torch.device("mps"))
    monkeypatch.setattr(loop, "place_for_training", torch.nn.Module.to)
    with simulated("mps"):
        with pytest.raises(WrongDevice, match="float64"):
            audit(*FID.split())
        with pytest.raises(WrongDevice, match="channels last"):
            audit(*CLASSIFIER.split())
