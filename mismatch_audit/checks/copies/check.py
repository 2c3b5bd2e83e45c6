"""The findings of `copies`. Across splits they fail. Within a split they are a note, unless their labels differ."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mismatch_audit.checks.copies.entry import run
from mismatch_audit.checks.copies.evidence import evidence
from mismatch_audit.checks.copies.keys import (
    Duplicate,
    FoundElsewhere,
    Leak,
    LeaksEntry,
    Likeness,
    OtherLeak,
    OtherLeaks,
)
from mismatch_audit.checks.copies.words import (
    change_text,
    dismissed_text,
    is_aligned,
    searches_of,
    similarity_of,
    split_of_side,
)
from mismatch_audit.core.check import Check, Given, Skipped
from mismatch_audit.core.finding import Cure, Finding, Row
from mismatch_audit.core.keys import PlacedImage
from mismatch_audit.core.naming import split_names, spoken_names
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.runtime.words import counted, joined, short_name, spoken


def findings(entry: LeaksEntry, options: Given) -> Iterator[Finding | Skipped]:
    by_reference = defaultdict(list)
    for pair in searches_of(entry):
        if pair["pairs"]:
            by_reference[split_names(pair)[0]].append(pair)
    for reference, pairs in by_reference.items():
        yield _across(reference, pairs)
    yield from _against(entry)
    yield from _within(entry)
    if dismissed := entry.get("dismissed"):
        yield Finding("copies", "note", dismissed_text(dismissed), dismissed)
    if not is_aligned(entry):
        looked = "exact copies" if entry["ssim"] == 1 else "copies that lie pixel on pixel"
        yield Finding("copies", "note", f"With --ssim {entry['ssim']:g}, only {looked} were looked for.", 0)
    for split, indices in entry.get("blank", {}).items():
        if 2 * len(indices) > (size := entry["split_sizes"][split]):
            images = "images" if split == UNSPLIT else f"{spoken(split)} images"
            yield Skipped(
                f"{len(indices):,} of {size:,} {images} look blank, so near copies of them cannot be told"
            )


def _across(reference: str, pairs: Sequence[LeaksEntry | OtherLeaks]) -> Finding:
    """The images of all later splits that are copies of this one's."""
    order = list(pairs[0].get("split_sizes", ["test"]))
    pairs = sorted(pairs, key=lambda pair: order.index(split_names(pair)[1]))
    queries = [split_names(pair)[1] for pair in pairs]
    rows = [_leak_row(leak, *split_names(pair)) for pair in pairs for leak in pair["pairs"]]
    shares = [
        f"{len(pair['pairs']):,} of {pair['n_test']:,} {spoken_names(pair)[1]} images" for pair in pairs
    ]
    source = spoken(reference)
    copies = f"is a copy of a {source} image" if len(rows) == 1 else f"are copies of {source} images"
    message = f"{joined(shares, 'images of {} more splits')} {copies}."
    if conflicts := sum(pair["n_conflicting"] for pair in pairs):
        message += f" {counted(conflicts, 'has another label than its copy', 'have other labels than their copies')}."
    return Finding("copies", "fail", message, len(rows), [reference, *queries], rows, cure=Cure.SEPARATE)


def _against(entry: LeaksEntry) -> Iterator[Finding]:
    for name, matches in entry["against"].items():
        rows = [_row_elsewhere(each, split_of_side(entry, each["split"]), name) for each in matches]
        if rows:
            message = (
                f"{counted(len(rows), 'image is', 'images are')} in {short_name(name)} too{_by_split(rows)}."
            )
            flags = ["--against", name]
            yield Finding(
                "copies", "fail", message, len(rows), _splits(rows), rows, cure=Cure.DROP, flags=flags
            )


def _within(entry: LeaksEntry) -> Iterator[Finding]:
    conflicting: list[Row] = []
    agreeing: list[Row] = []
    for side, duplicates in entry["duplicates"].items():
        split = split_of_side(entry, side)
        for each in duplicates:
            (conflicting if each["conflict"] else agreeing).append(_duplicate_row(each, split))
    where = "" if list(entry.get("split_sizes", [])) == [UNSPLIT] else " in the same split"
    if rows := conflicting:
        subject = counted(
            len(rows), "image has another label than its copy", "images have other labels than their copies"
        )
        yield Finding("copies", "warn", f"{subject}{where}{_by_split(rows)}.", len(rows), _splits(rows), rows)
    if rows := agreeing:
        message = f"{counted(len(rows), 'image repeats', 'images repeat')} another{where}{_by_split(rows)}."
        yield Finding("copies", "note", message, len(rows), _splits(rows), rows, cure=Cure.SEPARATE)


def _splits(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(row.image["split"] for row in rows))


def _by_split(rows: Sequence[Row]) -> str:
    """Such as ": 12 in train and 3 in test"."""
    counts = Counter(row.image["split"] for row in rows)
    if len(counts) > 1:
        return ": " + joined([f"{count:,} in {spoken(split)}" for split, count in counts.items()])
    return "" if UNSPLIT in counts else f" ({spoken(next(iter(counts)))})"


def _place(split: str, index: int, path: str | None) -> PlacedImage:
    return {"split": split, "index": index, "path": path}


def _leak_row(leak: Leak | OtherLeak, reference: str, query: str) -> Row:
    if "test_index" in leak:
        image = _place(query, leak["test_index"], leak["test_path"])
        other = _place(reference, leak["train_index"], leak["train_path"])
    else:
        image = _place(query, leak["query_index"], leak["query_path"])
        other = _place(reference, leak["reference_index"], leak["reference_path"])
    return Row(image, other, _detail(leak, f"in {reference}"))


def _duplicate_row(pair: Duplicate, split: str) -> Row:
    other = _place(split, pair["other_index"], pair["other_path"])
    return Row(_place(split, pair["index"], pair["path"]), other, _detail(pair, "in the same split"))


def _row_elsewhere(pair: FoundElsewhere, split: str, dataset: str) -> Row:
    """The copy has no split, since it lies in none of ours."""
    other = _place("", pair["other_index"], pair.get("found_as") or pair["other_path"])
    return Row(_place(split, pair["index"], pair["path"]), other, _detail(pair, f"in {short_name(dataset)}"))


def _detail(pair: Likeness, where: str) -> str:
    kind = f"exact copy {where}" if pair["exact"] else f"copy {where}, similarity {similarity_of(pair):.3f}"
    return ", ".join(filter(None, [kind, change_text(pair), "another label" if pair["conflict"] else ""]))


CHECK = Check("copies", "Are there copies?", run, findings, evidence)
