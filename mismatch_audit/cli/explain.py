from mismatch_audit.cli.options import MismatchGate, OutputOptions
from mismatch_audit.core.options.checks import ExplainOptions


def command(options: ExplainOptions, shown: OutputOptions, failing: MismatchGate) -> None:
    """How do the splits differ? Image properties, classes, and the most telling images.

    Example: `audit explain svhn -o explained/`
    """
    from mismatch_audit.checks.commands.explain import audit_explain
    from mismatch_audit.cli.output import gate, run

    gate(run(lambda: audit_explain(**vars(options)), shown, shown.output), failing.checks)
