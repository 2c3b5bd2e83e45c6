from typing import Annotated

import typer

from mismatch_audit.cli import options as o


def command(
    dataset: o.Dataset = None,
    train: o.Train = None,
    test: o.Test = None,
    data_dir: o.DataDir = None,
    groups: o.Groups = None,
    skip_unreadable: o.SkipUnreadable = False,
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="resnet18, densenet121, a model of `audit gaps`, or timm:NAME. It can be repeated.",
            show_default="by preset",
        ),
    ] = None,
    preset: o.Preset = "quick",
    seeds: Annotated[int, typer.Option(help="Trainings of each model on each variant.")] = 5,
    no_remix: o.NoRemix = False,
    epochs: o.Epochs = None,
    size: Annotated[int, typer.Option(help="The most images scored in each split.")] = 10_000,
    resolution: o.Resolution = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    batch_size: o.BatchSize = None,
    compile: o.Compile = False,
    scheduler: o.Scheduler = None,
    workers: o.Workers = None,
    json: o.Json = False,
    output: o.Output = None,
) -> None:
    """What does the split do to a classifier? Train and test loss and accuracy, original and remixed.

    Example: `audit classifier --dataset svhn --seeds 5`
    """
    options = o.audit_options(locals())
    options.update(model=model or None, output=output)
    from mismatch_audit.audits.classifier import audit_classifier
    from mismatch_audit.cli.output import run

    run(lambda: audit_classifier(**options), json=json, output=output)
