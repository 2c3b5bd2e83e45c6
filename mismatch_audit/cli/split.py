from dataclasses import replace

from mismatch_audit.cli.options import JsonOption, SourceArgument, named_once
from mismatch_audit.core.options.repair import NewSplitOptions


def command(options: NewSplitOptions, shown: JsonOption, source: SourceArgument = None) -> None:
    """Draw sound splits or folds: copies and groups stay together, and classes are balanced.

    Example: `audit split photos/ --groups auto --ratios train=70,val=15,test=15 -o photos_split/`
    """
    options = replace(options, dataset=named_once(source, options.dataset))
    from mismatch_audit.cli.output import run
    from mismatch_audit.repair.split.run import split

    run(lambda: split(**vars(options)), shown.json)
