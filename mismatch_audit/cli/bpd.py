import os

from mismatch_audit.audits.options import BpdOptions
from mismatch_audit.cli.options import JsonOption
from mismatch_audit.runtime.progress import Listener, listening


def command(options: BpdOptions, shown: JsonOption) -> None:
    """What does the split do to likelihoods? Train and test bits per dimension, original and remixed.

    Example: `audit bpd --dataset svhn --model vdm --model png`
    """
    from mismatch_audit.audits.bpd import audit_bpd
    from mismatch_audit.cli.output import run

    if os.environ.get("RANK", "0") == "0":
        run(lambda: audit_bpd(**vars(options)), shown.json, options.output)
    else:  # under torchrun, only the first process prints and writes
        with listening(Listener()):
            audit_bpd(**vars(options))
