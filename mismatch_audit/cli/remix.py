from dataclasses import replace

from mismatch_audit.cli.options import JsonOption, SourceArgument, named_once
from mismatch_audit.core.options.repair import RemixOptions


def command(options: RemixOptions, shown: JsonOption, source: SourceArgument = None) -> None:
    """Repair a split: pool train and test, and draw them again with the same class counts.

    Example: `audit remix svhn -o svhn_remix/`
    """
    options = replace(options, dataset=named_once(source, options.dataset))
    from mismatch_audit.cli.output import run
    from mismatch_audit.repair.remix.run import remix

    run(lambda: remix(**vars(options)), shown.json)
