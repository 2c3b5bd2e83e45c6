from mismatch_audit.audits.options import ClassifierOptions
from mismatch_audit.cli.options import JsonOption


def command(options: ClassifierOptions, shown: JsonOption) -> None:
    """What does the split do to a classifier? Train and test loss and accuracy, original and remixed.

    Example: `audit classifier --dataset svhn --seeds 5`
    """
    from mismatch_audit.audits.classifier import audit_classifier
    from mismatch_audit.cli.output import run

    run(lambda: audit_classifier(**vars(options)), shown.json, options.output)
