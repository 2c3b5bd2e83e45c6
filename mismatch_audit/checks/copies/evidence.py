"""Counts, pairs and contact sheets of copies, and the groups that lie in two splits."""

from collections.abc import Sequence
from dataclasses import dataclass

from mismatch_audit.checks.commands.gates import searches_of
from mismatch_audit.checks.copies.keys import (
    Cleaned,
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
    scope,
    similarity_of,
)
from mismatch_audit.core.blocks import Block, Cell, Gallery, Table, Text, Tile, number
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.naming import file_suffix, split_names, what_was_read
from mismatch_audit.core.result import Result
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.repair.advice import repair
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted, short_name

_ROWS_SHOWN = 10


@dataclass(frozen=True)
class _Section:
    name: str  # of its files
    title: str
    pairs: Sequence[Likeness]
    examples: Sequence[Example]


def blocks(result: Result[LeaksEntry, NoSummary]) -> list[Block]:
    [entry], options = result.results, result.provenance["options"]
    found = [
        *evidence(entry),
        *what_was_read(entry, short_name(entry["dataset"])),
        *(Text(note, "warning") for note in entry["notes"]),
        *sentences(entry),
    ]
    if clean := entry["clean"]:
        return [
            *found,
            *_losses(clean),
            Text(f"Wrote {clean['output']}, without {counted(clean['removed'], 'leaked image')}."),
        ]
    return [*found, *repair([], entry, options)]


def _compared(entry: LeaksEntry) -> list[LeaksEntry | OtherLeaks]:
    return [pair for pair in searches_of(entry) if pair["n_train"] and pair["n_test"]]


def _sections(entry: LeaksEntry) -> list[_Section]:
    sections = []
    for pair in _compared(entry):
        reference, query = split_names(pair)
        name = "leaks" if pair is entry else f"leaks{file_suffix(pair)}"
        sections.append(_Section(name, f"{query} in {reference}", pair["pairs"], pair["examples"]["leaks"]))
    # The keys "train" and "test" of `duplicates` stand for the main pair, whatever its splits are called.
    main_pair = dict(zip(("train", "test"), split_names(entry), strict=True))
    absent = {side for side, size in (("train", entry["n_train"]), ("test", entry["n_test"])) if not size}
    for side, pairs in entry["duplicates"].items():
        if side not in absent:
            split, name = main_pair.get(side, side), f"duplicates_{side}"
            title = "within the dataset" if split == UNSPLIT else f"within {split}"
            sections.append(_Section(name, title, pairs, entry["examples"][name]))
    for place, (other, found) in enumerate(entry["against"].items(), 1):
        name = f"against_{place}"
        sections.append(_Section(name, f"in {short_name(other)}", found, entry["examples"][name]))
    return sections


def evidence(entry: LeaksEntry) -> list[Block]:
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
    title = f"{short_name(entry['dataset'])}: copies {how}"
    found: list[Block] = [
        Table("copies", title, ["copies", "images", "exact", "near", "conflicting labels"], rows),
        Text(f"Each count is of images, each with its closest copy. {clusters_text(entry)}".strip(), "note"),
    ]
    if entry.get("review"):
        found.append(review(entry, sum(len(section.pairs) for section in sections)))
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
        title = f"Leaked {query} images, conflicting labels first"
        header = [query, reference, *(["similarity", "change"] if is_aligned(entry) else ["SSIM"])]
        tables.append(Table(f"pairs{suffix}", title, header, rows, _ROWS_SHOWN))
    if len(classes := entry.get("by_class", [])) > 1:
        rows = [
            [each["name"], each["leaked"], each["images"], number(each["leaked"] / each["images"], ".1%")]
            for each in classes
        ]
        title = f"{query} images with a copy in {reference}, by class"
        tables.append(
            Table(f"leaks_by_class{suffix}", title, ["class", "leaked", "of", "share"], rows, _ROWS_SHOWN)
        )
    if groups := entry.get("groups"):
        rows = [[group["group"], group["n_query"], group["n_reference"]] for group in groups]
        title, header = f"Groups in both {query} and {reference}", ["group", f"in {query}", f"in {reference}"]
        tables.append(Table(f"shared_groups{suffix}", title, header, rows, _ROWS_SHOWN))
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
    details = "\n".join(filter(None, (change_text(example), labels)))
    return f"{example['indices'][0]}, {example['indices'][1]}: {likeness}\n{details}"


def sentences(entry: LeaksEntry) -> list[Text]:
    name, compared = short_name(entry["dataset"]), _compared(entry)
    found = [text for pair in compared for text in _findings(pair, name)]
    clean = [split_names(pair) for pair in compared if not pair["pairs"]]
    if len(clean) == 1:
        [(reference, query)] = clean
        found.append(
            Text(f"{name}: no {query} image was found to be a copy of a {reference} image.", "clear")
        )
    elif clean:
        pairs = listing((f"{query} in {reference}" for reference, query in clean), 10)
        found.append(Text(f"{name}: no copies were found of {pairs}.", "clear"))
    if not compared:
        copies = counted(sum(map(len, entry["duplicates"].values())), "image is a copy", "images are copies")
        found.append(Text(f"{name}: {copies} of another. It has one split."))
    elif entry.get("grouped") and not any(pair.get("shared_groups") for pair in compared):
        found.append(Text(f"{name}: no group lies in two of these splits.", "clear"))
    for other, matches in entry["against"].items():
        text = f"{name}: {counted(len(matches), 'image')} found in {short_name(other)}."
        found.append(Text(text, "finding" if matches else "clear"))
    return [*found, *scope(entry, name)]


def _findings(entry: LeaksEntry | OtherLeaks, name: str) -> list[Text]:
    reference, query = split_names(entry)
    found = []
    if leaked := len(entry["pairs"]):
        how = "" if is_aligned(entry) else f" (SSIM over {entry['ssim']:g})"
        text = (
            f"{name}: {leaked:,} of {entry['n_test']:,} {query} images ({leaked / entry['n_test']:.2%}) "
            f"{'is a copy' if leaked == 1 else 'are copies'} of a {reference} image: "
            f"{entry['n_exact']:,} exact, {entry['n_near']:,} near{how}."
        )
        found.append(Text(text, "finding"))
    if groups := entry.get("groups"):
        images = sum(group["n_query"] for group in groups)
        text = (
            f"{name}: {counted(len(groups), 'group has', 'groups have')} images in both {query} and {reference}. "
            f"That touches {images:,} of the {entry['n_test']:,} {query} images."
        )
        found.append(Text(text, "finding"))
    return found


def _losses(clean: Cleaned) -> list[Table]:
    rows: list[list[Cell]] = [
        [loss["name"], loss["split"], loss["removed"], loss["left"]] for loss in clean.get("by_class", [])
    ]
    header = ["class", "split", "removed", "left"]
    return [Table("removed", "What each class lost", header, rows, 2 * _ROWS_SHOWN)] if rows else []
