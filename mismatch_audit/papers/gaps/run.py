"""`audit gaps`: is a target dataset harder than its source, or different? (Lu et al. 2020)"""

from pathlib import Path

from mismatch_audit.core.options.papers import GapsOptions
from mismatch_audit.core.result import Result
from mismatch_audit.papers.gaps.keys import GapsEntry, GapsSummary
from mismatch_audit.papers.gaps.table import gaps_from_table
from mismatch_audit.runtime.options import takes


@takes(GapsOptions)
def audit_gaps(options: GapsOptions) -> Result[GapsEntry, GapsSummary]:
    """Train each model on `source` and on `target`, test it on both, and split the loss of accuracy.

    Datasets are whatever `load_dataset` takes. A model is a name, or a function of (classes, channels,
    resolution) that returns a torch module from normalised NCHW images to logits. `from_table` analyses
    accuracies from a CSV file instead. Per-image predictions are in `result.arrays["predictions"]`.
    """
    if options.from_table is not None:
        return gaps_from_table(Path(options.from_table).expanduser(), options.alpha)

    # A table needs no torch, which takes seconds to import.
    from mismatch_audit.papers.gaps.study import run_study

    return run_study(options)
