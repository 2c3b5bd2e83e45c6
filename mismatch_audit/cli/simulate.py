from typing import Annotated

from typer import Option

from mismatch_audit.cli import options as o


def command(
    dim: Annotated[int, Option(help="Dimension of the data.")] = 10_000,
    classes: Annotated[int, Option(help="Number of classes.")] = 10,
    alpha_hard: Annotated[float, Option(help="Length of the target's class means; 1 is no harder.")] = 0.85,
    alpha_diff: Annotated[float, Option(help="Their cosine with the source's; 1 is no different.")] = 0.95,
    sigma: Annotated[float, Option(help="Standard deviation of the noise.")] = 0.29,
    seed: o.Seed = 0,
    json: o.Json = False,
    output: o.Output = None,
) -> None:
    """The hardness and difference gaps in a Gaussian model, simulated and in closed form.

    Example: `audit simulate --alpha-diff 0.8 -o simulation/`
    """
    options = o.audit_options(locals())
    from mismatch_audit.audits.simulate import audit_simulate
    from mismatch_audit.cli.output import run

    run(lambda: audit_simulate(**options), json=json, output=output)
