"""Choosing a device and a precision, and what goes wrong with them."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from mismatch_audit import AuditError, extract_features
from mismatch_audit.measure.extractors import EXTRACTORS, Extractor
from mismatch_audit.runtime import gpus
from mismatch_audit.runtime.devices import resolve_compute
from tests.processes import start, status_of
from tests.samples import FAST, pictures, save_npz, splits
from tests.simulated_gpu import simulated

DIGITS = ["fid", "--dataset", "digits", "--size", "50", *FAST]


@pytest.mark.parametrize(
    ("capability", "extraction", "training"),
    [((6, 1), "fp32", "fp32"), ((7, 5), "fp16", "fp16"), ((9, 0), "fp16", "bf16")],
)
def test_the_precision_of_each_generation(capability, extraction, training):
    with simulated("cuda", capability):
        assert resolve_compute().precision == extraction
        assert resolve_compute(training=True).precision == training


def test_a_gpu_without_kernels_gives_way_to_the_cpu_unless_it_was_asked_for(audit):
    def refuse(device):
        raise RuntimeError(
            "CUDA error: no kernel image is available for execution on the device\nFor debugging..."
        )

    with simulated("cuda", (7, 0)) as gpu:
        gpu.refuse = refuse
        outcome = audit(*DIGITS, "--json")
        assert audit(*DIGITS, "--device", "cuda").refused("no kernel image", "pytorch.org", "--device cpu")
    assert outcome.json["provenance"]["device"] == "cpu"
    assert outcome.err.count("Using the CPU. ") == outcome.err.count("no kernel image") == 1


def test_a_gpu_that_fails_as_cuda_starts_gives_way_to_the_cpu():
    def refuse(device):
        raise torch.cuda.DeferredCudaCallError("CUDA call failed lazily at initialization")

    with simulated("cuda") as gpu:
        gpu.refuse = refuse
        assert resolve_compute().device.type == "cpu"


def test_a_process_of_torchrun_without_a_gpu_stops_and_does_not_take_the_cpu_alone(monkeypatch):
    def refuse(device):
        if device.index == 1:
            raise RuntimeError("CUDA error: invalid device ordinal")

    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "1")
    with simulated("cuda") as gpu:
        gpu.refuse = refuse
        with pytest.raises(AuditError, match="cuda:1"):
            resolve_compute()
        monkeypatch.delenv("WORLD_SIZE")  # a LOCAL_RANK left over from something else
        assert resolve_compute().device.type == "cuda"


@pytest.mark.parametrize(
    ("built_for", "cause"), [(None, "a build for the CPU alone"), ("13.0", "driver is older")]
)
def test_a_gpu_that_torch_cannot_see_is_named(audit, monkeypatch, request, built_for, cause):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(gpus, "available_devices", lambda: ["cpu"])
    monkeypatch.setattr(gpus.shutil, "which", lambda name: name)
    monkeypatch.setattr(gpus.subprocess, "run", lambda *_, **__: SimpleNamespace(stdout="NVIDIA RTX 4090\n"))
    monkeypatch.setattr(torch.version, "cuda", built_for)
    request.addfinalizer(gpus.best_device.cache_clear)
    gpus.best_device.cache_clear()
    said = audit(*DIGITS).err
    assert "has a GPU (NVIDIA RTX 4090)" in said
    assert cause in said
    assert audit(*DIGITS, "--device", "cuda").refused(cause)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    gpus.best_device.cache_clear()
    assert "GPU" not in audit(*DIGITS).err


def test_a_gpu_too_full_for_a_training_is_an_error_and_no_traceback(audit, tmp_path):
    data = save_npz(tmp_path, splits())
    allowed = iter([True])  # the trial

    def refuse(device):
        if not next(allowed, False):
            raise torch.OutOfMemoryError("CUDA out of memory")

    with simulated("cuda") as gpu:
        gpu.refuse = refuse
        assert audit("classifier", "--dataset", data).refused("ran out of memory", "--device cpu")


def test_torch_running_out_of_ram_is_an_error_and_no_traceback(audit, monkeypatch):
    monkeypatch.setattr("mismatch_audit.core.draws.judge", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    assert audit(*DIGITS).refused("Out of memory. Try")


@pytest.mark.parametrize("bright", [slice(5, 6), slice(None)])
@pytest.mark.parametrize("precision", ["auto", "fp16"])
def test_images_that_overflow_fp16_get_their_fp32_features(monkeypatch, precision, bright):
    layer = nn.Linear(12, 2, bias=False)
    nn.init.constant_(layer.weight, 10_000)
    loud = Extractor(nn.Sequential(nn.Flatten(), layer), 2, "loud", (0, 0, 0), (1, 1, 1))
    monkeypatch.setitem(EXTRACTORS, "loud", lambda *_: loud)
    images = pictures(100, side=2) // 4
    images[bright] += 190
    expected = images.sum(axis=(1, 2, 3), dtype=float) * 10_000 / 255
    assert expected.max() > 65_504
    with simulated("cuda"):
        found = extract_features(images, extractor="loud", precision=precision, batch_size=16)
    np.testing.assert_allclose(found[:, 0], expected, rtol=2e-3)


SWITCHES = """
import torch
from mismatch_audit.runtime.devices import without_tf32
b = torch.backends
def new():
    return [each.fp32_precision for each in (b.cuda.matmul, b.cudnn.conv, b.cudnn.rnn)]
def old():
    return b.cudnn.allow_tf32, b.cuda.matmul.allow_tf32, torch.get_float32_matmul_precision()
for setting, is_old in [
    ("", True),
    ("torch.set_float32_matmul_precision('high')", True),
    ("b.cudnn.allow_tf32 = False", True),
    ("b.cudnn.conv.fp32_precision = 'tf32'; b.cuda.matmul.fp32_precision = 'ieee'", False),
    ("b.fp32_precision = 'tf32'", False),
]:
    exec(setting)
    before = new(), is_old and old()
    with without_tf32(), without_tf32():
        assert old() == (False, False, "highest"), setting
        assert new() == ["ieee"] * 3, setting
    assert (new(), is_old and old()) == before, setting
"""


def test_a_model_may_read_either_kind_of_tf32_switch_and_the_callers_come_back():
    """In a process of its own, since torch has no way to reset them."""
    assert status_of(start(exec, SWITCHES, {})) == 0
