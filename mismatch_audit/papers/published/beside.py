"""Measured figures beside published ones, with what differs in the method."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mismatch_audit.core.blocks import Block, Cell, Table, Text
from mismatch_audit.core.keys import Contents


@dataclass(frozen=True)
class Compared:
    subject: str  # such as a dataset or a model
    measured: Sequence[Cell]
    published: Sequence[Cell]
    published_subject: str | None = None  # if the paper's figures are of something else

    @property
    def rows(self) -> list[list[Cell]]:
        theirs = self.published_subject or self.subject
        return [[f"{self.subject}, here", *self.measured], [f"{theirs}, published", *self.published]]


def official_name(dataset: str, read: Contents) -> str | None:
    """The name of a dataset whose files were checked against the official ones. A folder called `svhn` has none."""
    return dataset.lower() if read.get("layout") == "a named dataset" else None


def beside(
    source: str, columns: Sequence[str], compared: Sequence[Compared], differences: Iterable[str | None]
) -> list[Block]:
    """`source` is the paper's table or figure. Empty `differences` are left out."""
    if not compared:
        return []
    rows = [row for each in compared for row in each.rows]
    listed = "; ".join(dict.fromkeys(filter(None, differences)))
    note = f"Unlike the paper: {listed}." if listed else "The method is the paper's, as far as it is stated."
    return [Table("published", f"Beside {source}", ["", *columns], rows), Text(note, "note")]


def differs(here: object, there: object, wording: str = "{}") -> str | None:
    """Such as "subsets of 500, not 10,000". None if the two are equal."""
    ours, theirs = (f"{each:,}" if isinstance(each, int) else str(each) for each in (here, there))
    return None if here == there else f"{wording.format(ours)}, not {theirs}"


def training_differences(options: Mapping[str, Any]) -> list[str | None]:
    changed = [name for name in ("epochs", "batch_size", "resolution") if options.get(name)]
    flags = [f"--{name.replace('_', '-')} {options[name]:g}" for name in changed]
    return [differs(options["preset"], "paper", "--preset {}"), *flags]
