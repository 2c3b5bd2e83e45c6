"""`audit simulate`: the three gaps in the Gaussian model of Lu et al. (2020), section 5."""

import numpy as np

from mismatch_audit.core.options.papers import SimulateOptions
from mismatch_audit.core.result import Result, provenance
from mismatch_audit.papers.gaps.keys import SimulatedGaps, SimulateEntry, SimulateSummary
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import takes
from mismatch_audit.stats import gaussian
from mismatch_audit.stats.gaps import gaps_of

SHARES = np.linspace(0.25, 1, 16)  # q / dim; with the default sigma, accuracies of 58% to 95%
REFERENCE_ACCURACY = 80.0
MAX_MEAN_ENTRIES = 20_000_000


@takes(SimulateOptions)
def audit_simulate(options: SimulateOptions) -> Result[SimulateEntry, SimulateSummary]:
    """Simulate one draw of the class means, and give the large-dimension limit beside it."""
    dim, classes, sigma = options.dim, options.classes, options.sigma
    if not 2 * classes <= dim <= MAX_MEAN_ENTRIES // classes:
        raise AuditError(
            f"With {classes:,} classes, --dim must be between {2 * classes:,} (two orthogonal means a class) "
            f"and {MAX_MEAN_ENTRIES // classes:,}, not {dim}."
        )
    shift = gaussian.GaussianShift(dim, classes, options.alpha_hard, options.alpha_diff, sigma)
    rng = np.random.default_rng(options.seed)
    sizes = np.unique(np.rint(SHARES * dim).astype(int))
    # Fewer with many classes, since each sample is scored for each class.
    total = 2_000_000 // max(10, classes)
    samples = classes * max(10, total // classes)
    simulated = _with_gaps(gaussian.simulate(gaussian.draw_means(shift, rng), sigma, sizes, samples, rng))
    limit = _with_gaps(gaussian.closed_form(shift, np.sqrt(sizes / dim) / sigma))
    entries: list[SimulateEntry] = [
        {"q": q, **_figures(simulated, k), "closed_form": _figures(limit, k)} for k, q in enumerate(sizes)
    ]
    at_reference = gaussian.closed_form(shift, gaussian.margin_for_accuracy(REFERENCE_ACCURACY, classes))
    summary: SimulateSummary = {
        "samples": samples,
        "largest_deviation": max(np.abs(simulated[key] - limit[key]).max() for key in limit),
        "at_80_percent": {
            "closed_form": _figures(_with_gaps(at_reference)),
            "simulated": _interpolated(simulated),
        },
    }
    return Result("simulate", provenance(options), entries, summary)


def _with_gaps(cells: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return cells | gaps_of(cells)


def _figures(columns: dict[str, np.ndarray], row: int = 0) -> SimulatedGaps:
    values = {key: float(np.ravel(column)[row]) for key, column in columns.items()}
    return {
        "src_to_src": values["src_to_src"],
        "src_to_tgt": values["src_to_tgt"],
        "tgt_to_tgt": values["tgt_to_tgt"],
        "accuracy_gap": values["accuracy_gap"],
        "hardness_gap": values["hardness_gap"],
        "difference_gap": values["difference_gap"],
    }


def _interpolated(columns: dict[str, np.ndarray]) -> SimulatedGaps | None:
    """At the reference accuracy, between the model sizes; None if they do not span it."""
    accuracy = columns["src_to_src"]
    if not accuracy.min() <= REFERENCE_ACCURACY <= accuracy.max():
        return None
    order = np.argsort(accuracy)
    return _figures(
        {key: np.interp([REFERENCE_ACCURACY], accuracy[order], v[order]) for key, v in columns.items()}
    )
