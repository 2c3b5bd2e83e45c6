"""The installed command in real processes: killed, run twice at once, or cut off."""

import gc
import json
import os
import subprocess
import sys
from importlib import import_module
from importlib.machinery import SourceFileLoader

import pytest

import mismatch_audit
from mismatch_audit.cli.app import COMMANDS
from mismatch_audit.measure import store
from tests.processes import command, killed_during, start, status_of
from tests.samples import (
    FAST,
    FIGURES,
    contents,
    encoded,
    figures,
    pictures,
    put,
    save_folders,
    save_npz,
    splits,
)


def killed_with_small_shards(*arguments):
    store._SHARD_IMAGES = 64
    return killed_during(*arguments)


def kill_during(*arguments):
    assert status_of(start(killed_with_small_shards, *arguments)) == 9


def into_a_closed_pipe(*words):
    reading, writing = os.pipe()
    os.close(reading)
    os.dup2(writing, 1)
    return command(*words)


def test_a_killed_audit_keeps_its_features_and_ends_with_the_same_result(audit, tmp_path, monkeypatch):
    arguments = [
        "report",
        "--dataset",
        save_npz(tmp_path / "d", splits(200, 100)),
        *FAST,
        "--ssim",
        1,
        "--json",
    ]
    kill_during("mismatch_audit.measure.runner:Runner", "_forward", 3, *arguments, "--device", "cpu")
    [resumed] = audit(*arguments, "--device", "cpu").json["results"]
    monkeypatch.setenv("MISMATCH_AUDIT_CACHE", str(tmp_path / "empty"))
    [unbroken] = audit(*arguments, "--device", "cpu").json["results"]
    assert [entry["fid"].pop("extracted") for entry in (resumed, unbroken)] == [300 - 3 * 64, 300]
    assert resumed == unbroken


def test_a_killed_writer_leaves_no_dataset_and_the_rerun_cleans_up(audit, tmp_path):
    source = save_folders(tmp_path / "d", splits())
    arguments = ["remix", source, "--ssim", 1, "-o"]
    kill_during("pathlib:Path", "write_bytes", 70, *arguments, tmp_path / "out" / "a")
    assert not (tmp_path / "out" / "a").exists()
    assert audit("fid", "--dataset", tmp_path / "out", *FAST).status == 2
    assert [audit(*arguments, tmp_path / "out" / name).status for name in "ab"] == [0, 0]
    assert sorted(os.listdir(tmp_path / "out")) == ["a", "b"]  # noqa: PTH208
    assert contents(tmp_path / "out" / "a") == contents(tmp_path / "out" / "b")


def test_two_runs_share_a_cache_and_a_closed_pipe_costs_no_files(tmp_path):
    folder = save_npz(tmp_path / "d", splits(30, 15))
    words = ["fid", "--dataset", folder, *FAST, "--json", "-o", tmp_path / "out"]
    both = (
        start(command, *words, log=tmp_path / "whole"),
        start(into_a_closed_pipe, *words, log=tmp_path / "cut"),
    )
    assert list(map(status_of, both)) == [0, 1]
    assert "Traceback" not in (tmp_path / "cut.err").read_text()
    for text in ((tmp_path / "whole.out").read_text(), (tmp_path / "out" / "result.json").read_text()):
        assert {key: json.loads(text)["results"][0][key] for key in FIGURES} == figures(folder)


@pytest.mark.parametrize("fault", ["not a folder", "full"])
def test_an_unwritable_cache_costs_no_result(audit, tmp_path, monkeypatch, fault):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    folder = save_folders(tmp_path / "data", splits())
    expected = figures(folder)
    monkeypatch.setenv(
        "MISMATCH_AUDIT_CACHE", str(tmp_path if fault == "full" else put(tmp_path / "file", b""))
    )
    if fault == "full":
        monkeypatch.setattr(store.np, "savez", full)
    outcome = audit("fid", "--dataset", folder, *FAST, "--json")
    assert "Cannot write to the cache" in outcome.err
    assert not list(tmp_path.rglob("*.npz"))
    assert outcome.json["results"][0]["fid_across"] == expected["fid_across"]


def test_an_image_edited_in_place_is_seen_though_its_size_and_time_are_the_same(tmp_path):
    data = splits()
    before = figures(save_folders(tmp_path, data, suffix="bmp"))
    file, data["test"][0][0] = tmp_path / "test" / "bird" / "0000.bmp", pictures(1, 9)[0]
    times = file.stat()
    file.write_bytes(encoded(data["test"][0][0], "BMP"))
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert before != figures(tmp_path) == figures(data)


def test_help_and_version_do_not_import_torch():
    script = (
        "import sys; from mismatch_audit.cli.app import *; run([])\nfor c in COMMANDS: run([c, '--help'])"
    )
    script += "\nrun(['--version']); sys.exit('torch' in sys.modules)"
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert out.count("Usage") == 1 + len(COMMANDS)
    assert out.endswith(f"mismatch-audit {mismatch_audit.__version__}\n")


@pytest.mark.parametrize(
    ("module", "options", "extra"),
    [("transformers", ["--extractor", "dinov2"], "hf"), ("distributed", ["--workers", 2], "cluster")],
)
def test_a_missing_extra_names_its_install_command(audit, monkeypatch, module, options, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert audit("fid", "--dataset", "digits", *options).refused(f'pip install ".[{extra}]"')


def test_help_leads_with_check_and_shows_no_value_after_a_switch(audit):
    pages = [audit(*words, "--help").out for words in ([], ["check"], ["gaps"])]
    assert pages[0].index("Check a dataset") < pages[0].index("│ check ") < pages[0].index("│ leaks ")
    assert not any("bool" in page for page in pages)


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"simulate", "datasets", "cache"}))
def test_every_command_takes_its_dataset_as_an_argument_too(audit, name):
    needed = {
        "split": ["-o", "x"],
        "remix": ["-o", "x"],
        "gaps": ["digits"],
        "samples": ["--samples", "digits"],
        "score": ["--predictions", "p.csv"],
    }
    assert audit(name, "nowhere", *needed.get(name, [])).refused("'nowhere' is neither")
    flag = "--source" if name == "gaps" else "--dataset"
    assert audit(name, "digits", *needed.get(name, []), flag, "digits").refused("once")


def import_each_first():
    modules = {*mismatch_audit._MODULES.values(), "render.files", "core.cache", "core.datasets"}
    gc.disable()
    compiled, get_code = {}, SourceFileLoader.get_code

    def compiled_once(loader, name):  # where no .pyc files are written, compiling is most of an import
        return compiled.get(name) or compiled.setdefault(name, get_code(loader, name))

    SourceFileLoader.get_code = compiled_once
    for module in {*modules, "data.layout.inventory"}:
        for name in [name for name in sys.modules if name.startswith("mismatch_audit")]:
            del sys.modules[name]
        import_module(f"mismatch_audit.{module}")


def test_any_command_can_be_the_first_to_be_imported():
    """Imports that go in a circle work in one order and fail in another."""
    assert status_of(start(import_each_first)) == 0
