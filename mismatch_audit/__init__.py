"""Do an image dataset's train and test splits come from one distribution?"""

from importlib import import_module
from typing import Any

from mismatch_audit.runtime.version import __version__ as __version__

# Exported lazily, so that `audit --help` does not wait for torch.
_EXPORTS = {
    "AuditError": "runtime.errors",
    "load_dataset": "data.load",
    "extract_features": "features.extract",
    "frechet_distance": "stats.frechet",
    "audit_fid": "audits.fid",
    "audit_explain": "audits.explain",
    "audit_report": "audits.report",
    "audit_leaks": "audits.leaks",
    "remix": "audits.remix",
    "audit_gaps": "audits.gaps",
    "audit_simulate": "audits.simulate",
    "audit_bpd": "audits.bpd",
    "audit_classifier": "audits.classifier",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
