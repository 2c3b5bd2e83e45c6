"""`audit leaks`: copies of train images in test, within each split, and in other datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mismatch_audit.audits.manifest import manifest
from mismatch_audit.audits.measure import load_from
from mismatch_audit.audits.result import Result, data_hash, provenance, thumbnail
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.data.labels import class_key
from mismatch_audit.data.load import load_any
from mismatch_audit.data.write import Destination, plan_destination, write_dataset
from mismatch_audit.data.writers.columns import origin_of
from mismatch_audit.features.copies import (
    Prints,
    check_threshold,
    copies_in,
    copies_within,
    take_prints,
)
from mismatch_audit.runtime import defaults
from mismatch_audit.runtime.devices import resolve_compute
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.progress import say
from mismatch_audit.stats.ssim import Matches

_EXAMPLES = 30  # pairs on a contact sheet
Pairs = list[dict[str, Any]]


@dataclass(frozen=True)
class _Side:
    dataset: Dataset
    name: str  # train or test
    prints: Prints

    def describe(self, row: int, prefix: str) -> dict[str, Any]:
        split = getattr(self.dataset, self.name)
        label = None if split.labels is None else self.dataset.class_names[split.labels[row]]
        return {f"{prefix}index": row, f"{prefix}label": label, f"{prefix}path": split.images.name(row)}


def audit_leaks(
    dataset: Any = None,
    *,
    train: Any = None,
    test: Any = None,
    data_dir: str | Path | None = None,
    skip_unreadable: bool = False,
    ssim: float = defaults.SSIM,
    against: Sequence[Any] | str | Path | None = None,
    write_clean: str | Path | None = None,
    format: str | None = None,
    force: bool = False,
    device: str = "auto",
) -> Result:
    """Which test images are copies of train images? The options are the flags of `audit leaks`."""
    options = dict(locals())
    check_threshold(ssim)
    compute = resolve_compute(device, "fp32")
    if write_clean is None and (format or force):
        raise AuditError("--format and --force go with --write-clean DIR.")
    named = [against] if isinstance(against, str | Path | Dataset) else against or []
    loading = {"data_dir": data_dir, "skip_unreadable": skip_unreadable}
    source = (
        load_any(dataset, **loading) if dataset is not None and test is None else load_from(options, dataset)
    )
    others = [load_any(other, **loading) for other in named]
    destination = None
    if write_clean is not None:
        read = [path for other in others for path in origin_of(other).paths]
        destination = plan_destination(source, write_clean, format, force, read)
    entry, hashes = leaks_result(source, others, ssim, compute.statistics_device, destination)
    return Result("leaks", provenance(options, compute, data=hashes), [entry])


def leaks_result(
    dataset: Dataset,
    others: Sequence[Dataset],
    threshold: float,
    device: torch.device,
    destination: Destination | None = None,
) -> tuple[dict[str, Any], dict[str, str]]:
    """The result, and a hash of each dataset that was read."""
    say(
        f"{dataset.name}: looking for copies among {len(dataset.pool):,} images on {device}, at SSIM over {threshold}."
    )
    train, test = _sides(dataset)
    hashes = {dataset.name: data_hash(train.prints.hashes + test.prints.hashes)}
    pairs, examples = _pairs(
        copies_in(test.prints, train.prints, threshold, device, "Test against train"), test, train
    )
    duplicates, sheets = {}, {"leaks": examples}
    for side in (train, test):
        matches = copies_within(side.prints, threshold, device, f"Within {side.name}")
        duplicates[side.name], sheets[f"duplicates_{side.name}"] = _pairs(matches, side, side, ("", "other_"))
    against: dict[str, Pairs] = {}
    for number, other in enumerate(others, 1):
        name, theirs = other.name + f" {number}" * (other.name in against), _sides(other)
        hashes.setdefault(name, data_hash(theirs[0].prints.hashes + theirs[1].prints.hashes))
        against[name], sheets[f"against_{number}"] = _against((train, test), theirs, threshold, device)
    entry = {
        "dataset": dataset.name,
        "n_train": len(dataset.train),
        "n_test": len(dataset.test),
        "ssim": threshold,
        "n_exact": sum(pair["exact"] for pair in pairs),
        "n_near": sum(not pair["exact"] for pair in pairs),
        "n_conflicting": sum(pair["conflict"] for pair in pairs),
        "pairs": pairs,
        "duplicates": duplicates,
        "against": against,
        "examples": sheets,
        "notes": dataset.notes + (destination.notes if destination else ()),
        "clean": None,
    }
    if destination is not None:
        entry["clean"] = _write_clean(dataset, train.prints.hashes + test.prints.hashes, entry, destination)
    return entry, hashes


def _sides(dataset: Dataset) -> list[_Side]:
    return [_Side(dataset, name, take_prints(getattr(dataset, name).images)) for name in ("train", "test")]


def _pairs(
    matches: Matches, queries: _Side, corpus: _Side, prefixes: tuple[str, str] = ("test_", "train_")
) -> tuple[Pairs, Pairs]:
    """Every pair, and a sample with thumbnails that runs from the most alike to the least."""
    pairs: Pairs = []
    for i, j, value in zip(
        matches.query.tolist(), matches.corpus.tolist(), matches.ssim.tolist(), strict=True
    ):
        pair = queries.describe(i, prefixes[0]) | corpus.describe(j, prefixes[1])
        labels = [pair[f"{prefix}label"] for prefix in prefixes]
        conflict = None not in labels and class_key(labels[0]) != class_key(labels[1])
        exact = queries.prints.hashes[i] == corpus.prints.hashes[j]
        pairs.append(pair | {"exact": exact, "ssim": min(value, 1.0), "conflict": conflict})
    examples = [
        {
            "images": [
                thumbnail(queries.prints.small[matches.query[k]]),
                thumbnail(corpus.prints.small[matches.corpus[k]]),
            ],
            "indices": [pairs[k][f"{prefix}index"] for prefix in prefixes],
            "labels": [pairs[k][f"{prefix}label"] for prefix in prefixes],
            "exact": pairs[k]["exact"],
            "ssim": pairs[k]["ssim"],
        }
        for k in _spread(matches.ssim)
    ]
    return pairs, examples


def _spread(values: Sequence[float] | np.ndarray) -> np.ndarray:
    order = np.argsort(-np.asarray(values), kind="stable")
    return order[np.linspace(0, len(order) - 1, min(len(order), _EXAMPLES)).round().astype(int)]


def _against(
    ours: Sequence[_Side], theirs: Sequence[_Side], threshold: float, device: torch.device
) -> tuple[Pairs, Pairs]:
    """Every image of ours against every image of theirs, as CIFAR-10.2's candidates were checked."""
    found, examples = [], []
    for side in ours:
        for other in theirs:
            matches = copies_in(side.prints, other.prints, threshold, device, f"Against {other.dataset.name}")
            pairs, shown = _pairs(matches, side, other, ("", "other_"))
            found += [{"split": side.name, "other_split": other.name, **pair} for pair in pairs]
            examples += shown
    best = {
        (pair["split"], pair["index"]): pair for pair in sorted(found, key=lambda p: (p["exact"], p["ssim"]))
    }
    return [best[key] for key in sorted(best)], [examples[k] for k in _spread([e["ssim"] for e in examples])]


def _write_clean(
    dataset: Dataset, hashes: list[bytes], entry: dict[str, Any], destination: Destination
) -> dict[str, Any]:
    n_train, starts = len(dataset.train), {"train": 0, "test": len(dataset.train)}
    removed = {n_train + pair["test_index"] for pair in entry["pairs"]}
    removed |= {
        starts[pair["split"]] + pair["index"] for pairs in entry["against"].values() for pair in pairs
    }
    kept = np.setdiff1d(np.arange(len(hashes)), list(removed))
    rows = (kept[kept < n_train], kept[kept >= n_train])
    if not len(rows[1]) or (n_train and not len(rows[0])):
        raise AuditError(
            f"Every {'train' if len(rows[1]) else 'test'} image is a copy, so --write-clean has none to write."
        )
    record = manifest(
        dataset,
        hashes,
        rows,
        destination,
        ssim=entry["ssim"],
        against=list(entry["against"]),
        removed=len(removed),
    )
    write_dataset(dataset, rows, destination, record)
    return {
        "output": destination.folder,
        "removed": len(removed),
        "n_train": len(rows[0]),
        "n_test": len(rows[1]),
    }
