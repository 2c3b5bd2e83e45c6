"""Which declared and suggested groups lie in two splits."""

import numpy as np

from mismatch_audit.checks.groups.augmented import augmented_splits
from mismatch_audit.checks.groups.keys import (
    GroupsEntry,
    PairGroups,
    SharedGroup,
    SharedImage,
    SuggestedGroups,
    SuggestionKeys,
)
from mismatch_audit.copies.related import AUTO, other_columns
from mismatch_audit.copies.search import searched_splits
from mismatch_audit.copies.suggestion import Suggestion
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.shown import place_of
from mismatch_audit.data.table.comparison import every_pair
from mismatch_audit.data.table.dataset import Dataset


def run(audit: Audit) -> GroupsEntry:
    dataset, images = audit.dataset, []
    if (declared := dataset.grouping) is not None:
        images += _shared_images(dataset, declared.numbers, declared.names[declared.numbers], None)
    for place, each in enumerate(audit.suggestions):
        images += _shared_images(dataset, each.groups, each.names, place)
    pairs = [(pair.reference, pair.query) for pair in every_pair(dataset)]
    return {
        **pair_groups(dataset, *dataset.sides),
        "others": [pair_groups(dataset, *pair) for pair in pairs if pair != dataset.sides],
        **suggestion_keys(audit),
        "images": images,
    }


def suggestion_keys(audit: Audit) -> SuggestionKeys:
    dataset = audit.dataset
    return {
        "suggested_groups": [_suggested(dataset, each) for each in audit.suggestions],
        "augmented_splits": augmented_splits(audit),
        "group_source": None if dataset.grouping is None else dataset.grouping.source,
        "splits_without": _splits_without_groups(audit),
        "has_names": all(dataset.images.names()) or bool(other_columns(dataset)),
    }


def _splits_without_groups(audit: Audit) -> list[str]:
    dataset = audit.dataset
    named = [each.names for each in audit.suggestions if each.is_column and each.names is not None]
    if dataset.grouping is not None:
        named.append(dataset.grouping.names[dataset.grouping.numbers])
    splits = searched_splits(dataset)
    return [split for split in splits if any((names[dataset.rows_of(split)] == "").all() for names in named)]


def shared_groups(dataset: Dataset, groups: np.ndarray) -> np.ndarray:
    """Those of the groups, which are by row, that lie in both splits of some pair."""
    each = [
        np.intersect1d(groups[pair.reference_rows], groups[pair.query_rows]) for pair in every_pair(dataset)
    ]
    return np.unique(np.concatenate([np.empty(0, np.int64), *each]))


def pair_groups(dataset: Dataset, reference: str | None, query: str | None) -> PairGroups:
    """Those with most held-out images come first."""
    shared: list[SharedGroup] = []
    if (groups := dataset.grouping) is not None:
        in_reference, in_query = (
            np.bincount(groups.numbers[dataset.rows_of(split)], minlength=len(groups.names))
            for split in (reference, query)
        )
        shared = [
            {"group": str(groups.names[k]), "n_reference": int(in_reference[k]), "n_query": int(in_query[k])}
            for k in sorted(np.flatnonzero(in_reference * in_query), key=lambda k: -in_query[k])
        ]
    return {
        "reference": reference,
        "query": query,
        "grouped": groups is not None,
        "shared_groups": len(shared),
        "groups": shared,
    }


def _suggested(dataset: Dataset, suggestion: Suggestion) -> SuggestedGroups:
    groups, sizes = suggestion.groups, np.bincount(suggestion.groups)
    shared = shared_groups(dataset, groups)
    example = int(np.argmax(groups == (shared[0] if len(shared) else sizes.argmax())))
    holding = {dataset.split_names[number] for number in dataset.splits[np.isin(groups, shared)]}
    return {
        "groups": suggestion.option or AUTO,
        "description": suggestion.description,
        "example": None if suggestion.names is None else str(suggestion.names[example]),
        "n_groups": int((sizes > 1).sum()),
        "look_alike": suggestion.resemblance > 0,
        "n_alone": int((sizes == 1).sum()),
        "shared_groups": len(shared),
        "splits": [split for split in dataset.split_sizes if split in holding],
        "can_be_cut": suggestion.neighbours is not None,
        "of_versions": suggestion.of_versions,
    }


def _shared_images(
    dataset: Dataset, groups: np.ndarray, names: np.ndarray | None, suggestion: int | None
) -> list[SharedImage]:
    others: dict[int, int] = {}  # by row: one of its group in an earlier split
    for pair in every_pair(dataset):
        member = dict(zip(groups[pair.reference_rows].tolist(), pair.reference_rows.tolist(), strict=True))
        for row in pair.query_rows[np.isin(groups[pair.query_rows], list(member))].tolist():
            others.setdefault(row, member[groups[row]])
    return [
        {
            **place_of(dataset, row),
            "other": place_of(dataset, other),
            "group": str(groups[row] if names is None else names[row]),
            "suggestion": suggestion,
        }
        for row, other in sorted(others.items())
    ]
