from mismatch_audit.cli.options import MismatchGate, OutputOptions
from mismatch_audit.core.options.papers import FidOptions


def command(options: FidOptions, shown: OutputOptions, failing: MismatchGate) -> None:
    """Is there a mismatch? FID within and across the splits, and a verdict.

    Example: `audit fid svhn svhn-remix --splits 5`
    """
    from mismatch_audit.cli.output import gate, run
    from mismatch_audit.papers.fid.run import audit_fid

    gate(run(lambda: audit_fid(**vars(options)), shown, shown.output), failing.checks)
