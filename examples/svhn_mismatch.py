"""Table 1 and Figure 2 of the SVHN paper (Xiao, Zenn and Bamler 2023), with the published figures beside them.

    python examples/svhn_mismatch.py -o xiao2023/                   # small models, and a linear probe for IS
    python examples/svhn_mismatch.py -o xiao2023/ --preset paper    # the paper's models, on a GPU

Table 1 is in fid/, Figure 2a in classifier/, and Figures 2b and 2c in bpd/. Each folder has a report.html.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from mismatch_audit.papers.published.xiao2023 import FIGURE_2_BPD, IS_MODELS, TABLE_1


def audit(folder: Path, *arguments: str) -> Path:
    if status := subprocess.call([sys.executable, "-m", "mismatch_audit", *arguments, "-o", folder]):
        sys.exit(status)
    return folder


def table_1(dataset: str, given: argparse.Namespace) -> Path:
    """The paper's IS classifier is ResNet-18 for SVHN, and DenseNet-121 for CIFAR-10."""
    is_model = IS_MODELS.get(dataset, "resnet18") if given.preset == "paper" else "probe"
    return audit(
        given.output / "fid" / Path(dataset).name, "fid", dataset, "--is-model", is_model, *given.fid
    )


def figure_2(dataset: str, given: argparse.Namespace) -> list[Path]:
    flags = [dataset, "--preset", given.preset, *given.training]
    return [
        audit(given.output / "classifier", "classifier", *flags),
        audit(given.output / "bpd", "bpd", *flags, *(f"--model={model}" for model in FIGURE_2_BPD)),
    ]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--preset", default="quick")
    parser.add_argument(
        "--dataset", action="append", help="in place of the paper's three; Figure 2 uses the first"
    )
    parser.add_argument("--fid", type=shlex.split, default="", help="more flags for `audit fid`, in quotes")
    parser.add_argument("--training", type=shlex.split, default="", help="and for `classifier` and `bpd`")
    given = parser.parse_args(arguments)
    datasets = given.dataset or list(TABLE_1)
    folders = [table_1(dataset, given) for dataset in datasets] + figure_2(datasets[0], given)
    if tables := [file for folder in folders if (file := folder / "published.md").is_file()]:
        print("\nBeside the published figures (each report.html says what differs in the method):\n")
        print("\n".join(file.read_text(encoding="utf-8") for file in tables))


if __name__ == "__main__":
    main(sys.argv[1:])
