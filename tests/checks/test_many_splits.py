"""The audits of a dataset with more than two splits, or with none."""

import shlex

import numpy as np
import pytest

from mismatch_audit import audit_fid, audit_leaks, load_dataset
from tests.samples import FAST, pictures, save_folders, save_npz, splits


def leaky_validation():
    """Val 0 to 4 are in train, and test 0 and 1 in val. Train and test share nothing."""
    data = splits() | {"val": splits(3, 15, seed=1)["test"]}
    data["val"][0][:5], data["test"][0][:2] = data["train"][0][:5], data["val"][0][10:12]
    return data


def advice(outcome):
    return [shlex.split(line)[1:] for line in outcome.out.splitlines() if line.startswith("  audit ")]


def test_leaks_searches_every_pair_and_its_advice_cleans_them_all(audit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = save_folders(tmp_path / "d", leaky_validation())
    [entry] = audit_leaks(folder).results
    found = {
        (other["reference"], other["query"]): [
            (p["query_index"], p["reference_index"]) for p in other["pairs"]
        ]
        for other in entry["others"]
    }
    assert found == {("train", "val"): [(k, k) for k in range(5)], ("val", "test"): [(0, 10), (1, 11)]}
    assert not entry["pairs"]
    of_the_whole = {"others", "modes", "clusters", "blank", "review", "dismissed", "findings", "n_units"}
    of_the_whole |= {"suggested_groups", "group_source", "has_names", "splits_without", "augmented_splits"}
    of_the_whole |= {"review_rest", "marked", "overlap_search", "in_shared_groups"}
    assert all(other.keys() == entry.keys() - of_the_whole for other in entry["others"])
    assert audit("leaks", "--dataset", folder, "--compare", "train", "test", "--fail-on-leaks").status == 0
    assert audit("report", "--dataset", folder, *FAST, "--fail-on-leaks").status == 3
    outcome = audit("leaks", "--dataset", folder, "--fail-on-leaks", "--verbose")
    assert outcome.status == 3
    assert "5 of 15 val images" in outcome.out
    assert [audit(*command).status for command in advice(outcome)] == [0, 0]
    assert audit("leaks", "--dataset", folder, "--write-clean", "fewer", "--force").status == 0
    assert load_dataset("d_clean").split_sizes == {"train": 55, "val": 13, "test": 30}
    assert load_dataset("fewer").split_sizes == {"train": 60, "val": 10, "test": 28}
    for repaired in ("d_split", "d_clean", "fewer"):
        assert audit("leaks", "--dataset", repaired, "--fail-on-leaks").status == 0


def test_groups_on_two_sides_are_leaks_and_the_advice_removes_them(audit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients = {"train": np.arange(60) // 2, "test": 27 + np.arange(30) // 2}
    folder = save_npz(tmp_path / "d", splits(), patient=patients)
    outcome = audit("leaks", "--dataset", folder, "--groups", "patient", "--fail-on-leaks")
    assert outcome.status == 3
    assert "3 groups by patient lie in more than one split" in outcome.out
    [entry] = audit_leaks(folder, groups="patient").results
    assert entry["groups"] == [{"group": name, "n_reference": 2, "n_query": 2} for name in ("27", "28", "29")]
    assert audit(*advice(outcome)[0]).status == 0
    assert audit("leaks", "--dataset", "d_split", "--groups", "patient", "--fail-on-leaks").status == 0


def test_a_dataset_with_no_splits_has_its_duplicates_found(audit, tmp_path):
    images = pictures(12)
    images[7] = images[2]
    folder = save_folders(tmp_path, {"photos": (images, np.zeros(12, int))}) / "photos"
    [entry] = audit_leaks(folder).results
    assert entry["split_sizes"] == {"all": 12}
    assert [(pair["index"], pair["other_index"]) for pair in entry["duplicates"]["test"]] == [(7, 2)]
    assert audit("fid", "--dataset", folder, *FAST).refused("no train and test splits", "--split-by")


@pytest.mark.parametrize("command", [["fid", *FAST], ["explain", "--extractor", "pixels"], ["report", *FAST]])
def test_a_mismatch_in_validation_alone_is_found_and_repaired(audit, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    images, labels = splits(3, 30, seed=1)["test"]
    folder = save_npz(tmp_path / "d", splits() | {"val": (images // 2, labels)})
    outcome = audit(*command, "--dataset", folder, "--fail-on-mismatch")
    assert outcome.status == 3
    assert outcome.out.count("FAIL") == 1
    assert "FAIL  mismatch  Val images differ" in outcome.out
    assert audit(*advice(outcome)[-1]).status == 0
    [entry] = audit_fid("d_split", extractor="pixels", compare=("train", "val")).results
    assert entry["mismatch"] is False


def test_another_pair_has_the_keys_and_figures_that_it_has_alone():
    data = splits() | {"val": splits(3, 21, seed=1)["test"]}
    [entry], [alone] = (
        audit_fid(data, extractor="pixels", compare=pair).results for pair in (None, ("train", "val"))
    )
    [other] = entry["others"]
    assert other.keys() == entry.keys() - {"others", "findings"}
    assert (other["reference"], other["query"], other["n_test"]) == ("train", "val", 21)
    assert (other["fid_across"], other["p_value"]) == (alone["fid_across"], alone["p_value"])


def test_a_tiny_or_unlabelled_split_costs_the_others_nothing(audit, tmp_path):
    folder = save_folders(
        tmp_path, splits() | {"val": (pictures(1, 1), [0]), "unlabeled": (pictures(30, 2), None)}
    )
    [entry] = audit("report", "--dataset", folder, *FAST, "--json", "-o", tmp_path / "out").json["results"]
    assert entry["fid"]["label_shift"]
    assert [(other["query"], other["size"], other["mismatch"]) for other in entry["fid"]["others"]] == [
        ("val", 0, None),
        ("unlabeled", 30, False),
    ]


def test_the_exit_status_keeps_its_false_alarm_rate_over_many_pairs(distinct_images):
    def gates(seed):
        images = pictures(120, seed, side=4)
        data = {"train": images[:40], **{f"site{k}": images[40 + 16 * k : 56 + 16 * k] for k in range(5)}}
        [entry] = audit_fid(
            data, extractor="pixels", resolution=2, splits=1, alpha=0.1, permutations=99
        ).results
        failed = any(each["severity"] == "fail" for each in entry["findings"])
        return failed, any(pair["mismatch"] for pair in [entry, *entry["others"]])

    corrected, uncorrected = np.mean([gates(seed) for seed in range(50)], axis=0)
    assert corrected <= 0.215  # 0.1, and 2.7 standard errors
    assert uncorrected > 0.25
