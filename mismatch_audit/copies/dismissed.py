"""`--not-copies`: the pairs that a reader marked as false on the page, and what is left of the links without them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from pathlib import Path

import numpy as np

from mismatch_audit.copies.aligning.standout import SAME_PICTURE
from mismatch_audit.copies.links import Links
from mismatch_audit.data.spreadsheet import NoRows, as_whole, read_spreadsheet
from mismatch_audit.runtime.errors import AuditError, check_format, listing, reading
from mismatch_audit.runtime.ownership import NOT_COPIES_FORMAT
from mismatch_audit.runtime.progress import say
from mismatch_audit.runtime.words import counted

_ID = re.compile(r"(?i)h[0-9a-f]{32}")
_REMEDY = "Give the file that the page's button saved"
Pairs = Sequence[tuple[bytes, bytes]]  # the hashes of two images' pixels


@dataclass(frozen=True)
class Mark:
    """A line of the list. Only the hashes count; the rest is for its reader."""

    line: int
    hashes: tuple[bytes, bytes]
    splits: tuple[str, str]
    files: tuple[str, str]


def image_id(pixel_hash: bytes) -> str:
    """An id that survives a new split or file name. Its letter keeps a spreadsheet from taking it for a number."""
    return f"h{pixel_hash.hex()}"


def read_marks(path: Path) -> list[Mark]:
    try:
        sheet = read_spreadsheet(path, ["id", "other_id"])
    except NoRows:  # every mark was taken back
        return []
    with reading(path, _REMEDY):
        versions = [int(as_whole(cell)) for cell in sheet.columns.get("format", ["1"])]
        check_format(path, max(versions), NOT_COPIES_FORMAT)
    marks = []
    for row, line in enumerate(sheet.lines):
        cells = {name: column[row] for name, column in sheet.columns.items()}
        a, b = cells["id"], cells["other_id"]
        if not (_ID.fullmatch(a) and _ID.fullmatch(b)):
            raise AuditError(f"{path}, line {line}, lacks the id of an image.\n{_REMEDY}.")
        splits, files = ((cells.get(name, ""), cells.get(f"other_{name}", "")) for name in ("split", "file"))
        marks.append(Mark(line, (bytes.fromhex(a[1:]), bytes.fromhex(b[1:])), splits, files))
    return marks


def among(file: Path, marks: Sequence[Mark], facts: np.ndarray, *, may_be_gone: bool) -> Pairs:
    """The pairs whose images both have these facts. It says which have not, and refuses a list of another dataset."""
    ids = {*facts["hash"].tolist(), *facts["first_hash"].tolist()}
    unknown = [mark.line for mark in marks if not ids.issuperset(mark.hashes)]
    if unknown and len(unknown) == len(marks) and not may_be_gone:
        raise AuditError(
            f"No pair of --not-copies {file} is in this dataset. Give the list that was saved from its page."
        )
    if unknown:
        pairs = counted(len(unknown), "pair is", "pairs are")
        say(f"--not-copies: {pairs} not here: line {listing(unknown)} of {file.name}.")
    return [mark.hashes for mark in marks if ids.issuperset(mark.hashes)]


def without_dismissed(links: Links, dismissed: Pairs) -> Links:
    numbers = np.concatenate(links.numbers)
    ends = np.column_stack([links.pairs["a"], links.pairs["b"]])
    marked = marked_pairs(dismissed, numbers, links.hashes[numbers], links.first_hashes)
    return replace(
        links, pairs=links.pairs[still_linked(ends, links.pairs["similarity"] >= SAME_PICTURE, marked)]
    )


def marked_pairs(dismissed: Pairs, numbers: np.ndarray, *ids: np.ndarray) -> set[frozenset[int]]:
    """The dismissed pairs, by the numbers of their images. Each array is by row.

    An id is an image's hash, or the one that an earlier release gave it.
    """
    wanted, by_id = set(chain(*dismissed)), defaultdict(set)
    for keys in ids:
        for number, key in zip(numbers.tolist(), keys.tolist(), strict=True):
            if key in wanted:
                by_id[key].add(number)
    return {frozenset(pair) for a, b in dismissed for pair in product(by_id[a], by_id[b])}


def still_linked(ends: np.ndarray, are_close: np.ndarray, marked: set[frozenset[int]]) -> np.ndarray:
    """Which of the (n, 2) links hold. If a is unrelated to b, then so is a close copy of a."""
    close = defaultdict(set)
    for a, b in ends[are_close].tolist():
        if frozenset((a, b)) not in marked:
            close[a].add(b)
            close[b].add(a)
    gone = set(marked)
    for pair in marked:
        a, b = min(pair), max(pair)
        ours, theirs = {a} | (close[a] - close[b]), {b} | (close[b] - close[a])
        gone |= {frozenset((x, y)) for x in ours for y in theirs}
    return np.array([frozenset(pair) not in gone for pair in ends.tolist()], bool)
