"""The Gaussian model of a harder and different distribution (Lu et al. 2020, section 5).

Under the source, x | y ~ N(mu_y, sigma^2 I) with orthonormal means. The target's means are
alpha_hard (alpha_diff mu + sqrt(1 - alpha_diff^2) mu~), with mu~ orthonormal and orthogonal to mu.
A model of size q scores each class by the first q coordinates of that class's mean.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

_NODES, _WEIGHTS = special.roots_hermitenorm(200)


@dataclass(frozen=True)
class GaussianShift:
    dim: int
    classes: int
    alpha_hard: float
    alpha_diff: float
    sigma: float


def accuracy_at_margin(margin: np.ndarray | float, classes: int) -> np.ndarray:
    """Percent chance that N(margin, 1) exceeds each of classes - 1 standard normals."""
    beats_all = special.ndtr(np.asarray(margin)[..., None] + _NODES) ** (classes - 1)
    return 100 * beats_all @ _WEIGHTS / _WEIGHTS.sum()


def margin_for_accuracy(percent: float, classes: int) -> float:
    return optimize.brentq(lambda m: accuracy_at_margin(m, classes) - percent, -20, 20)


def closed_form(shift: GaussianShift, margin: np.ndarray | float) -> dict[str, np.ndarray]:
    """Accuracies in the limit of large dimension, where `margin` is sqrt(q / dim) / sigma.

    Truncated means are then orthogonal with squared length q / dim, so the scores are independent
    normals and a shift only scales the true class's margin.
    """
    scales = {
        "src_to_src": 1.0,
        "src_to_tgt": shift.alpha_hard * shift.alpha_diff,
        "tgt_to_tgt": shift.alpha_hard,
    }
    return {cell: accuracy_at_margin(s * margin, shift.classes) for cell, s in scales.items()}


def draw_means(shift: GaussianShift, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The source's and the target's class means, each (dim, classes)."""
    basis, _ = np.linalg.qr(rng.standard_normal((shift.dim, 2 * shift.classes)))
    mu, mu_tilde = np.hsplit(basis, 2)
    turned = shift.alpha_diff * mu + np.sqrt(1 - shift.alpha_diff**2) * mu_tilde
    return mu, shift.alpha_hard * turned


def simulate(
    means: tuple[np.ndarray, np.ndarray],
    sigma: float,
    sizes: np.ndarray,
    samples: int,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Accuracies on sampled points, for each of the increasing model `sizes`."""
    both = np.hstack(means)
    classes = both.shape[1] // 2
    labels = np.arange(samples) % classes
    src, tgt = slice(classes), slice(classes, None)
    pairs = {"src_to_src": (src, src), "src_to_tgt": (src, tgt), "tgt_to_tgt": (tgt, tgt)}
    noise, gram = np.zeros((samples, 2 * classes)), np.zeros((2 * classes, 2 * classes))
    cells: dict[str, list[float]] = {cell: [] for cell in pairs}
    for block in np.split(both, sizes)[:-1]:
        # A point matters only through its products with the means. With block = QR, those of
        # the noise are (noise Q) R, and noise Q is again standard normal: exact, and far smaller.
        r = np.linalg.qr(block, mode="r")
        noise += sigma * rng.standard_normal((samples, len(r))) @ r
        gram += block.T @ block
        for cell, (trained, tested) in pairs.items():
            scores = gram[tested, trained][labels] + noise[:, trained]
            cells[cell].append(100 * float(np.mean(scores.argmax(axis=1) == labels)))
    return {cell: np.array(values) for cell, values in cells.items()}
