from mismatch_audit.cli.options import LeakGate, OutputOptions
from mismatch_audit.core.options.checks import LeaksOptions


def command(options: LeaksOptions, shown: OutputOptions, gate: LeakGate) -> None:
    """Which images or groups lie in two splits?

    Example: `audit leaks --dataset cifar10.2 --against cifar10 --ssim 0.6 -o leaks/`
    """
    from mismatch_audit.checks.commands.gates import has_leaks
    from mismatch_audit.checks.copies.entry import audit_leaks
    from mismatch_audit.cli.output import fail_if, run

    [entry] = run(lambda: audit_leaks(**vars(options)), shown.json, shown.output).results
    fail_if(gate.fail_on_leaks and has_leaks(entry))
