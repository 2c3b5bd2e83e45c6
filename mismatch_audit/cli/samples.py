from mismatch_audit.cli.options import OutputOptions
from mismatch_audit.core.options.evaluate import SamplesOptions


def command(options: SamplesOptions, shown: OutputOptions) -> None:
    """How good are a generative model's samples, and how do they fail? Does it copy train?

    Example: `audit samples cifar10 --samples samples.npz -o samples_report/`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.evaluate.samples.run import audit_samples

    run(lambda: audit_samples(**vars(options)), shown, shown.output)
