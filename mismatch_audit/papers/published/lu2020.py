"""The published figures of "Harder or Different?" (Lu et al. 2020), beside `gaps`.

lu2020.csv is the paper's Table 4, in percent. In 26 of its 34 rows the paper prints the two columns of models trained
on CIFAR-10 and the two of those trained on CIFAR-10.2 in each other's place. Its Tables 1 and 5 show that for all but
shufflenetv2, where it is inferred. The file has them put right.
"""

import csv
from pathlib import Path
from statistics import fmean

from mismatch_audit.core.blocks import Block, Cell, Table, number
from mismatch_audit.core.result import Result
from mismatch_audit.papers.gaps.keys import ACCURACIES, INTERVALS, GapsEntry, GapsSummary
from mismatch_audit.papers.published.beside import (
    Compared,
    beside,
    differs,
    official_name,
    training_differences,
)
from mismatch_audit.runtime.words import counted
from mismatch_audit.stats.gaps import GAPS

PAPER = "Lu et al. 2020"
TABLE_4 = Path(__file__).with_name("lu2020.csv")
TRAINING_SIZE = 10_000
FIGURE_1_SLOPES = {"cifar10.2": 1.34, "cifar10.1": 1.7}  # of models trained on all of CIFAR-10


def beside_gaps(result: Result[GapsEntry, GapsSummary]) -> list[Block]:
    """The mean gaps: of the same models if the paper has them all, and otherwise of all of its own."""
    if not _is_the_papers_study(result.summary):
        return []
    summary, options, table = result.summary, result.provenance["options"], _accuracies()
    ours = [entry["model"] for entry in result.results]
    theirs = ours if table.keys() >= set(ours) else list(table)
    columns: list[str] = list(INTERVALS)
    measured: list[Cell] = [
        number(line["mean"], ".1f") if (line := summary[gap]) else None for gap in INTERVALS
    ]
    published: list[Cell] = [
        number(fmean(table[model][a] - table[model][b] for model in theirs), ".1f") for a, b in GAPS.values()
    ]
    for fit in summary["fits"]:
        slope = FIGURE_1_SLOPES.get(_official(summary, fit["dataset"]) or "")
        if slope and fit["trained_on"] == "full" and len(theirs) == len(table):
            columns.append(f"slope on {fit['dataset']}")
            measured.append(number(fit["slope"], ".2f"))
            published.append(slope)
    differences = [
        "networks and recipes as docs/gaps.md rebuilds them" if theirs is ours else "other models",
        differs(options["size"], TRAINING_SIZE, "training sets of {}"),
        *training_differences(options),
        None if options["flips"] else "no flips",
        "another random subset of CIFAR-10",
    ]
    means = Compared(counted(len(ours), "model"), measured, published, counted(len(theirs), "model"))
    return beside(f"the mean gaps of {PAPER}", columns, [means], differences)


def accuracies_beside(result: Result[GapsEntry, GapsSummary]) -> list[Block]:
    """Of each model that the paper has too."""
    if not _is_the_papers_study(result.summary):
        return []
    table = _accuracies()
    compared = [
        Compared(
            entry["model"],
            [number(entry[cell], ".1f") for cell in ACCURACIES],
            [number(table[entry["model"]][cell], ".1f") for cell in ACCURACIES],
        )
        for entry in result.results
        if entry["model"] in table
    ]
    rows = [row for each in compared for row in each.rows]
    title = f"Accuracy in percent, beside Table 4 of {PAPER}"
    return [Table("published_accuracies", title, ["", *ACCURACIES], rows)] if rows else []


def _accuracies() -> dict[str, dict[str, float]]:
    rows = csv.DictReader(TABLE_4.read_text(encoding="utf-8").splitlines())
    return {row["model"]: {cell: float(row[cell]) for cell in ACCURACIES} for row in rows}


def _official(summary: GapsSummary, dataset: str) -> str | None:
    return official_name(dataset, summary.get("datasets", {}).get(dataset, {}))


def _is_the_papers_study(summary: GapsSummary) -> bool:
    names = _official(summary, summary["source"]), _official(summary, summary["target"])
    return names == ("cifar10", "cifar10.2")
