from mismatch_audit.cli.options import MismatchGate, OutputOptions
from mismatch_audit.core.options.checks import ExplainOptions


def command(options: ExplainOptions, shown: OutputOptions, gate: MismatchGate) -> None:
    """How do the splits differ? Image properties, classes, and the most telling images.

    Example: `audit explain --dataset svhn -o explained/`
    """
    from mismatch_audit.checks.commands.gates import has_mismatch
    from mismatch_audit.checks.mismatch.explanation import audit_explain
    from mismatch_audit.cli.output import fail_if, run

    [entry] = run(lambda: audit_explain(**vars(options)), shown.json, shown.output).results
    fail_if(gate.fail_on_mismatch and has_mismatch(entry, options.alpha))
