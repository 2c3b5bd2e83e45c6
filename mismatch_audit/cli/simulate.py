from mismatch_audit.cli.options import OutputOptions
from mismatch_audit.core.options.papers import SimulateOptions


def command(options: SimulateOptions, shown: OutputOptions) -> None:
    """The hardness and difference gaps in a Gaussian model, simulated and in closed form.

    Example: `audit simulate --alpha-diff 0.8 -o simulation/`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.papers.simulate.run import audit_simulate

    run(lambda: audit_simulate(**vars(options)), shown, shown.output)
