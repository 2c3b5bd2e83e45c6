from typing import Annotated

import typer

from mismatch_audit.cli.options import JsonOption


def command(
    shown: JsonOption,
    clear: Annotated[bool, typer.Option("--clear", help="Delete what the cache holds.")] = False,
    only: Annotated[
        list[str] | None, typer.Option(help="With --clear: only this part, such as features. Repeats.")
    ] = None,
) -> None:
    """Show the cache, or clear it. MISMATCH_AUDIT_CACHE moves it.

    Example: `audit cache --clear --only features`
    """
    from mismatch_audit.cli.output import run
    from mismatch_audit.core.cache import inspect_cache

    run(lambda: inspect_cache(clear, only or []), shown)
