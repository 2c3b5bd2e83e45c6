"""Which kinds of image one split has much more of than the other.

The candidates are tight sets of like images, found without the split. All are scored on every relabelling, so a
kind's p-value is the chance that any candidate at all, in any class, would be as one-sided.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.special
import torch

from mismatch_audit.stats.verdict.neighbourhoods import Neighbourhoods
from mismatch_audit.stats.verdict.permutation import TIE
from mismatch_audit.stats.verdict.two_sample import mean_statistic

LEVEL = 0.1  # the chance of naming any kind that is one-sided by luck, once the verdict has found a mismatch
MOST_KINDS = 10
_RARER = 2  # a kind's share of the other split must be this many times smaller
_SMALLEST, _GROWTH = 14, 1.5  # of the candidates' sizes, which go up to half of their class
_SEEDS = 300  # candidates of each size in a class
_TIGHTENINGS = 2
_AXES = 150
_OVERLAP = 0.2  # of a kind's images, at most, that a surer kind may hold


@dataclass(frozen=True)
class Kind:
    ranked: np.ndarray  # the pool's rows in its class, the most typical of the kind first
    members: np.ndarray  # those of them that are of the kind, in that order
    in_test: bool  # the split that has more of it
    shares: tuple[float, float]  # of its class in train, and in test
    z: float
    p_value: float


@dataclass(frozen=True)
class _Candidate:
    rows: np.ndarray  # of its class
    points: torch.Tensor  # of those rows
    members: np.ndarray  # by place in `rows`
    z: float  # over 0 if test has more


@dataclass(frozen=True)
class KindSearch:
    """The tensors have a value for each relabelling, the observed split first."""

    unevenness: torch.Tensor  # of all neighbourhoods together, to which many slight differences add up
    largest: torch.Tensor  # the most one-sided candidate's score
    candidates: list[_Candidate]  # that may survive

    def kinds(self, in_test: np.ndarray) -> list[Kind]:
        """Those that survive the correction, the surest first. `in_test` is by row of the pool."""
        found: list[Kind] = []
        taken, largest = np.zeros(len(in_test), bool), self.largest.cpu().numpy()
        for candidate in sorted(self.candidates, key=lambda candidate: -abs(candidate.z)):
            z = _score_of_the_rest(candidate, in_test, taken)
            p_value = float((largest >= z - TIE).mean())
            if z and p_value <= LEVEL and len(found) < MOST_KINDS:
                found.append(_described(candidate, in_test, p_value))
                taken[found[-1].members] = True
        return found


def search_kinds(classes: Iterable[Neighbourhoods], contrasts: torch.Tensor) -> KindSearch:
    unevenness, largest, candidates = torch.zeros_like(contrasts[:, 0]), np.zeros(len(contrasts)), []
    for each in classes:
        own = contrasts[:, each.rows]
        unevenness += mean_statistic(each.weights, own)
        points, in_test = _narrowed(each.weights), (own > 0).to(own.dtype)
        tested, total = in_test.sum(dim=1).cpu().numpy(), len(each.rows)
        for size, sets in _tight_sets(points, each.weights.shape[1]):
            counts = in_test @ sets.T  # (relabellings, sets): a set's images in test
            for extreme in counts.aminmax(dim=1):  # the sets are of one size, so one of these scores most
                largest = np.maximum(
                    largest, np.abs(one_sidedness(extreme.cpu().numpy(), size, tested, total))
                )
            z = one_sidedness(counts[0].cpu().numpy(), size, tested[0], total)
            # The bar only rises, so what is well under it now is out.
            hopeful = np.flatnonzero(np.abs(z) >= np.quantile(largest, 1 - 2 * LEVEL))
            for members, score in zip(sets[hopeful].cpu().numpy(), z[hopeful].tolist(), strict=True):
                candidates.append(_Candidate(each.rows, points, np.flatnonzero(members), score))
    return KindSearch(
        unevenness, torch.as_tensor(largest, dtype=torch.float32, device=contrasts.device), candidates
    )


def _narrowed(rows: torch.Tensor) -> torch.Tensor:
    """On about their widest axes, by one power iteration from the first rows, which are random ones."""
    if rows.shape[1] <= _AXES:
        return rows
    return rows @ torch.linalg.qr(rows.T @ (rows @ rows[:_AXES].T)).Q


def _tight_sets(points: torch.Tensor, landmarks: int) -> Iterator[tuple[int, torch.Tensor]]:
    """Each size, and (seeds, rows) with 1 for the rows nearest to a seed that has moved to their centre a few times."""
    half = len(points) // 2
    size = min(_SMALLEST * len(points) // landmarks, half)
    while 1 < size <= half:
        centres = points[:_SEEDS]
        for _ in range(1 + _TIGHTENINGS):
            likeness = centres @ points.T
            nearest = likeness.topk(size, dim=1, sorted=False).indices
            sets = torch.zeros_like(likeness).scatter_(1, nearest, 1.0)
            centres = sets @ points
        yield size, sets
        size = round(size * _GROWTH)


def one_sidedness(inside: np.ndarray, size: int, tested: np.ndarray, total: int) -> np.ndarray:
    """The signed root of the G statistic of a set of `size` among `total` images, with `inside` of the `tested` ones.

    Unlike a difference in shares, it is fair to both splits where one is the smaller.
    """
    inside, tested = np.asarray(inside, np.float64), np.asarray(tested, np.float64)
    cells = inside, size - inside, tested - inside, total - size - tested + inside, total
    margins = size, total - size, tested, total - tested
    g = 2 * (sum(map(scipy.special.entr, margins)) - sum(map(scipy.special.entr, cells)))
    return np.sign(inside * total - size * tested) * np.sqrt(np.maximum(g, 0))


def _score_of_the_rest(candidate: _Candidate, in_test: np.ndarray, taken: np.ndarray) -> float:
    """Its score among the rows that no surer kind has `taken`, or 0 if it is not new or not material there.

    A split that lacks one kind has more of all the others, which is no further finding.
    """
    members = candidate.rows[candidate.members]
    if taken[members].mean() > _OVERLAP:
        return 0
    inside, left = (
        np.bincount(in_test[rows[~taken[rows]]], minlength=2) for rows in (members, candidate.rows)
    )
    train, test = inside / left.clip(min=1)
    if not (test >= _RARER * train if candidate.z > 0 else train >= _RARER * test):
        return 0
    return min(abs(candidate.z), abs(float(one_sidedness(inside[1], inside.sum(), left[1], left.sum()))))


def _described(candidate: _Candidate, in_test: np.ndarray, p_value: float) -> Kind:
    rows, points, more_in_test = candidate.rows, candidate.points, candidate.z > 0
    sides, is_member = in_test[rows], np.isin(np.arange(len(rows)), candidate.members)
    centre = points[np.flatnonzero(is_member & (sides == more_in_test))].sum(dim=0)
    order = np.argsort(-(points @ centre).cpu().numpy(), kind="stable")
    shares = float(is_member[~sides].mean()), float(is_member[sides].mean())
    return Kind(rows[order], rows[order[is_member[order]]], more_in_test, shares, abs(candidate.z), p_value)
