"""Audit your own dataset, and repair its split if it needs it.

    python examples/own_folder.py photos/ photos_remix/

The folder holds train/CLASS/*.jpg and test/CLASS/*.jpg, or any other layout of docs/data.md.
"""

import sys

from mismatch_audit import audit_report, remix


def main(folder: str, repaired: str, extractor: str = "resnet18") -> None:
    [found] = audit_report(folder, extractor=extractor).results
    print(f"mismatch: {found['fid']['mismatch']}, p = {found['fid']['p_value']}")
    print(f"leaked test images: {len(found['leaks']['pairs'])}")
    if found["fid"]["mismatch"]:
        strongest = found["explain"]["properties"][0]
        print(f"largest difference: {strongest['name']}, effect {strongest['effect']:+.2f}")
        counts = "pooled" if "labels" in found["fid"]["reasons"] else "original"
        remix(folder, output=repaired, counts=counts, keep_duplicates_together=True)
        print(f"a repaired split is in {repaired}")


if __name__ == "__main__":
    main(*sys.argv[1:])
