"""A table as CSV, Markdown and LaTeX. In each, users' text stays text."""

import csv
import io
import re
from collections.abc import Sequence

from mismatch_audit.core.blocks import Cell, Number, Table, cell_text, printable
from mismatch_audit.data.spreadsheet import inert

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's closing \\ this would be read as a length, and * as a variant
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "′": "$'$",
    "″": "$''$",
    "→": r"$\to$",
    "−": "$-$",
    "–": "--",
}


def csv_line(cells: Sequence[Cell]) -> str:
    def value(cell: Cell) -> object:
        if isinstance(cell, str):
            return inert(printable(cell))
        return cell.value if isinstance(cell, Number) else cell

    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerow(map(value, cells))
    return buffer.getvalue()


def to_csv(table: Table) -> str:
    return "".join(map(csv_line, [table.header, *table.rows]))


def _texts(table: Table) -> list[list[str]]:
    rows = [table.header, *table.rows[: table.shown]]
    return [[printable(cell_text(cell)).replace("\n", " ") for cell in row] for row in rows]


def to_markdown(table: Table) -> str:
    rows = [[re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text) for text in row] for row in _texts(table)]
    rows.insert(1, ["--:" if numeric else "---" for numeric in table.numeric])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def to_latex(table: Table) -> str:
    """A tabular for the booktabs package."""
    rows = [
        " & ".join(text.translate(str.maketrans(_LATEX)) for text in row) + r" \\" for row in _texts(table)
    ]
    begin = r"\begin{tabular}{" + "".join("r" if numeric else "l" for numeric in table.numeric) + "}"
    return "\n".join(
        [begin, r"\toprule", rows[0], r"\midrule", *rows[1:], r"\bottomrule", r"\end{tabular}", ""]
    )
