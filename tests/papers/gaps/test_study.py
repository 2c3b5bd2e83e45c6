import csv

import numpy as np
import pytest
from torch import nn

from benchmarks.planted_gaps import planted_gaps
from mismatch_audit import AuditError, audit_gaps, load_dataset
from mismatch_audit.papers.training.loop import Learner
from tests.processes import killed_during, start, status_of

NAMES = np.array(["cat", "dog", "owl"])
FAST = {"model": "linear", "epochs": 8, "batch_size": 16, "device": "cpu", "precision": "fp32"}
FLAGS = [part for name, value in FAST.items() for part in (f"--{name.replace('_', '-')}", value)]


def split(seed, counts=(20, 20, 20), names=NAMES):
    """Noise with one bright channel, which is the class. Sorted by class, as real files often are."""
    labels = np.repeat(np.arange(len(counts)), counts)
    images = np.random.default_rng(seed).integers(100, size=(len(labels), 8, 8, 3), dtype=np.uint8)
    images[np.arange(len(labels)), :, :, labels] += 150
    return {"images": images, "labels": np.asarray(names)[labels]}


def dataset(seed, **options):
    return {"train": split(seed, **options), "test": split(seed + 100, **options)}


def changed(data, change):
    return {name: part | {"images": change(part["images"])} for name, part in data.items()}


def accuracies(result):
    return [result.results[0][cell] for cell in ("src_to_src", "src_to_tgt", "tgt_to_src", "tgt_to_tgt")]


@pytest.fixture
def saved(tmp_path):
    def save(name, data):
        (tmp_path / name).mkdir()
        for side, arrays in data.items():
            np.savez(tmp_path / name / f"{side}.npz", **arrays)
        return tmp_path / name

    return save


@pytest.fixture
def steps(monkeypatch):
    """The recipe of every gradient step taken."""
    taken, update = [], Learner.update
    monkeypatch.setattr(Learner, "update", lambda self: (taken.append(self.recipe), update(self)))
    return taken


def test_swapped_colours_are_different_and_not_harder():
    result = audit_gaps(dataset(0), changed(dataset(1), lambda x: x[..., [1, 0, 2]]), **FAST)
    assert accuracies(result) == pytest.approx([100, 100 / 3, 100 / 3, 100])
    assert "not measurably harder" in result.summary["conclusion"]
    assert "and different by 66.7" in result.summary["conclusion"]
    assert result.summary["intervals_cover"] == "test sampling only"
    assert not result.summary["warnings"]


def test_blank_images_are_harder_one_way_and_easier_the_other():
    blanked = changed(dataset(1), lambda x: np.where(np.arange(60)[:, None, None, None] % 2, x, 99))
    forward, backward = (audit_gaps(*pair, **FAST) for pair in ((dataset(0), blanked), (blanked, dataset(0))))
    assert accuracies(forward) == pytest.approx([100, 200 / 3, 100, 200 / 3])
    assert "is harder by 33.3" in forward.summary["conclusion"]
    assert "is easier by 33.3" in backward.summary["conclusion"]


def test_planted_gaps_in_real_images_are_told_apart(real_data):
    whole, rng = load_dataset(real_data / "cifar10"), np.random.default_rng(0)
    sample = whole.take(
        np.concatenate([rng.permutation(20_000)[:2400], 20_000 + rng.permutation(10_000)[:4000]])
    )
    same, inverted, blanked = planted_gaps(sample, model="linear", epochs=8, size=1000, resolution=8)
    assert same["hardness_gap_ci"][0] < 0 < same["hardness_gap_ci"][1]
    assert inverted["difference_gap_ci"][0] > 10
    assert abs(inverted["hardness_gap"]) < 4
    low, high = blanked["hardness_gap_ci"]  # a quarter of the images fall to chance
    assert 0 < low < (blanked["src_to_src"] - 10) / 4 < high
    assert abs(blanked["difference_gap"]) < 4


def test_the_whole_study_and_its_files(audit, saved, tmp_path, few_patches):
    source = saved("source", dataset(0, counts=(40, 30, 30)))
    target = saved("target", changed(dataset(1), lambda x: x[..., [1, 0, 2]]))
    extra = saved("extra", {"test": changed(dataset(2), lambda x: x[..., [1, 2, 0]])["test"]})
    output = audit(
        *("gaps", "--source", source, "--target", target, "--also-test", extra, "--full-source", *FLAGS),
        *("--model", "randomfeatures128", "--seeds", 2, "--size", 50, "--json", "-o", tmp_path / "out"),
    ).json
    linear, summary = output["results"][0], output["summary"]
    assert [linear["full_to_src"], linear["full_to_tgt"]] == pytest.approx([100, 100 / 3])
    assert linear["also_test"] == {str(extra): 0}
    assert summary["intervals_cover"] == "test sampling and 2 seeds"
    assert [job["images"] for job in summary["jobs"]] == [48, 48, 100] * 4
    assert [fit["trained_on"] for fit in summary["fits"]] == ["full", "full"]

    kept = np.load(tmp_path / "out" / "predictions.npz")
    for k, entry in enumerate(output["results"]):
        assert 100 * np.mean(kept["src_to_tgt"][k] == kept["tgt_labels"]) == pytest.approx(
            entry["src_to_tgt"]
        )
    first, second = kept["src_train_rows"]
    assert np.histogram(first, [0, 40, 70, 100])[0].tolist() == [16, 16, 16]
    assert set(first) != set(second)
    again = audit_gaps(from_table=tmp_path / "out" / "accuracies.csv")
    assert again.summary["hardness_gap"]["mean"] == pytest.approx(summary["hardness_gap"]["mean"])
    assert {"gaps.png", "accuracies.png", "report.html"} <= {
        file.name for file in (tmp_path / "out").iterdir()
    }


def test_the_label_check_lists_a_mislabelled_image(audit, saved, tmp_path):
    target = dataset(1)
    target["test"]["labels"][7] = "owl"
    places = ("--source", saved("a", dataset(0)), "--target", saved("b", target))
    assert audit("gaps", *places, *FLAGS, "-o", tmp_path).status == 0
    with (tmp_path / "label_check_target.csv").open() as file:
        assert [(r["index"], r["label"], r["predicted"]) for r in csv.DictReader(file)] == [
            ("7", "owl", "cat")
        ]
    assert (tmp_path / "label_check_target.png").is_file()
    assert not (tmp_path / "label_check_source.png").exists()


def test_classes_align_by_name_whatever_their_numbers():
    names = {"label_names": ["OWL", "Dog", "cat"]}
    target = {side: part | names for side, part in dataset(1, names=[2, 1, 0]).items()}
    assert accuracies(audit_gaps(dataset(0), target, **FAST)) == [100] * 4


def test_a_target_without_a_train_split_gives_the_accuracy_gap_alone():
    result = audit_gaps(dataset(0), changed({"test": split(1)}, lambda x: x[..., [1, 0, 2]]), **FAST)
    [entry] = result.results
    assert entry["accuracy_gap_ci"][0] < entry["accuracy_gap"] == pytest.approx(200 / 3)
    assert entry["hardness_gap"] is entry["difference_gap_ci"] is entry["tgt_to_tgt"] is None
    assert "takes models trained on the target" in result.summary["conclusion"]


def test_class_mix_overlap_and_a_rare_class_are_warned_of():
    source = dataset(0)
    target = {"train": split(1, (20, 20, 1)), "test": split(2, (30, 20, 10))}
    target["test"]["images"][-1] = target["train"]["images"][-1]
    rare, mix, overlap = audit_gaps(source, target, **FAST).summary["warnings"]
    assert "only 3 images" in rare
    assert "owl" in rare
    assert "up to 16.7 points" in mix
    assert ": 1 of 60" in overlap


def test_the_same_dataset_on_both_sides_has_no_gap():
    result = audit_gaps(dataset(0), dataset(0), **FAST | {"epochs": 0.3})
    assert [result.results[0][f"{gap}_gap"] for gap in ("accuracy", "hardness", "difference")] == [0, 0, 0]
    assert result.summary["warnings"] == ["The source and the target have the same test images."]


def grouped(data):
    return {
        side: part | {"groups": np.arange(60) // 10 + 6 * (side == "test")} for side, part in data.items()
    }


@pytest.mark.parametrize(
    ("data", "opening"),
    [
        (dataset(0, counts=(1, 1)), "Too little data"),
        (grouped(dataset(0)), "Too little data"),
        (changed(dataset(0), np.zeros_like), "No conclusion"),
    ],
    ids=["a handful", "six groups", "constant images"],
)
def test_degenerate_data_gets_no_verdict(audit, saved, data, opening, few_patches):
    places = ("--source", saved("a", data), "--target", saved("b", data))
    outcome = audit(
        "gaps", *places, *FLAGS, "--model", "randomfeatures128", "--model", "convnet_8", "--epochs", 1
    )
    assert outcome.out.startswith(opening)
    assert " nan" not in outcome.out


@pytest.mark.parametrize(
    ("target", "options", "phrases"),
    [
        (dataset(1, names=["cat", "dog", "fox"]), [], ["a: owl", "b: fox"]),
        ({"train": split(1, (9, 9, 0)), "test": split(2)}, [], ["none of: owl"]),
        ({side: {"images": split(1)["images"]} for side in ("train", "test")}, [], ["no labels"]),
        (changed(dataset(1), lambda x: x[:, :6, :6]), [], ["--resolution"]),
        (dataset(1), ["--size", 63], ["at most 60"]),
        (dataset(1), ["--size", 2], ["at least 3"]),
        (dataset(1), ["--model", "randomfeatures16"], ["randomfeatures16k"]),
        (dataset(1), ["--preset", "slow"], ["quick, standard, paper"]),
        (dataset(1), ["--seeds", 0], ["--seeds"]),
        (dataset(1), ["--epochs", 0], ["--epochs"]),
        (dataset(1), ["--alpha", 5], ["--alpha"]),
    ],
)
def test_bad_input_is_refused_before_any_training(audit, saved, steps, target, options, phrases):
    places = ("--source", saved("a", dataset(0)), "--target", saved("b", target))
    assert audit("gaps", *places, *options).refused(*phrases)
    assert not steps


def test_one_class_a_test_only_source_and_a_built_network_are_refused():
    with pytest.raises(AuditError, match="only one class, cat"):
        audit_gaps(dataset(0, counts=[9]), dataset(1, counts=[9]))
    with pytest.raises(AuditError, match="no train split"):
        audit_gaps({"test": split(0)}, dataset(1))
    with pytest.raises(AuditError, match="not a Linear"):
        audit_gaps(dataset(0), dataset(1), model=nn.Linear(2, 2))


def test_a_factory_a_timm_name_and_a_grey_target_of_another_size():
    shapes = set()

    def mine(classes, channels, resolution):
        shapes.add((classes, channels, resolution))
        return nn.Sequential(nn.Flatten(), nn.Linear(channels * resolution**2, classes))

    grey = changed(dataset(1), lambda x: x[:, :6, :6, 0])
    options = FAST | {"model": [mine, "timm:test_resnet"], "epochs": 0.3, "resolution": 12}
    assert audit_gaps(dataset(0), grey, **options).to_frame()["model"].tolist() == [
        "mine",
        "timm:test_resnet",
    ]
    assert shapes == {(3, 3, 12)}


@pytest.mark.parametrize(
    ("source", "flags", "flipped"), [("digits", [], False), ("digits", ["--flips"], True), (None, [], True)]
)
def test_flips_are_off_for_named_digit_datasets(audit, saved, steps, source, flags, flipped):
    source = source or saved("a", dataset(0))
    audit("gaps", "--source", source, "--target", source, "--model", "linear", "--epochs", 1, *flags)
    assert {recipe.augmentation.flip for recipe in steps} == {flipped}


def test_a_dry_run_lists_the_jobs_and_does_none(audit, steps, cache, monkeypatch):
    monkeypatch.setattr("mismatch_audit.papers.gaps.estimate.seconds_for", lambda works: 3600 * len(works))
    monkeypatch.setattr("mismatch_audit.papers.gaps.estimate.ridge_seconds", lambda job: 3600)
    outcome = audit("gaps", "digits", "digits", "--preset", "paper", "--full-source", "--dry-run")
    assert "102 trainings: an estimated 4.2 days in all on " in outcome.out
    assert "autoaug_shake_shake_112" in outcome.out
    assert not steps
    assert not any(cache.iterdir())


def test_a_dry_run_lists_the_jobs_that_this_machine_cannot_time():
    elsewhere = audit_gaps(dataset(0), dataset(1), dry_run=True, scheduler="tcp://127.0.0.1:1", device="cuda")
    here = audit_gaps(dataset(0), dataset(1), dry_run=True, device="cuda:99")
    for summary in (elsewhere.summary, here.summary):
        assert summary["jobs"] and "estimate" not in summary
        assert "The time is not estimated" in " ".join(summary["notes"] + summary["warnings"])


def test_a_dry_run_does_not_count_finished_trainings(few_patches):
    def own(classes, channels, resolution):
        return nn.Sequential(nn.Flatten(), nn.Linear(channels * resolution**2, classes))

    options = FAST | {"model": ["linear", "randomfeatures128", own], "epochs": 1}

    def left(target):
        estimate = audit_gaps(dataset(0), target, dry_run=True, **options).summary["estimate"]
        return estimate["trainings"], estimate["seconds"] > 0

    assert left(dataset(1)) == (6, True)
    audit_gaps(dataset(0), dataset(1), **options)
    assert left(dataset(1)) == (0, False)
    assert left(dataset(2)) == (3, True)


def test_only_new_trainings_run_and_a_damaged_cache_is_rebuilt(steps, cache, few_patches):
    options = FAST | {"model": ["linear", "randomfeatures128"], "epochs": 1}
    first = audit_gaps(dataset(0), dataset(1), **options)
    each = len(steps) // 2
    audit_gaps(dataset(0), dataset(2), **options)
    assert len(steps) == 3 * each
    for file in cache.rglob("*.pt"):
        file.write_bytes(file.read_bytes()[:200])
    assert audit_gaps(dataset(0), dataset(1), **options) == first
    assert len(steps) == 5 * each


def test_a_killed_study_goes_on_to_the_result_of_an_unbroken_one(audit, cache, tmp_path, monkeypatch):
    command = [
        "gaps",
        "--source",
        "digits",
        "--target",
        "digits",
        "--size",
        40,
        "--seeds",
        2,
        "--json",
        *FLAGS,
    ]
    steps = 8 * 3 + 5  # into the second training
    learner = "mismatch_audit.papers.training.loop:Learner"
    assert status_of(start(killed_during, learner, "update", steps, *command)) == 9
    resumed = audit(*command)
    assert "linear on the source, seed 0: already trained" in resumed.err
    monkeypatch.setenv("MISMATCH_AUDIT_CACHE", str(tmp_path))
    assert resumed.json == audit(*command).json


def test_a_worker_process_gives_the_local_result(tmp_path, monkeypatch, forked_workers):
    options = FAST | {"model": ["linear", "randomfeatures128"], "epochs": 0.3}
    remote = audit_gaps(dataset(0), dataset(1), workers=1, **options)
    monkeypatch.setenv("MISMATCH_AUDIT_CACHE", str(tmp_path))
    local = audit_gaps(dataset(0), dataset(1), **options)
    assert remote.results == local.results
    assert remote.summary == local.summary
