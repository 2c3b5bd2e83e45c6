"""What was read, as the keys of a result and as the lines that a command and its page open with."""

from collections.abc import Mapping, Sequence

import numpy as np

from mismatch_audit.core.keys import Contents, DrawnBy, PairKeys
from mismatch_audit.data.named import NAMED
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.data.table.comparison import Comparison
from mismatch_audit.data.table.dataset import Dataset, PassedOver
from mismatch_audit.data.table.deliberate import why_deliberate
from mismatch_audit.data.write.records import our_manifest
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted, spoken

FOLDS_LAYOUT, SPLITS_LAYOUT = "a list of folds", "a list of splits"  # of what `audit split` lists


def describe(dataset: Dataset) -> str:
    facts = [dataset.origin.layout, sizes_text(dataset.split_sizes)]
    if dataset.split_by:
        facts[-1] += f", by {dataset.split_by}"
    if dataset.class_names or dataset.annotations or not dataset.is_annotated:  # the layout tells of masks
        facts.append(_labels_text(dataset))
    facts.append("no groups given" if dataset.grouping is None else groups_text(dataset))
    return f"{dataset.title}: {'; '.join(facts)}."


def sizes_text(split_sizes: Mapping[str, int]) -> str:
    if list(split_sizes) == [UNSPLIT]:
        return f"{counted(split_sizes[UNSPLIT], 'image')} and no splits"
    return listing(
        (f"{spoken(name)}{':' * name.isdecimal()} {size:,}" for name, size in split_sizes.items()), 12
    )


def passed_over_text(entries: Sequence[PassedOver]) -> str:
    each = (f"{entry['path']} ({counted(entry['count'], 'file')}, {entry['reason']})" for entry in entries)
    return f"Passed over: {listing(each, 5)}."


def groups_text(dataset: Dataset) -> str:
    assert dataset.grouping is not None
    count, source = counted(len(np.unique(dataset.grouping.numbers)), "group"), dataset.grouping.source
    return count if source == "groups" else f"{count} from {source}"


def _labels_text(dataset: Dataset) -> str:
    if annotations := dataset.annotations:
        nouns = ("label", "labels") if annotations.boxes is None else ("box", "boxes")
        classes = len(np.unique(annotations.labels))
        return f"{counted(len(annotations.images), *nouns)} in {counted(classes, 'class', 'classes')}"
    parts = dataset.origin.parts.values()
    if targets := dict.fromkeys(name for part in parts for name in part.targets):
        return counted(len(targets), "continuous target")
    if any(part.masks is not None for part in parts):
        return "masks"
    return counted(len(dataset.class_names), "class", "classes") if dataset.class_names else "no labels"


def modes_of(dataset: Dataset, measurements: Measurements, rows: np.ndarray) -> dict[str, dict[str, int]]:
    """By split: how many of these rows' files had each mode, or a rotation."""
    each = {
        split: measurements.modes(np.intersect1d(rows, dataset.rows_of(split)))
        for split in dataset.split_sizes
    }
    return {split: modes for split, modes in each.items() if modes}


def contents(dataset: Dataset) -> Contents:
    return {
        "description": describe(dataset),
        "layout": dataset.origin.layout,
        "split_sizes": dataset.split_sizes,
        "passed_over": list(dataset.origin.passed_over),
    }


def pair_keys(dataset: Dataset, reference: str | None, query: str | None) -> PairKeys:
    pair = Comparison(dataset, reference, query) if reference and query else None
    keys: PairKeys = {
        "dataset": dataset.name,
        "reference": reference,
        "query": query,
        "n_train": len(dataset.rows_of(reference)),
        "n_test": len(dataset.rows_of(query)),
        "deliberate": (why_deliberate(pair) or _split_by_time(dataset)) if pair else None,
        "unlabelled": _unlabelled(pair) if pair else None,
        "drawn_by": _drawn_by(pair) if pair else None,
        **contents(dataset),
        "notes": list(dataset.notes),
    }
    if keys["drawn_by"] == "remix" and (source := _named_source(dataset)):
        keys["remix_of"] = source
    return keys


def _named_source(remix: Dataset) -> str | None:
    """The named dataset that a remix was written from, if single images were drawn at the original class counts."""
    stored = our_manifest(remix)
    as_in_paper = stored.get("counts") == "original" and stored.get("n_groups") is None
    as_in_paper &= stored.get("split_sizes") == remix.split_sizes  # --exclude may have left some out
    return stored["dataset"].lower() if as_in_paper and stored.get("layout") == "a named dataset" else None


def _unlabelled(pair: Comparison) -> str | None:
    dataset = pair.dataset
    lacking = [split for split in (pair.reference, pair.query) if not dataset.is_labelled(split)]
    return lacking[0] if lacking and any(map(dataset.is_labelled, dataset.split_names)) else None


def _split_by_time(dataset: Dataset) -> str | None:
    if dataset.origin.layout == "a named dataset" or not (column := our_manifest(dataset).get("by_time")):
        return None
    return f"they are periods by {column}"


def _drawn_by(pair: Comparison) -> DrawnBy | None:
    """By the dataset's manifest, if it has one of ours and is still as we wrote it."""
    dataset, names = pair.dataset, {pair.reference, pair.query}
    if dataset.origin.layout == "a named dataset" and dataset.name.lower() in NAMED:
        return "remix" if NAMED[dataset.name.lower()].remix_of else None
    stored = our_manifest(dataset)
    if (
        stored.get("seed") is None
        or stored.get("by_time")
        or (pair.dataset.listed and dataset.split_sizes != stored["split_sizes"])
    ):
        return None
    if "asked_shares" not in stored:
        return "remix" if names == {stored.get("reference", "train"), stored.get("query", "test")} else None
    shares = stored["asked_shares"]
    if not names <= shares.keys():
        return None
    if stored["folds"] and (
        len(set(shares.values())) > 1 or list(shares) != list(map(str, range(len(shares))))
    ):
        return "hold-out"
    return "forced" if stored["forced"] else "split"
