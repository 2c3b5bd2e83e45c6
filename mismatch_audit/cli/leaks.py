from pathlib import Path
from typing import Annotated

import typer

from mismatch_audit.cli import options as o
from mismatch_audit.runtime import defaults


def command(
    dataset: o.Dataset = None,
    train: o.Train = None,
    test: o.Test = None,
    data_dir: o.DataDir = None,
    skip_unreadable: o.SkipUnreadable = False,
    ssim: o.Ssim = defaults.SSIM,
    against: Annotated[
        list[str] | None, typer.Option(help="Also look for all of the images in this other dataset. Repeats.")
    ] = None,
    write_clean: Annotated[
        Path | None,
        typer.Option(help="Write the dataset without the leaked images here.", rich_help_panel="Output"),
    ] = None,
    format: o.Format = None,
    force: o.Force = False,
    device: o.Device = "auto",
    json: o.Json = False,
    output: o.Output = None,
    fail_on_leaks: o.FailOnLeaks = False,
) -> None:
    """Which test images are copies of train images?

    Example: `audit leaks --dataset cifar10.2 --against cifar10 --ssim 0.6 -o leaks/`
    """
    options = o.audit_options(locals())
    from mismatch_audit.audits.leaks import audit_leaks
    from mismatch_audit.cli.output import FINDING, run

    [found] = run(lambda: audit_leaks(**options), json=json, output=output).results
    if fail_on_leaks and (found["pairs"] or any(found["against"].values())):
        raise typer.Exit(FINDING)
