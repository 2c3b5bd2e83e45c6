import typer

from mismatch_audit.cli import options as o


def command(
    dataset: o.Dataset = None,
    train: o.Train = None,
    test: o.Test = None,
    data_dir: o.DataDir = None,
    groups: o.Groups = None,
    skip_unreadable: o.SkipUnreadable = False,
    size: o.Size = None,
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
    """How do the splits differ? Image properties, classes, and the most telling images.

    Example: `audit explain --dataset svhn -o explained/`
    """
    options = o.audit_options(locals())
    from mismatch_audit.audits.explain import audit_explain
    from mismatch_audit.cli.output import FINDING, run

    [found] = run(lambda: audit_explain(**options), json=json, output=output).results
    if fail_on_mismatch and found["mismatch"]:
        raise typer.Exit(FINDING)
