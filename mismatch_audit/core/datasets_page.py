"""The list of named datasets."""

from mismatch_audit.core.blocks import Block, Cell, Table, Text
from mismatch_audit.core.housekeeping import NamedEntry
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.result import Result


def blocks(result: Result[NamedEntry, NoSummary]) -> list[Block]:
    rows: list[list[Cell]] = [
        [r["dataset"], r["n_train"] or None, r["n_test"], r["downloaded"], r["about"]] for r in result.results
    ]
    return [
        Table("datasets", "Named datasets", ["name", "train", "test", "here", "about"], rows),
        Text("Each is downloaded on first use. A path serves wherever a name does.", "note"),
    ]
