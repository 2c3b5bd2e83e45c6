import pytest

from mismatch_audit import audit_gaps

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
