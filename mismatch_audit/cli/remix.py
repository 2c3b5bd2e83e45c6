import shlex

from mismatch_audit.cli.options import ShownOptions
from mismatch_audit.cli.program import Interrupted, program_name
from mismatch_audit.core.options.repair import RemixOptions
from mismatch_audit.runtime.progress import was_said


def command(options: RemixOptions, shown: ShownOptions) -> None:
    """Repair a split: pool train and test, and draw them again with the same class counts.

    Example: `audit remix svhn -o svhn_remix/`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.repair.remix.run import remix, written_text

    try:
        run(lambda: remix(**vars(options)), shown)
    except KeyboardInterrupt:
        if not was_said(written_text(options.output)):
            raise
        leaks = shlex.join([program_name(), "leaks", str(options.output)])
        raise Interrupted(f"The remix is whole. This counts its leaks: {leaks}") from None
