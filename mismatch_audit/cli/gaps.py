from mismatch_audit.audits.options import GapsOptions
from mismatch_audit.cli.options import OutputOptions


def command(options: GapsOptions, shown: OutputOptions) -> None:
    """Is a new dataset harder than the original, or different?

    Example: `audit gaps --source cifar10 --target cifar10.2`
    """
    from mismatch_audit.audits.gaps import audit_gaps
    from mismatch_audit.cli.output import run

    # A list of jobs must not replace the results of an earlier run.
    run(lambda: audit_gaps(**vars(options)), shown.json, None if options.dry_run else shown.output)
