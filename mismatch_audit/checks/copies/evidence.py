"""Counts, pairs and contact sheets of copies."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from mismatch_audit.checks.copies import neighbours
from mismatch_audit.checks.copies.keys import (
    Example,
    Leak,
    LeaksEntry,
    Likeness,
    OtherLeak,
    OtherLeaks,
)
from mismatch_audit.checks.copies.review_page import review
from mismatch_audit.checks.copies.words import (
    change_text,
    clusters_text,
    flattened,
    is_aligned,
    scope_text,
    searches_of,
    similarity_of,
    split_of_side,
)
from mismatch_audit.checks.review import earlier_review
from mismatch_audit.core.blocks import Block, Cell, Gallery, Table, Text, Tile, number
from mismatch_audit.core.naming import file_suffix, split_names
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.runtime.words import capital, short_name

_ROWS_SHOWN = 10


@dataclass(frozen=True)
class _Section:
    name: str  # of its files
    title: str
    pairs: Sequence[Likeness]
    examples: Sequence[Example]


def _compared(entry: LeaksEntry) -> list[LeaksEntry | OtherLeaks]:
    return [pair for pair in searches_of(entry) if pair["n_train"] and pair["n_test"]]


def _sections(entry: LeaksEntry) -> list[_Section]:
    sections = []
    for pair in _compared(entry):
        reference, query = split_names(pair)
        name = "leaks" if pair is entry else f"leaks{file_suffix(pair)}"
        sections.append(_Section(name, f"{query} in {reference}", pair["pairs"], pair["examples"]["leaks"]))
    absent = {side for side, size in (("train", entry["n_train"]), ("test", entry["n_test"])) if not size}
    for side, pairs in entry["duplicates"].items():
        if side not in absent:
            split, name = split_of_side(entry, side), f"duplicates_{side}"
            title = "within the dataset" if split == UNSPLIT else f"within {split}"
            sections.append(_Section(name, title, pairs, entry["examples"][name]))
    for place, (other, found) in enumerate(entry["against"].items(), 1):
        name = f"against_{place}"
        sections.append(_Section(name, f"in {short_name(other)}", found, entry["examples"][name]))
    return sections


def counts(entry: LeaksEntry) -> Table:
    sections = _sections(entry)
    rows: list[list[Cell]] = [
        [
            section.title,
            len(section.pairs),
            sum(pair["exact"] for pair in section.pairs),
            sum(not pair["exact"] for pair in section.pairs),
            sum(pair["conflict"] for pair in section.pairs),
        ]
        for section in sections
    ]
    how = "once aligned" if is_aligned(entry) else f"at SSIM over {entry['ssim']:g}"
    header, empty = (
        ["copies", "images", "exact", "near", "conflicting labels"],
        not any(row[1] for row in rows),
    )
    return Table("copies", f"Images with a copy, {how}", header, rows, hidden=empty)


def evidence(entry: LeaksEntry) -> list[Block]:
    return [counts(entry), *pairs_shown(entry)]


def pairs_shown(entry: LeaksEntry) -> list[Block]:
    sections = _sections(entry)
    found: list[Block] = [Text(f"{clusters_text(entry)} {scope_text(entry)}".strip(), "note")]
    if entry.get("review"):
        found.append(review(entry, sum(len(section.pairs) for section in sections)))
    found += earlier_review(entry.get("marked", []))
    for pair in _compared(entry):
        found += _leak_tables(pair, "" if pair is entry else file_suffix(pair))
    for section in sections:
        if not section.pairs:
            continue
        records = list(map(flattened, section.pairs))
        cells = [list(record.values()) for record in records]
        found.append(Table(section.name, section.title, list(records[0]), cells, shown=0))
        tiles = [Tile(example["images"], _caption(example)) for example in section.examples]
        caption = f"Copies ({section.title}): {len(tiles)} of {len(section.pairs):,}, from the most alike to the least."
        found.append(Gallery(section.name, caption, tiles, on_page="review" not in entry))
    if passing := entry.get("passing"):
        found.append(neighbours.gallery(passing, entry["against"], entry["ssim"]))
    return found


def _leak_tables(entry: LeaksEntry | OtherLeaks, suffix: str) -> list[Table]:
    reference, query = split_names(entry)
    tables = []
    pairs: list[Leak | OtherLeak] = [*entry["pairs"]]
    if pairs:
        rows: list[list[Cell]] = [
            [
                *_images(pair),
                "exact" if pair["exact"] else number(similarity_of(pair), ".3f"),
                *([change_text(pair)] if is_aligned(entry) else []),
            ]
            for pair in sorted(pairs, key=lambda pair: (not pair["conflict"], -similarity_of(pair)))
        ]
        title = f"{capital(query)} images with a copy in {reference}, conflicting labels first"
        header = [query, reference, *(["similarity", "change"] if is_aligned(entry) else ["SSIM"])]
        tables.append(Table(f"pairs{suffix}", title, header, rows, _ROWS_SHOWN))
    if len(classes := entry.get("by_class", [])) > 1:
        rows = [
            [each["name"], each["leaked"], each["images"], number(each["leaked"] / each["images"], ".1%")]
            for each in classes
        ]
        title = f"{capital(query)} images with a copy in {reference}, by class"
        tables.append(
            Table(f"leaks_by_class{suffix}", title, ["class", "leaked", "of", "share"], rows, _ROWS_SHOWN)
        )
    return tables


def _images(pair: Leak | OtherLeak) -> list[str]:
    def image(index: int, label: str | None, path: str | None) -> str:
        return (path or f"row {index}") + (f" ({label})" if label else "")

    if "test_index" in pair:
        return [
            image(pair["test_index"], pair["test_label"], pair["test_path"]),
            image(pair["train_index"], pair["train_label"], pair["train_path"]),
        ]
    return [
        image(pair["query_index"], pair["query_label"], pair["query_path"]),
        image(pair["reference_index"], pair["reference_label"], pair["reference_path"]),
    ]


def _caption(example: Example) -> str:
    likeness = "exact" if example["exact"] else f"{similarity_of(example):.3f}"
    labels = " ≠ ".join(dict.fromkeys(label for label in example["labels"] if label))
    images = zip(example["indices"], example.get("paths", [None, None]), strict=True)
    names = [PurePath(path).name if path else f"row {index}" for index, path in images]
    return "\n".join([*names, ", ".join(filter(None, (likeness, change_text(example), labels)))])
