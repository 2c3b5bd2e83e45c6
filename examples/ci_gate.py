"""Fail a build unless a dataset's split passes.

    python examples/ci_gate.py data/

`audit report --fail-on-mismatch --fail-on-leaks` is the same gate in one line. This one also fails on too little
data to judge.
"""

import sys

from mismatch_audit import audit_fid, audit_leaks, load_dataset

ALPHA = 0.05


def faults(source: str, extractor: str = "resnet18") -> list[str]:
    dataset, found = load_dataset(source), []
    [verdict] = audit_fid(dataset, extractor=extractor, splits=1, is_model="none", alpha=ALPHA).results
    for pair in [verdict, *verdict["others"]]:
        both = f"{pair['reference']} and {pair['query']}"
        if pair["mismatch"] is None:
            found.append(f"there is too little data to judge {both}")
        elif pair["mismatch"] and pair["corrected_p_value"] <= ALPHA:
            found.append(f"{both} differ in their {' and '.join(pair['reasons'])}")

    [leaks] = audit_leaks(dataset).results
    for shared in [leaks, *leaks["others"]]:
        reference, query = shared["reference"], shared["query"]
        if shared["shared_groups"]:
            found.append(f"groups in both {reference} and {query}: {shared['shared_groups']}")
        if shared["pairs"]:
            found.append(f"{query} images that are copies of {reference} images: {len(shared['pairs'])}")
    return found


if __name__ == "__main__":
    if messages := faults(*sys.argv[1:]):
        sys.exit("\n".join(messages))
