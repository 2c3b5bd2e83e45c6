from dataclasses import replace
from typing import Annotated

import typer

from mismatch_audit.audits.options import RemixOptions
from mismatch_audit.cli.options import JsonOption
from mismatch_audit.runtime.errors import AuditError


def command(
    options: RemixOptions,
    shown: JsonOption,
    source: Annotated[str | None, typer.Argument(help="A name or a path; the same as --dataset.")] = None,
) -> None:
    """Repair a split: pool train and test, and draw them again with the same class counts.

    Example: `audit remix svhn -o svhn_remix/`
    """
    if source is not None and options.dataset is not None:
        raise AuditError("Name the dataset once: as the argument, or with --dataset.")
    options = replace(options, dataset=source or options.dataset)
    from mismatch_audit.audits.remix import remix
    from mismatch_audit.cli.output import run

    run(lambda: remix(**vars(options)), shown.json)
