from pathlib import Path
from typing import Annotated

from typer import Option

from mismatch_audit.cli import options as o


def command(
    source: Annotated[
        str | None, Option(help="The original dataset: a name or a path.", rich_help_panel="Data")
    ] = None,
    target: Annotated[
        str | None, Option(help="The new dataset, or a test set alone.", rich_help_panel="Data")
    ] = None,
    also_test: Annotated[
        list[str] | None,
        Option(help="One more test set for the source's models. Repeats.", rich_help_panel="Data"),
    ] = None,
    from_table: Annotated[
        Path | None,
        Option(help="Train nothing: analyse the accuracies in this CSV file.", rich_help_panel="Data"),
    ] = None,
    data_dir: o.DataDir = None,
    groups: o.Groups = None,
    skip_unreadable: o.SkipUnreadable = False,
    model: Annotated[
        list[str] | None,
        Option(
            help="A testbed name, such as resnet_basic_32, or timm:NAME. Repeats.",
            show_default="the preset's",
        ),
    ] = None,
    preset: o.Preset = "quick",
    size: Annotated[
        int | None,
        Option(help="Images in each class-balanced training set.", show_default="the most possible"),
    ] = None,
    full_source: Annotated[bool, Option("--full-source", help="Also train on all of the source.")] = False,
    seeds: Annotated[int, Option(help="Repeat each training, and let the intervals cover that too.")] = 1,
    flips: Annotated[
        bool | None,
        Option(
            "--flips/--no-flips",
            help="Mirror training images.",
            show_default="on, except for named digit datasets",
        ),
    ] = None,
    epochs: o.Epochs = None,
    resolution: o.Resolution = None,
    alpha: Annotated[float, Option(help="Intervals cover 1 - alpha.")] = 0.01,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    batch_size: o.BatchSize = None,
    compile: o.Compile = False,
    scheduler: o.Scheduler = None,
    workers: o.Workers = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the jobs, and train nothing.")] = False,
    json: o.Json = False,
    output: o.Output = None,
) -> None:
    """Is a new dataset harder than the original, or different?

    Example: `audit gaps --source cifar10 --target cifar10.2`
    """
    options = o.audit_options(locals())
    from mismatch_audit.audits.gaps import audit_gaps
    from mismatch_audit.cli.output import run

    # A list of jobs must not replace the results of an earlier run.
    run(lambda: audit_gaps(**options), json=json, output=None if dry_run else output)
