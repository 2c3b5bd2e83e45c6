from pathlib import Path
from typing import Annotated

import typer

from mismatch_audit.cli.options import LeakGate, MismatchGate, OutputOptions
from mismatch_audit.core.options.checks import ReportOptions
from mismatch_audit.runtime.errors import AuditError


def command(
    options: ReportOptions,
    shown: OutputOptions,
    mismatch: MismatchGate,
    leaks: LeakGate,
    saved: Annotated[
        Path | None,
        typer.Option("--from", help="Draw the page again from a folder that any command wrote with -o."),
    ] = None,
) -> None:
    """The long form of `check`, with the paper's FID table, a score and files for a paper.

    Example: `audit report svhn -o svhn_report/`
    """
    from mismatch_audit.cli.output import gate, redraw, run

    if saved is not None:
        data = (
            options.dataset,
            options.train,
            options.test,
            options.split_by,
            options.compare,
            options.predictions,
        )
        if any(data) or mismatch.fail_on_mismatch or leaks.fail_on_leaks:
            raise AuditError(
                "--from only draws a saved result again. Give it no dataset and no --fail-on option."
            )
        redraw(saved, shown)
        return
    from mismatch_audit.checks.commands.report import audit_report

    gate(run(lambda: audit_report(**vars(options)), shown, shown.output), [*mismatch.checks, *leaks.checks])
