from mismatch_audit.cli.options import OutputOptions
from mismatch_audit.core.options.evaluate import ScoreOptions


def command(options: ScoreOptions, shown: OutputOptions) -> None:
    """How much of my model's score is real? Its accuracy on all, leaked and clean test images.

    Example: `audit score photos/ --predictions resnet.csv --predictions vit.csv`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.evaluate.score.run import audit_score

    run(lambda: audit_score(**vars(options)), shown, shown.output)
