"""Ridge regression without intercept, its penalty chosen on held-out training rows."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

PENALTIES = (1e-8, 1e-4, 1e-2, 1.0, 10.0, 100.0, 1e3, 1e4)


def fit_ridge(
    blocks: Callable[[], Iterable[Tensor]], width: int, targets: Tensor, held_out: int
) -> tuple[Tensor, float]:
    """Weights (width, classes) and penalty for one-hot float64 `targets`.

    `blocks()` yields the feature matrix as float64 column blocks, so that more features than rows
    never have to be held at once. The first `held_out` rows choose the penalty, by accuracy; the
    final fit uses all rows.
    """
    rows = len(targets)
    if width <= rows:
        features = torch.cat(list(blocks()), dim=1)
        check, fit = features[:held_out], features[held_out:]
        gram, moments = fit.T @ fit, fit.T @ targets[held_out:]
        penalty = _best_penalty(gram, moments, check, targets[:held_out])
        return _solve(gram.addmm_(check.T, check), features.T @ targets, penalty), penalty
    kernel = targets.new_zeros(rows, rows)
    for block in blocks():
        kernel.addmm_(block, block.T)
    inner, cross = kernel[held_out:, held_out:], kernel[:held_out, held_out:]
    penalty = _best_penalty(inner, targets[held_out:], cross, targets[:held_out])
    dual = _solve(kernel, targets, penalty)
    return torch.cat([block.T @ dual for block in blocks()]), penalty


def _best_penalty(gram: Tensor, right: Tensor, check: Tensor, truth: Tensor) -> float:
    def hits(penalty: float) -> int:
        predicted = (check @ _solve(gram, right, penalty)).argmax(dim=1)
        return int((predicted == truth.argmax(dim=1)).sum())

    return max(reversed(PENALTIES), key=hits)  # a tie goes to the larger penalty


def _solve(gram: Tensor, right: Tensor, penalty: float) -> Tensor:
    system = gram.clone()
    # Below the rounding error of the Gram matrix a penalty would not keep it positive definite.
    system.diagonal().add_(max(penalty, 1e-13 * float(gram.trace())))
    return torch.cholesky_solve(right, torch.linalg.cholesky(system))
