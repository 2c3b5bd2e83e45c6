"""The linear algebra that several statistics share."""

import numpy as np
import torch

_LARGE_PRODUCT = 2**26  # multiplications, which outweigh oneDNN's set-up for a new shape


def row_products(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """a @ b.T. On AMD's processors oneDNN takes half the time of MKL, which torch would use."""
    is_large = a.numel() * len(b) >= _LARGE_PRODUCT
    if is_large and a.device.type == "cpu" and a.dtype == torch.float32 and _has_onednn_and_avx512():
        return torch.ops.mkldnn._linear_pointwise(a.contiguous(), b.contiguous(), None, "none", [], "")
    return a @ b.T


def _has_onednn_and_avx512() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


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
