"""Which split each row goes to: what a remix and `--write-clean` decide, and the writer carries out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from mismatch_audit.data.table.comparison import Comparison
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.runtime.errors import AuditError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SWAP_CANDIDATES = 256
_SWAP_ROUNDS = 200


@dataclass(frozen=True)
class Assignment:
    """Each new split's rows of a dataset, in their new order. A row that is in none is left out."""

    rows: Mapping[str, np.ndarray]
    why_left_out: Mapping[int, str] = field(default_factory=dict)  # by row, where there is more to say

    def applied(self, dataset: Dataset) -> Dataset:
        sizes = [len(rows) for rows in self.rows.values()]
        return replace(
            dataset.take(np.concatenate(list(self.rows.values()))),
            splits=np.repeat(np.arange(len(sizes)), sizes),
            split_names=tuple(self.rows),
        )


def unchanged(dataset: Dataset) -> Assignment:
    return Assignment({name: dataset.rows_of(name) for name in dataset.split_names})


def without(dataset: Dataset, removed: np.ndarray) -> Assignment:
    return Assignment({name: np.setdiff1d(rows, removed) for name, rows in unchanged(dataset).rows.items()})


def with_pair(pair: Comparison, reference_rows: np.ndarray, query_rows: np.ndarray) -> Assignment:
    """These rows for the two splits. Any others stay as they are."""
    return Assignment(
        {**unchanged(pair.dataset).rows, pair.reference: reference_rows, pair.query: query_rows}
    )


def draw_remix(pair: Comparison, seed: int = 0, counts: str = "original") -> Assignment:
    """Pool the two splits, and draw them again."""
    labels, groups, partners = pooled_labels(pair), pair.dataset.groups, pair.dataset.partners
    if np.isin(partners[pair.rows], np.delete(partners, pair.rows)).any():
        raise AuditError(
            f"A remix would part the images of {pair.reference} from those of the same names in another domain.\n"
            "Use `audit split`, which keeps them together."
        )
    wanted = wanted_test_counts(labels, len(pair.reference_rows), counts)
    random = np.random.RandomState(seed)  # the legacy generator, as in SVHN-Remix
    if groups is None or len(np.unique(groups[pair.rows])) == len(pair.rows):
        train, test = _draw_images(labels, wanted, random)
    else:
        _, group_numbers = np.unique(groups[pair.rows], return_inverse=True)
        train, test = _draw_groups(labels, group_numbers, wanted, random)
    train, test = train[random.permutation(len(train))], test[random.permutation(len(test))]
    return with_pair(pair, pair.rows[train], pair.rows[test])


def pooled_labels(pair: Comparison) -> np.ndarray:
    """Unlabelled images are all of one class."""
    if pair.dataset.labels is None or not pair.has_classes:
        return np.zeros(len(pair.rows), np.int64)
    return np.unique(pair.dataset.labels[pair.rows], return_inverse=True)[1]


def wanted_test_counts(labels: np.ndarray, n_train: int, counts: str) -> np.ndarray:
    """By class: as many as test had, if `counts` is "original", or else in proportion to the two splits together."""
    pooled = np.bincount(labels)
    if counts == "original":
        return np.bincount(labels[n_train:], minlength=len(pooled))
    n_test = len(labels) - n_train
    wanted, remainders = np.divmod(pooled * n_test, len(labels))
    wanted[np.argsort(-remainders, kind="stable")[: n_test - wanted.sum()]] += 1
    return wanted


def _draw_images(
    labels: np.ndarray, wanted: np.ndarray, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Xiao, Zenn and Bamler's procedure, draw for draw."""
    train, test = [], []
    by_class = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    for rows, count in zip(by_class, wanted, strict=True):
        drawn = random.choice(len(rows), count, replace=False) if len(rows) else rows
        test.append(rows[drawn])
        train.append(np.delete(rows, drawn))
    return np.concatenate(train), np.concatenate(test)


def _draw_groups(
    labels: np.ndarray, groups: np.ndarray, wanted: np.ndarray, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """A random draw of whole groups, then the few moves and swaps that bring its class counts nearest.

    Filling the test split greedily would favour small groups, and so plant a shift of its own.
    """
    from scipy.sparse import coo_array

    if groups.max() == 0:
        raise AuditError("All images are in one group, so they cannot be split. Check --groups.")
    content = coo_array((np.ones(len(labels)), (groups, labels))).tocsr()  # (groups, classes)
    sizes = np.bincount(groups)
    in_test = np.zeros(len(sizes), bool)
    share = wanted / np.maximum(np.bincount(labels), 1)
    # Groups are drawn apart by their main class, at that class's rate.
    main = np.asarray(content.argmax(axis=1)).ravel()
    for label in np.unique(main):
        members = random.permutation(np.flatnonzero(main == label))
        reached = np.cumsum(sizes[members]) - sizes[members] / 2
        in_test[members[reached < share[label] * sizes[members].sum()]] = True

    _swap_towards(wanted, content, in_test, len(labels), random)
    return np.flatnonzero(~in_test[groups]), np.flatnonzero(in_test[groups])


def _swap_towards(
    wanted: np.ndarray,
    content: "csr_array",
    in_test: np.ndarray,
    n_images: int,
    random: np.random.RandomState,
) -> None:
    """Change `in_test`, a group or two at a time, for as long as that brings its class counts nearer `wanted`."""

    def candidates(side: np.ndarray) -> np.ndarray:
        return random.permutation(np.flatnonzero(side))[:_SWAP_CANDIDATES]

    nothing = np.zeros((1, len(wanted)))
    failures = 0
    while failures < (_SWAP_ROUNDS if len(in_test) > _SWAP_CANDIDATES else 1):
        excess = content.T @ in_test - wanted
        if not excess.any():
            break
        leaving, entering = candidates(in_test), candidates(~in_test)
        after = excess - np.vstack([content[leaving].toarray(), nothing])
        added = np.vstack([content[entering].toarray(), nothing])
        # The squared error in class counts and in size, after each pair of groups changes sides.
        error = (after**2).sum(1)[:, None] + 2 * after @ added.T + (added**2).sum(1)
        error += (after.sum(1)[:, None] + added.sum(1)) ** 2
        as_it_is = error[-1, -1]
        size = wanted.sum() + after.sum(1)[:, None] + added.sum(1)
        error[(size == 0) | (size == n_images)] = np.inf
        out, into = np.unravel_index(error.argmin(), error.shape)
        if error[out, into] < as_it_is or np.isinf(error[-1, -1]):
            if out < len(leaving):  # the last choice on each side is to move nothing
                in_test[leaving[out]] = False
            if into < len(entering):
                in_test[entering[into]] = True
        else:
            failures += 1
