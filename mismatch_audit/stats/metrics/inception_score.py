"""The Inception score's formula, and the linear probe that is its default classifier."""

from dataclasses import dataclass

import numpy as np
import scipy.optimize
import scipy.special
import torch

from mismatch_audit.runtime.devices import falls_back_to_cpu
from mismatch_audit.stats.linear import probe_weights, standardised


def inception_score(logits: np.ndarray) -> float:
    """exp(mean KL(p(y|x) ‖ p(y))), over all the rows at once."""
    p = scipy.special.softmax(logits.astype(np.float64), axis=1)
    return float(np.exp(scipy.special.rel_entr(p, p.mean(axis=0)).sum(axis=1).mean()))


@dataclass(frozen=True)
class Probe:
    seen: torch.Tensor  # the training features, which set the standardisation
    weights: torch.Tensor
    bias: torch.Tensor
    sharpness: float = 1.0  # 1 / temperature

    def logits(self, features: np.ndarray) -> np.ndarray:
        x = standardised(torch.as_tensor(features, device=self.seen.device), self.seen)
        return self.sharpness * (x @ self.weights + self.bias).cpu().numpy()


@falls_back_to_cpu
def fit_probe(features: np.ndarray, labels: np.ndarray, classes: int, device: torch.device) -> Probe:
    """Ridge regression on one-hot labels, with a temperature fitted on the last tenth of the rows.

    The score moves a great deal with the penalty alone, so the penalty is fixed at the number of features, and the
    temperature makes the probabilities honest.
    """
    held = max(1, len(features) // 10)
    seen = torch.as_tensor(features[:-held], device=device)
    weights, bias = probe_weights(seen, labels[:-held], classes)
    scores = Probe(seen, weights, bias).logits(features[-held:]).astype(np.float64)
    # Platt's smoothed targets keep the temperature finite when every held-out image is right.
    doubt = 1 / (held + 2)
    smoothed = (1 - doubt) * (labels[-held:, None] == np.arange(classes)) + doubt / classes

    def loss(log_sharpness: float) -> float:
        return -float((smoothed * scipy.special.log_softmax(np.exp(log_sharpness) * scores, axis=1)).sum())

    best = scipy.optimize.minimize_scalar(loss, bounds=(-3, 7), method="bounded")
    return Probe(seen, weights, bias, float(np.exp(best.x)))
