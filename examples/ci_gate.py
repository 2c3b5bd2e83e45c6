"""Fail a build unless a dataset's split passes.

    python examples/ci_gate.py data/

`audit check data/` is the same gate in one line. This one also fails where the splits could not be compared.
"""

import sys

from mismatch_audit import audit_check


def faults(source: str, extractor: str = "resnet18") -> list[str]:
    [result] = audit_check(source, extractor=extractor, alpha=0.05).results
    found = [finding["message"] for finding in result["findings"] if finding["severity"] == "fail"]
    if reason := result["skipped"].get("mismatch"):
        found.append(f"The splits were not compared: {reason}.")
    return found


if __name__ == "__main__":
    if messages := faults(*sys.argv[1:]):
        sys.exit("\n".join(messages))
