"""Over generated datasets and options: the exit status, the JSON, the terminal and the page agree.

MISMATCH_AUDIT_TEST_SEEDS runs more of them.
"""

import html
import json
import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from mismatch_audit import audit_leaks
from tests.checks.datasets import QUICK, issues, photos, repair_words, save_table
from tests.samples import put

SEEDS = range(int(os.environ.get("MISMATCH_AUDIT_TEST_SEEDS", "5")))
TAGS = {"fail": "FAIL", "warn": "WARN", "note": "note"}


def generate(rng):
    """Writes the dataset `d`. Returns the options, and which of the checks on files and leaks must fail."""
    names = [("train", "test"), ("train", "val", "test")][rng.integers(2)]
    data = photos(rng.integers(1000), {name: 36 if name == "train" else 12 for name in names})
    exact, near, shared, shifted, damaged = rng.random(5) < [0.35, 0.4, 0.35, 0.3, 0.2]
    if shifted:
        data["test"][0][:] //= 2
    earlier, later = (data[names[k]][0] for k in sorted(rng.choice(len(names), 2, replace=False)))
    if exact:
        later[0] = earlier[2]
    if near:
        later[4] = earlier[6, :, ::-1]
    patients = {name: 100 * place + np.arange(len(data[name][0])) // 2 for place, name in enumerate(names)}
    if shared:
        patients[names[-1]][10] = patients[names[-2]][10]
    save_table(Path("d"), data, patient_id=patients)
    if damaged:
        put(
            Path("d/images", Path("d/train.csv").read_text().splitlines()[12].partition(",")[0]),
            b"not an image",
        )

    search = rng.choice(["aligned", "exact", "dismissed"] if near else ["aligned", "exact", "exact"])
    options = ["--ssim", 1] if search == "exact" else []
    if search == "dismissed":
        review = audit_leaks("d", skip_unreadable=True).results[0]["review"]
        ids = [",".join(image["id"] for image in pair["images"]) for pair in review if not pair["exact"]]
        options += ["--not-copies", put(Path("no.csv"), "\n".join(["id,other_id", *ids]).encode())]
    grouping = rng.choice(["suggested", "declared", "ignored"])
    options += {"suggested": [], "declared": ["--groups", "patient_id"], "ignored": ["--ignore", "groups"]}[
        grouping
    ]
    must_fail = {
        "copies": exact or (near and search == "aligned"),
        "groups": shared and grouping != "ignored",
        "files": damaged,
    }
    return options, {name for name, fails in must_fail.items() if fails}


def assert_all_agree(outcome, folder, gated):
    [entry] = json.loads((folder / "result.json").read_text("utf-8"))["results"]
    findings = entry["findings"]
    lines = [(TAGS[each["severity"]], each["check"], each["message"]) for each in findings]
    page = html.unescape(re.sub(r"</?a\b.*?>", "", (folder / "report.html").read_text("utf-8")))
    assert re.findall(r"(?m)^(FAIL|WARN|note) +(\w+) +(.*)$", outcome.out) == lines
    assert re.findall(r"<b>(FAIL|WARN|note)</b> <b>(\w+)</b> <span>(.*?)</span>", page) == lines

    failed = {each["check"] for each in findings if each["severity"] == "fail"}
    assert outcome.status == (3 if failed & gated else 0)
    assert ("No check failed" in outcome.out) == ("No check failed" in page) == (not failed)
    advised = re.findall(r"(?m)^  (audit .*)$", outcome.out)
    repairs = {
        each["repair"] for each in findings if each["repair"] and (each["severity"] == "fail" or not failed)
    }
    assert advised == list(repairs)
    assert all(f"<pre>{command}</pre>" in page for command in advised)
    return entry, failed


@pytest.mark.parametrize("seed", SEEDS)
def test_all_views_agree_and_the_advice_leaves_no_failure(audit, tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    options, must_fail = generate(np.random.default_rng(seed))
    everything = {"files", "copies", "groups", "mismatch", "size"}
    entry, failed = assert_all_agree(
        audit("check", "d", *QUICK, *options, "-o", "out"), Path("out"), everything
    )
    assert failed - {"mismatch"} == must_fail
    assert {name for name, status in entry["checks"].items() if status == "failed"} == failed
    rows = Counter(row["check"] for row in issues(Path("out")))
    assert rows["copies"] == sum(
        each["count"] for each in entry["findings"] if each["check"] == "copies" and each["splits"]
    )
    assert all(Path("d", row["file"]).is_file() for row in issues(Path("out")))

    command = ["report", *QUICK, "--splits", 1] if seed % 8 == 7 else ["leaks"]
    outcome = audit(*command, "d", *options, "--skip-unreadable", "--fail-on-leaks", "-o", "long")
    assert assert_all_agree(outcome, Path("long"), {"copies", "groups"})[1] - {"mismatch"} == must_fail - {
        "files"
    }

    if finding := next(
        (each for each in entry["findings"] if each["repair"] and each["severity"] == "fail"), None
    ):
        words, output = repair_words(finding)
        repaired = audit(*words)
        assert repaired.status == 0, repaired.err
        again = audit("check", output, *QUICK, *options)
        chance = "its mismatch is chance" in again.out and again.out.count("FAIL") == again.out.count(
            "FAIL  mismatch"
        )
        assert again.status == 0 or chance, again.out
