"""What each release stored and promised still holds. make.py wrote the archives, each with its release."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from mismatch_audit import load_dataset
from mismatch_audit.data.images.sets import to_array
from mismatch_audit.papers.models.vae import VAE
from mismatch_audit.papers.training import loop
from mismatch_audit.render import figures
from tests.release import contract
from tests.samples import contents

FIRST, LATEST = RELEASES = ("0.1.0", "0.2.0")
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
    "source_path",
    "written",
}
# Since 0.2.0 the verdict has more statistics, counts near copies once, and may choose other rows.
_VERDICT = {"p_value", "statistics", "n_tested", "smallest_p", "total_variation"}
_EXPLANATION = {"auc", "distance", "coverage", "properties", "traces", "classes"}
CORRECTED = {
    FIRST: _VERDICT | _EXPLANATION | {"most_test_like", "most_train_like"},
    LATEST: {"p_value", "corrected_p_value"},  # the verdict has since gained the statistics of kinds
}


def archived(release, name):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as tar:
        return json.load(tar.extractfile(name))


COMMANDS = {release: archived(release, "commands.json") for release in RELEASES}


def each_of(kind):
    """Run a test for each release's commands of this kind, with `release`, `name` and `words`."""
    cases = [
        pytest.param(release, name, line.split(), id=f"{release}-{name}")
        for release in RELEASES
        for name, line in COMMANDS[release].get(kind, {}).items()
    ]
    return pytest.mark.parametrize(("release", "name", "words"), cases)


def latest_of(kind):
    """As `each_of`, for the latest release. It ran the earlier ones' commands too, on the same sources."""
    earlier = COMMANDS[FIRST].get(kind, {})
    assert earlier.items() <= COMMANDS[LATEST][kind].items()
    cases = [
        pytest.param(LATEST, name, line.split(), id=name) for name, line in COMMANDS[LATEST][kind].items()
    ]
    return pytest.mark.parametrize(("release", "name", "words"), cases)


def releases_with(kind, name):
    return [release for release in RELEASES if name in COMMANDS[release].get(kind, {})]


every_release = pytest.mark.parametrize("release", RELEASES)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    for release in RELEASES:
        with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as tar:
            tar.extractall(folder / release, filter="data")
    return folder


@pytest.fixture(autouse=True)
def in_the_release(release, unpacked, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(unpacked / release, tmp_path / "released"))


@pytest.fixture
def undrawn(monkeypatch):
    """Figures get their files and no content. The test that draws each released result again covers that."""
    monkeypatch.setattr(
        figures, "render", lambda _, formats=("png", "pdf"): dict.fromkeys(formats, b"a figure")
    )


@pytest.fixture
def steps(monkeypatch):
    taken, update = [], loop.Learner.update
    monkeypatch.setattr(loop.Learner, "update", lambda learner: (taken.append(learner.step), update(learner)))
    return taken


def stored(path):
    return json.loads(Path(path).read_text())


def words_of(release, kind, name):
    return COMMANDS[release][kind][name].split()


def assert_keeps(new, old, corrected=frozenset(), where="", values=True):
    """Every key of `old` is in `new`, with the same value unless a later release `corrected` that key."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), where
        for key in old.keys() - MAY_DIFFER:
            assert_keeps(new[key], old[key], corrected, f"{where}.{key}", values and key not in corrected)
    elif isinstance(old, list) and values:
        assert len(new) == len(old), where
        for place, pair in enumerate(zip(new, old, strict=True)):
            assert_keeps(*pair, corrected, f"{where}[{place}]")
    elif isinstance(old, list) and old:
        assert_keeps(new[0], old[0], corrected, f"{where}[0]", values)
    elif values:
        assert new == (pytest.approx(old, rel=2e-3, abs=1e-4) if isinstance(old, float) else old), where


@every_release
def test_every_flag_and_parameter_is_kept_with_its_default(release):
    promised = stored("contract.json")
    if release == FIRST:  # without --ssim, images are now aligned
        for flags in promised["flags"].values():
            flags.get("--ssim", {}).pop("default", None)
        for function in promised["python"].values():
            function["defaults"].update({"ssim": "None"} if "ssim" in function["defaults"] else {})
    for flags in promised["flags"].values():  # a second --not-copies used to replace the first silently
        flags.get("--not-copies", {}).pop("repeats", None)
    assert_keeps(json.loads(json.dumps(contract.flags())), promised["flags"])
    assert_keeps(contract.signatures(), promised["python"])


@latest_of("results")
def test_a_command_gives_the_released_keys_figures_and_files(audit, unpacked, release, name, words, undrawn):
    new = audit(*words, "-o", "new", "--json").json
    assert set(stored("left_out.json").get(f"results/{name}", [])) <= contents(Path("new")).keys()
    for each in releases_with("results", name):
        old = unpacked / each / "results" / name
        assert_keeps(new, stored(old / "result.json"), CORRECTED[each], each)
        assert contents(old).keys() <= contents(Path("new")).keys()
        if name.startswith("fid"):
            ours, theirs = (dict(np.load(f"{folder}/splits.npz")) for folder in ("new", old))
            np.testing.assert_equal({key: ours[key] for key in theirs}, theirs)


@latest_of("printed")
def test_a_command_without_a_page_prints_the_released_keys(audit, unpacked, release, name, words):
    new = audit(*words, "--json").json
    for each in releases_with("printed", name):
        old = stored(unpacked / each / f"printed/{name}.json")
        assert_keeps(new, old, CORRECTED[each], each, values=name != "cache")


@each_of("results")
def test_a_released_result_is_drawn_again_in_its_own_folder(audit, release, name, words):
    folder = Path("results", name)
    before = stored(folder / "result.json")
    outcome = audit("report", "--from", folder)
    assert outcome.status == 0
    assert "not ours" not in outcome.err
    assert stored(folder / "result.json") == before
    assert "<table" in (folder / "report.html").read_text()


def assert_same_dataset(new, old):
    assert contents(old).keys() <= contents(new).keys()
    for file in (*old.glob("**/*_index.npy"), *old.glob("assignment.csv")):
        assert (new / file.relative_to(old)).read_bytes() == file.read_bytes()
    assert_keeps(stored(new / "manifest.json"), stored(old / "manifest.json"))
    ours, theirs = load_dataset(new), load_dataset(old)
    assert not theirs.origin.alterations
    for split in theirs.split_names:  # 0.1.0 wrote no third split
        a, b = (dataset.view(dataset.rows_of(split)) for dataset in (ours, theirs))
        assert np.array_equal(to_array(a.images), to_array(b.images))
        assert np.array_equal(a.labels, b.labels)


@latest_of("remixes")
def test_a_remix_has_the_released_indices_files_and_images(audit, unpacked, release, name, words):
    assert audit(*words, "-o", "new").status == 0
    for each in releases_with("remixes", name):
        old = unpacked / each / "remixes" / name
        assert_same_dataset(Path("new"), old)
        assert audit("remix", words[1], "--indices", old, "--ssim", 1, "-o", each).status == 0
        assert np.array_equal(np.load(f"{each}/test_index.npy"), np.load(old / "test_index.npy"))


@each_of("splits")
def test_a_split_has_the_released_draw_files_and_torch_items(audit, release, name, words):
    old = Path("splits", name)
    assert audit(*words, "-o", "new").status == 0
    assert_same_dataset(Path("new"), old)
    assert contract.torch_items(old) == contract.torch_items("new") == stored("torch_items.json")[name]


@every_release
def test_a_released_clean_copy_opens(release):
    dataset = load_dataset("remixes/clean")
    assert len(dataset.test) == stored("remixes/clean/manifest.json")["n_test"] == 28
    assert not dataset.origin.alterations


@every_release
def test_a_half_finished_checkpoint_resumes_to_the_released_result(audit, steps, release):
    new = audit(*words_of(release, "trainings", "classifier"), "-o", "half/classifier", "--json").json
    assert steps == [2, 3]
    assert_keeps(new["results"], stored("finished/classifier/result.json")["results"])


@each_of("trainings")
def test_a_finished_checkpoint_is_used_even_after_a_refactoring(
    audit, steps, monkeypatch, release, name, words
):
    forward = VAE.forward
    monkeypatch.setattr(VAE, "forward", lambda self, *inputs: forward(self, *inputs))
    monkeypatch.setattr(loop.Recipe, "__repr__", lambda self: "another repr")
    old = stored(f"finished/{name}/result.json")
    new = audit(*words, "-o", f"finished/{name}", "--json").json
    assert steps == []
    assert_keeps(new["results"], old["results"])


@every_release
def test_a_released_checkpoint_of_another_training_is_refused(audit, release):
    command = [*words_of(release, "trainings", "classifier"), "-o", "half/classifier"]
    assert audit(*command, "--epochs", 5).refused("different training options")
    assert audit(*command, "--dataset", "three").refused("different data")


@every_release
def test_the_released_cache_saves_extraction_and_training(audit, cache, steps, release):
    shutil.copytree("cache", cache, dirs_exist_ok=True)
    [entry] = audit(*words_of(release, "results", "fid"), "--json").json["results"]
    assert entry["extracted"] == 0
    for line in (*COMMANDS[release]["trainings"].values(), COMMANDS[release]["results"]["gaps"]):
        assert audit(*line.split()).status == 0
    assert steps == []


@every_release
def test_a_released_folder_counts_as_ours_but_not_a_list_of_the_users_in_it(audit, release, undrawn):
    folder = Path("results", "fid")
    (folder / "labels.csv").write_text("file,label\na.png,cat\n")
    assert audit(*words_of(release, "results", "explain"), "-o", folder).status == 0
    assert [file.name for file in folder.glob("*.audit.*")] == ["labels.audit.csv"]
    assert (folder / "labels.csv").read_text() == "file,label\na.png,cat\n"


@every_release
def test_released_output_beside_a_dataset_does_not_stop_it_opening(release):
    shutil.copytree(Path("results", "leaks"), "sources/csv", dirs_exist_ok=True)
    dataset = load_dataset("sources/csv")
    assert dataset.split_sizes == {"train": 12, "test": 6}
    assert not dataset.origin.passed_over


@every_release
def test_a_released_remix_that_was_changed_says_so(release):
    shutil.copy("sources/mat/train_32x32.mat", "remixes/mat")
    assert "Changed or missing: train_32x32.mat." in load_dataset("remixes/mat").notes[0]
    min(Path("remixes/folders").rglob("*.png")).unlink()
    assert "no longer matches" in load_dataset("remixes/folders").notes[0]


@pytest.mark.parametrize("release", [LATEST])
def test_a_rerun_removes_the_stale_figures_of_a_released_result(audit, release):
    folder = Path("results", "leaks-aligned")
    assert (folder / "leaks.png").exists()
    assert audit("leaks", "sources/npz", "--ssim", 1, "-o", folder).status == 0
    assert sorted(file.name for file in folder.glob("[!.]*") if file.stem != "copies") == [
        "report.html",
        "result.json",
    ]
