from mismatch_audit.cli.options import ShownOptions
from mismatch_audit.core.options.repair import NewSplitOptions


def command(options: NewSplitOptions, shown: ShownOptions) -> None:
    """Draw sound splits or folds: copies, overlaps and groups stay together, and classes are balanced.

    Example: `audit split photos/ --ratios train=70,val=15,test=15 -o photos_split/`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.repair.split.run import split

    run(lambda: split(**vars(options)), shown)
