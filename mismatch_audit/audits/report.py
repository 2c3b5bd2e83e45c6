"""`audit report`: the table, the verdict, the explanation and the leaks, from one extraction."""

from pathlib import Path
from typing import Any

from mismatch_audit.audits.explain import explain_result
from mismatch_audit.audits.fid import fid_result, split_indices
from mismatch_audit.audits.leaks import leaks_result
from mismatch_audit.audits.measure import draw, feature_provenance, load_from, measure, settings_from
from mismatch_audit.audits.result import Result
from mismatch_audit.audits.scores import choose_model
from mismatch_audit.features.copies import check_threshold
from mismatch_audit.runtime import defaults


def audit_report(
    dataset: Any = None,
    *,
    train: Any = None,
    test: Any = None,
    data_dir: str | Path | None = None,
    groups: str | Path | None = None,
    skip_unreadable: bool = False,
    splits: int = 5,
    size: int | None = None,
    is_model: str = "probe",
    alpha: float = 0.01,
    permutations: int = 1999,
    ssim: float = defaults.SSIM,
    seed: int = 0,
    extractor: str = "inception",
    weights: str | Path | None = None,
    resolution: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Result:
    """The results of `audit_fid`, `audit_explain` and `audit_leaks`. The options are the flags of `audit report`."""
    options = dict(locals())
    protocol, source = settings_from(options)
    check_threshold(ssim)
    loaded = load_from(options, dataset)
    model = choose_model(is_model, loaded, extractor)
    draw(loaded, protocol)
    source.load()
    statistics_device = source.compute.statistics_device
    # First, since it reads every image: an unreadable one then costs no extraction.
    leaks, _ = leaks_result(loaded, [], ssim, statistics_device)
    measured = measure(loaded, protocol, source)
    entry = {
        "dataset": loaded.name,
        "fid": fid_result(measured, protocol, source, model),
        "explain": explain_result(measured, protocol.plan, statistics_device),
        "leaks": leaks,
    }
    made = feature_provenance(options, source, {loaded.name: measured.hash})
    return Result("report", made, [entry], {}, {"splits": split_indices(measured)})
