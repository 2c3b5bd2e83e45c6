from typing import Annotated

import typer

from mismatch_audit.cli import options as o


def command(
    dataset: Annotated[
        list[str] | None,
        typer.Option(
            help="A name from `audit datasets`, or a path. Repeat it for more columns.",
            rich_help_panel="Data",
        ),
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
) -> None:
    """Is there a mismatch? FID within and across the splits, and a verdict.

    Example: `audit fid --dataset svhn --dataset svhn-remix --splits 5`
    """
    options = o.audit_options(locals())
    from mismatch_audit.audits.fid import audit_fid
    from mismatch_audit.cli.output import FINDING, run

    result = run(lambda: audit_fid(**options), json=json, output=output)
    if fail_on_mismatch and any(entry["mismatch"] for entry in result.results):
        raise typer.Exit(FINDING)
