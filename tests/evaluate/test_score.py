"""`audit score`."""

import numpy as np
import pytest
import scipy.stats

from benchmarks.inflation import coverage
from mismatch_audit import audit_report, audit_score
from mismatch_audit.stats.inflation import Resampler
from tests.samples import CLASSES, FAST, put, save_folders, save_npz, splits

LABELS = np.arange(30) // 10
LEAKED = np.isin(np.arange(30), [0, 1, 2, 3, 4, 10])
RIGHT = LEAKED | (np.arange(30) % 2 == 0)
PREDICTED = np.where(RIGHT, LABELS, (LABELS + 1) % 3)


def leaky():
    data = splits()
    data["test"][0][LEAKED] = data["train"][0][[0, 1, 2, 3, 4, 20]]
    return data


def test_the_figures_equal_a_direct_computation(tmp_path):
    data = leaky()
    data["train"] = (data["train"][0][:50], data["train"][1][:50])
    sites = {"train": np.zeros(50, int), "test": np.arange(30) % 2}
    [entry] = audit_score(save_npz(tmp_path, data, site=sites), PREDICTED, by="Site").results
    by_class = np.array([RIGHT[c == LABELS].mean() for c in range(3)])
    clean = np.array([RIGHT[(c == LABELS) & ~LEAKED].mean() for c in range(3)])
    expected = {
        "accuracy": RIGHT.mean(),
        "accuracy_leaked": 1,
        "accuracy_clean": RIGHT[~LEAKED].mean(),
        "inflation": RIGHT.mean() - RIGHT[~LEAKED].mean(),
        "inflation_within_classes": (by_class - clean).mean(),
        "accuracy_train_proportions": by_class @ [0.4, 0.4, 0.2],
    }
    assert {key: entry[key] / 100 for key in expected} == pytest.approx(expected)
    assert entry["n_leaked"] == 6
    assert [part["accuracy_clean"] / 100 for part in entry["classes"]] == pytest.approx(clean)
    assert [part["accuracy"] / 100 for part in entry["columns"]] == pytest.approx([1, RIGHT[1::2].mean()])
    assert entry["accuracy_leaked_ci"][0] < 80


def test_every_way_of_saving_predictions_gives_one_score(tmp_path):
    folder = save_folders(tmp_path / "d", leaky())
    paths = [f"test/{CLASSES[label]}/{row:04d}.png" for row, label in enumerate(LABELS)]
    chances = 0.1 + 0.7 * np.eye(3)[PREDICTED]
    tables = {
        "names": [
            "File,label,Prediction",
            *(f"{p},x,{CLASSES[k].upper()}" for p, k in zip(paths, PREDICTED, strict=True)),
        ],
        "windows": [
            "path;y_true;output",
            *(f"C:\\d\\{p};0;{k}".replace("/", "\\") for p, k in zip(paths, PREDICTED, strict=True)),
        ],
        "stems": [
            "Results",
            "",
            "id,label",
            *(f"{row},{k}.0" for row, k in reversed(list(enumerate(PREDICTED)))),
        ],
        "rows": [",row,pred", *(f"9,{row},{k}" for row, k in enumerate(PREDICTED))],
        "chances": [
            "name,p_dog,p_bird,p_cat",
            *(f"{row:04d}.png,{p[2]},{p[0]},{p[1]}" for row, p in enumerate(chances)),
        ],
        "numbered": [
            "row;p0;p1;p2",
            *(f"{row};{p[0]};{p[1]};{p[2]}".replace(".", ",") for row, p in enumerate(chances)),
        ],
    }
    files = [put(tmp_path / f"{name}.csv", "\n".join(lines).encode()) for name, lines in tables.items()]
    np.savetxt(tmp_path / "savetxt.csv", np.c_[range(30), PREDICTED], delimiter=",", header="row,pred")
    files.append(tmp_path / "savetxt.csv")
    for name, array in (
        ("labels", PREDICTED),
        ("logits", np.log(chances)),
        ("words", np.array(CLASSES)[PREDICTED]),
    ):
        np.save(tmp_path / f"{name}.npy", array)
        files.append(tmp_path / f"{name}.npy")
    found = audit_score(folder, files).results
    assert [entry["accuracy"] for entry in found] == pytest.approx([100 * RIGHT.mean()] * 10)
    assert all(entry["n_leaked"] == 6 for entry in found)


def test_a_value_is_scored_in_its_own_unit_and_missing_images_are_named(audit, tmp_path):
    values = put(
        tmp_path / "m.csv",
        ("row,IoU,dice\n" + "\n".join(f"{k},{0.5 + 0.4 * LEAKED[k]},0" for k in range(29))).encode(),
    )
    command = (
        "score",
        "--dataset",
        save_npz(tmp_path / "d", leaky()),
        "--predictions",
        values,
        "--value",
        "iou",
    )
    [entry] = audit(*command, "--json").json["results"]
    assert (entry["accuracy_clean"], entry["inflation"]) == pytest.approx((0.5, 0.4 * 6 / 29))
    assert "left out: row 29" in audit(*command, "-o", tmp_path / "out").out
    assert audit("report", "--from", tmp_path / "out").status == 0


def test_a_ranking_that_rests_on_leaks_is_named(audit, tmp_path):
    wrong = (LABELS + 1) % 3
    np.save(tmp_path / "memoriser.npy", np.where(LEAKED | (np.arange(30) >= 20), LABELS, wrong))
    np.save(tmp_path / "learner.npy", np.where(np.arange(30) >= 18, LABELS, wrong))
    files = [
        word for name in ("learner", "memoriser") for word in ("--predictions", tmp_path / f"{name}.npy")
    ]
    out = audit("score", "--dataset", save_npz(tmp_path / "d", leaky()), *files).out
    assert "learner passes memoriser" in out
    assert "is within the noise of memoriser" in out


def test_another_numbering_of_the_classes_is_noticed_and_guessing_is_not():
    data = splits(60, 90)
    guesses = np.random.default_rng(0).integers(3, size=90)
    shifted, random = audit_score(data, {"a": (data["test"][1] + 1) % 3, "b": guesses}).results
    assert (shifted["renumbered_accuracy"], random["renumbered_accuracy"]) == (100, None)


def test_a_shared_group_is_a_leak(tmp_path):
    groups = {"train": np.arange(60) // 2, "test": np.where(LEAKED, 0, 100 + np.arange(30))}
    result = audit_score(save_npz(tmp_path, splits(), groups=groups), PREDICTED)
    assert (result.summary["n_copies"], result.summary["n_in_shared_groups"]) == (0, 6)
    assert result.results[0]["accuracy_leaked"] == 100


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("row,pred\n0,horse", "'horse' on line 2"),
        ("row,pred\n0,1\n1,3", "numbers from 0 to 2"),
        ("row,a,b\n0,1,1", "--prediction-column"),
        ("row,bird,cat\n0,0.5,0.5", "every class"),
        ("row,pred\n0,1\n0,2", "repeated"),
        ("row,pred\n30,1", "matched no image"),
        ("row,split,pred\n0,train,1", "No test image"),
    ],
)
def test_predictions_that_could_be_misread_are_refused(audit, tmp_path, text, phrase):
    file = put(tmp_path / "p.csv", text.encode())
    assert audit("score", "--dataset", save_npz(tmp_path / "d", splits()), "--predictions", file).refused(
        phrase
    )


def test_an_array_of_another_length_is_refused(audit, tmp_path):
    np.save(tmp_path / "p.npy", np.zeros(29))
    assert audit(
        "score", "--dataset", save_npz(tmp_path / "d", splits()), "--predictions", tmp_path / "p.npy"
    ).refused("30 test")


def test_the_report_scores_the_users_model_or_else_a_labelled_probe(audit, tmp_path):
    folder = save_npz(tmp_path / "d", leaky())
    np.save(tmp_path / "mine.npy", PREDICTED)
    [entry] = audit(
        "report", "--dataset", folder, *FAST, "--predictions", tmp_path / "mine.npy", "--json"
    ).json["results"]
    assert entry["scores"] == audit_score(folder, tmp_path / "mine.npy", resolution=4).results
    neighbour = audit_report(folder, extractor="pixels").results[0]["scores"][0]
    assert (neighbour["probe"], neighbour["accuracy_leaked"]) == (True, 100)
    out = audit("report", folder, *FAST, "--verbose").out
    assert out.startswith("FAIL  copies    6 of 30 test images are copies of train images.")
    assert "A stand-in for your model" in out


def test_the_interval_of_independent_answers_is_jeffreys():
    found = (
        Resampler(np.arange(40), 0).totals(1.0 * (np.arange(40) < 30), np.zeros(40, int), 1, 1.0).mean([0])
    )
    assert found.interval == pytest.approx(scipy.stats.beta.ppf([0.025, 0.975], 30.5, 10.5), abs=0.012)


def test_intervals_cover_a_planted_inflation_in_grouped_data():
    assert 0.92 <= coverage(60, 5, 0.3, 0.95, 0.6, draws=150) < 1


def test_probes_predict_the_set_of_labels_of_multi_label_data():
    data = {
        side: (images, np.eye(3, 4, dtype=int)[labels] | [0, 0, 0, 1])
        for side, (images, labels) in leaky().items()
    }
    neighbour = audit_report(data, extractor="pixels").results[0]["scores"][0]
    assert neighbour["accuracy_leaked"] == 100 > neighbour["accuracy_clean"]
