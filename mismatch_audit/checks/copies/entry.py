"""`audit leaks`: copies and groups that lie in two splits, copies within each split, and in other datasets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.checks.copies.keys import FoundElsewhere, LeakCounts, LeaksEntry, OtherLeaks, SharedGroup
from mismatch_audit.checks.copies.pairs import (
    as_duplicate,
    as_leak,
    as_other_leak,
    blank_keys,
    by_class,
    cluster_keys,
    examples,
    suggested_keys,
)
from mismatch_audit.checks.copies.review import review_keys
from mismatch_audit.copies.by_aligning import AlignedSearch
from mismatch_audit.copies.search import Copy, Search, searched_rows, searched_splits
from mismatch_audit.core.keys import NoSummary, Provenance
from mismatch_audit.core.opening import files_named_by, for_other_images, modes_of, open_dataset, pair_keys
from mismatch_audit.core.options.checks import LeaksOptions
from mismatch_audit.core.result import Result, data_hash, provenance
from mismatch_audit.core.searching import search_of
from mismatch_audit.data.table.comparison import Comparison, every_pair
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.write.staging import plan_destination
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.repair.clean import write_clean
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.runtime.options import takes
from mismatch_audit.runtime.progress import say


@dataclass(frozen=True)
class AllCopies:
    """All that one search found."""

    between: dict[tuple[str, str], list[Copy]]  # by reference and query
    within: dict[str, list[Copy]]
    against: dict[str, tuple[Search, list[Copy]]]  # by the name of the other dataset


@takes(LeaksOptions)
def audit_leaks(options: LeaksOptions) -> Result[LeaksEntry, NoSummary]:
    """Which images of one split are copies of images of another? The options are the flags of `audit leaks`."""
    compute = resolve_compute(options.device, "fp32")
    source = FeatureSource(options, options) if options.extractor else None
    opened = [open_dataset(options.dataset, options, source)]
    opened += [open_dataset(other, for_other_images(options), source) for other in _listed(options.against)]
    destination = None
    if options.write_clean is not None:
        read = [path for other, _ in opened[1:] for path in other.origin.paths]
        read += files_named_by(options)
        destination = plan_destination(opened[0][0], options.write_clean, options.format, options.force, read)

    search, *others = (search_of(*each, options, with_features=source is not None) for each in opened)
    named: dict[str, Search] = {}
    for number, other in enumerate(others, 1):
        name = other.dataset.name
        named[f"{name} {number}" if name in named else name] = other
    copies = all_copies(search, named)
    entry = leaks_entry(search, copies)
    if destination is not None:
        entry["clean"] = write_clean(search, copies.against, destination, options)
    searches = named | {search.dataset.name: search}
    hashes = {
        name: data_hash(each.measurements.hashes(searched_rows(each.dataset)))
        for name, each in searches.items()
    }
    made: Provenance = {**provenance(options, compute), "data": hashes}
    return Result("leaks", made, [entry], {})


def _listed(against: Any) -> Sequence[Any]:
    return [against] if isinstance(against, str | Path | Dataset) else against or []


def all_copies(search: Search, others: Mapping[str, Search]) -> AllCopies:
    dataset = search.dataset
    how = "by aligning" if search.method == "aligned" else f"at SSIM over {search.ssim}"
    say(f"Looking for copies among {len(searched_rows(dataset)):,} images on {search.device}, {how}.")
    return AllCopies(
        {
            (pair.reference, pair.query): search.between(pair.query, pair.reference)
            for pair in every_pair(dataset)
        },
        {split: search.within(split) for split in searched_splits(dataset)},
        {name: (other, _against(search, other)) for name, other in others.items()},
    )


def _against(search: Search, other: Search) -> list[Copy]:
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


def leaks_entry(search: Search, copies: AllCopies | None = None) -> LeaksEntry:
    """The main pair's entry, with the other pairs' under `others`. Copies within splits are all in the main one."""
    dataset, copies = search.dataset, copies or all_copies(search, {})
    reference, query = dataset.sides
    main = copies.between.get((reference or "", query or ""), [])
    entry: LeaksEntry = {
        **_counts(search, reference, query, main),
        "modes": modes_of(dataset, search.measurements, searched_rows(dataset)),
        "pairs": [as_leak(copy, dataset) for copy in main],
        "others": [
            _other_pair(search, *pair, found)
            for pair, found in copies.between.items()
            if pair != dataset.sides
        ],
    }
    if isinstance(search, AlignedSearch):
        entry |= {"clusters": cluster_keys(search), "blank": blank_keys(search)}
    entry["suggested_groups"] = suggested_keys(dataset, search.measurements)
    within: dict[str, list[Copy]] = {"train": [], "test": []}
    within |= {_side_name(dataset, split): found for split, found in copies.within.items()}
    for side, found in within.items():
        entry["duplicates"][side] = [as_duplicate(copy, dataset, dataset) for copy in found]
        entry["examples"][f"duplicates_{side}"] = examples(found, search, search)
    for number, (name, (other, found)) in enumerate(copies.against.items(), 1):
        entry["against"][name] = [_found_elsewhere(copy, dataset, other.dataset) for copy in found]
        entry["examples"][f"against_{number}"] = examples(found, search, other)
    leaks = [(found, search) for found in copies.between.values()]
    leaks += [(found, other) for other, found in copies.against.values()]
    entry["review"] = review_keys(search, leaks, [(found, search) for found in copies.within.values()])
    return entry


def _other_pair(search: Search, reference: str, query: str, copies: list[Copy]) -> OtherLeaks:
    pairs = [as_other_leak(copy, search.dataset) for copy in copies]
    return {**_counts(search, reference, query, copies), "pairs": pairs}


def _counts(search: Search, reference: str | None, query: str | None, copies: list[Copy]) -> LeakCounts:
    dataset = search.dataset
    shared = _shared_groups(Comparison(dataset, reference, query)) if reference and query else []
    return {
        **pair_keys(dataset, reference, query),
        "method": search.method,
        "ssim": search.ssim,
        "by_class": by_class(copies, dataset, query),
        "n_exact": sum(copy.exact for copy in copies),
        "n_near": sum(not copy.exact for copy in copies),
        "n_conflicting": sum(as_leak(copy, dataset)["conflict"] for copy in copies),
        "grouped": dataset.groups is not None,
        "shared_groups": len(shared),
        "groups": shared,
        "duplicates": {},
        "against": {},
        "examples": {"leaks": examples(copies, search, search)},
        "clean": None,
    }


def _shared_groups(pair: Comparison) -> list[SharedGroup]:
    """The groups that lie in both splits, those with most held-out images first."""
    if (groups := pair.dataset.grouping) is None:
        return []
    reference, query = (np.bincount(groups.numbers[rows]) for rows in (pair.reference_rows, pair.query_rows))
    return [
        {
            "group": str(groups.names[number]),
            "n_reference": int(reference[number]),
            "n_query": int(query[number]),
        }
        for number in sorted(pair.shared_groups, key=lambda number: -query[number])
    ]


def _side_name(dataset: Dataset, split: str) -> str:
    """`train` and `test` for the splits that play them, as the keys of a result have it."""
    return dict(zip(dataset.sides, ("train", "test"), strict=True)).get(split, split)


def _side_of(dataset: Dataset, row: int) -> str:
    return _side_name(dataset, dataset.split_names[dataset.splits[row]])


def _found_elsewhere(copy: Copy, dataset: Dataset, other: Dataset) -> FoundElsewhere:
    return {
        "split": _side_of(dataset, copy.row),
        "other_split": _side_of(other, copy.other_row),
        **as_duplicate(copy, dataset, other),
    }
