import os

from mismatch_audit.cli.options import ShownOptions
from mismatch_audit.core.options.papers import BpdOptions
from mismatch_audit.runtime.progress import Listener, listening


def command(options: BpdOptions, shown: ShownOptions) -> None:
    """What does the split do to likelihoods? Train and test bits per dimension, original and remixed.

    Example: `audit bpd svhn --model vdm --model png`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.papers.bpd.run import audit_bpd

    if os.environ.get("RANK", "0") == "0":
        run(lambda: audit_bpd(**vars(options)), shown, options.output)
    else:  # under torchrun, only the first process prints and writes
        with listening(Listener()):
            audit_bpd(**vars(options))
