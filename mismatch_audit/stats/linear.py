"""The linear algebra and the numbering of rows that several statistics share."""

import numpy as np
import torch


def gram(rows: torch.Tensor) -> torch.Tensor:
    """rows @ rows.T. On the CPU NumPy computes one triangle only, and torch both."""
    if rows.device.type != "cpu":
        return rows @ rows.T
    array = rows.numpy()
    return torch.from_numpy(array @ array.T)


def standardised(values: torch.Tensor, like: torch.Tensor | None = None) -> torch.Tensor:
    """Columns at the mean 0 and variance 1 of `like`, or of themselves. A constant column becomes 0."""
    like = values if like is None else like
    sd, mean = torch.std_mean(like, dim=0, correction=0)
    return (values - mean) * torch.where(sd > 1e-6 * mean.abs() + 1e-12, 1 / sd, 0)


def ridge_weights(x: torch.Tensor, targets: torch.Tensor, penalty: float) -> torch.Tensor:
    """argmin ‖x w − targets‖² + penalty ‖w‖², through the smaller of the two Gram matrices."""
    dual = len(x) < x.shape[1]
    system = gram(x if dual else x.T).double()
    system.diagonal().add_(penalty)
    right = targets if dual else x.T @ targets
    solution = torch.cholesky_solve(right.double(), torch.linalg.cholesky(system)).to(x.dtype)
    return x.T @ solution if dual else solution


def probe_weights(
    features: torch.Tensor, labels: np.ndarray, classes: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The weights and bias of a ridge regression from the standardised features to one-hot labels."""
    targets = torch.nn.functional.one_hot(torch.as_tensor(labels, device=features.device), classes).float()
    bias = targets.mean(dim=0)
    return ridge_weights(standardised(features), targets - bias, penalty=features.shape[1]), bias


def codes(values: np.ndarray) -> np.ndarray:
    """The values renumbered 0, 1, ... in their order."""
    return np.unique(values, return_inverse=True)[1]


def first_rows(values: np.ndarray) -> np.ndarray:
    """The first row that holds each distinct value, in the order of the values."""
    return np.unique(values, return_index=True)[1]


def rows_of_each(numbers: np.ndarray) -> list[np.ndarray]:
    """The rows that hold 0, those that hold 1, and so on."""
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])


def ranks_within(sets: np.ndarray, priority: np.ndarray) -> np.ndarray:
    """Each row's place, from 0, among the rows of its set in the order of `priority`."""
    order = np.lexsort((priority, sets))
    ranks = np.empty(len(sets), np.int64)
    ranks[order] = np.arange(len(sets)) - np.searchsorted(sets[order], sets[order])
    return ranks
