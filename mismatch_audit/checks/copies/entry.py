"""The copies between splits, within each split and in other datasets, as an entry of a result."""

from mismatch_audit.checks.copies.keys import FoundElsewhere, LeakCounts, LeaksEntry, OtherLeaks
from mismatch_audit.checks.copies.neighbours import passing
from mismatch_audit.checks.copies.pairs import (
    as_duplicate,
    as_leak,
    as_other_leak,
    blank_keys,
    by_class,
    cluster_keys,
    examples,
)
from mismatch_audit.checks.copies.review import review_keys
from mismatch_audit.checks.groups.entry import pair_groups
from mismatch_audit.checks.review import marked_earlier
from mismatch_audit.copies.by_aligning import AlignedSearch
from mismatch_audit.copies.search import Copy, Search, searched_rows, searched_splits
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.description import modes_of, pair_keys
from mismatch_audit.core.shown import paths_below
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.data.table.comparison import every_pair
from mismatch_audit.data.table.dataset import Dataset


def copies_against(search: Search, other: Search) -> list[Copy]:
    """Every image of ours against every image of theirs, as CIFAR-10.2's candidates were checked."""
    found = [
        copy
        for ours in searched_splits(search.dataset)
        for theirs in searched_splits(other.dataset)
        for copy in search.between(ours, theirs, other)
    ]
    # Each image keeps its closest match, which sorts last.
    best = {copy.row: copy for copy in sorted(found, key=lambda copy: (copy.exact, copy.similarity))}
    return sorted(best.values(), key=lambda copy: (_side_of(search.dataset, copy.row), copy.row))


def run(audit: Audit) -> LeaksEntry:
    """The main pair's entry, with the other pairs' under `others`. Copies within splits are all in the main one."""
    dataset, search = audit.dataset, audit.search
    between = {
        (pair.reference, pair.query): search.between(pair.query, pair.reference)
        for pair in every_pair(dataset)
    }
    within = {split: search.within(split) for split in searched_splits(dataset)}
    reference, query = dataset.sides
    main = between.get((reference or "", query or ""), [])
    entry: LeaksEntry = {
        **_counts(search, reference, query, main),
        "modes": modes_of(dataset, search.measurements, searched_rows(dataset)),
        "pairs": [as_leak(copy, dataset) for copy in main],
        "others": [
            _other_pair(search, *pair, found) for pair, found in between.items() if pair != dataset.sides
        ],
    }
    if isinstance(search, AlignedSearch):
        entry |= {"clusters": cluster_keys(search), "blank": blank_keys(search)}
    by_side: dict[str, list[Copy]] = {"train": [], "test": []}
    by_side |= {_side_name(dataset, split): found for split, found in within.items()}
    for side, found in by_side.items():
        entry["duplicates"][side] = [as_duplicate(copy, dataset, dataset) for copy in found]
        entry["examples"][f"duplicates_{side}"] = examples(found, search, search)
    leaks = [(found, search) for found in between.values()]
    for number, (name, other) in enumerate(audit.against.items(), 1):
        found = copies_against(search, other.search)
        entry["against"][name] = _found_elsewhere(found, dataset, other.dataset)
        entry["examples"][f"against_{number}"] = examples(found, search, other.search)
        leaks.append((found, other.search))
    if audit.against and search.method == "ssim" and search.ssim < 1:
        copied = {copy.row for found, _ in leaks[len(between) :] for copy in found}
        entry["passing"] = passing(
            search, {name: each.search for name, each in audit.against.items()}, copied
        )
    duplicates = [(found, search) for found in within.values()]
    entry["review"], entry["review_rest"] = review_keys(search, leaks, duplicates)
    entry["marked"] = marked_earlier(audit)
    entry |= {"dismissed": audit.n_dismissed, "n_units": audit.n_units}
    return entry


def _other_pair(search: Search, reference: str, query: str, copies: list[Copy]) -> OtherLeaks:
    pairs = [as_other_leak(copy, search.dataset) for copy in copies]
    return {**_counts(search, reference, query, copies), "pairs": pairs}


def _counts(search: Search, reference: str | None, query: str | None, copies: list[Copy]) -> LeakCounts:
    dataset = search.dataset
    return {
        **pair_keys(dataset, reference, query),
        "method": search.method,
        "ssim": search.ssim,
        "by_class": by_class(copies, dataset, query),
        "n_exact": sum(copy.exact for copy in copies),
        "n_near": sum(not copy.exact for copy in copies),
        "n_conflicting": sum(as_leak(copy, dataset)["conflict"] for copy in copies),
        **pair_groups(dataset, reference, query),
        "duplicates": {},
        "against": {},
        "examples": {"leaks": examples(copies, search, search)},
        "clean": None,
    }


def _side_name(dataset: Dataset, split: str) -> str:
    """`train` and `test` for the splits that play them, as the keys of a result have it."""
    return dict(zip(dataset.sides, ("train", "test"), strict=True)).get(split, split)


def _side_of(dataset: Dataset, row: int) -> str:
    return _side_name(dataset, dataset.split_names[dataset.splits[row]])


def _found_elsewhere(copies: list[Copy], dataset: Dataset, other: Dataset) -> list[FoundElsewhere]:
    files = paths_below(other)

    def found_as(row: int) -> str:
        if files:
            return f"{other.name.rstrip('/')}/{files[row]}"
        split = other.split_names[other.splits[row]]
        return f"{other.name}, {'' if split == UNSPLIT else f'{split} '}row {other.index_in_split[row]}"

    return [
        {
            "split": _side_of(dataset, copy.row),
            "other_split": _side_of(other, copy.other_row),
            **as_duplicate(copy, dataset, other),
            "found_as": found_as(copy.other_row),
        }
        for copy in copies
    ]
