"""What `audit split` is asked for, and the assignment that meets it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse

from mismatch_audit.core.options.repair import NewSplitOptions
from mismatch_audit.data.names import in_reading_order, split_word
from mismatch_audit.data.table.assemble import split_by_column
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.words import counted
from mismatch_audit.stats.balance import draw_split
from mismatch_audit.stats.numbering import codes

USUAL_SHARES = {"train": 0.70, "val": 0.15, "test": 0.15}


@dataclass(frozen=True)
class Request:
    rows: np.ndarray  # that are pooled
    carried: list[str]  # the unlabelled splits of a labelled dataset
    shares: dict[str, float]
    sites: np.ndarray | None = None  # for --hold-out, by pooled row: the place of its value among the shares


def request_of(dataset: Dataset, options: NewSplitOptions) -> Request:
    labelled = [split for split in dataset.split_sizes if _is_labelled(dataset, split)]
    pooled = labelled or list(dataset.split_sizes)
    carried = [split for split in dataset.split_sizes if split not in pooled]
    rows = np.sort(dataset.rows_of(*pooled))
    if options.hold_out is not None:
        by_site = split_by_column(dataset.take(rows), options.hold_out)
        if len(by_site.split_names) < 2:
            raise AuditError(
                f"--hold-out: every image has the same '{options.hold_out}', so none can be held out."
            )
        shares = dict(zip(by_site.split_names, np.bincount(by_site.splits) / len(rows), strict=True))
        return Request(rows, carried, shares, by_site.splits)
    if options.folds is not None:
        weights = {str(fold): 1.0 for fold in range(options.folds)}
    elif options.ratios is not None:
        weights = options.shares()
    elif len(pooled) > 1:
        weights = {split: dataset.split_sizes[split] for split in pooled}
    else:
        weights = {split: share for split, share in USUAL_SHARES.items() if split not in carried}
    if clash := [split for split in weights if split in carried]:
        raise AuditError(
            f"The {clash[0]} split has no labels, and is carried along as it is. Leave it out of --ratios."
        )
    return Request(
        rows, carried, {split: weights[split] / sum(weights.values()) for split in in_reading_order(weights)}
    )


def _is_labelled(dataset: Dataset, split: str) -> bool:
    """With classes, annotations or masks."""
    rows = dataset.rows_of(split)
    has_classes = dataset.view(rows).labels is not None
    return has_classes or dataset.annotations_of(rows) is not None or _has_masks(dataset, rows)


def _has_masks(dataset: Dataset, rows: np.ndarray) -> bool:
    stock = dataset.origin.inventory
    if stock is None or not stock.masks:
        return False
    parts = [list(dataset.origin.parts)[number] for number in np.unique(dataset.locate(rows)[0])]
    return any(
        path in stock.masks
        for part in parts
        for image in stock.numbers[part]
        for path in stock.side_files.get(image, ())
    )


def class_content(dataset: Dataset, rows: np.ndarray) -> tuple[scipy.sparse.csr_array, tuple[str, ...]]:
    """(rows, classes): 1 where an image is of a class, or shows one; and the classes' names."""
    if (annotations := dataset.annotations_of(rows)) is not None:
        cells, names = (annotations.images, annotations.labels), annotations.names
    elif dataset.labels is not None and UNLABELLED not in dataset.labels[rows]:
        cells, names = (np.arange(len(rows)), dataset.labels[rows]), dataset.class_names
    else:
        cells, names = (np.empty(0, int), np.empty(0, int)), ()
    counts = scipy.sparse.coo_array((np.ones(len(cells[0])), cells), shape=(len(rows), len(names))).tocsr()
    return counts.sign(), names


def _to_balance(dataset: Dataset, rows: np.ndarray) -> scipy.sparse.csr_array:
    """The `class_content`, and beside it, if there are boxes, each image's number of boxes of each class."""
    content, annotations = class_content(dataset, rows)[0], dataset.annotations_of(rows)
    if annotations is None or annotations.boxes is None:
        return content
    cells = (annotations.images, annotations.labels)
    boxes = scipy.sparse.coo_array((np.ones(len(annotations.images)), cells), content.shape)
    return scipy.sparse.hstack([content, boxes], "csr")


def assign(dataset: Dataset, request: Request, groups: np.ndarray, seed: int) -> Assignment:
    """`groups` is by row of the dataset. Rows keep their order."""
    units = codes(groups[request.rows])
    sizes = np.bincount(units)
    if len(sizes) < len(request.shares):
        raise AuditError(
            f"Copies and groups join the images into {counted(len(sizes), 'group')}, "
            f"too few for {listing(request.shares)}.\n"
            "Ask for fewer splits, or pass finer --groups, or --ssim 1 to join exact copies only."
        )
    ones, places = np.ones(len(units)), np.arange(len(units))
    members = scipy.sparse.csr_array((ones, (units, places)))  # (groups, pooled rows)
    if request.sites is not None:  # a group that spans sites goes to that of most of its images
        by_site = members @ scipy.sparse.csr_array((ones, (places, request.sites)))
        split = np.asarray(by_site.argmax(axis=1)).ravel()
    else:
        content = members @ _to_balance(dataset, request.rows)
        shares = np.array(list(request.shares.values()))
        split = draw_split(sizes, content, shares, np.random.default_rng(seed))
    drawn = {name: request.rows[split[units] == place] for place, name in enumerate(request.shares)}
    return Assignment(
        {name: rows for name, rows in drawn.items() if len(rows)}
        | {name: dataset.rows_of(name) for name in request.carried}
    )


def one_per_group(
    dataset: Dataset, assignment: Assignment, request: Request, groups: np.ndarray, seed: int
) -> Assignment:
    """The splits other than train keep one image of each group: one that was held out before, if any was."""
    was_train = np.array([split_word(name) == "train" for name in dataset.split_names])[dataset.splits]
    priority = np.random.default_rng([seed, 1]).random(len(dataset)) + was_train

    def thinned(rows: np.ndarray) -> np.ndarray:
        ordered = rows[np.argsort(priority[rows])]
        return np.sort(ordered[np.unique(groups[ordered], return_index=True)[1]])

    held_out = list(request.shares)[1:]
    return Assignment(
        {name: thinned(rows) if name in held_out else rows for name, rows in assignment.rows.items()}
    )


def imbalance(dataset: Dataset, splits: Mapping[str, np.ndarray]) -> float | None:
    """The largest gap, over splits and classes, between a class's share of a split's images and of all of them."""
    content = class_content(dataset, np.concatenate(list(splits.values())))[0]
    if not content.shape[1] or len(splits) < 2:
        return None
    starts = np.cumsum([0, *map(len, splits.values())])
    shares = np.stack([content[start:end].mean(axis=0) for start, end in pairwise(starts)])
    return float(np.abs(shares - content.mean(axis=0)).max())
