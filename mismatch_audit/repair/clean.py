"""`--write-clean`: the dataset without its leaked images."""

import numpy as np

from mismatch_audit.checks.copies.entry import copies_against
from mismatch_audit.checks.copies.keys import ClassLoss, Cleaned
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.options.checks import LeaksOptions
from mismatch_audit.core.result import plain
from mismatch_audit.data.table.assign import without
from mismatch_audit.data.table.comparison import every_pair
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.write.staging import Destination, write_dataset
from mismatch_audit.repair.manifest import manifest
from mismatch_audit.repair.split.request import class_content
from mismatch_audit.runtime.errors import AuditError, listing


def write_clean(audit: Audit, destination: Destination, options: LeaksOptions) -> Cleaned:
    if audit.dataset.listed:
        raise AuditError(f"{audit.dataset.name} is a list. Run --write-clean on its source.")
    removed, dataset = _all_leaked(audit, options.remove_from), audit.dataset.as_stored()
    _refuse_an_empty_split(dataset, removed, options.remove_from)
    losses = _losses(dataset, removed)
    emptied = [f"{loss['name']} in {loss['split']}" for loss in losses if not loss["left"]]
    if emptied and not options.force:
        raise AuditError(
            f"--write-clean would leave no image of {listing(emptied, 5)}, "
            "and ImageFolder would then number the classes differently in the splits.\n"
            f"Use `audit split`, {_other_side(options.remove_from)}or pass --force."
        )
    assignment = without(dataset, removed)
    record = manifest(dataset, audit.measurements, assignment, destination)
    settings = {
        "method": audit.search.method,
        "ssim": audit.search.ssim,
        "against": list(audit.against),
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


def _all_leaked(audit: Audit, remove_from: str) -> np.ndarray:
    """The rows to remove. What is left is searched again until nothing is found, as the user's next audit will."""
    removed, left, rows = np.empty(0, np.int64), audit, np.arange(len(audit.dataset))
    while len(found := _leaked(left, remove_from)):
        removed = np.union1d(removed, rows[found])
        _refuse_an_empty_split(audit.dataset, removed, remove_from)
        assignment = without(audit.dataset, removed)
        left, rows = audit.afresh(assignment), np.concatenate(list(assignment.rows.values()))
    return removed


def _leaked(audit: Audit, remove_from: str) -> np.ndarray:
    """Related images stay in their earliest split; with `--remove-from train`, in their latest."""
    related = [audit.search.clusters]
    if "groups" in audit.checks and audit.groups is not None:
        related.append(audit.groups)  # apart from the clusters, or one copy would cost a whole video
    found = [
        copy.row for other in audit.against.values() for copy in copies_against(audit.search, other.search)
    ]
    for pair in every_pair(audit.dataset):
        losing, keeping = pair.query_rows, pair.reference_rows
        if remove_from == "train":
            losing, keeping = keeping, losing
        found += audit.overlaps.leaked(losing, keeping).tolist()
        for numbers in related:
            found += losing[np.isin(numbers[losing], numbers[keeping])].tolist()
    partners = audit.dataset.partners
    return np.flatnonzero(np.isin(partners, partners[np.array(found, np.int64)]))


def _refuse_an_empty_split(dataset: Dataset, removed: np.ndarray, remove_from: str) -> None:
    for split, rows in without(dataset, removed).rows.items():
        if not len(rows):
            raise AuditError(
                f"Every {split} image is leaked, so --write-clean has none to write.\n"
                f"For leaks between splits use `audit split`, {_other_side(remove_from)}or --ignore groups,overlaps."
            )


def _other_side(remove_from: str) -> str:
    return "or --remove-from train, " if remove_from == "test" else ""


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
