"""Table 1 and Figure 2 of the SVHN paper (Xiao, Zenn and Bamler 2023), with the published figures beside them.

    python examples/svhn_mismatch.py -o xiao2023/                   # small models, and a linear probe for IS
    python examples/svhn_mismatch.py -o xiao2023/ --preset paper    # the paper's models, on a GPU

Table 1 is in fid/, Figure 2a in classifier/, and Figures 2b and 2c in bpd/. Each folder has a report.html.
"""

import argparse
import json
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

COLUMNS = ("fid_within", "fid_across", "is_train", "is_test")
TABLE_1 = {
    "svhn": (3.309, 16.687, 8.507, 8.142),
    "svhn-remix": (3.334, 3.326, 8.348, 8.269),
    "cifar10": (5.196, 5.206, 7.700, 7.692),
}
IS_MODELS = {"svhn": "resnet18", "svhn-remix": "resnet18", "cifar10": "densenet121"}
# Train and test BPD at the end of the curves, read off the paper's plots.
FIGURE_2 = {
    "vdm": {"original": (1.64, 1.43), "remix": (1.59, 1.60)},
    "vae-resnet": {"original": (4.27, 4.15), "remix": (4.22, 4.28)},
    "vae": {"original": (4.67, 4.69), "remix": (4.65, 4.74)},
}
Row = tuple[str, float | None, float]  # name, published, here


def audit(folder: Path, *arguments: str) -> list[dict]:
    if status := subprocess.call([sys.executable, "-m", "mismatch_audit", *arguments, "-o", folder]):
        sys.exit(status)
    return json.loads((folder / "result.json").read_text(encoding="utf-8"))["results"]


def table_1(dataset: str, given: argparse.Namespace) -> Iterator[Row]:
    is_model = IS_MODELS.get(dataset, "resnet18") if given.preset == "paper" else "probe"
    flags = ["--dataset", dataset, "--is-model", is_model, *given.fid]
    [entry] = audit(given.output / "fid" / Path(dataset).name, "fid", *flags)
    for column, published in zip(COLUMNS, TABLE_1.get(dataset, [None] * 4), strict=True):
        how = entry["metric"] if column.startswith("fid") else entry["is_model"]
        yield f"{dataset} {column} ({how})", published, fmean(entry[column])


def figure_2(dataset: str, given: argparse.Namespace) -> Iterator[Row]:
    flags = ["--dataset", dataset, "--preset", given.preset, *given.training]
    for entry in audit(given.output / "classifier", "classifier", *flags):
        yield f"{dataset} {entry['variant']} classifier test_loss", None, entry["test_loss"]
    for entry in audit(given.output / "bpd", "bpd", *flags, *(f"--model={model}" for model in FIGURE_2)):
        published = FIGURE_2[entry["model"]][entry["variant"]] if dataset == "svhn" else (None, None)
        for column, value in zip(("train_bpd", "test_bpd"), published, strict=True):
            yield f"{dataset} {entry['variant']} {entry['model']} {column}", value, entry[column]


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
    rows = [row for dataset in datasets for row in table_1(dataset, given)] + [*figure_2(datasets[0], given)]
    print(f"\n{'':48}{'published':>10}{'here':>10}")
    for name, published, here in rows:
        print(f"{name:48}{'-' if published is None else published:>10}{here:>10.3f}")
    print("The published IS is a trained classifier's, and the published BPD is read off plots.")


if __name__ == "__main__":
    main(sys.argv[1:])
