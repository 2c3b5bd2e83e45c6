import csv
import json

import numpy as np
import pytest

from mismatch_audit.core.blocks import Table
from mismatch_audit.render import tables
from tests.render.browser import opened
from tests.samples import FAST, contents, splits

NAMES = ['<img src=x onerror="alert(1)">', "=SUM(A1) $x_^$ & 50%", "[bold]\x1b[31mred"]


@pytest.fixture
def reported(audit, tmp_path):
    (train, labels), (test, test_labels) = splits(150, 75).values()
    test = test // 2
    test[0] = train[-1]
    for side, x, y in (("train", train, labels), ("test", test, test_labels)):
        np.savez(tmp_path / f"{side}.npz", images=x, labels=y, label_names=NAMES)
    folder = tmp_path / "out"
    return audit("report", "--dataset", tmp_path, *FAST, "-o", folder, "--fail-on-leaks", "--verbose"), folder


def test_the_page_draws_in_chromium_without_errors_or_requests(reported):
    _, folder = reported
    with opened(folder, width=375) as page:
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        text, width = page.inner_text("body"), page.evaluate("document.documentElement.scrollWidth")
    assert len(widths) > 40
    assert min(widths) > 0
    assert width <= 375
    for phrase in (NAMES[0], NAMES[1], "differ from train", "is a copy", "audit split"):
        assert phrase in text


def test_the_report_holds_each_commands_result_and_redraws_from_it_alone(audit, reported, tmp_path):
    outcome, folder = reported
    assert outcome.status == 3
    assert "\x1b" not in outcome.out
    assert r"[bold]\x1b[31mred" in outcome.out
    [entry] = json.loads((folder / "result.json").read_text())["results"]
    for command, options in (("fid", FAST), ("explain", FAST[:4] + FAST[6:]), ("leaks", [])):
        [alone] = audit(command, "--dataset", tmp_path, *options, "--json").json["results"]
        told_once = {"extracted": 0, "findings": [], "wrong_labels": None}
        assert alone | told_once == entry[command] | told_once
    (tmp_path / "train.npz").unlink()
    assert audit("report", "--from", folder, "-o", tmp_path / "again", "--verbose").out == outcome.out
    assert contents(tmp_path / "again") == {k: v for k, v in contents(folder).items() if k != "splits.npz"}
    with (folder / "classes.csv").open(encoding="utf-8") as file:
        assert f"'{NAMES[1]}" in [row[0] for row in csv.reader(file)]


@pytest.mark.parametrize(
    ("stored", "phrase"),
    [
        ("{", "result.json"),
        ('{"format": 2}', "later release"),
        (
            '{"format": 1, "command": "fid", "provenance": {}, "results": [], "summary": {}}',
            "not a whole result",
        ),
    ],
)
def test_a_broken_saved_result_is_refused(audit, tmp_path, stored, phrase):
    (tmp_path / "result.json").write_text(stored)
    assert audit("report", "--from", tmp_path).refused(phrase)


def test_text_stays_text_in_latex_markdown_and_csv():
    table = Table("t", "", ["name", "value"], [[r"\input{x} a_b & 5% |*", "1.0 ± 0.5"], ["@cmd", -2.5]])
    latex = tables.to_latex(table)
    assert r"\textbackslash{}input\{x\} a\_b \& 5\% \textbar{}{*} & 1.0 $\pm$ 0.5 \\" in latex
    assert tables.to_markdown(table).splitlines()[1:3] == [
        "| --- | --: |",
        r"| \\input{x} a\_b \& 5% \|\* | 1.0 ± 0.5 |",
    ]
    assert tables.to_csv(table).endswith("'@cmd,-2.5\n")
