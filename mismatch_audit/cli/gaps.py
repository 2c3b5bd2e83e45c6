from mismatch_audit.cli.options import OutputOptions
from mismatch_audit.core.options.papers import GapsOptions


def command(options: GapsOptions, shown: OutputOptions) -> None:
    """Is a new dataset harder than the original, or different?

    Example: `audit gaps --source cifar10 --target cifar10.2`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.papers.gaps.run import audit_gaps

    # A list of jobs must not replace the results of an earlier run.
    run(lambda: audit_gaps(**vars(options)), shown, None if options.dry_run else shown.output)
