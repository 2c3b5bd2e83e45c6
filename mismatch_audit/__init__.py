"""Do an image dataset's splits come from one distribution, and are they free of leaks?"""

from importlib import import_module
from typing import TYPE_CHECKING

from mismatch_audit.runtime.version import __version__ as __version__

__all__ = [
    "AuditError",
    "audit_bpd",
    "audit_classifier",
    "audit_explain",
    "audit_fid",
    "audit_gaps",
    "audit_leaks",
    "audit_report",
    "audit_samples",
    "audit_score",
    "audit_simulate",
    "extract_features",
    "frechet_distance",
    "load_dataset",
    "remix",
    "split",
    "torch_dataset",
]

if TYPE_CHECKING:  # what mypy and editors see
    from mismatch_audit.audits.bpd import audit_bpd
    from mismatch_audit.audits.classifier import audit_classifier
    from mismatch_audit.audits.explain import audit_explain
    from mismatch_audit.audits.features import extract_features
    from mismatch_audit.audits.fid import audit_fid
    from mismatch_audit.audits.gaps import audit_gaps
    from mismatch_audit.audits.leaks import audit_leaks
    from mismatch_audit.audits.opening import load_dataset
    from mismatch_audit.audits.remix import remix
    from mismatch_audit.audits.report import audit_report
    from mismatch_audit.audits.samples import audit_samples
    from mismatch_audit.audits.score import audit_score
    from mismatch_audit.audits.simulate import audit_simulate
    from mismatch_audit.audits.split import split
    from mismatch_audit.audits.torch_dataset import torch_dataset
    from mismatch_audit.runtime.errors import AuditError
    from mismatch_audit.stats.metrics.frechet import frechet_distance
else:  # each is imported on first use, so that `audit --help` does not wait for torch
    _MODULES = {
        "AuditError": "runtime.errors",
        "load_dataset": "audits.opening",
        "extract_features": "audits.features",
        "frechet_distance": "stats.metrics.frechet",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = _MODULES.get(name) or f"audits.{name.removeprefix('audit_')}"
        return getattr(import_module(f"{__name__}.{module}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
