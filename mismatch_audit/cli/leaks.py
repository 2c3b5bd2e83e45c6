from mismatch_audit.cli.options import LeakGate, OutputOptions
from mismatch_audit.core.options.checks import LeaksOptions


def command(options: LeaksOptions, shown: OutputOptions, failing: LeakGate) -> None:
    """Which images or groups lie in two splits?

    Example: `audit leaks cifar10.2 --against cifar10 --ssim 0.6 -o leaks/`
    """
    from mismatch_audit.checks.commands.leaks import audit_leaks
    from mismatch_audit.cli.output import gate, run

    gate(run(lambda: audit_leaks(**vars(options)), shown, shown.output), failing.checks)
