"""`--write-clean`: the dataset without its leaked images."""

from collections.abc import Mapping

import numpy as np

from mismatch_audit.checks.copies.keys import ClassLoss, Cleaned
from mismatch_audit.copies.search import Copy, Search
from mismatch_audit.core.options.checks import LeaksOptions
from mismatch_audit.core.result import plain
from mismatch_audit.data.table.assign import without
from mismatch_audit.data.table.comparison import every_pair
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.write.staging import Destination, write_dataset
from mismatch_audit.repair.manifest import manifest
from mismatch_audit.repair.split.request import class_content
from mismatch_audit.runtime.errors import AuditError, listing


def write_clean(
    search: Search,
    against: Mapping[str, tuple[Search, list[Copy]]],
    destination: Destination,
    options: LeaksOptions,
) -> Cleaned:
    """Of a pair of copies, the one in the later split goes; or with `--remove-from train`, that in the earlier."""
    if search.dataset.listed:
        raise AuditError(f"{search.dataset.name} is a list. Run --write-clean on its source.")
    copies = [copy for _, found in against.values() for copy in found]
    for pair in every_pair(search.dataset):
        if options.remove_from == "test":
            copies += search.between(pair.query, pair.reference)
        else:
            copies += search.between(pair.reference, pair.query)
    removed = np.unique(np.array([copy.row for copy in copies], np.int64))
    dataset = search.dataset.as_stored()
    for each in (search.dataset, dataset):
        for split, rows in without(each, removed).rows.items():
            if not len(rows):
                raise AuditError(
                    f"Every {split} image is a copy, so --write-clean has none to write. Use `audit split`."
                )
    losses = _losses(dataset, removed)
    emptied = [f"{loss['name']} in {loss['split']}" for loss in losses if not loss["left"]]
    if emptied and not options.force:
        raise AuditError(
            f"--write-clean would leave no image of {listing(emptied, 5)}, "
            "and ImageFolder would then number the classes differently in the splits.\n"
            "Use `audit split`, or --remove-from train, or pass --force."
        )
    assignment = without(dataset, removed)
    record = manifest(dataset, search.measurements, assignment, destination)
    settings = {
        "method": search.method,
        "ssim": search.ssim,
        "against": list(against),
        "removed": len(removed),
        "remove_from": options.remove_from,
    }
    write_dataset(dataset, assignment, destination, plain({**record, **settings}))
    return {
        "output": str(destination.folder),
        "removed": len(removed),
        "n_train": record["n_train"],
        "n_test": record["n_test"],
        "split_sizes": record["split_sizes"],
        "by_class": losses,
    }


def _losses(dataset: Dataset, removed: np.ndarray) -> list[ClassLoss]:
    """The classes that lose the largest share of a split first."""
    losses: list[ClassLoss] = []
    for split in dataset.split_sizes:
        rows = dataset.rows_of(split)
        content, names = class_content(dataset, rows)
        lost, had = content.T @ np.isin(rows, removed), content.sum(axis=0)
        losses += [
            {"split": split, "name": names[c], "removed": int(lost[c]), "left": int(had[c] - lost[c])}
            for c in np.flatnonzero(lost)
        ]
    return sorted(losses, key=lambda loss: loss["left"] / (loss["left"] + loss["removed"]))
