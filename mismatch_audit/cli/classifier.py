from mismatch_audit.cli.options import ShownOptions
from mismatch_audit.core.options.papers import ClassifierOptions


def command(options: ClassifierOptions, shown: ShownOptions) -> None:
    """What does the split do to a classifier? Train and test loss and accuracy, original and remixed.

    Example: `audit classifier svhn --seeds 5`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.papers.classifier.run import audit_classifier

    run(lambda: audit_classifier(**vars(options)), shown, options.output)
