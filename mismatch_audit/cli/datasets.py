from typing import Annotated

import typer

from mismatch_audit.cli.options import JsonOption


def command(
    shown: JsonOption,
    download: Annotated[
        list[str] | None,
        typer.Option(help="A dataset or an extractor to fetch now, for an offline node. Repeats."),
    ] = None,
) -> None:
    """List the named datasets, or download data and weights.

    Example: `audit datasets --download svhn --download inception`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.core.datasets import list_datasets

    run(lambda: list_datasets(download or []), shown)
