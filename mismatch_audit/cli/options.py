"""Options that several commands share. An option has one name and one meaning everywhere."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

_DATA, _FEATURES, _COMPUTE, _OUTPUT = "Data", "Features", "Compute", "Output"
_ABOUT_OUTPUT = ("json", "output", "fail_on_mismatch", "fail_on_leaks")

Dataset = Annotated[
    str | None, Option("--dataset", help="A name from `audit datasets`, or a path.", rich_help_panel=_DATA)
]
Train = Annotated[str | None, Option(help="The train split, in place of --dataset.", rich_help_panel=_DATA)]
Test = Annotated[str | None, Option(help="The test split, in place of --dataset.", rich_help_panel=_DATA)]
DataDir = Annotated[
    Path | None,
    Option(
        help="A folder that already holds a named dataset, such as torchvision's root.", rich_help_panel=_DATA
    ),
]
Groups = Annotated[
    str | None,
    Option(
        help="Related images: a column, a CSV of path and group, or a regular expression on the path.",
        rich_help_panel=_DATA,
    ),
]
SkipUnreadable = Annotated[
    bool, Option("--skip-unreadable", help="Leave out damaged images, and count them.", rich_help_panel=_DATA)
]

Extractor = Annotated[
    str, Option(help="inception, resnet18, dinov2, pixels or timm:NAME.", rich_help_panel=_FEATURES)
]
Weights = Annotated[
    Path | None, Option(help="The extractor's weights, in place of its download.", rich_help_panel=_FEATURES)
]
Resolution = Annotated[int | None, Option(help="Resize images to this many pixels a side.")]

Seed = Annotated[int, Option(help="Seed of every random choice.")]
Alpha = Annotated[float, Option(help="The false-alarm rate; intervals cover 1 - alpha.")]
Permutations = Annotated[int, Option(help="Permutations in the test.")]
Size = Annotated[
    int | None, Option(help="Images in each subset.", show_default="10,000, or the most possible")
]
Preset = Annotated[str, Option(help="quick, standard (one GPU) or paper.")]
Epochs = Annotated[int | None, Option(help="Train this long, in place of the preset's length.")]
NoRemix = Annotated[bool, Option("--no-remix", help="Train on the original split only.")]

Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.", rich_help_panel=_COMPUTE)]
Precision = Annotated[str, Option(help="auto, fp32 (the reference), fp16 or bf16.", rich_help_panel=_COMPUTE)]
BatchSize = Annotated[int | None, Option(help="Images in a batch.", rich_help_panel=_COMPUTE)]
Compile = Annotated[
    bool, Option("--compile", help="Compile the network first; pays on long runs.", rich_help_panel=_COMPUTE)
]
Scheduler = Annotated[
    str | None, Option(help="Send the work to the Dask scheduler at this address.", rich_help_panel=_COMPUTE)
]
Workers = Annotated[
    int | None, Option(help="Start this many worker processes on this machine.", rich_help_panel=_COMPUTE)
]

Json = Annotated[
    bool, Option("--json", help="Print one JSON object and nothing else.", rich_help_panel=_OUTPUT)
]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        help="Write result.json, tables, figures and report.html here.",
        rich_help_panel=_OUTPUT,
    ),
]
FailOnMismatch = Annotated[
    bool, Option("--fail-on-mismatch", help="Exit with 3 on a mismatch.", rich_help_panel=_OUTPUT)
]
FailOnLeaks = Annotated[
    bool, Option("--fail-on-leaks", help="Exit with 3 if a test image is leaked.", rich_help_panel=_OUTPUT)
]
Splits = Annotated[int, Option(help="Random splits in the table.")]
IsModel = Annotated[
    str, Option(help="The classifier behind IS: probe, inception, resnet18, densenet121 or none.")
]
Ssim = Annotated[
    float,
    Option(
        help="Images with SSIM over this are copies. The CIFAR-10.2 paper used 0.6; 1 is exact copies only."
    ),
]
Format = Annotated[
    str | None,
    Option(help="folders, npz, parquet or mat.", show_default="the source's", rich_help_panel=_OUTPUT),
]
Force = Annotated[
    bool, Option("--force", help="Replace a folder that is not empty.", rich_help_panel=_OUTPUT)
]


def audit_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments without those about its output: the audit's keywords, named as the flags."""
    return {name: value for name, value in arguments.items() if name not in _ABOUT_OUTPUT}
