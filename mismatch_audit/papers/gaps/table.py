"""`audit gaps --from-table`: the analysis of accuracies that were measured elsewhere."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mismatch_audit.core.keys import Provenance
from mismatch_audit.core.result import Result, provenance
from mismatch_audit.data.spreadsheet import Spreadsheet, read_spreadsheet
from mismatch_audit.papers.gaps.analysis import OVER_MODELS, analyse
from mismatch_audit.papers.gaps.keys import ACCURACIES, GapsEntry, GapsSummary
from mismatch_audit.papers.published.lu2020 import PAPER, TABLE_4
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.files import file_hash
from mismatch_audit.runtime.options import Options

REQUIRED = ("model", "src_to_src", "src_to_tgt")
SYNONYMS = {"acc_50k_src": "full_to_src", "acc_50k_tgt": "full_to_tgt"}
SUMMARY_ROWS = {"mean", "average", "avg", "median", "std", "sd", "min", "max", "sum", "total"}
# No accuracy reaches a thousand, so a comma can only be a decimal comma.
_NUMBER = re.compile(r"\+?((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(%?)", re.IGNORECASE)


@dataclass(frozen=True)
class Accuracy:
    value: float
    percent_sign: bool
    place: str  # for messages


def gaps_from_table(path: Path, alpha: float) -> Result[GapsEntry, GapsSummary]:
    """`lu2020` is that paper's table, unless there is a file of that name."""
    published = str(path).lower() == TABLE_4.stem and not path.is_file()
    file = TABLE_4 if published else path
    if not file.exists():
        raise AuditError(
            f"Cannot read {path}: it does not exist. For the paper's table, pass --from-table lu2020."
        )
    sheet = read_spreadsheet(file, REQUIRED, SYNONYMS)
    names = sheet.columns["model"]
    present = [cell for cell in ACCURACIES if cell in sheet.columns]
    rows = [
        row
        for row, name in enumerate(names)
        if name.casefold().rstrip(":") not in SUMMARY_ROWS and any(sheet.columns[c][row] for c in present)
    ]
    models = [names[row] for row in rows]
    if not rows:
        raise AuditError(f"{path} has no row with accuracies.")
    if "" in models:
        raise AuditError(
            f"{path}, line {sheet.lines[rows[models.index('')]]}, has no model. Name it, or remove it."
        )
    if repeated := [name for name, count in Counter(models).items() if count > 1]:
        raise AuditError(f"{path} has more than one row for {listing(repeated)}. Average or rename them.")

    filled = [cell for cell in present if cell in REQUIRED or any(sheet.columns[cell][row] for row in rows)]
    readings = {cell: [_read(path, sheet, cell, row) for row in rows] for cell in filled}
    scale = _percent_per_unit([reading for column in readings.values() for reading in column])
    cells: dict[str, np.ndarray] = {
        cell: scale * np.array([[reading.value for reading in column]]) for cell, column in readings.items()
    }
    results, findings = analyse(models, cells, {"tgt": "target"}, alpha, covers=OVER_MODELS)

    notes = ["No accuracy is above 1, so they were read as fractions."] if scale == 100 else []
    if published:
        notes.append(f"They are published: Table 4 of {PAPER}, with its swapped columns put right.")
    if skipped := [line for row, line in enumerate(sheet.lines) if row not in rows]:
        notes.append(f"Lines left out, as summaries or for having no accuracy: {listing(skipped)}.")
    summary: GapsSummary = {
        "source": "source",
        "target": "target",
        "n_test": None,
        "jobs": [],
        "notes": notes,
        "warnings": [],
        **findings,
        "label_check": [],
    }
    made: Provenance = {
        **provenance(Options(), from_table=path, alpha=alpha),
        "data": {"table": file_hash(file)},
    }
    return Result("gaps", made, results, summary)


def _read(path: Path, sheet: Spreadsheet, cell: str, row: int) -> Accuracy:
    text = sheet.columns[cell][row]
    place = f"{path}, line {sheet.lines[row]}: {sheet.headings[cell]} is {repr(text) if text else 'empty'}"
    match = _NUMBER.fullmatch(text)
    if not match or (value := float(match[1].replace(",", "."))) > 100:
        raise AuditError(f"{place}.\nGive an accuracy from 0 to 100, or remove the row or the column.")
    return Accuracy(value, bool(match[2]), place)


def _percent_per_unit(readings: list[Accuracy]) -> int:
    """1 for a table in percent and 100 for one in fractions. One that could be both is refused."""
    if not any(reading.percent_sign or reading.value > 1 for reading in readings):
        return 100
    for reading in readings:
        if 0 < reading.value <= 1 and not reading.percent_sign:
            raise AuditError(
                f"{reading.place}, which may be a fraction, while other cells are in percent.\n"
                "Use one unit throughout, or add a percent sign if it is one."
            )
    return 1
