from mismatch_audit.audits.options import ScoreOptions
from mismatch_audit.cli.options import OutputOptions


def command(options: ScoreOptions, shown: OutputOptions) -> None:
    """How much of my model's score is real? Its accuracy on all, leaked and clean test images.

    Example: `audit score --dataset photos/ --predictions resnet.csv --predictions vit.csv`
    """
    from mismatch_audit.audits.score import audit_score
    from mismatch_audit.cli.output import run

    run(lambda: audit_score(**vars(options)), shown.json, shown.output)
