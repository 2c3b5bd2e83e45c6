import json

import numpy as np
import pandas as pd
import pytest

import mismatch_audit
from mismatch_audit import audit_fid, extract_features, frechet_distance
from mismatch_audit.measure.runner import Runner
from mismatch_audit.stats.metrics.inception_score import inception_score
from tests.samples import FAST, figures, pictures, save_folders, save_npz, splits


def test_digits_are_a_mismatch_and_the_files_reproduce_the_table(audit, tmp_path, real_figures):
    outcome = audit(
        "fid", "digits", "--extractor", "pixels", "--permutations", 199, "-o", tmp_path, "--fail-on-mismatch"
    )
    assert outcome.status == 3
    assert outcome.out.startswith("FAIL  mismatch")
    assert "FD-pixels" in outcome.out
    assert "FID" not in outcome.out
    assert "audit split digits" in outcome.out
    assert "A linear probe scores 6.2 points lower on test" in outcome.out
    stored = json.loads((tmp_path / "result.json").read_text())
    [entry] = stored["results"]
    assert (stored["format"], entry["n_train"], entry["n_test"], entry["size"]) == (1, 1198, 599, 599)
    assert entry["reasons"] == ["images"]
    assert entry["n_drawn"] == entry["n_tested"] + entry["near_copies"] == 1797
    digits, rows = mismatch_audit.load_dataset("digits"), np.load(tmp_path / "splits.npz")
    train, test = (
        extract_features(split.images, extractor="pixels") for split in (digits.train, digits.test)
    )
    across = [
        frechet_distance(train[a], test[b]) for a, b in zip(rows["reference"], rows["test"], strict=True)
    ]
    assert (
        across
        == pytest.approx(entry["fid_across"])
        == pd.read_csv(tmp_path / "fid.csv")["fid_across"].tolist()
    )
    assert (tmp_path / "fid.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(("dimmed", "said"), [(1, "No mismatch was found"), (2, "Test images differ")])
def test_a_long_run_gives_its_verdict_from_the_images_of_one_split(
    monkeypatch, distinct_images, dimmed, said
):
    extracted, extracted_before, run = [], {}, Runner.run

    def counting(self, inputs, **options):
        for keys, features in run(self, inputs, **options):
            extracted.extend(keys)
            yield keys, features

    monkeypatch.setattr(Runner, "run", counting)
    monkeypatch.setattr("mismatch_audit.papers.fid.run._LONG_SECONDS", 0)
    monkeypatch.setattr(
        "mismatch_audit.papers.fid.run.say", lambda text: extracted_before.update({text: len(extracted)})
    )
    train, test = np.split(pictures(600), [400])
    [entry] = audit_fid((train, test // dimmed), extractor="pixels", size=50, permutations=199).results
    [verdict] = extracted_before
    assert verdict.startswith("Verdict on ") and f": {said}" in verdict
    assert entry["mismatch"] == (dimmed == 2)
    assert extracted_before[verdict] == 150 < len(extracted) == len(set(extracted))


def test_the_verdict_depends_on_the_seed_and_not_on_splits_or_the_cache(exact_copies):
    data = splits(2000, 200, side=8)
    few, many = (
        audit_fid(data, extractor="pixels", resolution=4, size=50, splits=n).results[0] for n in (1, 4)
    )
    assert few["p_value"] == many["p_value"]
    assert few["fid_across"] == many["fid_across"][:1]
    assert few["extracted"] == few["n_tested"] == 150
    assert many["extracted"] < 450
    assert figures(data, size=50, seed=1) != figures(data, size=50) == figures(data, size=50)


def test_each_dataset_is_a_column(audit, tmp_path, distinct_images):
    folder = save_npz(tmp_path / "matched", splits())
    found = audit("fid", "--dataset", folder, "--dataset", "digits", *FAST, "--json").json["results"]
    assert [(entry["dataset"], entry["mismatch"]) for entry in found] == [
        (str(folder), False),
        ("digits", True),
    ]
    other = save_npz(tmp_path / "other", splits(seed=1))
    assert len(audit_fid([folder, other], extractor="pixels", resolution=2, splits=1).to_frame()) == 2


def test_label_shift_is_a_reason_of_its_own_and_a_lone_class_is_named(audit, tmp_path, exact_copies):
    data = splits(300, 150)
    data["test"] = (data["test"][0], np.arange(150) % 2)
    folder = save_npz(tmp_path, data)
    [entry] = audit("fid", "--dataset", folder, *FAST, "--json").json["results"]
    assert entry["reasons"] == ["labels"]
    assert entry["label_shift"]["total_variation"] == pytest.approx(1 / 3)
    out = audit("fid", "--dataset", folder, *FAST).out
    assert "Test lacks 1 of the classes of train: dog" in out
    assert "  audit split " in out


def test_groups_come_from_an_array_a_column_a_csv_or_a_pattern(tmp_path):
    data = splits()
    groups = {
        side: np.array([f"{side}{row // 10}" for row in range(len(x))]) for side, (x, _) in data.items()
    }
    folder = save_folders(tmp_path / "folders", data)
    rows = [f"{f.relative_to(folder)};{f.parts[-3]}{f.name[:3]}" for f in folder.rglob("*.png")]
    (tmp_path / "g.csv").write_text("Who is who\n\nFile;Group\n" + "\n".join(rows) + "\n;\n")
    expected = figures(save_npz(tmp_path / "a", data, groups=groups))
    assert expected != figures(folder)
    assert figures(save_npz(tmp_path / "b", data, patient=groups), groups="Patient") == expected
    assert figures(folder, groups=tmp_path / "g.csv") == expected
    assert figures(folder, groups=r"(\w+)/\w+/(\d{3})") == expected


def test_without_labels_inception_gives_the_classic_score(inception_weights):
    import torch

    images = pictures(6)
    result = audit_fid(
        (images[:4], images[4:]), weights=inception_weights, splits=1, precision="fp32", batch_size=2
    )
    [entry] = result.results
    features = extract_features(images[4:], weights=inception_weights, precision="fp32")
    logits = features @ torch.load(inception_weights)["fc.weight"].numpy().T
    assert (entry["metric"], entry["is_model"], entry["label_shift"]) == ("FID", "inception", None)
    assert entry["is_test"] == pytest.approx([inception_score(logits)])
    assert not result.provenance["official_weights"]
    assert figures((images[:4], images[4:]))["is_train"] is None


def test_a_trained_classifier_never_sees_the_subset_that_it_scores(monkeypatch):
    from mismatch_audit.papers.fid import trained_scores

    def memorise(model, train, classes, predict, run):
        seen = {image.tobytes() for image in train.images}
        assert len(seen) == 50
        assert not seen & {image.tobytes() for image in predict["train"]}
        return {side: 50 * np.eye(classes)[np.arange(len(images)) % 2] for side, images in predict.items()}

    monkeypatch.setattr(trained_scores, "svhn_paper_logits", memorise)
    assert figures(splits(), size=10, is_model="resnet18")["is_test"] == pytest.approx([2, 2])


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--dataset", "cifar-10"], "Did you mean cifar10"),
        (["--dataset", "./digits"], "neither a named dataset nor a path"),
        ([], "--dataset"),
        (["--dataset", "digits", "--size", 600], "at most --size 599"),
        (["--dataset", "digits", "--size", 1], "--size"),
        (["--dataset", "digits", "--splits", 0], "--splits"),
        (["--dataset", "digits", "--alpha", "nan"], "--alpha"),
        (["--dataset", "digits", "--seed", -1], "--seed"),
        (["--dataset", "digits", "--device", "cuda:9"], "not available"),
        (["--dataset", "digits", "--precision", "fp8"], "--precision"),
        (["--dataset", "digits", "--extractor", "vgg"], "Unknown --extractor"),
        (["--dataset", "digits", "--extractor", "timm:nothing"], "timm has no model"),
        (["--dataset", "digits", "--extractor", "inception", "--resolution", 64], "299"),
        (["--dataset", "digits", "--weights", "absent.pth"], "does not exist"),
        (["--dataset", "digits", "--is-model", "inception"], "--extractor inception"),
        (["--dataset", "digits", "--groups", "patient"], "not a column"),
        (["--dataset", "digits", "--dataset", "absent"], "absent"),
        (["--dataset", "digits", "-o", __file__], "Cannot write"),
        (["--dataset", "digits", "--spilts", 2], "--spilts"),
    ],
)
def test_bad_input_is_refused_before_extraction(audit, monkeypatch, options, phrase):
    monkeypatch.setattr(Runner, "run", pytest.fail)
    assert audit("fid", "--extractor", "pixels", *options).refused(phrase)


def flat(levels):
    return levels.astype(np.uint8)[:, None, None] * np.ones((8, 8), np.uint8), np.arange(len(levels)) % 2


DEGENERATE = {
    "one class": ((pictures(40), np.zeros(40, int)), (pictures(20, 1), np.zeros(20, int)), False),
    "a class of one": ((pictures(40), np.arange(40) // 39), (pictures(20, 1), np.zeros(20, int)), False),
    "a class an image": ((pictures(8), np.arange(8)), (pictures(4, 1), 8 + np.arange(4)), None),
    "constant": (flat(np.zeros(40)), flat(np.zeros(20)), None),
    "flat greys": (flat(np.arange(0, 80, 2)), flat(np.arange(1, 80, 2)), False),
    "the same set": ((pictures(60), np.arange(60) % 2), (pictures(60), np.arange(60) % 2), False),
    "a handful": ((pictures(4), np.arange(4) % 2), (pictures(2, 1), np.arange(2)), None),
}


@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data_gives_finite_figures_and_no_false_comfort(audit, tmp_path, case):
    *sides, expected = DEGENERATE[case]
    for name, (images, labels) in zip(("train", "test"), sides, strict=True):
        np.savez(tmp_path / f"{name}.npz", images=images, labels=labels)
    [entry] = audit("report", "--dataset", tmp_path, *FAST, "--json").json["results"]
    assert entry["fid"]["mismatch"] is expected
    assert entry["explain"]["mismatch"] is expected
    assert None not in entry["fid"]["fid_across"] + (entry["fid"]["is_test"] or [])
    assert all(p["effect"] is not None for p in entry["explain"]["properties"] + entry["explain"]["classes"])
    out = audit("report", "--dataset", tmp_path, *FAST).out
    assert "nan" not in out.split()
    assert ("too little data" in out) == (expected is None)
    assert ("FAIL  copies" in out) == (case in ("constant", "the same set"))


def test_too_few_images_are_refused(audit, tmp_path):
    assert audit("fid", "--dataset", save_npz(tmp_path, splits(3, 3)), *FAST).refused("Too few images")
