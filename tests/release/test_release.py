"""What release 0.1.0 stored and promised still holds. make.py wrote the archive, with that release."""

import json
import shutil
import tarfile
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest

from mismatch_audit import load_dataset
from mismatch_audit.audits import compare
from mismatch_audit.data.images import to_array
from mismatch_audit.models.vae import VAE
from mismatch_audit.training import loop
from tests.release import contract
from tests.samples import contents

ARCHIVE = Path(__file__).with_name("0.1.0.tar.xz")
with tarfile.open(ARCHIVE) as _tar:
    COMMANDS, CONTRACT = (json.load(_tar.extractfile(name)) for name in ("commands.json", "contract.json"))
# These describe the run or the machine, or are wording.
MAY_DIFFER = {
    "notes",
    "versions",
    "version",
    "extracted",
    "output",
    "folder",
    "files",
    "bytes",
    "thumbnail",
    "samples",
}


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as tar:
        tar.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def released_rows(monkeypatch):
    """The verdict now counts near copies once and may choose its rows. On the released rows, its figures must hold."""

    def exact_copies(draws, measurements):
        rows = np.arange(len(measurements.images))
        return np.unique(measurements.facts(rows)["hash"], return_inverse=True)[1]

    monkeypatch.setattr(compare, "_copy_clusters", exact_copies)
    monkeypatch.setattr(compare, "is_enough", lambda *_: True)


@pytest.fixture
def steps(monkeypatch):
    taken, update = [], loop.Learner.update
    monkeypatch.setattr(loop.Learner, "update", lambda learner: (taken.append(learner.step), update(learner)))
    return taken


def stored(path):
    return json.loads(Path(path).read_text())


def without_the_image_tests_figures(old):
    """The test on images has gained statistics. Its keys and its verdicts stay."""
    if isinstance(old, list):
        return list(map(without_the_image_tests_figures, old))
    if not isinstance(old, dict):
        return old
    if "statistics" in old:
        old = old | {"p_value": ANY, "statistics": dict.fromkeys(old["statistics"], ANY)}
    return {key: without_the_image_tests_figures(value) for key, value in old.items()}


def assert_keeps(new, old, where="", values=True):
    """Every key of `old` is in `new`, with the same value."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), where
        for key in old.keys() - MAY_DIFFER:
            assert_keeps(new[key], old[key], f"{where}.{key}", values)
    elif isinstance(old, list) and values:
        assert len(new) == len(old), where
        for place, pair in enumerate(zip(new, old, strict=True)):
            assert_keeps(*pair, f"{where}[{place}]")
    elif isinstance(old, list) and old:
        assert_keeps(new[0], old[0], f"{where}[0]", values)
    elif values:
        assert new == (pytest.approx(old, rel=2e-3, abs=1e-4) if isinstance(old, float) else old), where


def test_every_flag_is_kept_with_its_default():
    """But that of --ssim, without which images are aligned."""
    for flags in CONTRACT["flags"].values():
        flags.get("--ssim", {}).pop("default", None)
    assert_keeps(json.loads(json.dumps(contract.flags())), CONTRACT["flags"])


def test_every_function_is_kept_with_its_parameters():
    for function in CONTRACT["python"].values():
        if "ssim" in function["defaults"]:
            function["defaults"]["ssim"] = "None"
    assert_keeps(contract.signatures(), CONTRACT["python"])


@pytest.mark.parametrize("name", COMMANDS["results"])
def test_a_command_gives_the_released_keys_figures_and_files(audit, name):
    new = audit(*COMMANDS["results"][name].split(), "-o", "new", "--json").json
    assert_keeps(new, without_the_image_tests_figures(stored(f"results/{name}/result.json")))
    assert contents(Path("results", name)).keys() <= contents(Path("new")).keys()
    if name.startswith("fid"):
        ours, theirs = (dict(np.load(f"{folder}/splits.npz")) for folder in ("new", f"results/{name}"))
        np.testing.assert_equal({key: ours[key] for key in theirs}, theirs)


@pytest.mark.parametrize("name", COMMANDS["printed"])
def test_a_command_without_a_page_prints_the_released_keys(audit, name):
    new = audit(*COMMANDS["printed"][name].split(), "--json").json
    assert_keeps(new, without_the_image_tests_figures(stored(f"printed/{name}.json")), values=name != "cache")


@pytest.mark.parametrize("name", COMMANDS["results"])
def test_a_released_result_is_drawn_again_in_its_own_folder(audit, name):
    folder = Path("results", name)
    before = stored(folder / "result.json")
    outcome = audit("report", "--from", folder)
    assert outcome.status == 0
    assert "not ours" not in outcome.err
    assert stored(folder / "result.json") == before
    assert "<table>" in (folder / "report.html").read_text()


@pytest.mark.parametrize("name", COMMANDS["remixes"])
def test_a_remix_has_the_released_indices_files_and_images(audit, name):
    old, new = Path("remixes", name), Path("new")
    assert audit(*COMMANDS["remixes"][name].split(), "-o", new).status == 0
    assert contents(old).keys() <= contents(new).keys()
    for file in ("train_index.npy", "test_index.npy"):
        assert (new / file).read_bytes() == (old / file).read_bytes()
    assert_keeps(stored(new / "manifest.json"), stored(old / "manifest.json"))
    ours, theirs = load_dataset(new).pool, load_dataset(old).pool
    assert np.array_equal(to_array(ours.images), to_array(theirs.images))
    assert np.array_equal(ours.labels, theirs.labels)


@pytest.mark.parametrize("name", COMMANDS["remixes"])
def test_released_indices_still_apply(audit, name):
    source = COMMANDS["remixes"][name].split()[1]
    assert audit("remix", source, "--indices", f"remixes/{name}", "-o", "new").status == 0
    assert np.array_equal(np.load("new/test_index.npy"), np.load(f"remixes/{name}/test_index.npy"))


def test_a_released_clean_copy_opens():
    assert len(load_dataset("remixes/clean").test) == stored("remixes/clean/manifest.json")["n_test"] == 28


def test_a_half_finished_checkpoint_resumes_to_the_released_result(audit, steps):
    new = audit(*COMMANDS["trainings"]["classifier"].split(), "-o", "half/classifier", "--json").json
    assert steps == [2, 3]
    assert_keeps(new["results"], stored("finished/classifier/result.json")["results"])


@pytest.mark.parametrize("name", COMMANDS["trainings"])
def test_a_finished_checkpoint_is_used_even_after_a_refactoring(audit, steps, monkeypatch, name):
    forward = VAE.forward
    monkeypatch.setattr(VAE, "forward", lambda self, *inputs: forward(self, *inputs))
    monkeypatch.setattr(loop.Recipe, "__repr__", lambda self: "another repr")
    old = stored(f"finished/{name}/result.json")
    new = audit(*COMMANDS["trainings"][name].split(), "-o", f"finished/{name}", "--json").json
    assert steps == []
    assert_keeps(new["results"], old["results"])


@pytest.mark.parametrize(
    ("change", "cause"), [(["--epochs", 5], "training options"), (["--dataset", "three"], "data")]
)
def test_a_released_checkpoint_of_another_training_is_refused(audit, change, cause):
    command = COMMANDS["trainings"]["classifier"].split()
    assert audit(*command, *change, "-o", "half/classifier").refused(f"different {cause}")


def test_the_released_cache_saves_extraction_and_training(audit, cache, steps):
    shutil.copytree("cache", cache, dirs_exist_ok=True)
    [entry] = audit(*COMMANDS["results"]["fid"].split(), "--json").json["results"]
    assert entry["extracted"] == 0
    for line in (*COMMANDS["trainings"].values(), COMMANDS["results"]["gaps"]):
        assert audit(*line.split()).status == 0
    assert steps == []


def test_a_released_folder_counts_as_ours_but_not_a_list_of_the_users_in_it(audit):
    folder = Path("results", "fid")
    (folder / "labels.csv").write_text("file,label\na.png,cat\n")
    assert audit(*COMMANDS["results"]["report"].split(), "-o", folder).status == 0
    assert [file.name for file in folder.glob("*.audit.*")] == ["labels.audit.csv"]
    assert (folder / "labels.csv").read_text() == "file,label\na.png,cat\n"


def test_released_output_beside_a_dataset_does_not_stop_it_opening():
    for name in ("fid", "leaks"):
        shutil.copytree(Path("results", name), "sources/csv", dirs_exist_ok=True)
    dataset = load_dataset("sources/csv")
    assert dataset.split_sizes == {"train": 12, "test": 6}
    assert not dataset.origin.passed_over


@pytest.mark.parametrize("name", [*COMMANDS["remixes"], "clean"])
def test_a_released_remix_matches_its_manifest(name):
    assert not load_dataset(Path("remixes", name)).origin.alterations


def test_a_released_remix_that_was_changed_says_so():
    shutil.copy("sources/mat/train_32x32.mat", "remixes/mat")
    assert "Changed or missing: train_32x32.mat." in load_dataset("remixes/mat").notes[0]
    min(Path("remixes/folders").rglob("*.png")).unlink()
    assert "the number of images" in load_dataset("remixes/folders").notes[0]
