"""What a report is made of. Each command's `blocks(result)` returns these, and every output is drawn from them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Literal

from mismatch_audit.runtime.words import counted, wrapped

if TYPE_CHECKING:
    import matplotlib.figure

# Okabe and Ito's palette, which the colour-blind can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MOST_OF_A_KIND = 3  # lines of one check and outcome, in a terminal
_SCREEN_COLUMNS, _SCREEN_LINES = 100, 25
_INDENT = 18  # of a finding's text in a terminal, at most
_NUMERIC_TEXT = re.compile(r"[-+\d.,%±/\[\] ]+")

Style = Literal["plain", "heading", "note", "warning", "finding", "clear", "command", "quote", "read"]


@dataclass(frozen=True)
class Text:
    """Plain text, never markup.

    `finding` and `clear` are verdicts, and `command` is a line to run. `read` says what was read, which a terminal
    has shown already.
    """

    text: str
    style: Style = "plain"


@dataclass(frozen=True)
class Section(Text):
    """The heading of a check's evidence, to which its findings link. Made by `section`."""

    check: str = ""
    length: int = 0  # how many of the following blocks are its own


@dataclass(frozen=True)
class Number:
    """A cell that shows as `text`, and goes to CSV as its value."""

    value: float
    text: str


Cell = str | int | float | Number | None


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    shown: int | None = None  # rows in the terminal and on the page; 0 makes it a CSV file only
    columns: int | None = None  # how many of them are shown there; the files have all
    hidden: bool = False  # only in its files, as a table of zeros is
    saved: bool = True  # whether it has files

    @property
    def visible(self) -> bool:
        return self.shown != 0 and not self.hidden

    def as_shown(self) -> "Table":
        return replace(
            self, header=self.header[: self.columns], rows=[row[: self.columns] for row in self.rows]
        )

    @property
    def numeric(self) -> list[bool]:
        """Which columns are set flush right: all but the first, unless they hold only words."""

        def is_numeric(cell: Cell) -> bool:
            return cell is not None and (not isinstance(cell, str) or bool(_NUMERIC_TEXT.fullmatch(cell)))

        rows = self.rows[: self.shown]
        return [k > 0 and any(is_numeric(row[k]) for row in rows) for k in range(len(self.header))]


@dataclass(frozen=True)
class Figure:
    name: str  # of its files
    caption: str
    draw: "Callable[[matplotlib.figure.Figure], None]"  # onto an empty figure, already styled
    size: tuple[float, float] = (6.4, 3.6)  # inches
    saved: bool = True


@dataclass(frozen=True)
class Tile:
    images: Sequence[str]  # base64 PNG or JPEG, shown side by side
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    """Also written as a contact sheet."""

    name: str  # of its file
    caption: str
    tiles: Sequence[Tile]
    on_page: bool = True
    saved: bool = True
    large: bool = False  # on the page, for pictures with something drawn on them


@dataclass(frozen=True)
class ShownPair:
    images: Sequence[str]  # none for a pair beyond the page's limit
    captions: Sequence[str]
    likeness: str
    labels: tuple[str, ...]  # the page filters by these three
    splits: str
    similarity: float
    record: Sequence[Cell]  # its line in the saved list; empty if it cannot be marked


@dataclass(frozen=True)
class Review:
    """Pairs of images that the page's reader can filter, and mark as false."""

    title: str
    note: str
    header: Sequence[str]  # of the saved list
    pairs: Sequence[ShownPair]
    measure: str = "Similarity"  # what the pairs' `similarity` is
    marked: bool = False  # whether they were marked in an earlier round

    @property
    def labels(self) -> list[str]:
        return sorted({label for pair in self.pairs for label in pair.labels})


@dataclass(frozen=True)
class Line:
    outcome: Literal["fail", "warn", "note", "passed", "skipped"]
    check: str  # or several, where there is no text
    text: str = ""
    is_minor: bool = False  # whether a full screen can do without it

    @property
    def height(self) -> int:
        return _height(self.text, _SCREEN_COLUMNS - max(_INDENT, len(self.check) + 8))

    @property
    def tag(self) -> str:
        return {"fail": "FAIL", "warn": "WARN", "note": "note", "passed": "ok", "skipped": "--"}[self.outcome]


@dataclass(frozen=True)
class Outcomes:
    """What the checks found, a line each."""

    lines: Sequence[Line]

    def shortened(self, room: int) -> "Outcomes":
        """Of many lines of one kind, as among ten sites, the first and a count of the rest.

        If that is still more than `room` lines of a terminal, minor ones are left out from the last.
        """
        lines = []
        for (outcome, check), same in groupby(self.lines, key=lambda line: (line.outcome, line.check)):
            first, *rest = same
            more = Line(outcome, check, f"And {len(rest):,} more, which --verbose lists.")
            lines += [first, more] if len(rest) >= _MOST_OF_A_KIND else [first, *rest]
        notes: list[Line] = []
        for line in [line for line in reversed(lines) if line.is_minor]:
            if sum(each.height for each in lines) + bool(notes) <= room:
                break
            lines.remove(line)
            notes += [line] * (line.outcome == "note")
        if notes:
            checks = ", ".join(dict.fromkeys(line.check for line in reversed(notes)))
            place = sum(line.outcome in ("fail", "warn", "note") for line in lines)
            lines.insert(
                place, Line("note", checks, f"{counted(len(notes), 'note')}, which --verbose prints.")
            )
        return Outcomes(lines)


@dataclass(frozen=True)
class Fold:
    """What follows is on the page, and in a terminal only under --verbose."""


Block = Text | Table | Figure | Gallery | Review | Outcomes | Fold


def section(title: str, check: str, blocks: Sequence[Block]) -> list[Block]:
    """A page folds it away if the check has no finding."""
    return [Section(title, "heading", check, len(blocks)), *blocks] if blocks else []


def above_the_fold(blocks: Sequence[Block]) -> list[Block]:
    above = list(takewhile(lambda block: not isinstance(block, Fold), blocks))
    # Three lines go to the gaps around the outcomes, and to the last line, which says where the evidence is.
    room = _SCREEN_LINES - 3 - sum(_height(block.text) for block in above if isinstance(block, Text))
    return [block.shortened(room) if isinstance(block, Outcomes) else block for block in above]


def _height(text: str, columns: int = _SCREEN_COLUMNS) -> int:
    return wrapped(text, max(columns, _INDENT)).count("\n") + 1


def cell_text(cell: Cell) -> str:
    if isinstance(cell, Number):
        return cell.text
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int):
        return f"{cell:,}"
    if isinstance(cell, float):
        return f"{cell:.4g}"
    return "–" if cell is None else cell


def number(value: float | None, spec: str) -> Number | None:
    return None if value is None else Number(value, format(value, spec))


def mean_sd(values: Sequence[float] | None, digits: int = 3) -> str | None:
    if not values:
        return None
    spread = f" ± {stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{fmean(values):.{digits}f}{spread}"


def confidence_level(alpha: float) -> str:
    """Such as "95%"."""
    return f"{100 * (1 - alpha):g}%"


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
