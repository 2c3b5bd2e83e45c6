from pathlib import Path
from typing import Annotated

import typer

from mismatch_audit.cli import options as o
from mismatch_audit.runtime import defaults
from mismatch_audit.runtime.errors import AuditError


def command(
    dataset: o.Dataset = None,
    saved: Annotated[
        Path | None,
        typer.Option("--from", help="Draw the page again from a folder that any command wrote with -o."),
    ] = None,
    train: o.Train = None,
    test: o.Test = None,
    data_dir: o.DataDir = None,
    groups: o.Groups = None,
    skip_unreadable: o.SkipUnreadable = False,
    splits: o.Splits = 5,
    size: o.Size = None,
    is_model: o.IsModel = "probe",
    alpha: o.Alpha = 0.01,
    permutations: o.Permutations = 1999,
    ssim: o.Ssim = defaults.SSIM,
    seed: o.Seed = 0,
    extractor: o.Extractor = "inception",
    weights: o.Weights = None,
    resolution: o.Resolution = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    batch_size: o.BatchSize = None,
    compile: o.Compile = False,
    scheduler: o.Scheduler = None,
    workers: o.Workers = None,
    json: o.Json = False,
    output: o.Output = None,
    fail_on_mismatch: o.FailOnMismatch = False,
    fail_on_leaks: o.FailOnLeaks = False,
) -> None:
    """The verdict, the table, the explanation and the leaks, on one page that needs no network.

    Example: `audit report --dataset svhn -o svhn_report/`
    """
    options = o.audit_options(locals())
    del options["saved"]
    from mismatch_audit.cli.output import FINDING, redraw, run

    if saved is not None:
        if dataset or train or test or fail_on_mismatch or fail_on_leaks:
            raise AuditError(
                "--from only draws a saved result again. Give it no dataset and no --fail-on option."
            )
        redraw(saved, json=json, output=output)
        return
    from mismatch_audit.audits.report import audit_report

    [found] = run(lambda: audit_report(**options), json=json, output=output).results
    if output is None and not json:
        typer.echo("Add -o DIR for the page, with its figures and galleries.", err=True)
    if (fail_on_mismatch and found["fid"]["mismatch"]) or (fail_on_leaks and found["leaks"]["pairs"]):
        raise typer.Exit(FINDING)
