from mismatch_audit.cli.options import MismatchGate, OutputOptions
from mismatch_audit.core.options.papers import FidOptions


def command(options: FidOptions, shown: OutputOptions, gate: MismatchGate) -> None:
    """Is there a mismatch? FID within and across the splits, and a verdict.

    Example: `audit fid --dataset svhn --dataset svhn-remix --splits 5`
    """
    from mismatch_audit.checks.commands.gates import has_mismatch
    from mismatch_audit.cli.output import fail_if, run
    from mismatch_audit.papers.fid.run import audit_fid

    result = run(lambda: audit_fid(**vars(options)), shown.json, shown.output)
    fail_if(gate.fail_on_mismatch and any(has_mismatch(entry, options.alpha) for entry in result.results))
