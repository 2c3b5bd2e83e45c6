import math

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from mismatch_audit import audit_gaps
from mismatch_audit.stats.gaps import mean_interval

HEADER = "model,src_to_src,src_to_tgt,tgt_to_tgt\n"
GAPS = ("accuracy_gap", "hardness_gap", "difference_gap")


@pytest.fixture
def table(tmp_path):
    def write(text):
        path = tmp_path / "table.csv"
        path.write_text(text, encoding="utf-8", newline="")
        return path

    return write


def test_the_papers_table_gives_its_gaps_and_slopes(audit, real_data):
    output = audit("gaps", "--from-table", real_data / "lu2020.csv", "--json").json
    summary = output["summary"]
    assert len(output["results"]) == 34
    assert [round(summary[gap]["mean"], 2) for gap in GAPS] == [14.29, 9.35, 4.94]
    assert [round(summary[gap]["slope"], 3) for gap in GAPS] == [-0.132, -0.151, 0.019]
    assert round(summary["fits"][0]["slope"], 3) == 1.325


def test_the_shipped_table_is_the_papers(real_data):
    ours = audit_gaps(from_table="lu2020").to_frame()
    theirs = pd.read_csv(real_data / "lu2020.csv").rename(
        columns=lambda name: name.replace("acc_50k", "full_to")
    )
    assert ours[theirs.columns[:7]].equals(theirs[theirs.columns[:7]])


def test_a_file_called_lu2020_wins_and_a_folder_does_not(audit, tmp_path, in_a_folder):
    assert "They are published" in audit("gaps", "--from-table", "lu2020", "-o", "lu2020").out
    assert "34 models" in audit("gaps", "--from-table", "lu2020").out
    (tmp_path / "lu2020").rename(tmp_path / "out")
    (tmp_path / "lu2020").write_text(f"{HEADER}a,80,60,70\n")
    out = audit("gaps", "--from-table", "lu2020").out
    assert "1 model from lu2020" in out
    assert "published" not in out


def test_a_small_mean_among_scattered_models_is_not_called_harder(table):
    hardness = [1.5, -1.0, 0.6, -0.3]
    rows = "".join(f"m{k},{80 + k},{60 + 2 * k},{80 + k - gap}\n" for k, gap in enumerate(hardness))
    summary = audit_gaps(from_table=table(HEADER + rows), alpha=0.05).summary
    expected = scipy.stats.ttest_1samp(hardness, 0).confidence_interval(0.95)
    assert summary["hardness_gap"]["mean_ci"] == pytest.approx(list(expected))
    assert "not measurably harder or easier" in summary["conclusion"]


def test_two_models_get_the_cauchy_interval_and_one_gets_none(audit, table, tmp_path):
    two = table(f"{HEADER}a,80,60,70\nb,90,69,79\n")
    reach = 0.5 * math.tan(math.pi * 0.475)
    found = audit_gaps(from_table=two, alpha=0.05).summary["hardness_gap"]["mean_ci"]
    assert found == pytest.approx([10.5 - reach, 10.5 + reach])
    assert (
        "scatter of the models" in audit("gaps", "--from-table", two, "--verbose", "-o", tmp_path / "out").out
    )
    for rows in ("a,80,60,79.8\n", "a,80,60,79.8\nb,90,70,89.8\n"):
        summary = audit_gaps(from_table=table(HEADER + rows)).summary
        assert summary["hardness_gap"]["mean_ci"] is None
        assert summary["conclusion"].endswith("no interval, so a small gap may be chance.")


@pytest.mark.parametrize("models", [2, 5, 34])
def test_the_interval_over_models_covers_at_its_level(models):
    draws = np.random.default_rng(0).normal(0.2, 1.5, (2000, models))
    low, high = np.array([mean_interval(gaps, 0.1) for gaps in draws]).T
    assert np.mean((low < 0.2) & (high > 0.2)) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a,80.5,60,70\nb,90,75.5,80\n",
        HEADER + "a,0.805,.6,7e-1\nb,0.9,0.755,0.8\n",
        HEADER + 'a,80.5%,"60,0\u00a0%",70\nb,90%,75.5%,80%\n',
        "\ufeffMy results;;;\r\n\r\nModel;Src to src;SRC_TO_TGT;tgt-to-tgt\r\na;80,5;60;70\r\nb;90;75,5;80\r\n;;;\r\n",
        HEADER + "a,80.5,60,70\nb,90,75.5,80\nAverage,85.25,67.75,75\nMeasured in May\n",
        HEADER[:-1] + ",hardness_gap,tgt_to_src\na,80.5,60,70,99,\nb,90,75.5,80,,\n",
    ],
    ids=["plain", "fractions", "percent signs", "spreadsheet", "summary rows", "stale gaps"],
)
def test_every_spelling_gives_the_same_gaps(table, text):
    results = audit_gaps(from_table=table(text)).results
    assert [entry[gap] for entry in results for gap in GAPS] == pytest.approx([20.5, 10.5, 10, 14.5, 10, 4.5])


@pytest.mark.parametrize(
    ("rows", "phrases"),
    [
        ("a,80,60,70\nb,0.9,0.7,0.8\n", ["line 3", "'0.9'", "fraction"]),
        ("a,80,60,70\nb,90,,80\n", ["line 3", "src_to_tgt is empty"]),
        ("a,80,60,nan\n", ["line 2", "'nan'"]),
        ("a,800,60,70\n", ["'800'", "0 to 100"]),
        ("a,80,-60,70\n", ["'-60'"]),
        ("a,80,60,70\na,81,61,71\n", ["more than one row for a"]),
        (",80,60,70\n", ["line 2", "no model"]),
        ("a,,,\n", ["no row with accuracies"]),
    ],
)
def test_doubtful_cells_are_refused_by_line(audit, table, rows, phrases):
    assert audit("gaps", "--from-table", table(HEADER + rows)).refused(*phrases)


@pytest.mark.parametrize(
    ("row", "phrases"),
    [
        ("80,60,70", ["falls by 20.0", "is harder by 10.0", "and different by 10.0"]),
        ("70,75,90", ["rises by 5.0", "is easier by 20.0", "and different by 15.0"]),
        (
            "80,72,70",
            ["harder by 10.0", "served better by the source's training images than by its own, by 2.0"],
        ),
        ("80,80,80", ["no change", "not measurably harder or easier", "not measurably different"]),
        ("80,60,", ["falls by 20.0", "takes models trained on the target"]),
    ],
)
def test_the_conclusion_follows_the_signs(audit, table, row, phrases):
    closing = audit("gaps", "--from-table", table(f"{HEADER}a,{row}\n")).out.splitlines()[0]
    assert all(phrase in closing for phrase in phrases), closing


def test_a_table_and_datasets_exclude_each_other(audit, table):
    assert audit("gaps", "--from-table", table(HEADER), "--source", "digits").refused("--from-table")
    assert audit("gaps", "--source", "digits").refused("--target")


def test_the_screen_says_what_the_intervals_leave_out(audit):
    assert "which all models share" in " ".join(audit("gaps", "--from-table", "lu2020").out.split())


def test_two_models_are_no_reassurance_and_a_missing_file_is_named(audit, tmp_path):
    assert audit("gaps", "--from-table", tmp_path / "t.csv").refused("does not exist", "lu2020")
    (tmp_path / "t.csv").write_text(HEADER + "a,90,80,89.8\nb,80,71,79.5\n")
    assert "can hide a large gap" in audit_gaps(from_table=tmp_path / "t.csv").summary["conclusion"]
