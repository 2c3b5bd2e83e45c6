from mismatch_audit.audits.options import SamplesOptions
from mismatch_audit.cli.options import OutputOptions


def command(options: SamplesOptions, shown: OutputOptions) -> None:
    """How good are a generative model's samples, against train and against test? Does it copy train?

    Example: `audit samples --dataset cifar10 --samples samples.npz -o samples_report/`
    """
    from mismatch_audit.audits.samples import audit_samples
    from mismatch_audit.cli.output import run

    run(lambda: audit_samples(**vars(options)), shown.json, shown.output)
