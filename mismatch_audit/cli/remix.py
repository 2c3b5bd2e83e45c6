from pathlib import Path
from typing import Annotated

import typer

from mismatch_audit.cli import options as o
from mismatch_audit.runtime import defaults
from mismatch_audit.runtime.errors import AuditError


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the new dataset.", rich_help_panel="Output")
    ],
    source: Annotated[str | None, typer.Argument(help="A name or a path; the same as --dataset.")] = None,
    dataset: o.Dataset = None,
    train: o.Train = None,
    test: o.Test = None,
    data_dir: o.DataDir = None,
    groups: o.Groups = None,
    skip_unreadable: o.SkipUnreadable = False,
    seed: o.Seed = 0,
    counts: Annotated[
        str,
        typer.Option(
            help="original keeps each split's class counts; pooled gives both the same proportions."
        ),
    ] = "original",
    indices: Annotated[Path | None, typer.Option(help="Apply the index files in this folder.")] = None,
    keep_duplicates_together: Annotated[
        bool, typer.Option("--keep-duplicates-together", help="Put an image and its near copies on one side.")
    ] = False,
    ssim: o.Ssim = defaults.SSIM,
    format: o.Format = None,
    force: o.Force = False,
    verify: Annotated[bool, typer.Option("--verify", help="Run `audit fid` before and after.")] = False,
    splits: o.Splits = 5,
    size: o.Size = None,
    alpha: o.Alpha = 0.01,
    permutations: o.Permutations = 1999,
    extractor: o.Extractor = "inception",
    weights: o.Weights = None,
    resolution: o.Resolution = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    batch_size: o.BatchSize = None,
    json: o.Json = False,
) -> None:
    """Repair a split: pool train and test, and draw them again with the same class counts.

    Example: `audit remix svhn -o svhn_remix/`
    """
    options = o.audit_options(locals())
    if source is not None and dataset is not None:
        raise AuditError("Name the dataset once: as the argument, or with --dataset.")
    options["dataset"] = options.pop("source") or dataset
    from mismatch_audit.audits.remix import remix
    from mismatch_audit.cli.output import run

    run(lambda: remix(output=output, **options), json=json, output=None)
