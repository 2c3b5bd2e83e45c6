"""How narrow a table can be on a page, in digits' widths. With less room, each of its rows becomes a card."""

import math
from typing import Literal

from rich.cells import cell_len

from mismatch_audit.core.blocks import Table, cell_text

_LONG_WORD = 14  # also in page.css
_LONGEST_FIGURE = 28
_CELL_PADDING = 1.5  # also in page.css
_BOLD = 1.15  # how much wider a heading is


def wrapping(text: str) -> Literal["unbroken", "long", "words"]:
    """A figure stays on one line, a long word such as a file name breaks anywhere, and the rest between words."""
    if len(text) <= _LONGEST_FIGURE and not any(map(str.isalpha, text)):
        return "unbroken"
    return "long" if _longest_word(text) > _LONG_WORD else "words"


def width(table: Table) -> int:
    columns = [
        max(
            [
                _BOLD * _narrowest(heading),
                *(_narrowest(cell_text(row[k])) for row in table.rows[: table.shown]),
            ]
        )
        for k, heading in enumerate(table.header)
    ]
    return math.ceil(sum(columns) + _CELL_PADDING * (len(columns) - 1))


def _narrowest(text: str) -> int:
    return len(text) if wrapping(text) == "unbroken" else min(_LONG_WORD, _longest_word(text))


def _longest_word(text: str) -> int:
    """A wide character, as those of Chinese are, counts twice."""
    return max(map(cell_len, text.split()), default=0)
