"""The advice follows the cause, and can be followed."""

import json
from pathlib import Path

import numpy as np
import pytest

from mismatch_audit import audit_check, load_dataset, split
from tests.checks.datasets import EXACT, QUICK, found, repair_words
from tests.samples import put, save_folders, save_npz, splits

pytestmark = pytest.mark.usefixtures("in_a_folder")


def darker_test(**columns):
    data = splits()
    data["test"][0][:] //= 2
    return save_npz(Path("d"), data, **columns)


def test_a_deliberate_split_is_never_reshuffled_and_its_leaks_are_dropped(audit, check):
    darker_test(site={"train": np.full(60, "a"), "test": np.full(30, "b")})
    outcome = audit("check", "d", *QUICK, *EXACT)
    assert (outcome.status, "audit split" in outcome.out, "--folds" in outcome.out) == (3, False, False)
    assert "Do not reshuffle train and test: they share no site" in outcome.out
    stored = dict(np.load("d/train.npz"))
    stored["images"][0] = np.load("d/test.npz")["images"][0]
    np.savez("d/train.npz", **stored)
    entry = check("d", *EXACT)
    assert found(entry, "mismatch", "fail")[0]["repair"] is None
    words, output = repair_words(found(entry, "copies", "fail")[0])
    assert audit(*words).status == 0
    assert load_dataset(output).split_sizes == {"train": 59, "test": 30}


def test_leaks_into_an_unlabelled_split_or_another_dataset_are_dropped(audit, check):
    data = splits()
    save_folders(Path("d"), data | {"test": (np.concatenate([data["train"][0][:2], data["test"][0]]), None)})
    save_folders(Path(), {"other": (data["train"][0][[7]], None)})
    for against, left in (([], 58), (["--against", "other"], 57)):
        failed = found(check("d", *EXACT, *against, status=3), "copies", "fail")
        assert len({each["repair"] for each in failed}) == 1
        words, output = repair_words(failed[0])
        assert audit(*words, "--force").status == 0
        assert load_dataset(output).split_sizes == {"train": left, "test": 32}
        check(output, *EXACT, *against, status=0)


def test_a_chance_alarm_on_our_own_split_gets_no_other_split(audit):
    split(save_npz(Path("d"), splits()), "drawn", ssim=1)
    outcome = audit("check", "drawn", *QUICK, *EXACT, "--alpha", 0.99, "-o", "out")
    [finding] = found(json.loads(Path("out/result.json").read_text())["results"][0], "mismatch", "fail")
    assert finding["repair"] is None
    assert "drawn at random by `audit split`" in outcome.out
    assert "  audit split" not in outcome.out


def test_a_repeated_placeholder_is_to_be_removed_before_any_split(audit):
    data = splits(120, 60)
    data["test"][0][::2] = data["train"][0][0]
    outcome = audit("check", save_npz(Path("d"), data), *QUICK, *EXACT)
    assert (outcome.status, outcome.out.count("FAIL")) == (3, 2)
    assert "Replace or remove the copies of row" in outcome.out
    assert "audit split" not in outcome.out


def test_no_repair_is_advised_that_would_be_refused(audit):
    save_npz(Path("d"), splits(), groups={"train": np.zeros(60, int), "test": np.zeros(30, int)})
    outcome = audit("check", "d", *QUICK, *EXACT)
    assert (outcome.status, "  audit " in outcome.out) == (3, False)
    assert "join all images into 1 group" in outcome.out


def test_a_blank_split_is_to_be_replaced_and_not_spread(audit):
    data = splits()
    data["test"][0][:] = 5 * np.arange(30)[:, None, None, None]
    outcome = audit("check", save_npz(Path("d"), data), *QUICK)
    assert "--    copies    30 of 30 test images look blank" in outcome.out
    assert "Replace or remove the blank images first" in outcome.out
    assert "  audit " not in outcome.out


def test_a_mismatch_beside_a_deliberate_split_is_remixed_alone(audit, check):
    data = splits() | {"test_ood": splits(3, 30, seed=1)["test"]}
    data["test"][0][:] //= 2
    save_npz(Path("d"), data)
    words, output = repair_words(found(check("d", *EXACT), "mismatch", "fail")[0])
    assert audit(*words).status == 0
    check(output, *EXACT, status=0)
    assert np.array_equal(np.load(f"{output}/test_ood.npz")["images"], data["test_ood"][0])


def test_advice_is_given_only_where_it_can_be_followed(audit, check):
    data = splits()
    data["test"][0][0] = data["train"][0][0]
    save_folders(Path("d"), data)
    put(Path("d/train/cat/broken.png"), b"?")
    put(Path("d_split/mine.txt"), b"")
    assert audit(*repair_words(found(check("d", *EXACT, "--ignore", "files"), "copies")[0])[0]).status == 0
    assert not any(each["repair"] for each in found(check("d", *EXACT, "--against", "d/test"), "copies"))
    loaded = load_dataset("d", skip_unreadable=True)
    assert not any(
        each["repair"] for each in audit_check(loaded, ssim=1, ignore="mismatch").results[0]["findings"]
    )
