"""`audit gaps`: is a target dataset harder than its source, or different? (Lu et al. 2020)"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mismatch_audit.audits.gaps_table import gaps_from_table
from mismatch_audit.audits.result import Result
from mismatch_audit.data.load import load_any
from mismatch_audit.runtime.errors import AuditError, check_range

Model = str | Callable[[int, int, int], Any]


def audit_gaps(
    source: Any = None,
    target: Any = None,
    *,
    also_test: Sequence[Any] | str | Path | None = None,
    from_table: str | Path | None = None,
    data_dir: str | Path | None = None,
    groups: str | Path | None = None,
    skip_unreadable: bool = False,
    model: Sequence[Model] | Model | None = None,
    preset: str = "quick",
    size: int | None = None,
    full_source: bool = False,
    seeds: int = 1,
    flips: bool | None = None,
    epochs: float | None = None,
    resolution: int | None = None,
    alpha: float = 0.01,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    dry_run: bool = False,
) -> Result:
    """Train each model on `source` and on `target`, test it on both, and split the loss of accuracy.

    Datasets are whatever `load_dataset` takes. A model is a name, or a function of (classes, channels,
    resolution) that returns a torch module from normalised NCHW images to logits. `from_table` analyses
    accuracies from a CSV file instead. Per-image predictions are in `result.arrays["predictions"]`.
    """
    check_range("--alpha", alpha, 0.001, 0.5)
    if from_table is not None:
        if source is not None or target is not None or also_test or model or dry_run:
            raise AuditError("--from-table trains nothing. Give either it, or --source and --target.")
        return gaps_from_table(Path(from_table).expanduser(), alpha)
    if source is None or target is None:
        raise AuditError("Give --source and --target, or --from-table FILE.csv.")

    # A table needs no torch, which takes seconds to import.
    from mismatch_audit.audits.gaps_data import align
    from mismatch_audit.audits.gaps_jobs import Study, named_models
    from mismatch_audit.audits.gaps_study import run_study
    from mismatch_audit.runtime.executors import Cluster

    study = Study(
        models=named_models(model, preset),
        preset=preset,
        size=size,
        full_source=full_source,
        seeds=seeds,
        flips=flips,
        epochs=epochs,
        batch_size=batch_size,
        resolution=resolution,
        alpha=alpha,
        seed=seed,
        device=device,
        precision=precision,
        compile=compile,
    )
    cluster = Cluster(scheduler, workers, device)
    others = also_test if isinstance(also_test, list | tuple) else [also_test] * (also_test is not None)
    datasets = [
        load_any(given, data_dir=data_dir, groups=groups, skip_unreadable=skip_unreadable)
        for given in (source, target, *others)
    ]
    return run_study(align(datasets), study, cluster, dry_run=dry_run)
