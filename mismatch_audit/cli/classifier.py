from mismatch_audit.cli.options import JsonOption
from mismatch_audit.core.options.papers import ClassifierOptions


def command(options: ClassifierOptions, shown: JsonOption) -> None:
    """What does the split do to a classifier? Train and test loss and accuracy, original and remixed.

    Example: `audit classifier --dataset svhn --seeds 5`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.papers.classifier.run import audit_classifier

    run(lambda: audit_classifier(**vars(options)), shown.json, options.output)
