"""What `audit split` is asked for, and what a draw balances."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import scipy.sparse

from mismatch_audit.core.options.repair import NewSplitOptions
from mismatch_audit.data.names import in_reading_order, split_word
from mismatch_audit.data.table.assemble import split_by_column
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset
from mismatch_audit.measure.quantities import quantities_of
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.stats.balance import draw_split
from mismatch_audit.stats.numbering import codes, ranks_within

USUAL_SHARES = {"train": 0.70, "val": 0.15, "test": 0.15}


@dataclass(frozen=True)
class Request:
    rows: np.ndarray  # that are pooled
    carried: list[str]  # the unlabelled splits of a labelled dataset
    shares: dict[str, float]
    sites: np.ndarray | None = None  # for --hold-out, by pooled row: the place of its value among the shares
    # For a dataset with domains, by new split, such as valA: the whole split and the domain that it is.
    domains: dict[str, tuple[str, str]] = field(default_factory=dict)

    def whole_split(self, split: str) -> str:
        return self.domains[split][0] if self.domains else split

    @property
    def whole_shares(self) -> dict[str, float]:
        """The shares, with a split's domains together."""
        shares = dict.fromkeys(map(self.whole_split, self.shares), 0.0)
        for name, share in self.shares.items():
            shares[self.whole_split(name)] += share
        return shares

    @property
    def held_out(self) -> list[str]:
        """The new splits but train."""
        train = self.whole_split(next(iter(self.shares)))
        return [split for split in self.shares if self.whole_split(split) != train]


def request_of(dataset: Dataset, options: NewSplitOptions, counts: np.ndarray) -> Request:
    """`counts` says by row whether it counts towards a split's share, as an augmentation does not."""
    labelled = list(filter(dataset.is_labelled, dataset.split_sizes))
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
    sizes = Counter[str]()
    for split in pooled:
        sizes[dataset.whole_split(split)] += max(1, int(counts[dataset.rows_of(split)].sum()))
    taken = set(map(dataset.whole_split, carried)) - set(sizes)
    if options.folds is not None:
        weights = {str(fold): 1.0 for fold in range(options.folds)}
    elif options.ratios is not None:
        weights = options.shares()
    elif len(sizes) > 1:
        weights = {split: float(size) for split, size in sizes.items()}
    else:
        weights = {split: share for split, share in USUAL_SHARES.items() if split not in taken}
    if clash := [split for split in weights if split in taken]:
        raise AuditError(
            f"The {clash[0]} split has no labels, and is carried along as it is. Leave it out of --ratios."
        )
    shares = {split: weights[split] / sum(weights.values()) for split in in_reading_order(weights)}
    request = Request(rows, carried, shares)
    return _by_domain(dataset, request) if dataset.domains and options.folds is None else request


def _by_domain(dataset: Dataset, whole: Request) -> Request:
    """Each new split once for each domain, named as the source's are."""
    if outside := [
        split for split in dataset.split_names if split not in dataset.domains or split in whole.carried
    ]:
        raise AuditError(
            f"{dataset.name} has the domains {listing(sorted(set(dataset.domains.values())))}, but {outside[0]} is in "
            "none, or lacks the others' labels.\nMove it aside, or split one domain: --train PATH --test PATH"
        )
    if unusual := [split for split in whole.shares if split_word(split) != split]:
        raise AuditError(
            f"The splits of domains are called train, val and test, not {unusual[0]}. Change --ratios."
        )
    names = {(dataset.whole_split(split), domain): split for split, domain in dataset.domains.items()}
    domain_of = _domain_by_row(dataset)
    shares, domains = {}, {}
    for split, share in whole.shares.items():
        for domain in np.unique(domain_of).tolist():
            name = names.get((split, domain)) or re.sub("(?i)train(ing)?", split, names["train", domain])
            shares[name], domains[name] = share * float(np.mean(domain_of == domain)), (split, domain)
    return Request(whole.rows, [], shares, domains=domains)


def _domain_by_row(dataset: Dataset) -> np.ndarray:
    return np.array([dataset.domains.get(split, "") for split in dataset.split_names])[dataset.splits]


def class_content(dataset: Dataset, rows: np.ndarray) -> tuple[scipy.sparse.csr_array, tuple[str, ...]]:
    """(rows, classes): 1 where an image is of a class, or shows one; and the classes' names."""
    if (annotations := dataset.annotations_of(rows)) is not None:
        cells, names = (annotations.images, annotations.labels), annotations.names
    elif (labels := dataset.view(rows).labels) is not None:
        known = np.flatnonzero(labels != UNLABELLED)
        cells, names = (known, labels[known]), dataset.class_names
    else:
        cells, names = (np.empty(0, int), np.empty(0, int)), ()
    counts = scipy.sparse.coo_array((np.ones(len(cells[0])), cells), shape=(len(rows), len(names))).tocsr()
    return counts.sign(), names


def _to_balance(dataset: Dataset, rows: np.ndarray) -> scipy.sparse.csr_array:
    """The `class_content`, and beside it each image's number of boxes of each class, and its domain."""
    content, annotations = class_content(dataset, rows)[0], dataset.annotations_of(rows)
    columns = [content]
    if annotations is not None and annotations.boxes is not None:
        cells = (annotations.images, annotations.labels)
        columns.append(scipy.sparse.csr_array((np.ones(len(annotations.images)), cells), content.shape))
    if dataset.domains:
        cells = (np.arange(len(rows)), codes(_domain_by_row(dataset)[rows]))
        columns.append(scipy.sparse.csr_array((np.ones(len(rows)), cells)))
    return scipy.sparse.hstack(columns, "csr") if columns[1:] else content


def draw_groups(
    dataset: Dataset, rows: np.ndarray, groups: np.ndarray, shares: np.ndarray, seed: int
) -> np.ndarray:
    """The split of each of these rows, as a place in `shares`. `groups` is by row of the dataset."""
    units = codes(groups[rows])
    members = scipy.sparse.csr_array((np.ones(len(rows)), (units, np.arange(len(rows)))))  # (groups, rows)
    content = members @ _to_balance(dataset, rows)
    bins = members @ quantities.binned() if (quantities := quantities_of(dataset, rows)) else None
    return draw_split(np.bincount(units), content, shares, np.random.default_rng(seed), bins)[units]


def named_splits(dataset: Dataset, request: Request, sides: np.ndarray) -> dict[str, np.ndarray]:
    """Each new split's rows, in their order. `sides` is by row: a place among the request's whole shares."""
    drawn = {
        name: request.rows[sides[request.rows] == place] for place, name in enumerate(request.whole_shares)
    }
    if request.domains:
        domain_of = _domain_by_row(dataset)
        drawn = {
            name: drawn[whole][domain_of[drawn[whole]] == domain]
            for name, (whole, domain) in request.domains.items()
        }
    carried = {name: dataset.rows_of(name) for name in request.carried}
    return {name: rows for name, rows in drawn.items() if len(rows)} | carried


def beyond_one_per_group(
    dataset: Dataset, held_out: Iterable[np.ndarray], groups: np.ndarray, seed: int
) -> np.ndarray:
    """The rows to drop from these splits. Of each group one image stays: one that was held out before, if any was."""
    was_train = np.array([split_word(name) == "train" for name in dataset.split_names])[dataset.splits]
    priority = np.random.default_rng([seed, 1]).random(len(dataset))[dataset.partners] + was_train
    further = (rows[ranks_within(groups[rows], priority[rows]) > 0] for rows in held_out)
    return np.concatenate([np.empty(0, np.int64), *further])


def imbalance(dataset: Dataset, splits: Mapping[str, np.ndarray]) -> float | None:
    """The largest gap, over splits and classes, between a class's share of a split's images and of all of them."""
    content = class_content(dataset, np.concatenate(list(splits.values())))[0]
    if not content.shape[1] or len(splits) < 2:
        return None
    starts = np.cumsum([0, *map(len, splits.values())])
    shares = np.stack([content[start:end].mean(axis=0) for start, end in pairwise(starts)])
    return float(np.abs(shares - content.mean(axis=0)).max())
