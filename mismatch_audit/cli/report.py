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
    """The verdict, the table, the explanation and the leaks, on one page that needs no network.

    Example: `audit report --dataset svhn -o svhn_report/`
    """
    from mismatch_audit.checks.commands.gates import has_leaks, has_mismatch
    from mismatch_audit.cli.output import fail_if, redraw, run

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
        redraw(saved, shown.json, shown.output)
        return
    from mismatch_audit.checks.commands.report import audit_report

    [entry] = run(lambda: audit_report(**vars(options)), shown.json, shown.output).results
    if shown.output is None and not shown.json:
        typer.echo("Add -o DIR for the page, with its figures and galleries.", err=True)
    fail_if(mismatch.fail_on_mismatch and has_mismatch(entry["fid"], options.alpha))
    fail_if(leaks.fail_on_leaks and has_leaks(entry["leaks"]))
