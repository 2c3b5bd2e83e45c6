"""The tables and figures of "Harder or Different?" (Lu et al. 2020), with the published figures beside them.

    python examples/harder_or_different.py -o lu2020/                    # small models, on a CPU
    python examples/harder_or_different.py -o lu2020/ --preset paper     # the paper's 34, on GPUs
    python examples/harder_or_different.py -o lu2020/ --from-table lu2020  # its own accuracies; no training

Tables 1 and 4 are gaps/accuracies.csv and Table 5 is gaps/gaps.csv. Figures 1 to 3 are gaps/accuracies.png,
gaps/gaps.png and simulate/simulation.png. gaps/published.csv holds the comparison. For Figure 4, see docs/papers.md.
"""

import argparse
import subprocess
import sys
from pathlib import Path

STUDY = ["--source", "cifar10", "--target", "cifar10.2", "--also-test", "cifar10.1", "--full-source"]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--from-table")
    known, for_gaps = parser.parse_known_args(arguments)
    data = ["--from-table", known.from_table] if known.from_table else STUDY
    for command in (["simulate"], ["gaps", *data, *for_gaps]):
        folder = known.output / command[0]
        if status := subprocess.call([sys.executable, "-m", "mismatch_audit", *command, "-o", folder]):
            sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
