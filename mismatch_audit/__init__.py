"""Do an image dataset's splits come from one distribution, and are they free of leaks?"""

from importlib import import_module
from typing import TYPE_CHECKING

from mismatch_audit.runtime.version import __version__ as __version__

__all__ = [
    "AuditError",
    "Evaluator",
    "audit_bpd",
    "audit_check",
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
    from mismatch_audit.checks.commands.check import audit_check
    from mismatch_audit.checks.commands.explain import audit_explain
    from mismatch_audit.checks.commands.leaks import audit_leaks
    from mismatch_audit.checks.commands.report import audit_report
    from mismatch_audit.core.features import extract_features
    from mismatch_audit.core.opening import load_dataset
    from mismatch_audit.core.torch_dataset import torch_dataset
    from mismatch_audit.evaluate.evaluator.evaluator import Evaluator
    from mismatch_audit.evaluate.samples.run import audit_samples
    from mismatch_audit.evaluate.score.run import audit_score
    from mismatch_audit.papers.bpd.run import audit_bpd
    from mismatch_audit.papers.classifier.run import audit_classifier
    from mismatch_audit.papers.fid.run import audit_fid
    from mismatch_audit.papers.gaps.run import audit_gaps
    from mismatch_audit.papers.simulate.run import audit_simulate
    from mismatch_audit.repair.remix.run import remix
    from mismatch_audit.repair.split.run import split
    from mismatch_audit.runtime.errors import AuditError
    from mismatch_audit.stats.metrics.frechet import frechet_distance
else:  # each is imported on first use, so that `audit --help` does not wait for torch
    _MODULES = {
        "AuditError": "runtime.errors",
        "Evaluator": "evaluate.evaluator.evaluator",
        "audit_bpd": "papers.bpd.run",
        "audit_check": "checks.commands.check",
        "audit_classifier": "papers.classifier.run",
        "audit_explain": "checks.commands.explain",
        "audit_fid": "papers.fid.run",
        "audit_gaps": "papers.gaps.run",
        "audit_leaks": "checks.commands.leaks",
        "audit_report": "checks.commands.report",
        "audit_samples": "evaluate.samples.run",
        "audit_score": "evaluate.score.run",
        "audit_simulate": "papers.simulate.run",
        "extract_features": "core.features",
        "frechet_distance": "stats.metrics.frechet",
        "load_dataset": "core.opening",
        "remix": "repair.remix.run",
        "split": "repair.split.run",
        "torch_dataset": "core.torch_dataset",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
