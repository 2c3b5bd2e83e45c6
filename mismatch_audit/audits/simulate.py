"""`audit simulate`: the three gaps in the Gaussian model of Lu et al. (2020), section 5."""

from dataclasses import asdict
from typing import Any

import numpy as np

from mismatch_audit.audits.result import Result, provenance
from mismatch_audit.runtime.errors import AuditError, check_range
from mismatch_audit.stats import gaussian
from mismatch_audit.stats.gaps import gaps_of

SHARES = np.linspace(0.25, 1, 16)  # q / dim; with the default sigma, accuracies of 58% to 95%
REFERENCE_ACCURACY = 80.0
MAX_MEAN_ENTRIES = 20_000_000


def audit_simulate(
    *,
    dim: int = 10_000,
    classes: int = 10,
    alpha_hard: float = 0.85,
    alpha_diff: float = 0.95,
    sigma: float = 0.29,
    seed: int = 0,
) -> Result:
    """Simulate one draw of the class means, and give the large-dimension limit beside it."""
    check_range("--classes", classes, 2, 1000)
    check_range("--alpha-hard", alpha_hard, 0, 1)
    check_range("--alpha-diff", alpha_diff, 0, 1)
    check_range("--sigma", sigma, 1e-6, 1_000_000)
    check_range("--seed", seed, 0)
    if not 2 * classes <= dim <= MAX_MEAN_ENTRIES // classes:
        raise AuditError(
            f"With {classes:,} classes, --dim must be between {2 * classes:,} (two orthogonal means a class) "
            f"and {MAX_MEAN_ENTRIES // classes:,}, not {dim}."
        )
    shift = gaussian.GaussianShift(dim, classes, alpha_hard, alpha_diff, sigma)
    rng = np.random.default_rng(seed)
    sizes = np.unique(np.rint(SHARES * dim).astype(int))
    samples = classes * max(10, 2_000_000 // max(10, classes) // classes)
    simulated = _with_gaps(gaussian.simulate(gaussian.draw_means(shift, rng), sigma, sizes, samples, rng))
    limit = _with_gaps(gaussian.closed_form(shift, np.sqrt(sizes / dim) / sigma))
    results = [{"q": q, **_row(simulated, k), "closed_form": _row(limit, k)} for k, q in enumerate(sizes)]
    summary = {
        "samples": samples,
        "largest_deviation": max(np.abs(simulated[key] - limit[key]).max() for key in limit),
        "at_80_percent": {
            "closed_form": _with_gaps(
                gaussian.closed_form(shift, gaussian.margin_for_accuracy(REFERENCE_ACCURACY, classes))
            ),
            "simulated": _at_reference(simulated),
        },
    }
    return Result("simulate", provenance(asdict(shift) | {"seed": seed}), results, summary)


def _with_gaps(cells: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return cells | gaps_of(cells)


def _row(columns: dict[str, np.ndarray], k: int) -> dict[str, Any]:
    return {key: values[k] for key, values in columns.items()}


def _at_reference(columns: dict[str, np.ndarray]) -> dict[str, Any] | None:
    """Interpolated between the model sizes; None if they do not span the reference accuracy."""
    accuracy = columns["src_to_src"]
    if not accuracy.min() <= REFERENCE_ACCURACY <= accuracy.max():
        return None
    order = np.argsort(accuracy)
    return {key: np.interp(REFERENCE_ACCURACY, accuracy[order], v[order]) for key, v in columns.items()}
