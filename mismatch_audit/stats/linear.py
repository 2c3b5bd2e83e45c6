"""The linear algebra that several statistics share."""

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
