from mismatch_audit.cli.options import ShownOptions
from mismatch_audit.core.options.repair import RemixOptions


def command(options: RemixOptions, shown: ShownOptions) -> None:
    """Repair a split: pool train and test, and draw them again with the same class counts.

    Example: `audit remix svhn -o svhn_remix/`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.repair.remix.run import remix

    run(lambda: remix(**vars(options)), shown)
