import os
from typing import Annotated

import typer

from mismatch_audit.cli import options as o
from mismatch_audit.runtime.progress import Listener, listening


def command(
    dataset: o.Dataset = None,
    train: o.Train = None,
    test: o.Test = None,
    data_dir: o.DataDir = None,
    groups: o.Groups = None,
    skip_unreadable: o.SkipUnreadable = False,
    model: Annotated[
        list[str] | None,
        typer.Option(help="vdm, vae, vae-resnet or png. It can be repeated.", show_default="vdm"),
    ] = None,
    preset: o.Preset = "quick",
    no_remix: o.NoRemix = False,
    learn_schedule: Annotated[
        bool, typer.Option("--learn-schedule", help="Let the VDM learn the ends of its noise schedule.")
    ] = False,
    importance_samples: Annotated[
        int | None, typer.Option(help="Also give the VAEs' importance-weighted bound, with this many draws.")
    ] = None,
    epochs: o.Epochs = None,
    size: Annotated[
        int | None, typer.Option(help="Images scored in each split.", show_default="by preset")
    ] = None,
    resolution: o.Resolution = None,
    alpha: o.Alpha = 0.01,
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
    """What does the split do to likelihoods? Train and test bits per dimension, original and remixed.

    Example: `audit bpd --dataset svhn --model vdm --model png`
    """
    options = o.audit_options(locals())
    options.update(model=model or "vdm", output=output)
    from mismatch_audit.audits.bpd import audit_bpd
    from mismatch_audit.cli.output import run

    if os.environ.get("RANK", "0") == "0":
        run(lambda: audit_bpd(**options), json=json, output=output)
    else:  # under torchrun, only the first process prints and writes
        with listening(Listener()):
            audit_bpd(**options)
