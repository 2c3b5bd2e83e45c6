"""Fail a build unless a dataset's split passes.

    python examples/ci_gate.py data/

`audit report --fail-on-mismatch --fail-on-leaks` is the same gate in one line. This one also fails on too little
data to judge, and on groups that lie in both splits.
"""

import sys

from mismatch_audit import audit_fid, audit_leaks, load_dataset


def faults(source: str, extractor: str = "resnet18") -> list[str]:
    dataset = load_dataset(source)
    [verdict] = audit_fid(dataset, extractor=extractor, splits=1, is_model="none").results
    [leaks] = audit_leaks(dataset).results
    checks = {
        f"train and test differ in their {' and '.join(verdict['reasons'])}": verdict["mismatch"],
        "there is too little data to judge": verdict["mismatch"] is None,
        f"groups in both splits: {verdict['shared_groups']}": verdict["shared_groups"],
        f"test images that are copies of train images: {len(leaks['pairs'])}": leaks["pairs"],
    }
    return [fault for fault, found in checks.items() if found]


if __name__ == "__main__":
    sys.exit("\n".join(faults(*sys.argv[1:])) or 0)
