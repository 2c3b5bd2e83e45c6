from mismatch_audit.audits.options import SimulateOptions
from mismatch_audit.cli.options import OutputOptions


def command(options: SimulateOptions, shown: OutputOptions) -> None:
    """The hardness and difference gaps in a Gaussian model, simulated and in closed form.

    Example: `audit simulate --alpha-diff 0.8 -o simulation/`
    """
    from mismatch_audit.audits.simulate import audit_simulate
    from mismatch_audit.cli.output import run

    run(lambda: audit_simulate(**vars(options)), shown.json, shown.output)
