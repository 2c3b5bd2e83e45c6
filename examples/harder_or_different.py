"""The tables and figures of "Harder or Different?" (Lu et al. 2020), with the published figures beside them.

    python examples/harder_or_different.py -o lu2020/                    # small models, on a CPU
    python examples/harder_or_different.py -o lu2020/ --preset paper     # the paper's 34, on GPUs
    python examples/harder_or_different.py -o lu2020/ --from-table accuracies.csv

Tables 1 and 4 are gaps/accuracies.csv and Table 5 is gaps/gaps.csv. Figures 1 to 3 are gaps/accuracies.png,
gaps/gaps.png and simulate/simulation.png.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

CELLS = ("full_to_src", "full_to_tgt", "src_to_src", "src_to_tgt", "tgt_to_src", "tgt_to_tgt")
TABLE_1 = {
    "autoaug_shake_shake_112": (98.0, 89.5, 93.6, 82.4, 90.1, 86.2),
    "wide_resnet_28_10": (96.0, 84.5, 87.6, 75.0, 84.0, 80.8),
    "resnet_basic_32": (92.8, 79.9, 83.0, 68.4, 79.1, 73.8),
    "alexnet": (82.5, 68.7, 67.1, 53.0, 59.5, 58.0),
    "randomfeatures16k": (79.9, 61.9, 72.8, 54.3, 62.1, 58.1),
}
# Mean and slope, computed from the paper's Table 4 once its swapped columns are put right.
FIGURE_2 = {"accuracy_gap": (14.29, -0.132), "hardness_gap": (9.35, -0.151), "difference_gap": (4.94, 0.019)}
FIGURE_1_SLOPES = (1.34, 1.7)  # CIFAR-10.2, CIFAR-10.1
STUDY = ["--source", "cifar10", "--target", "cifar10.2", "--also-test", "cifar10.1", "--full-source"]


def comparison(result: dict) -> list[tuple[str, float, float | None]]:
    rows, summary = [], result["summary"]
    for entry in result["results"]:
        for cell, published in zip(CELLS, TABLE_1.get(entry["model"], ()), strict=False):
            rows.append((f"{entry['model']} {cell}", published, entry[cell]))
    for gap, (mean, slope) in FIGURE_2.items():
        if found := summary[gap]:
            rows += [
                (f"mean {gap}", mean, round(found["mean"], 2)),
                (f"slope of {gap}", slope, found["slope"]),
            ]
    for fit, published in zip(summary["fits"], FIGURE_1_SLOPES, strict=False):
        rows.append((f"Figure 1 slope, {fit['dataset']}", published, fit["slope"]))
    return rows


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
    result = json.loads((known.output / "gaps" / "result.json").read_text(encoding="utf-8"))
    print(f"\n{'':40}{'published':>10}{'here':>10}")
    for name, published, here in comparison(result):
        shown = "-" if here is None else f"{round(here, 3):g}"
        print(f"{name:40}{published:>10g}{shown:>10}")


if __name__ == "__main__":
    main(sys.argv[1:])
