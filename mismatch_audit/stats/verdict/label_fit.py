"""How well each image fits its label, by a linear classifier that learnt from all the other images of the pool.

Wrong labels, and images that are turned or otherwise hard to recognise, fit worse. The classifier never sees the split.
"""

import torch

from mismatch_audit.stats.linear import gram

_PENALTY = 2.0  # times a row's mean squared length


def left_out_predictions(x: torch.Tensor, targets: torch.Tensor, penalty: float) -> torch.Tensor:
    """What ridge regression on all other rows predicts for each row, in closed form."""
    dual = len(x) < x.shape[1]
    system = gram(x if dual else x.T).double()
    system.diagonal().add_(penalty)
    lower = torch.linalg.cholesky(system)
    if dual:
        inverse = torch.cholesky_inverse(lower).to(x.dtype)
        return targets - inverse @ targets / inverse.diagonal()[:, None]
    white = torch.linalg.solve_triangular(lower.to(x.dtype).T, x, upper=True, left=False)
    leverage = torch.linalg.vector_norm(white, dim=1, keepdim=True).square()
    return (white @ (white.T @ targets) - leverage * targets) / (1 - leverage)


def label_fit(features: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """(rows, 2): the score of each image's own class, and its lead over the best other class."""
    x, own = features - features.mean(dim=0), torch.nn.functional.one_hot(labels).float()
    penalty = _PENALTY * float(torch.linalg.vector_norm(x)) ** 2 / len(x) + 1e-12
    scores = left_out_predictions(x, own - own.mean(dim=0), penalty)
    score = scores.gather(1, labels[:, None])[:, 0]
    return torch.stack([score, score - scores.scatter_(1, labels[:, None], -torch.inf).amax(dim=1)], dim=1)
